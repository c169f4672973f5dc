use std::fmt::Display;

/// A policy that cannot be used. Whatever it was to judge must be refused.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct PolicyError {
    place: String,
    problem: String,
    hint: String,
}

impl PolicyError {
    pub fn hint(&self) -> String {
        self.hint.clone()
    }

    pub(crate) fn new(place: impl Display, problem: impl Display, hint: impl Display) -> Self {
        Self { place: place.to_string(), problem: problem.to_string(), hint: hint.to_string() }
    }

    /// Cedar rejected something that Kule built.
    pub(crate) fn internal(problem: impl Display) -> Self {
        Self::new("the policy", problem, "this is a bug in Kule; please report it")
    }
}
