use std::fmt;

use crate::PolicyError;

/// The text of one policy file, for pointing into it.
#[derive(Clone, Copy)]
pub(crate) struct File<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl File<'_> {
    /// Puts one of Cedar's own reports in Kule's form.
    pub fn diagnose(&self, report: &dyn miette::Diagnostic, otherwise: &str) -> PolicyError {
        let label = report.labels().and_then(|mut labels| labels.next());
        let mut place = Place::start_of(*self);
        place.advance(label.as_ref().map_or(0, |label| label.offset()));
        let problem = unnumbered(report);
        let help = report.help().map(unnumbered);
        let advice = help.as_deref().or(label.as_ref().and_then(|label| label.label()));
        match advice {
            Some(advice) => PolicyError::new(place, problem, format!("{advice} ({otherwise})")),
            None => PolicyError::new(place, problem, otherwise),
        }
    }
}

/// Cedar's numbering of the rules means nothing to the reader, who has a line instead.
fn unnumbered(message: impl fmt::Display) -> String {
    let message = message.to_string();
    let parts = message.strip_prefix("for policy `").and_then(|rest| rest.split_once("`, "));
    parts.map_or(message.as_str(), |(_, rest)| rest).to_owned()
}

/// A position in a file, shown as `name:line:column`.
pub(crate) struct Place<'a> {
    name: &'a str,
    rest: &'a str,
    line: usize,
    column: usize,
}

impl<'a> Place<'a> {
    pub fn start_of(file: File<'a>) -> Self {
        Place { name: file.name, rest: file.text, line: 1, column: 1 }
    }

    pub fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(self.rest.floor_char_boundary(bytes));
        self.rest = rest;
        self.line += passed.matches('\n').count();
        self.column = match passed.rsplit_once('\n') {
            Some((_, last_line)) => 1 + last_line.chars().count(),
            None => self.column + passed.chars().count(),
        };
    }

    /// Moves to the start of the next rule, which Cedar does not report.
    pub fn skip_comments(&mut self) {
        let mut rest = self.rest.trim_start();
        while rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
        }
        self.advance(self.rest.len() - rest.len());
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.name, self.line, self.column)
    }
}
