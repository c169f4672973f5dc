//! `kule agents try`

use kule_conversation::{Trial, try_agent};
use kule_engine::{Result, Wishes, escape};
use serde_json::json;

use crate::commands::launch::INSTALLING;
use crate::console::{self, busy};
use crate::context::Context;

const MAX_FILES: usize = 20;

pub fn run(name: &str, apply: bool, context: &mut Context) -> Result<u8> {
    let known = context.engine.own_agent(name)?;
    let agent =
        busy(INSTALLING, || context.engine.agent_on_trial(&known, context.place.workspace()))?;
    if !context.json {
        console::print(format!("trying {name} in an empty folder (up to two minutes)…"))?;
    }
    let Trial { answer, wishes } = busy("waiting for it", || try_agent(&context.engine, &agent))?;
    let is_applied = apply && !wishes.is_empty();
    if is_applied {
        context.engine.grant_wishes(name, &wishes)?;
    }

    let mut lines = match &answer {
        Ok(text) => vec![format!("it answered: {}", text.trim())],
        Err(error) => {
            let details = error.details.iter().map(|line| format!("  {line}"));
            [format!("it did not answer: {}", error.message)].into_iter().chain(details).collect()
        }
    };
    lines.extend(refusals(&wishes));
    let suggested =
        [("state", &wishes.state), ("hosts", &wishes.hosts), ("read-only", &wishes.protected)];
    let suggested = suggested.iter().filter(|(_, items)| !items.is_empty());
    lines.extend(suggested.map(|(what, items)| format!("suggested {what}: {}", items.join(", "))));
    lines.push(if is_applied {
        format!("added to {name}; review it with kule agents show {name}, then approve it")
    } else if wishes.is_empty() {
        "nothing to add to its profile".into()
    } else {
        format!("kule agents try {name} --apply adds these to its profile")
    });
    context.report(
        || {
            let failure = answer.as_ref().err().map(|error| &error.message);
            json!({"answer": answer.as_ref().ok(), "failure": failure, "wishes": wishes, "is_applied": is_applied})
        },
        || lines.iter().map(|line| escape(line) + "\n").collect(),
    )
}

fn refusals(Wishes { written, refused, .. }: &Wishes) -> impl Iterator<Item = String> {
    let files =
        written.iter().take(MAX_FILES).map(|path| format!("refused  file-write-create {path}"));
    let more =
        written.len().checked_sub(MAX_FILES + 1).map(|more| format!("refused  {} more", more + 1));
    let hosts =
        refused.iter().map(|(host, port, rule)| format!("refused  connect {host}:{port} ({rule})"));
    files.chain(more).chain(hosts)
}
