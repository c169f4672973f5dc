//! The scripted agent's language.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One step of a turn. The prompt carries a list of them as JSON, which [`script`] writes:
/// `[{"say":"Hello"},{"run":"touch a"},"hang"]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    Say(String),
    Think(String),
    /// Runs a shell command in the session's folder, as a tool call titled with it.
    Run(String),
    /// Like `Run`, then says what the command printed.
    Show(String),
    /// Asks for a permission with this title, then says `permission: OUTCOME`.
    Ask(String),
    /// Calls a tool of the first MCP server, then says what it gave.
    Tool(String, Value),
    /// Says the prompt's blocks, as JSON.
    Echo,
    /// Sends this as a session's update.
    Update(Value),
    /// Says the numbers below this, each by itself.
    Flood(usize),
    /// Prints this line as it is.
    Raw(String),
    /// Writes this many bytes to stderr.
    FloodStderr(usize),
    /// Prints a line that never ends.
    EndlessLine,
    /// Waits for a cancel, then ends the turn as cancelled.
    Hang,
    /// Never reads, answers or exits again.
    IgnoreCancel,
    /// Prints this to stderr and exits with code 1.
    Crash(String),
    /// Ends the turn with this error.
    Fail(String),
    /// Ends the turn with this stop reason. Later acts still happen, and so arrive late.
    Stop(String),
}

/// The prompt that makes the scripted agent do `acts`, and then end its turn.
pub fn script(acts: impl IntoIterator<Item = Act>) -> String {
    serde_json::to_string(&Vec::from_iter(acts)).unwrap()
}

impl Act {
    pub fn say(text: &str) -> Act {
        Act::Say(text.into())
    }

    pub fn run(command: &str) -> Act {
        Act::Run(command.into())
    }

    pub fn tool(name: &str) -> Act {
        Act::Tool(name.into(), serde_json::json!({}))
    }

    pub fn show(command: &str) -> Act {
        Act::Show(command.into())
    }

    /// Reads the last line that is a script, since a client may add text around the prompt.
    pub(super) fn parse(prompt: &str) -> Option<Vec<Act>> {
        prompt.lines().rev().find_map(|line| serde_json::from_str(line).ok())
    }
}
