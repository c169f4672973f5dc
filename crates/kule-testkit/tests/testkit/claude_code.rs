//! Kule's client and profile with the real Claude Code, which reaches only the scripted model.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use kule_agent::{AgentError, StopReason, Timeouts, ToolStatus, Update};
use kule_testkit::{Internet, MADE_UP_KEY, Model, Reply, offline, real_agents};
use serde_json::json;
use tempfile::TempDir;

use crate::process::{Agent, command, profile, said};

struct Machine(TempDir);

impl Machine {
    fn new() -> Machine {
        let root = TempDir::new().unwrap();
        for folder in ["home", "tmp", "work"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Machine(root)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn claude(&self, internet: &Internet) -> Command {
        let mut command = command(&real_agents());
        command.current_dir(self.path("work")).envs(internet.env());
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command.env("ANTHROPIC_API_KEY", MADE_UP_KEY);
        command
    }
}

#[test]
fn writes_a_file_and_runs_a_command() {
    offline(|| {
        let machine = Machine::new();
        let notes = machine.path("work/NOTES.md");
        let replies = vec![
            Reply::tool("Write", json!({"file_path": notes, "content": "hello\n"})),
            Reply::tool("Bash", json!({"command": "tr a-z A-Z < NOTES.md > LOUD.md"})),
            Reply::text("Done."),
        ];
        let model = Model::new("add a NOTES.md", replies);
        let internet = Internet::start().host("api.anthropic.com", model);
        let mut agent = Agent::start(&mut machine.claude(&internet));

        let stop = agent.turn(&machine.path("work"), "add a NOTES.md");
        let (updates, stderr) = agent.finish();

        assert_eq!(stop.expect(&stderr), StopReason::EndTurn);
        assert_eq!(said(&updates), "Done.");
        assert_eq!(fs::read_to_string(notes).unwrap(), "hello\n");
        assert_eq!(fs::read_to_string(machine.path("work/LOUD.md")).unwrap(), "HELLO\n");
        let tool_news = updates.iter().filter_map(|update| match update {
            Update::ToolCall { kind, .. } => Some(kind.as_str()),
            Update::ToolUpdate { status: Some(ToolStatus::Completed), .. } => Some("completed"),
            _ => None,
        });
        assert_eq!(Vec::from_iter(tool_news), ["edit", "completed", "execute", "completed"]);
        assert!(updates.iter().any(|update| matches!(update, Update::Usage { .. })));

        let mut asked_for = internet.connections();
        asked_for.dedup();
        assert_eq!(asked_for, [format!("{}:443", profile().hosts[0])], "needless connections");
        let post = internet.requests().into_iter().find(|request| request.method == "POST");
        assert_eq!(post.unwrap().header("x-api-key"), Some(MADE_UP_KEY));
    });
}

#[test]
fn stops_mid_stream_and_takes_another_prompt() {
    offline(|| {
        let machine = Machine::new();
        let model = Model::new("second thoughts", vec![Reply::text(" Back.")])
            .and("tell a story", vec![Reply::hang("Once upon")]);
        let internet = Internet::start().host("api.anthropic.com", model);
        let mut agent = Agent::start(&mut machine.claude(&internet));
        // Only the agent itself can end this turn.
        let cancel = Duration::from_secs(3600);
        agent.client = agent.client.with_timeouts(Timeouts { cancel, ..Timeouts::default() });
        let session = agent.open(&machine.path("work")).unwrap();

        assert_eq!(agent.cancelled_turn(&session, "tell a story"), StopReason::Cancelled);
        let stop = agent
            .client
            .prompt(&session, &["second thoughts".into()], &mut |u| agent.updates.push(u));

        assert_eq!(stop.unwrap(), StopReason::EndTurn);
        assert_eq!(said(&agent.finish().0), "Once upon Back.");
    });
}

#[test]
fn asks_for_a_sign_in_without_a_key() {
    offline(|| {
        let (machine, internet) = (Machine::new(), Internet::start());
        let mut agent = Agent::start(machine.claude(&internet).env_remove("ANTHROPIC_API_KEY"));

        let error = agent.turn(&machine.path("work"), "hello").unwrap_err();
        agent.finish();

        assert!(matches!(error, AgentError::SignInNeeded { .. }), "{error}");
        assert!(profile().hint(&error).contains("ANTHROPIC_API_KEY"));
    });
}

#[test]
fn scripted_model_program_needs_no_account() {
    offline(|| {
        let machine = Machine::new();
        let claude = command(&real_agents());
        let mut wrapped = Command::new(env!("CARGO_BIN_EXE_scripted-model"));
        wrapped.args([".", "--"]).arg(claude.get_program()).args(claude.get_args());
        wrapped.env_clear().env("PATH", "/usr/bin:/bin").envs(profile().env);
        wrapped.env("HOME", machine.path("home")).env("TMPDIR", machine.path("tmp"));
        let mut agent = Agent::start(wrapped.current_dir(machine.path("work")));

        let stop = agent.turn(&machine.path("work"), "anything at all");
        let (updates, stderr) = agent.finish();

        assert_eq!(stop.expect(&stderr), StopReason::EndTurn);
        assert!(said(&updates).ends_with("end of my script."), "{updates:?}");
        assert!(fs::read_to_string(machine.path("work/NOTES.md")).unwrap().starts_with("# Notes"));
    });
}
