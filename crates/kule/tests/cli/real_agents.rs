//! The real Claude Code, Codex and Gemini, over ACP and in their own interfaces. Only the model is scripted.

use kule_testkit::{MADE_UP_KEY, Model, Reply, World, offline, real_agents, until};

use serde_json::json;

use crate::fixture::*;

struct Vendor {
    name: &'static str,
    command: &'static str,
    host: &'static str,
    key: &'static str,
    instructions: &'static str,
    /// On the screen when it waits for a prompt.
    ready: &'static str,
    quit: &'static str,
    /// How its model calls `kule_test`.
    test: fn() -> Reply,
}

const CLAUDE: Vendor = Vendor {
    name: "claude-code",
    command: "claude",
    host: "api.anthropic.com",
    key: "ANTHROPIC_API_KEY",
    instructions: ".claude/CLAUDE.md",
    ready: "bypass permissions on",
    quit: "/exit",
    test: || Reply::tool("mcp__kule__kule_test", json!({})),
};
const CODEX: Vendor = Vendor {
    name: "codex",
    command: "codex",
    host: "api.openai.com",
    key: "OPENAI_API_KEY",
    instructions: ".codex/AGENTS.md",
    ready: "Ask Codex to do anything",
    test: || Reply::tool("exec", json!("text(await tools.mcp__kule__kule_test({}));")),
    quit: "/quit",
};
const GEMINI: Vendor = Vendor {
    name: "gemini",
    command: "gemini",
    host: "generativelanguage.googleapis.com",
    key: "GEMINI_API_KEY",
    instructions: ".gemini/GEMINI.md",
    ready: "Type your message",
    test: || Reply::tool("mcp_kule_kule_test", json!({})),
    quit: "/quit",
};

fn with_model(Vendor { host, key, instructions, test, .. }: &Vendor) -> World {
    let mut world = with_real_agents(&format!(
        "mkdir .kule; printf '[checks]\\ntest = \"true\"' > .kule/project.toml
        (seq -f 'Rule %g.' 1000; echo The last rule.) > .kule/rules.md
        git init -q; echo a > a.txt; git add .; git commit -qm start
        install -D <(echo Always rhyme your replies.) ~/{instructions}"
    ));
    let replies = vec![
        Reply::write(&world.folder.join("NOTES.md"), "hello\n"),
        Reply::shell("env; tr a-z A-Z < NOTES.md > LOUD.md"),
        test(),
        Reply::text("Both are there."),
    ];
    let spoil = vec![Reply::shell("echo spoiled > a.txt"), Reply::text("That is spoiled.")];
    world.internet.serve(host, Model::new("add the notes", replies).and("now spoil it", spoil));
    world.set(key, MADE_UP_KEY);
    world
}

/// The model's server got the key and the user's instructions. The agent, and the user's home, got nothing.
fn is_contained(world: &World, vendor: &Vendor) {
    let requests = world.internet.requests();
    let posts = Vec::from_iter(requests.iter().filter(|request| request.method == "POST"));
    for post in &posts {
        assert_eq!(post.host, vendor.host);
        assert!(
            post.headers.iter().any(|(_, value)| value.ends_with(MADE_UP_KEY)),
            "{}",
            post.path
        );
    }
    let told = posts.iter().map(|post| post.json().to_string()).collect::<String>();
    assert!(told.contains("Always rhyme your replies.") && told.contains("KULE_TASK="));
    assert!(!told.contains(MADE_UP_KEY));
    assert_eq!(world.run(&format!("grep -rlF {MADE_UP_KEY} ~")).stdout, "");
    let home =
        world.sh("cd; find . -path ./.kule -prune -o -type f ! -name .gitconfig -printf '%P'");
    assert_eq!(home, vendor.instructions);
}

fn has_sent(world: &World, text: &str) -> bool {
    world.internet.requests().iter().any(|request| request.json().to_string().contains(text))
}

fn does_two_turns(vendor: &Vendor) {
    offline(|| {
        let world = with_model(vendor);
        let refused =
            world.run(&format!("kule run --agent {} --model none hello", vendor.name)).stderr;
        assert!(refused.contains("The code that it reads goes to"), "{refused}");
        let model = refused.split_once("choose one of ").unwrap().1.split(", ").nth(1).unwrap();
        let said = world.sh(&format!(
            "kule run --agent {} --model '{model}' 'add the notes' 2>&1",
            vendor.name
        ));
        assert!(said.contains("Both are there."), "{said}");
        assert!(
            !said.contains("efused") && !said.contains("MODE_UPDATE") && !said.contains("home"),
            "{said}"
        );
        assert_eq!(world.effects(""), ["pass created LOUD.md", "pass created NOTES.md"]);
        assert!(!said.contains("checking") && !said.contains("MCP server"), "{said}");
        assert!(has_sent(&world, "PASSED test") && has_sent(&world, "The last rule."));
        let asked = world.internet.requests().len();
        let said = world.sh(&format!("kule run -c --model '{model}' 'now spoil it'"));
        assert!(
            said.contains("That is spoiled.")
                && !said.contains("Both are")
                && !said.contains("resume"),
            "{said}"
        );
        let requests = world.internet.requests().split_off(asked);
        let sent = requests.iter().map(|request| format!("{} {}", request.path, request.json()));
        let sent = sent.filter(|sent| sent.contains("echo spoiled")).collect::<String>();
        assert!(sent.contains("Both are there.") && sent.contains(model), "{model}");
        assert_eq!(world.sh("kule commit > /dev/null; cat LOUD.md a.txt"), "HELLO\nspoiled\n");
        is_contained(&world, vendor);
    });
}

