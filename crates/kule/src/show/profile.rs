//! A profile as the user would approve it.

use kule_engine::{Known, Profile, Rows, escape};

use super::style::YELLOW;

pub fn text(known: &Known) -> String {
    let mut text = format!("[[agent]]  {}\n", escape(&known.name));
    text += &rows(known.rows());
    let warnings = known.profile.iter().flat_map(Profile::warnings);
    text.extend(warnings.map(|warning| note("warning", &warning)));
    text.extend(known.held().map(|why| note("held", &why)));
    text
}

pub fn note(kind: &str, text: &str) -> String {
    format!("\n{YELLOW}{kind}:{YELLOW:#} {}\n", escape(text))
}

pub fn rows(rows: Rows) -> String {
    rows.iter().map(|(label, value)| format!("{label:18}{value}\n")).collect()
}
