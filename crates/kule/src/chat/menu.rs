//! What can follow a `/` in the chat: commands, and the agent's settings.

use kule_conversation::{Setting, SlashCommand};
use kule_engine::escape;

use crate::show::style::DIM;
use crate::slash;

/// What the agent has offered.
#[derive(Clone, Default)]
pub struct Menu {
    pub settings: Vec<Setting>,
    pub commands: Vec<SlashCommand>,
}

/// These go by their kind, whatever an agent calls them.
const MAIN_SETTINGS: [&str; 3] = ["model", "effort", "mode"];

impl Menu {
    /// The chat's own commands come last, and replace those of the same name.
    pub fn all_commands(&self) -> Vec<SlashCommand> {
        let command =
            |name: &str, description: String| SlashCommand { name: name.into(), description };
        let choose = |setting: &Setting| {
            command(command_of(setting), format!("Show or choose: {}", setting.name))
        };
        let mut own = Vec::from_iter(self.settings.iter().map(choose));
        own.push(command("help", "List the keys and commands".into()));
        own.push(command("quit", "Leave, and keep the task".into()));
        let mut all = slash::with_own(&self.commands);
        all.retain(|other| own.iter().all(|command| command.name != other.name));
        [all, own].concat()
    }

    pub fn help(&self) -> String {
        let line = |SlashCommand { name, description }| {
            format!("  /{:12} {DIM}{:.80}{DIM:#}\n", escape(name), escape(description))
        };
        self.all_commands().into_iter().map(line).collect()
    }

    pub fn setting(&self, name: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| command_of(setting) == name)
    }

    /// The values of the main settings.
    pub fn chosen(&self) -> impl Iterator<Item = String> {
        let main = self.settings.iter().filter(|setting| is_main(setting));
        main.map(|setting| format!("{:.30}", escape(&setting.current)))
    }
}

pub fn options(Setting { current, options, .. }: &Setting) -> String {
    let lines = options.iter().map(|option| {
        let mark = if option.id == *current { '*' } else { ' ' };
        format!("{mark} {}  {DIM}{}{DIM:#}\n", escape(&option.id), escape(&option.name))
    });
    lines.collect()
}

fn is_main(setting: &Setting) -> bool {
    MAIN_SETTINGS.contains(&&*setting.kind)
}

fn command_of(setting: &Setting) -> &str {
    if is_main(setting) { &setting.kind } else { &setting.id }
}