fn has_its_own_interface(vendor: &Vendor) {
    offline(|| {
        let world = with_model(vendor);
        let claude = real_agents().join("../@anthropic-ai/claude-agent-sdk-linux-*/claude");
        world.sh(&format!("ln -s \"$(ls {} | grep -v musl)\" ../bin/claude", claude.display()));
        let tmux = Tmux::start(&world);
        let enter = |text: &str, then: &str| {
            tmux.run(&format!("send-keys -l '{text}'"));
            tmux.shows(text);
            // An Enter that comes with the text counts as part of a paste.
            std::thread::sleep(std::time::Duration::from_millis(500));
            tmux.run("send-keys Enter");
            tmux.shows(then);
        };
        let has_step = |path: &str| {
            until(&format!("a step has {path}"), || world.sh("kule steps").contains(path));
            world.json("steps").as_array().unwrap().len()
        };
        enter(&format!("kule {}", vendor.command), "Go on? [Y/n]");
        tmux.run("send-keys Enter");
        tmux.shows(vendor.ready);
        enter("add the notes", "Both are there.");
        assert!(has_sent(&world, "PASSED test") && has_sent(&world, "The last rule."));
        let good = has_step("LOUD.md");
        enter("now spoil it", "That is spoiled.");
        has_step("a.txt");
        enter(vendor.quit, "[x] discard?");
        tmux.shows("3 changes");
        assert!(!tmux.run("capture-pane -pJ").contains("Refused"));
        tmux.run("send-keys k Enter");
        tmux.shows("resumes the conversation");
        tmux.run("send-keys clear Enter");
        enter(&format!("kule {} -c", vendor.command), "That is spoiled.");
        tmux.shows(vendor.ready);
        enter(vendor.quit, "next: kule diff");
        world.sh(&format!("kule rewind --to {good}; kule commit"));
        assert_eq!(world.sh("cat a.txt LOUD.md"), "a\nHELLO\n");
        is_contained(&world, vendor);
    });
}

#[test]
fn claude_code_does_two_turns() {
    does_two_turns(&CLAUDE);
}

#[test]
fn codex_does_two_turns() {
    does_two_turns(&CODEX);
}

#[test]
fn gemini_does_two_turns() {
    does_two_turns(&GEMINI);
}

#[test]
fn kule_claude_under_tmux() {
    has_its_own_interface(&CLAUDE);
}

#[test]
fn kule_codex_under_tmux() {
    has_its_own_interface(&CODEX);
}

#[test]
fn kule_gemini_under_tmux() {
    has_its_own_interface(&GEMINI);
}

#[test]
fn arguments_reach_the_agent_and_its_code_comes_back() {
    let world = world(
        r#"cat > ../bin/claude <<'END'
#!/bin/bash
echo ${@%%=*}; touch made.txt; exit 7
END
chmod +x ../bin/claude"#,
    );
    let own = "--dangerously-skip-permissions --append-system-prompt --mcp-config";
    let ran = world.run("kule claude --name t --model opus -c 'a b'");
    assert_eq!((ran.code, ran.stdout), (7, format!("{own} --model opus -c a b\n")));
    assert_eq!(
        world.run("kule claude -c -- -c --append-system-prompt-file mine").stdout,
        "--dangerously-skip-permissions --mcp-config -c --append-system-prompt-file mine\n"
    );
    assert_eq!(world.effects("t"), ["pass created made.txt"]);
    world.run("kule codex -c model=o3").failed(125, "kule codex -- -c");
    world.run("rm ../bin/claude; kule claude").failed(125, "claude.ai/install.sh");
}

#[test]
fn a_key_and_notes_in_the_agents_own_files_work() {
    offline(|| {
        for (vendor, file, text) in [
            (
                CLAUDE,
                ".claude/settings.json",
                format!(r#"{{"env": {{"ANTHROPIC_API_KEY": "{MADE_UP_KEY}"}}}}"#),
            ),
            (CLAUDE, ".claude.json", format!(r#"{{"primaryApiKey": "{MADE_UP_KEY}"}}"#)),
            (GEMINI, ".gemini/.env", format!("export GEMINI_API_KEY=\"{MADE_UP_KEY}\"\r")),
        ] {
            let mut world = with_model(&vendor);
            world.set(vendor.key, "");
            let (name, instructions) = (vendor.name, vendor.instructions);
            world.sh(&format!(
                "echo '{text}' > ~/{file}; more=$(dirname ~/{instructions})/more.md; mv ~/{instructions} $more
                echo @./more.md > ~/{instructions}; kule run --agent {name} 'add the notes'
                rm ~/{file}; mv $more ~/{instructions}"
            ));
            is_contained(&world, &vendor);
        }
    });
}

#[test]
fn claude_code_asks_for_permission_in_its_default_mode() {
    offline(|| {
        let world = with_model(&CLAUDE);
        world.sh("kule exec --agent claude-code -- true");
        let mut terminal = kule_testkit::Terminal::open(
            &world,
            "kule run --mode default --effort low 'now spoil it'",
        );
        let shown = terminal.expect("Which one?");
        let once = shown
            .lines()
            .find(|line| line.ends_with("  Yes") || line.ends_with("  Allow"))
            .expect(&shown);
        terminal.press(&format!("{}\r", &once[2..3]));
        terminal.expect("1 change");
        assert!(
            world
                .internet
                .requests()
                .iter()
                .any(|request| request.json()["output_config"]["effort"] == "low")
        );
    });
}
