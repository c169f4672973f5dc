//! The manual: its examples run, its commands exist, and its links lead somewhere.
//!
//! A page's blocks run in order, in one [`Reader`]'s world. The line that opens a block says how:
//!
//! | Opening | The block |
//! |---|---|
//! | `sh` | Runs, and each command must succeed. |
//! | `console` | The same for each line after `$ `, whose output must be as shown but for ids. |
//! | `LANGUAGE file: PATH` | Is saved there, and loaded by Kule if it is TOML or Cedar. |
//! | `json`, `json from: COMMAND` | Must parse, or be a part of what the command prints. `"…"` is any value. |
//! | `LANGUAGE not-run: REASON` | Does not run. Its `kule` lines must still parse. |
//!
//! A comment that starts `<!-- given:` holds a script that sets the scene.

mod page;
mod reader;
mod syntax;

use std::collections::BTreeSet;

use self::page::{Block, Page};
use self::reader::Reader;
use self::syntax::{check_mention, check_script};
use crate::fixture::world;

/// The tests' user may be unable to read the checkout.
macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_bytes!(concat!("../../../../", $path)))),*]
    };
}

macro_rules! pages {
    ($($test:ident: $path:literal,)*) => {
        const PAGES: Files = embedded![$($path),*];
        $(#[test] fn $test() { run_examples($path) })*
    };
}

type Files = &'static [(&'static str, &'static [u8])];

pages! {
    readme: "README.md",
    changelog: "CHANGELOG.md",
    agents: "docs/agents.md",
    app: "docs/app.md",
    conversations: "docs/conversations.md",
    editors: "docs/editors.md",
    files: "docs/files.md",
    getting_started: "docs/getting-started.md",
    network: "docs/network.md",
    policy: "docs/policy.md",
    project: "docs/project.md",
    sandbox: "docs/sandbox.md",
    security: "docs/security.md",
    tasks: "docs/tasks.md",
    troubleshooting: "docs/troubleshooting.md",
}

/// Pages whose examples are generated, tested elsewhere, or about building and installing.
const ONLY_PARSED: Files = embedded![
    "ARCHITECTURE.md",
    "docs/ci.md",
    "docs/commands.md",
    "docs/install.md",
    "docs/macos.md",
    "docs/performance.md"
];

/// What else the pages link to.
const LINKED: Files = embedded![
    "LICENSE",
    "app/src/api/types.ts",
    "crates/kule-policy/rules/changes.cedar",
    "crates/kule-policy/rules/network.cedar",
    "docs/app.png",
    "examples/headless/Dockerfile",
    "examples/headless/github.yml",
    "examples/headless/job.yaml",
    "examples/headless/run-agent",
    "packaging/apparmor/kule",
];

fn pages() -> impl Iterator<Item = Page> {
    PAGES.iter().chain(ONLY_PARSED).map(|(path, text)| Page::parse(path, text))
}

fn run_examples(path: &str) {
    let faults = Reader::follow(&pages().find(|page| page.path == path).unwrap());
    assert!(faults.is_empty(), "{path}:\n\n{}", faults.join("\n\n"));
}

#[test]
fn each_command_parses() {
    let world = world("");
    let (mut faults, mut seen) = (Vec::new(), BTreeSet::new());
    for page in pages() {
        let is_run = PAGES.iter().any(|(path, _)| *path == page.path);
        let is_shell = |block: &&Block| {
            matches!(&*block.language, "sh" | "bash" | "console" | "yaml")
                && (!is_run || block.mark("not-run").is_some())
        };
        let scripts = page.blocks.iter().filter(is_shell);
        let mentions = page.spans.iter().filter(|span| seen.insert(span.to_string()));
        let found = scripts
            .flat_map(|block| check_script(&world, &block.text))
            .chain(mentions.filter_map(|span| check_mention(&world, span)));
        faults.extend(found.map(|fault| format!("{}: {fault}", page.path)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_link_leads_somewhere() {
    let pages: Vec<Page> = pages().collect();
    let mut targets: BTreeSet<String> = LINKED.iter().map(|(path, _)| (*path).into()).collect();
    for Page { path, anchors, .. } in &pages {
        targets.insert((*path).into());
        targets.extend(anchors.iter().map(|anchor| format!("{path}#{anchor}")));
    }
    let links = pages.iter().flat_map(|page| page.links.iter().map(|link| (page.path, link)));
    let broken: Vec<_> = links.filter(|(_, link)| !targets.contains(*link)).collect();
    assert!(broken.is_empty(), "mend these, or list a new file in manual.rs: {broken:#?}");

    let readme = pages.iter().find(|page| page.path == "README.md").unwrap();
    for Page { path, .. } in pages.iter().filter(|page| page.path != readme.path) {
        assert!(readme.links.iter().any(|link| link == path), "the README leaves out {path}");
    }
}

#[test]
fn a_wrong_example_is_found() {
    for (example, says) in [
        ("```\nkule list\n```", "unknown kind"),
        ("    kule list", "unknown kind"),
        ("```toml\n[checks]\n```", "unknown kind"),
        ("```sh not-run:\nkule list\n```", "unknown kind"),
        ("```sh\nkule undo\nkule list\n```", "exit 2"),
        ("```console\n$ echo real\nshown\n```", "real"),
        ("```toml file: .kule/project.toml\n[cheks]\n```", "cheks"),
        ("```toml file: ~/.kule/config.toml\nfollowups = 1\n```", "followups"),
        ("```toml file: ~/.kule/agents.toml\n[[agent]]\nname = 'a'\n```", "command"),
        ("```toml file: other.toml\n```", "nothing loads"),
        ("```cedar file: .kule/policy.cedar\nforbid;\n```", "policy.cedar"),
        ("```json\n{a}\n```", "not JSON"),
        ("```json from: echo '[{}]'\n[{\"a\": 1}]\n```", "[{}]"),
    ] {
        let faults = Reader::follow(&Page::parse("wrong.md", example.as_bytes())).concat();
        assert!(faults.contains(says), "{example}: {faults}");
    }
    let world = world("");
    let script = "kule run \\\n  'a | b' > x # kule no\nid=$(kule nwe)\nls | kule diff --sat && kule exec ls";
    assert_eq!(check_script(&world, script).len(), 3);
    for span in ["kule comit", "kule rules alow HOST", "kule commit [--aprove]"] {
        assert!(check_mention(&world, span).is_some(), "{span}");
    }
}
