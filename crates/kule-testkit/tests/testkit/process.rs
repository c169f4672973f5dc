//! An agent's process with a client on its pipes.

use std::io::read_to_string;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use kule_agent::{
    AgentError, Client, DEFAULT_AGENT, Installed, Opening, Profile, Session, StopReason, Update,
};

pub struct Agent {
    pub client: Client,
    pub updates: Vec<Update>,
    process: Process,
    stderr: JoinHandle<String>,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn profile() -> Profile {
    Profile::built_in(DEFAULT_AGENT).unwrap()
}

/// The default profile's agent as found in `bin`, with none of the user's environment.
pub fn command(bin: &Path) -> Command {
    let path = std::env::var("PATH").unwrap();
    let folders = Vec::from_iter(std::env::split_paths(&format!("{}:{path}", bin.display())));
    let argv = Installed::find("agent", &profile().installed_command(), &folders).unwrap().argv;
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().env("PATH", "/usr/bin:/bin").envs(profile().env);
    command
}

impl Agent {
    pub fn start(command: &mut Command) -> Agent {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let client = Client::new(child.stdout.take().unwrap(), child.stdin.take().unwrap());
        let stderr = child.stderr.take().unwrap();
        let stderr = thread::spawn(|| read_to_string(stderr).unwrap());
        Agent { client, updates: Vec::new(), process: Process(child), stderr }
    }

    pub fn open(&mut self, cwd: &Path) -> Result<Session, AgentError> {
        self.client.open(
            Opening {
                cwd,
                profile: &profile(),
                method: None,
                servers: &[],
                resume: None,
                preferences: &[],
            },
            &mut |update| self.updates.push(update),
        )
    }

    pub fn turn(&mut self, cwd: &Path, prompt: &str) -> Result<StopReason, AgentError> {
        let session = self.open(cwd)?;
        self.client.prompt(&session, &[prompt.into()], &mut |update| self.updates.push(update))
    }

    /// Cancels the turn as soon as the agent says something.
    pub fn cancelled_turn(&mut self, session: &Session, prompt: &str) -> StopReason {
        let mut remote = Some(self.client.remote());
        let mut on = |update| {
            if let Some(remote) = remote.take_if(|_| matches!(update, Update::Text { .. })) {
                remote.cancel();
            }
            self.updates.push(update);
        };
        self.client.prompt(session, &[prompt.into()], &mut on).unwrap()
    }

    /// Ends the agent. Gives its updates and its stderr.
    pub fn finish(mut self) -> (Vec<Update>, String) {
        self.client.close(&mut |update| self.updates.push(update));
        drop(self.process);
        (self.updates, self.stderr.join().unwrap())
    }
}

pub fn said(updates: &[Update]) -> String {
    let text = |update: &Update| match update {
        Update::Text { text } => Some(text.clone()),
        _ => None,
    };
    updates.iter().filter_map(text).collect()
}
