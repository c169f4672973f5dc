//! Someone who types in a page's examples, in a small project with a failing test.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;

use kule_testkit::{Act, Outcome, Request, Response, World, script, scripted_agent};
use serde_json::{Value, json};

use super::page::{Block, Page};
use crate::fixture::world;

const PROJECT: &str = r#"mkdir src
printf 'def total(prices):\n    return sum(prices[1:])\n' > src/total.py
printf 'test:\n\tpython3 -c "from src.total import total; assert total([1, 2]) == 3"\n' > Makefile
printf '__pycache__/\n.env\n' > .gitignore
git init -q; git add -A; git commit -qm Start
touch ~/.bashrc"#;

pub struct Reader {
    world: World,
    /// The real id behind each that the page has shown.
    ids: BTreeMap<String, String>,
}

type Checked<T = ()> = Result<T, String>;

impl Reader {
    /// Returns what is wrong with each block.
    pub fn follow(page: &Page) -> Vec<String> {
        let mut reader = Reader { world: world(PROJECT), ids: BTreeMap::new() };
        reader.world.internet.serve("example.com", |_: &Request| Response::ok("hello\n"));
        reader.install_agent();
        page.blocks.iter().filter_map(|block| reader.check(block).err()).collect()
    }

    /// As Claude Code, the scripted agent answers any prompt by mending the project.
    fn install_agent(&self) {
        let turn = script([Act::run("sed -i s/.1:.// src/total.py"), Act::say("It is fixed.")]);
        let block = json!({"type": "text", "text": turn}).to_string().replace('\\', r"\\");
        let program = format!("#!/bin/sh\nsed -u 's|\"prompt\":\\[|&{block},|' | scripted-agent\n");
        fs::write(self.world.root.join("bin/claude-agent-acp"), program).unwrap();
        symlink(scripted_agent(), self.world.root.join("bin/scripted-agent")).unwrap();
        self.world.sh("chmod +x ../bin/claude-agent-acp");
    }

    fn check(&mut self, block: &Block) -> Checked {
        let Block { language, marks, text } = block;
        if block.mark("not-run").is_some() {
            return Ok(());
        } else if let Some(path) = block.mark("file") {
            return self.save(path, language, text);
        }
        match (&**language, &**marks, block.mark("from")) {
            ("sh", "", _) => self.run(text).map(drop),
            ("console", "", _) => self.converse(text),
            ("json", "", _) => parse_json(text).map(drop),
            ("json", _, Some(command)) => self.compare_json(text, command),
            _ => Err(format!("`{language} {marks}` is an unknown kind of block:\n{text}")),
        }
    }

    /// Returns both streams, with the workspace and the home at the manual's paths.
    fn run(&self, script: &str) -> Checked<String> {
        let typed = self.with_real_ids(script);
        let Outcome { code, stdout, .. } =
            self.world.run(&format!("exec 2>&1; set -eo pipefail\n{typed}"));
        let output = stdout
            .replace(self.world.folder.to_str().unwrap(), "/code/app")
            .replace(self.world.home.to_str().unwrap(), "/home/you");
        if code == 0 { Ok(output) } else { Err(format!("{script}\n{output}[exit {code}]")) }
    }

    fn converse(&mut self, text: &str) -> Checked {
        let text = format!("\n{}", text.trim_end());
        let mut exchanges = text.split("\n$ ");
        if exchanges.next() != Some("") {
            return Err(format!("this does not start with a command:{text}"));
        }
        let mut faults = Vec::new();
        for exchange in exchanges {
            let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
            // A line shows a failure by going on to `echo $?`.
            let output =
                self.run(&format!("set +e; {command}")).unwrap_or_else(|fault| fault + "\n");
            self.ids.extend(ids(shown).zip(ids(&output)));
            if output.trim_end() != self.with_real_ids(shown) {
                faults.push(format!("$ {command}\n{output}[the page shows]\n{shown}"));
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n\n")) }
    }

    fn compare_json(&mut self, shown: &str, command: &str) -> Checked {
        let output = self.run(command)?;
        self.ids.extend(ids(shown).zip(ids(&output)));
        let is_right = is_part(&parse_json(&self.with_real_ids(shown))?, &parse_json(&output)?);
        is_right.then_some(()).ok_or(format!("$ {command}\n{output}[the page shows]\n{shown}"))
    }

    fn save(&self, path: &str, language: &str, text: &str) -> Checked {
        let load = match (language, path.rsplit('/').next().unwrap()) {
            ("cedar", _) => "kule policy check".into(),
            ("toml", "project.toml") => "kule context show".into(),
            ("toml", "config.toml") => "kule exec -- true".into(),
            ("toml", "agents.toml") => format!(
                r#"sed -n 's/^name = .\(.*\).$/\1/p' {path} | xargs -n 1 kule agents approve"#
            ),
            ("toml", "kule-extension.toml") => format!("kule ext install $(dirname {path})"),
            ("sh", _) => format!("sh -n {path}"),
            ("dotenv", _) => String::new(),
            _ => return Err(format!("nothing loads {path}")),
        };
        let write = format!("mkdir -p $(dirname {path}); cat > {path} <<'END'\n{text}END");
        self.run(&format!("{write}\n{load}")).map(drop)
    }

    fn with_real_ids(&self, text: &str) -> String {
        self.ids.iter().fold(text.into(), |text, (shown, real)| text.replace(shown, real))
    }
}

impl Drop for Reader {
    /// A block that fails halfway may leave one.
    fn drop(&mut self) {
        self.world.run("kule daemon --stop");
    }
}

/// Those of tasks, commits and questions, and git's short ones.
fn ids(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let is_hex = |word: &&str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
    words.filter(|word| (6..=8).contains(&word.len())).filter(is_hex).map(String::from)
}

fn parse_json(text: &str) -> Checked<Value> {
    serde_json::from_str(text).map_err(|error| format!("{text}is not JSON: {error}"))
}

fn is_part(shown: &Value, real: &Value) -> bool {
    match (shown, real) {
        (Value::Object(shown), Value::Object(real)) => {
            shown.iter().all(|(key, value)| real.get(key).is_some_and(|real| is_part(value, real)))
        }
        (Value::Array(shown), Value::Array(real)) => {
            shown.len() == real.len() && shown.iter().zip(real).all(|(a, b)| is_part(a, b))
        }
        _ => shown == real || shown == "…",
    }
}
