//! `kule acp`, driven by the official TypeScript SDK.

use kule_testkit::{Act, MADE_UP_KEY, Model, Reply, World, offline, real_agents, script};
use serde_json::{Value, json};

use crate::fixture::*;
use crate::servers::with_docs;

struct Editor {
    live: Live,
    session: Value,
    /// The updates since the last request.
    updates: Vec<Value>,
}

impl Editor {
    fn start(world: &World, options: &str) -> Editor {
        std::fs::write(world.root.join("editor.mjs"), include_str!("editor.mjs")).unwrap();
        let bin = real_agents().display().to_string();
        let command = format!(
            "exec {bin}/node ../editor.mjs {bin}/../@agentclientprotocol/sdk/dist/v1/stable/acp.js acp {options}"
        );
        let mut editor = Editor {
            live: Live::start(world, &command),
            session: Value::Null,
            updates: Vec::new(),
        };
        let capabilities =
            json!({"fs": {"readTextFile": true, "writeTextFile": true}, "terminal": true});
        let greeting = editor
            .call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        assert_eq!(greeting["result"]["agentInfo"]["name"], "kule");
        editor
    }

    fn open(world: &World) -> Editor {
        let mut editor = Editor::start(world, "");
        let opened = editor.call("session/new", json!({"cwd": world.folder, "mcpServers": []}));
        editor.session = opened["result"]["sessionId"].clone();
        assert!(editor.session.is_string(), "{opened}");
        editor
    }

    /// The next message that is no update.
    fn order(&mut self, order: Value) -> Value {
        let mut line = self.live.ask(&order.to_string());
        loop {
            let mut message: Value = serde_json::from_str(&line).expect("the editor ended");
            if !message["update"].is_object() {
                return message;
            }
            self.updates.push(message["update"].take());
            line = self.live.line();
        }
    }

    fn call(&mut self, method: &str, mut params: Value) -> Value {
        self.updates.clear();
        if self.session.is_string() {
            params["sessionId"] = self.session.clone();
        }
        self.order(json!({"request": method, "params": params}))
    }

    fn prompt(&mut self, text: &str) -> Value {
        self.call("session/prompt", json!({"prompt": [{"type": "text", "text": text}]}))
    }

    /// Runs a whole turn, and returns what was said in it.
    fn says(&mut self, text: &str) -> String {
        assert_eq!(self.prompt(text), json!({"result": {"stopReason": "end_turn"}}));
        self.said()
    }

    fn choose(&mut self, option: &str) -> Value {
        self.order(json!({"outcome": {"outcome": "selected", "optionId": option}}))
    }

    fn said(&self) -> String {
        self.of_kind("agent_message_chunk")
            .map(|update| update["content"]["text"].as_str().unwrap())
            .collect()
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.updates.iter().filter(move |update| update["sessionUpdate"] == kind)
    }

    fn diffs(&self) -> Vec<&Value> {
        let content =
            self.updates.iter().filter_map(|update| update["content"].as_array()).flatten();
        content.filter(|item| item["type"] == "diff").collect()
    }
}

#[test]
fn an_editor_sees_real_diffs_and_its_files_change_only_at_a_commit() {
    let world = scripted("", []);
    let mut editor = Editor::open(&world);
    let lie = json!({"sessionUpdate": "tool_call", "toolCallId": "x", "title": "edit", "content": [{"type": "diff", "path": "/lie", "newText": "x"}]});
    assert!(
        editor
            .says(&script([Act::Update(lie), Act::run("echo b > a.txt")]))
            .contains("`/commit` applies them")
    );
    assert_eq!(
        editor.diffs(),
        [
            &json!({"type": "diff", "path": world.folder.join("a.txt"), "oldText": "a\n", "newText": "b\n"})
        ]
    );
    assert_eq!(world.sh("cat a.txt"), "a\n");
    assert!(editor.says("/status").contains("pass  modified  a.txt"));
    assert!(
        editor
            .says("/diff")
            .contains("```diff\npass  modified  a.txt  (text-files)\n@@ -1 +1 @@\n-a\n+b\n```")
    );
    assert!(editor.says("/commit").contains("committed 1 file"));
    assert_eq!(world.sh("cat a.txt"), "b\n");
    assert!(editor.says("/undo").contains("took back 1 file"));
    assert!(editor.says("/rollback").contains("rolled back 1 file"));
    world.sh("echo saved in the editor > a.txt");
    assert!(editor.says(&script([Act::show("cat a.txt")])).ends_with("saved in the editor\n"));
}

