//! Every command, in the order of a task's life, on each shape and with each backend.

use std::io::Result;
use std::path::Path;
use std::time::Duration;

use crate::api::{Api, Calls};
use crate::conversation;
use crate::shapes::{Shape, with_prelude};
use crate::timer::{QUIET, Sample, Timer, median};

/// Commands that leave the task as it is.
const READING: [&str; 26] = [
    "exec work -- true",
    "shell work",
    "completions bash",
    "status work",
    "status work --json",
    "diff work",
    "diff work --stat",
    "steps work",
    "log work",
    "home status work",
    "verify work",
    "wait work",
    "name work work",
    "list",
    "questions",
    "history --verify",
    "policy check",
    "policy explain own/0.c",
    "rules list",
    "secrets list",
    "tools list",
    "agents list",
    "ext list",
    "context show",
    "doctor",
    "--version",
];

/// Each with what comes before it, untimed.
const CHANGING: [(&str, &str); 12] = [
    ("", "secrets remove BENCH"),
    ("", "new --from work --name fork"),
    ("", "rm --force fork"),
    ("", "commit work --approve --branch bench"),
    (r#""$KULE" undo"#, "commit work --approve"),
    ("", "undo"),
    ("", "redo"),
    (r#""$KULE" undo; date +%N >> own/18.c"#, "sync work"),
    ("", "rollback work"),
    ("", "rewind work --to 1"),
    ("", "stop work"),
    ("", "gc"),
];

const WITH_AGENT: [(&str, &str); 4] = [
    ("`run`", r#"exec "$KULE" run work 1"#),
    ("`attach`", r#"exec "$KULE" attach work"#),
    ("`chat`, one turn", r#"echo 1 | "$KULE" chat work"#),
    ("`claude`, which ends at once", r#"KULE_TASK=work exec "$KULE" claude"#),
];

/// Those that need a scene set first. Their times include a shell's start.
const STAGED: [(&str, &str, &str); 4] = [
    (
        "`publish`",
        r#""$KULE" exec -q work --wait 60 -- python3 -c 'import urllib.request as web; web.urlopen("https://bench.test")' &> /dev/null &
        for _ in {1..600}; do "$KULE" questions --json | grep -oP '"id": *"\K\w+' > "$SCRATCH/question" && break; sleep 0.1; done"#,
        r#"exec "$KULE" publish work 38111"#,
    ),
    ("`answer`", "", r#"exec "$KULE" answer "$(< "$SCRATCH/question")" deny"#),
    ("`secrets add`", "", r#"exec "$KULE" secrets add BENCH --host bench.test <<< made-up-value"#),
    (
        "`home apply`",
        r#"export HOME=$SCRATCH/user; mkdir "$HOME"; "$KULE" new --name other
        "$KULE" exec -q other -- sh -c 'echo 1 > ~/.benchrc'; "$KULE" home status other"#,
        r#"HOME=$SCRATCH/user exec "$KULE" home apply other --approve"#,
    ),
];

const LEARN_REGISTRIES: &str = r#""$KULE" policy show"#;
const EDIT: &str = "for file in 0 1 2 3 4 5 6 7 8 9; do date +%N >> own/$file.c; done";

struct Tour {
    timer: Timer,
    cells: Vec<(String, String)>,
    /// The command that took the most memory.
    hungriest: (u64, String),
}

/// One table for each backend, or for the one that `KULE_COPY` names.
pub fn tables(folder: &Path, shapes: &[&Shape]) -> Result<()> {
    let is_wanted =
        |backend: &&str| std::env::var("KULE_COPY").ok().is_none_or(|only| only == *backend);
    for backend in ["overlay", "clone"].into_iter().filter(is_wanted) {
        let mut columns = Vec::new();
        for shape in shapes {
            eprintln!("{}, {backend}", shape.name);
            let mut timer = Timer::new(&shape.tree.made_in(folder)?)?;
            timer.backend = Some(backend);
            columns.push(
                Tour { timer, cells: Vec::new(), hungriest: Default::default() }.take(shape)?,
            );
        }
        let Some(first) = columns.first() else { continue };
        let names: Vec<&str> = shapes.iter().map(|shape| shape.name).collect();
        println!("| {backend} | {} |\n|---|{}", names.join(" | "), "---|".repeat(names.len()));
        for (row, (name, _)) in first.iter().enumerate() {
            let cells: Vec<&str> = columns.iter().map(|column| &*column[row].1).collect();
            println!("| {name} | {} |", cells.join(" | "));
        }
        println!();
    }
    Ok(())
}

impl Tour {
    fn take(mut self, shape: &Shape) -> Result<Vec<(String, String)>> {
        let git = repeated(|| self.timer.once(&["git", "status"]))?;
        self.note("`git status`, the baseline", git);
        self.hungriest.0 = 0;
        self.once("First `new`", "", &["kule", "new", "--name", "work"])?;
        let work = with_prelude(&format!("{EDIT}\n{}", shape.work));
        self.once(
            "`exec`, doing the work",
            LEARN_REGISTRIES,
            &["kule", "exec", "work", "--", "sh", "-ec", &work],
        )?;
        self.timer.sh(&format!("{}\nsync", shape.past))?;

        self.once("Later `new`", "", &["kule", "new"])?;
        for round in ["once", "again"] {
            let name = format!("`new`, the folder changed {round}");
            self.once(&name, shape.meanwhile, &["kule", "new"])?;
        }
        for line in READING {
            self.repeat(&named(line), &kule(line))?;
        }
        self.repeat(
            "A step",
            &["kule", "exec", "-q", "work", "--", "sh", "-c", "date +%N >> own/1.c"],
        )?;
        let path = conversation::install_agent(&self.timer)?;
        self.timer.sh(r#"install -D <(echo '#!/bin/true') "$SCRATCH/bin/claude""#)?;
        for (name, script) in WITH_AGENT {
            self.repeat(name, &["env", &path, "sh", "-c", script])?;
        }
        for (name, prepare, script) in STAGED {
            self.once(name, prepare, &["bash", "-c", script])?;
        }
        self.call_api(|api| api.reading())?;
        for (prepare, line) in CHANGING {
            self.once(&named(line), &format!("{prepare}\n{QUIET}; sync"), &kule(line))?;
        }
        self.call_api(|api| api.writing())?;
        let (peak, name) = self.hungriest;
        self.cells.push(("Most memory".into(), format!("{peak} MB, {name}")));
        self.cells.push(("Kule's home at the end".into(), format!("{:.0} MB", self.timer.disk()?)));
        Ok(self.cells)
    }

    fn call_api(&mut self, calls: fn(&Api<'_>) -> Result<Calls>) -> Result<()> {
        let timed = calls(&Api::start(&self.timer)?)?;
        timed.into_iter().for_each(|(name, sample)| self.note(&format!("`/api/{name}`"), sample));
        Ok(())
    }

    fn once(&mut self, name: &str, prepare: &str, argv: &[&str]) -> Result<()> {
        self.timer.median(1, prepare, argv).map(|sample| self.note(name, sample))
    }

    fn repeat(&mut self, name: &str, argv: &[&str]) -> Result<()> {
        repeated(|| self.timer.once(argv)).map(|sample| self.note(name, sample))
    }

    fn note(&mut self, name: &str, sample: Sample) {
        eprintln!("  {name}: {sample}, {} MB", sample.peak);
        self.cells.push((name.into(), sample.to_string()));
        if sample.peak > self.hungriest.0 {
            self.hungriest = (sample.peak, name.into());
        }
    }
}

/// The median of nine runs, or of as many as start within two seconds.
pub fn repeated(run: impl Fn() -> Result<Sample>) -> Result<Sample> {
    let mut samples: Vec<Sample> = Vec::new();
    while samples.len() < 9 && samples.iter().map(|one| one.time).sum::<Duration>().as_secs() < 2 {
        samples.push(run()?);
    }
    Ok(median(samples))
}

fn kule(line: &str) -> Vec<&str> {
    ["kule"].into_iter().chain(line.split(' ')).collect()
}

fn named(line: &str) -> String {
    format!("`{}`", line.replace(" work", "").replace(" --name fork", "").replace(" --approve", ""))
}
