//! Times the `kule` command beside its baselines and its peers. `docs/performance.md` says how to run it.

#![allow(clippy::print_stdout, clippy::print_stderr)]

mod api;
mod conversation;
mod network;
mod shapes;
mod targets;
mod timer;
mod tour;

use std::io::{Error, Result};
use std::path::Path;

use crate::shapes::SHAPES;
use crate::timer::Timer;

const PARTS: [&str; 3] = ["targets", "network", "conversation"];

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match &Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["--agent", _script] => conversation::agent(),
        ["--load", name, port] => network::load::client(name, port),
        [folder, "--", script] => targets::build(&Timer::new(folder.as_ref())?, script),
        [folder, parts @ ..] if !folder.starts_with('-') && parts.iter().all(is_part) => {
            run(folder.as_ref(), |name| parts.is_empty() || parts.contains(&name))
        }
        _ => Err(Error::other(format!(
            "usage: kule-bench FOLDER [PART…], or kule-bench PROJECT -- SCRIPT; the parts are {}",
            parts().collect::<Vec<_>>().join(", ")
        ))),
    }
}

fn parts() -> impl Iterator<Item = &'static str> {
    PARTS.into_iter().chain(SHAPES.iter().map(|shape| shape.name))
}

fn is_part(name: &&str) -> bool {
    parts().any(|part| part == *name)
}

/// The trees are made in `folder`, and stay there for the next run.
fn run(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    let empty = || {
        std::fs::create_dir_all(folder.join("empty"))?;
        Timer::new(&folder.join("empty"))
    };
    if is_wanted("targets") {
        targets::tables(&Timer::new(&shapes::LINUX.made_in(folder)?)?)?;
    }
    if is_wanted("network") {
        network::table(empty()?)?;
    }
    if is_wanted("conversation") {
        conversation::table(&empty()?)?;
    }
    tour::tables(folder, &Vec::from_iter(SHAPES.iter().filter(|shape| is_wanted(shape.name))))
}
