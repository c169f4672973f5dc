use std::fmt;

use serde::{Deserialize, Serialize};

/// The name given in place of a rule's when none matches.
pub const NO_RULE: &str = "no-rule-lets-it-pass";

/// The name given in place of a rule's when the user has allowed what the policy asks about.
pub const REMEMBERED: &str = "you-allowed-it";

/// Ordered by strictness, so the verdict on several effects is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Ask,
    Deny,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Verdict::Pass => "pass",
            Verdict::Ask => "ask",
            Verdict::Deny => "deny",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// The matching rules that give this verdict, in the order of their files.
    pub rules: Vec<String>,
}

impl Judgement {
    /// The judgement on two things taken together.
    pub fn and(mut self, other: Judgement) -> Judgement {
        if other.verdict > self.verdict {
            return other;
        }
        for rule in other.rules.into_iter().filter(|_| other.verdict == self.verdict) {
            if !self.rules.contains(&rule) {
                self.rules.push(rule);
            }
        }
        self
    }
}