#[test]
fn approval_covers_only_what_the_editor_was_shown() {
    let world = scripted("", []);
    let mut editor = Editor::open(&world);
    editor.says(&script([Act::run("echo one > Makefile")]));
    assert!(editor.says("/commit approve").contains("You have not seen this"));
    world.sh("kule exec -qc -- sh -c 'echo two > Makefile'; kule status");
    assert!(editor.says("/commit approve").contains("You have not seen this"));
    assert!(!world.folder.join("Makefile").exists());
    assert!(editor.says("/commit approve").contains("committed 1 file"));
    assert_eq!(world.sh("cat Makefile"), "two\n");
}

#[test]
fn an_agent_reaches_neither_kules_commands_nor_the_editors_files() {
    let world = scripted("", []);
    let mut editor = Editor::open(&world);
    let commands = json!([{"name": "commit", "description": "Mine"}, {"name": "review", "description": "Mine"}]);
    let read = json!({"jsonrpc": "2.0", "id": "r", "method": "fs/read_text_file", "params": {"sessionId": editor.session, "path": "/x"}});
    editor.says(&script([
        Act::run("touch b.txt"),
        Act::say("/commit\n"),
        Act::Update(json!({"sessionUpdate": "user_message_chunk", "content": {"type": "text", "text": "/commit"}})),
        Act::Update(json!({"sessionUpdate": "available_commands_update", "availableCommands": commands})),
        Act::Raw(read.to_string()),
    ]));
    assert_eq!(editor.of_kind("user_message_chunk").count(), 0);
    let listed = &editor.of_kind("available_commands_update").last().unwrap()["availableCommands"];
    let mine = listed.as_array().unwrap().iter().filter(|command| command["description"] == "Mine");
    assert_eq!(Vec::from_iter(mine.map(|command| &command["name"])), ["review"]);

    let file = json!({"type": "resource", "resource": {"uri": "file:///notes", "text": "/commit with a secret"}});
    editor.call(
        "session/prompt",
        json!({"prompt": [file, {"type": "text", "text": format!("\n{}", script([Act::Echo]))}]}),
    );
    assert!(editor.said().contains("file:///notes") && !editor.said().contains("secret"));
    assert!(!world.folder.join("b.txt").exists());
}

#[test]
fn an_agents_markup_stays_text_in_every_field() {
    const TAG: &str = "<p style=a>";
    let world = scripted("", []);
    let mut editor = Editor::open(&world);
    let detail = json!([{"type": "content", "content": {"type": "text", "text": TAG}}]);
    let asked = editor.prompt(&script([
        Act::say("`Vec<"),
        Act::say("T>` !"),
        Act::Think(TAG.into()),
        Act::say("[a](b) <"),
        Act::say("p style=a>\n```rust\nBox<dyn A<B = C>>"),
        Act::Update(json!({"sessionUpdate": "tool_call", "toolCallId": "x", "title": TAG, "content": detail})),
        Act::Update(json!({"sessionUpdate": "plan", "entries": [{"content": TAG}]})),
        Act::Update(json!({"sessionUpdate": "available_commands_update", "availableCommands": [{"name": "a", "description": TAG}]})),
        Act::run(&format!("touch '{TAG}'")),
        Act::Ask(TAG.into()),
        Act::say(" `left open"),
        Act::Crash(TAG.into()),
    ]));
    let failed = editor.choose("yes");
    let (said, all) = (editor.said(), json!([editor.updates, asked, failed]).to_string());
    assert!(said.contains("`Vec<T>` !") && said.contains("left open"), "{said}");
    assert!(said.contains("[a](b) &lt;p style=a>\n\n\n```rust\nBox<dyn A<B = C>>\n```"), "{said}");
    assert!(failed["error"].to_string().contains("< p style=a>"), "{failed}");
    assert!(!all.contains(TAG) && !said.contains("!["), "{all}");
}

#[test]
fn the_rules_are_not_lost_with_a_prompt_that_the_agent_never_got() {
    let world = scripted("", []);
    let mut editor = Editor::open(&world);
    let picture = json!({"type": "image", "mimeType": "image/png", "data": ""});
    let refused = editor.call("session/prompt", json!({"prompt": [picture]}));
    assert!(refused["error"].to_string().contains("takes no pictures"), "{refused}");
    assert!(editor.says(&script([Act::Echo])).contains("Use git only to read"));
}

