//! One command's man page.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{children, examples, usage};

pub fn write(command: &Command, folder: &Path) -> io::Result<()> {
    // An empty date is left out of the title's line, which shifts the other fields.
    let man = Man::new(command.clone())
        .date(" ")
        .source(concat!("Kule ", env!("CARGO_PKG_VERSION")))
        .manual("Kule manual");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    // The library's own synopsis ignores `override_usage` and `--`, and it would reflow the examples.
    verbatim("SYNOPSIS", &usage(command).join("\n")).to_writer(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if children(command).next().is_some() {
        man.render_subcommands_section(&mut page)?;
    }
    if let Some(text) = examples(command) {
        match text.strip_prefix("Examples:\n").or(text.strip_prefix("Example:\n")) {
            Some(lines) => verbatim("EXAMPLES", lines),
            None => verbatim("NOTES", &text),
        }
        .to_writer(&mut page)?;
    }
    fs::write(folder.join(man.get_filename()), page)
}

fn verbatim(heading: &str, text: &str) -> Roff {
    let mut section = Roff::new();
    section.control("SH", [heading]).control("nf", []).text([roman(text)]).control("fi", []);
    section
}
