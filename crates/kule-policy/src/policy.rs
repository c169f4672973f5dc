use std::sync::OnceLock;

use crate::facts::Facts;
use crate::file::File;
use crate::fold::fold;
use crate::rule::{self, Parsed};
use crate::rule_set::RuleSet;
use crate::source::{DEFAULT_CHANGES, DEFAULT_NAME, DEFAULT_NETWORK};
use crate::{
    Connection, Context, DEFAULT_POLICY, FileEffect, GitEffect, Judgement, PolicyError, REMEMBERED,
    Rule, Sources, Verdict, lint,
};

type Lazy = OnceLock<Result<RuleSet, PolicyError>>;

/// The rules in force. The user's files are checked at once; the default is parsed on first use.
pub struct Policy {
    has_default: bool,
    own_rules: Vec<Parsed>,
    workspace_file: Option<String>,
    changes: Lazy,
    network: Lazy,
}

impl Policy {
    pub fn new(sources: &Sources) -> Result<Policy, PolicyError> {
        Ok(Policy {
            has_default: sources.main.is_none(),
            own_rules: lint::checked_rules(sources)?,
            workspace_file: sources.workspace.as_ref().map(|source| source.name.clone()),
            changes: Lazy::new(),
            network: Lazy::new(),
        })
    }

    /// Every rule, in the order of the files.
    pub fn rules(&self) -> Result<Vec<Rule>, PolicyError> {
        Ok(self.rules_with(DEFAULT_POLICY)?.into_iter().map(|parsed| parsed.rule).collect())
    }

    /// Parses the rules for files and git now, so that a caller can overlap that with its scan.
    pub fn prepare_for_review(&self) -> Result<(), PolicyError> {
        self.rule_set(&self.changes, DEFAULT_CHANGES).map(drop)
    }

    pub fn judge_file(
        &self,
        effect: &FileEffect<'_>,
        context: &Context,
    ) -> Result<Judgement, PolicyError> {
        let path = fold(effect.path);
        self.rule_set(&self.changes, DEFAULT_CHANGES)?.judge(&Facts::file(effect, &path, context))
    }

    pub fn judge_git(
        &self,
        effect: &GitEffect<'_>,
        context: &Context,
    ) -> Result<Judgement, PolicyError> {
        let name = fold(effect.name);
        self.rule_set(&self.changes, DEFAULT_CHANGES)?.judge(&Facts::git(effect, &name, context))
    }

    pub fn judge_connection(&self, connection: &Connection) -> Result<Judgement, PolicyError> {
        self.rule_set(&self.network, DEFAULT_NETWORK)?.judge(&Facts::connection(connection))
    }

    /// Applies the user's remembered yes. It lifts neither a deny nor a rule of the workspace.
    pub fn lift(&self, judgement: Judgement) -> Judgement {
        let binds = |rule: &Rule| {
            Some(&rule.source) == self.workspace_file.as_ref()
                && judgement.rules.contains(&rule.name)
        };
        if judgement.verdict != Verdict::Ask
            || self.own_rules.iter().any(|parsed| binds(&parsed.rule))
        {
            return judgement;
        }
        Judgement { verdict: Verdict::Pass, rules: vec![REMEMBERED.to_owned()] }
    }

    /// The reason that a rule for files or git gives.
    pub fn reason(&self, rule: &str) -> Option<&str> {
        self.rule_set(&self.changes, DEFAULT_CHANGES).ok()?.reason(rule)
    }

    fn rule_set<'a>(&self, lazy: &'a Lazy, default: &str) -> Result<&'a RuleSet, PolicyError> {
        lazy.get_or_init(|| RuleSet::new(self.rules_with(default)?)).as_ref().map_err(Clone::clone)
    }

    fn rules_with(&self, default: &str) -> Result<Vec<Parsed>, PolicyError> {
        let mut rules = Vec::new();
        if self.has_default {
            rules = rule::parse(File { name: DEFAULT_NAME, text: default })?;
        }
        rules.extend(self.own_rules.iter().cloned());
        Ok(rules)
    }
}