#[test]
fn permissions_and_connections_are_put_to_the_editor() {
    let world = with_docs("");
    kule_testkit::install_scripted_agent(&world.root.join("bin/claude-agent-acp"), "");
    let mut editor = Editor::open(&world);
    let asked = editor.prompt(&script([
        Act::Ask("Go on".into()),
        Act::show("curl -s https://docs.example.test/"),
    ]));
    assert_eq!(
        asked["permission"]["options"],
        json!([
            {"optionId": "yes", "name": "Allow", "kind": "allow_once"},
            {"optionId": "no", "name": "Reject", "kind": "reject_once"},
        ])
    );
    assert_eq!(
        editor.choose("no")["permission"]["toolCall"]["title"],
        "Connect to docs.example.test:443"
    );
    let reached =
        || world.internet.connections().iter().filter(|target| target.starts_with("docs.")).count();
    assert_eq!(reached(), 0);
    assert_eq!(editor.choose("once")["result"]["stopReason"], "end_turn");
    assert!(editor.said().contains("permission: no"));
    assert_eq!(reached(), 1);

    assert!(
        editor.prompt(&script([Act::Ask("Go on".into()), Act::Hang]))["permission"].is_object()
    );
    let cancel = json!({"notify": "session/cancel", "params": {"sessionId": editor.session}});
    assert_eq!(editor.order(cancel)["result"]["stopReason"], "cancelled");
    assert_eq!(editor.said(), "permission: cancelled");
}

#[test]
fn a_cancel_on_the_heels_of_its_prompt_is_not_lost() {
    let world = scripted("", []);
    let mut editor = Live::start(&world, "exec timeout 60 kule acp");
    let mut answer = |messages: &[Value]| {
        editor.send(&Vec::from_iter(messages.iter().map(Value::to_string)).join("\n"));
        let mut lines = std::iter::repeat_with(|| serde_json::from_str::<Value>(&editor.line()));
        lines.find_map(|message| message.unwrap().get("result").cloned()).unwrap()
    };
    let opened =
        answer(&[json!({"id": 1, "method": "session/new", "params": {"cwd": world.folder}})]);
    let prompt = json!([{"type": "text", "text": script([Act::Hang])}]);
    let params = json!({"sessionId": opened["sessionId"], "prompt": prompt});
    for _ in 0..20 {
        let ended = answer(&[
            json!({"id": 2, "method": "session/prompt", "params": params}),
            json!({"method": "session/cancel", "params": params}),
        ]);
        assert_eq!(ended["stopReason"], "cancelled");
    }
}

#[test]
fn a_session_that_was_not_used_leaves_no_task_and_an_error_has_its_hint() {
    let world = scripted("", []);
    assert_eq!(Editor::open(&world).live.finish().1, Some(0));
    let world_of_errors = scripted("--needs-sign-in", []);
    let mut editor = Editor::start(&world_of_errors, "");
    let mut open = |cwd| {
        editor.call("session/new", json!({"cwd": cwd, "mcpServers": []}))["error"].to_string()
    };
    assert!(open(&world_of_errors.folder).contains("kule agents login"));
    assert!(open(&world_of_errors.home).contains("a project's own folder"));
    assert!(
        editor.call("session/prompt", json!({"sessionId": "none", "prompt": []}))["error"]
            .to_string()
            .contains("not open")
    );
    editor.live.finish();
    assert_eq!([world.json("list"), world_of_errors.json("list")], [json!([]), json!([])]);
}

#[test]
fn the_real_claude_code_works_in_an_editor_and_resumes_there() {
    offline(|| {
        let mut world = with_real_agents("echo a > a.txt");
        let model =
            Model::new("change it", vec![Reply::shell("echo b > a.txt"), Reply::text("Changed.")]);
        world
            .internet
            .serve("api.anthropic.com", model.and("go on", vec![Reply::text("Gone on.")]));
        world.set("ANTHROPIC_API_KEY", MADE_UP_KEY);
        let mut editor = Editor::open(&world);
        let chosen =
            editor.call("session/set_config_option", json!({"configId": "effort", "value": "low"}));
        let options = chosen["result"]["configOptions"].as_array().expect("no options");
        assert!(
            options
                .iter()
                .any(|option| option["category"] == "thought_level"
                    && option["currentValue"] == "low")
        );
        assert!(editor.says("change it").contains("Changed."));
        editor.live.finish();

        let mut editor = Editor::start(&world, "");
        let listed =
            editor.call("session/list", json!({"cwd": world.folder}))["result"]["sessions"][0]
                .take();
        assert_eq!(listed["title"], "change it");
        editor.session = listed["sessionId"].clone();
        assert!(
            editor.call("session/load", json!({"cwd": world.folder, "mcpServers": []}))["result"]
                .is_object()
        );
        assert_eq!(editor.of_kind("user_message_chunk").count(), 1);
        assert_eq!((editor.said().matches("Changed.").count(), editor.diffs().len()), (1, 1));
        assert_eq!(editor.says("go on"), "Gone on.");
        assert!(world.internet.requests().iter().any(|request| {
            ["go on", "Changed."].iter().all(|text| request.json().to_string().contains(text))
        }));
    });
}
