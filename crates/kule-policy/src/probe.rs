//! Lists what a rule does with the attributes that it reads.

use std::cell::RefCell;

use cedar_policy::pst::{self, BinaryOp, Clause, Expr, Literal, PatternElem};
use serde::{Deserialize, Serialize};

use crate::PolicyError;

#[derive(Clone)]
pub(crate) struct Probe {
    pub attribute: String,
    pub test: Test,
}

#[derive(Clone)]
pub(crate) enum Test {
    /// Compares the attribute, or its members, with these literals.
    OneOf(Vec<String>),
    Like(Pattern),
    /// Anything else, so the whole value may matter.
    Other,
}

/// The literal runs of a `like` pattern, with a wildcard between each two.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pattern(pub Vec<String>);

pub(crate) fn find(rule: &cedar_policy::Policy) -> Result<Vec<Probe>, PolicyError> {
    // `to_pst` gives the same by parsing the text again, which takes longer than all the rest.
    let rule = pst::Policy::try_from(rule.as_ref().clone()).map_err(PolicyError::internal)?;
    let probes = RefCell::new(Vec::new());
    for Clause::When(condition) | Clause::Unless(condition) in rule.body().clauses() {
        collect(condition, &probes);
    }
    Ok(probes.into_inner())
}

fn collect(condition: &Expr, probes: &RefCell<Vec<Probe>>) {
    let visit = |expr: &Expr| {
        let (Expr::GetAttr { expr: owner, attr }, test) = classify(expr)? else { return None };
        probes.borrow_mut().push(Probe { attribute: attr.to_string(), test });
        collect(owner, probes);
        Some(())
    };
    condition.reduce(&visit, &|(), ()| (), ());
}

/// The operand that `expr` tests, and how.
fn classify(expr: &Expr) -> Option<(&Expr, Test)> {
    use BinaryOp::{Contains, ContainsAll, ContainsAny, Eq, NotEq};
    match expr {
        Expr::Like { expr, pattern } => Some((expr, Test::Like(Pattern::new(pattern)))),
        Expr::BinaryOp { op: Eq | NotEq | Contains | ContainsAll | ContainsAny, left, right } => {
            match literals(right) {
                Some(texts) => Some((left, Test::OneOf(texts))),
                None => Some((right, Test::OneOf(literals(left)?))),
            }
        }
        _ => Some((expr, Test::Other)),
    }
}

/// The strings in a string literal or a set of them.
fn literals(expr: &Expr) -> Option<Vec<String>> {
    let literal = |expr: &Expr| match expr {
        Expr::Literal(Literal::String(text)) => Some(text.to_string()),
        _ => None,
    };
    match expr {
        Expr::Set(members) => members.iter().map(|member| literal(member)).collect(),
        _ => Some(vec![literal(expr)?]),
    }
}

impl Pattern {
    fn new(elements: &[PatternElem]) -> Pattern {
        let text = |run: &[PatternElem]| {
            run.iter()
                .filter_map(|element| match element {
                    PatternElem::Char(c) => Some(c),
                    PatternElem::Wildcard => None,
                })
                .collect()
        };
        Pattern(elements.split(|element| *element == PatternElem::Wildcard).map(text).collect())
    }

    /// Gives the same answer as Cedar's `like`.
    pub fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = self.0.as_slice() else {
            return self.0.first().is_some_and(|only| only == text);
        };
        text.strip_prefix(first.as_str())
            .and_then(|rest| rest.strip_suffix(last.as_str()))
            .and_then(|rest| middle.iter().try_fold(rest, |rest, run| after(rest, run)))
            .is_some()
    }
}

fn after<'a>(text: &'a str, run: &str) -> Option<&'a str> {
    // `contains` is vectorised and `split_once` is not, and nearly every test fails.
    if text.contains(run) { text.split_once(run).map(|(_, rest)| rest) } else { None }
}
