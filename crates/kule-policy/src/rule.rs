//! Reads a policy file into rules.

use cedar_policy::{Effect, PolicyId, PolicySet};
use serde::Serialize;

use crate::file::{File, Place};
use crate::probe::{self, Probe};
use crate::{PolicyError, Verdict};

/// Cedar recurses once for each level of an expression, and each `||` in a chain is a level.
const MAX_DEPTH: usize = 128;
const STACK_FOR_MAX_DEPTH: usize = if cfg!(debug_assertions) { 32 << 20 } else { 4 << 20 };

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    /// Its `@id`, or else its file, line and column.
    pub name: String,
    pub verdict: Verdict,
    /// The file that holds it, or `built-in`.
    pub source: String,
    pub reason: Option<String>,
    pub text: String,
}

#[derive(Clone)]
pub(crate) struct Parsed {
    pub rule: Rule,
    pub place: String,
    pub cedar: cedar_policy::Policy,
    pub probes: Vec<Probe>,
}

/// The file's rules, in order.
pub(crate) fn parse(file: File<'_>) -> Result<Vec<Parsed>, PolicyError> {
    with_deep_stack(|| {
        let set = PolicySet::from_str_with_depth_limit(file.text, MAX_DEPTH)
            .map_err(|errors| file.diagnose(&errors, "correct it, then run `kule policy check`"))?;
        let mut cursor = Place::start_of(file);
        (0..set.num_of_policies() + set.num_of_templates())
            .map(|index| {
                cursor.skip_comments();
                let place = cursor.to_string();
                let Some(cedar) = set.policy(&PolicyId::new(format!("policy{index}"))) else {
                    let hint = "replace `?principal` or `?resource` with a `when` condition";
                    return Err(PolicyError::new(place, "a template never matches", hint));
                };
                let text = cedar.to_cedar().unwrap_or_default();
                cursor.advance(text.len());
                let rule = Rule {
                    name: cedar.annotation("id").unwrap_or(&place).to_owned(),
                    verdict: verdict(cedar),
                    source: file.name.to_owned(),
                    reason: cedar.annotation("reason").map(str::to_owned),
                    text: text.replace("\r\n", "\n"),
                };
                Ok(Parsed { rule, place, probes: probe::find(cedar)?, cedar: cedar.clone() })
            })
            .collect()
    })
}

/// Runs Cedar with room for the deepest expression that `parse` accepts, on any thread.
pub(crate) fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_FOR_MAX_DEPTH, 2 * STACK_FOR_MAX_DEPTH, work)
}

fn verdict(cedar: &cedar_policy::Policy) -> Verdict {
    match cedar.effect() {
        Effect::Permit => Verdict::Pass,
        Effect::Forbid if cedar.annotation("ask").is_some() => Verdict::Ask,
        Effect::Forbid => Verdict::Deny,
    }
}
