//! One file for each command. Each returns its exit code.

mod acp;
mod agents;
mod answer;
mod app;
mod attend;
mod chat;
pub mod commit;
mod completions;
mod context;
mod daemon;
mod detach;
mod diff;
mod doctor;
mod exec;
mod ext;
mod gc;
mod history;
mod home;
mod hunks;
mod launch;
mod list;
mod log;
mod manual;
mod name;
mod native;
mod new;
mod offer;
mod policy;
mod publish;
mod questions;
mod redo;
mod rewind;
mod rm;
pub mod rollback;
mod rules;
mod run;
mod secrets;
mod shell;
mod status;
mod steps;
pub mod sync;
mod talk;
mod tools;
mod undo;
mod verify;

use clap::Subcommand;
use kule_engine::Result;

pub use self::publish::published;
use crate::context::{Context, TaskArg};

pub const EXAMPLES: &str = "\
Examples:
  kule claude                       Claude Code as you know it, in a new task
  kule run \"fix the failing test\"   an agent works in a new task
  kule exec -c -- npm test          any command, in the same task
  kule diff                         what changed
  kule commit                       apply it to your folder
  kule undo                         take it back";

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    #[command(flatten)]
    InHome(Box<InHome>),
    /// Print the script that completes Kule's commands in a shell
    Completions(completions::Args),
    /// Print the reference of every command, or write it as man pages
    Manual(manual::Args),
}

impl Command {
    /// The commands that describe Kule never call `open`, so they need no home.
    pub fn run(self, open: impl FnOnce() -> Result<Context>) -> Result<u8> {
        match self {
            Self::InHome(command) => command.run(&mut open()?),
            Self::Completions(args) => completions::run(args),
            Self::Manual(args) => manual::run(args),
        }
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum InHome {
    /// Have an agent work on a prompt, in a task
    Run(run::Args),
    /// Hold a conversation with an agent, in a task
    Chat(chat::Args),
    /// Open the app: watch agents, answer, review and commit in one window
    App(app::Args),
    /// Open Claude Code's own interface, in a task
    Claude(native::Args),
    /// Open Codex's own interface, in a task
    Codex(native::Args),
    /// Open Gemini's own interface, in a task
    Gemini(native::Args),
    /// Run a command in a task's sandbox
    Exec(exec::Args),
    /// Open your shell in a task's sandbox
    Shell(exec::Setting),
    /// Follow a task's turn from here; Ctrl-C only leaves
    Attach(TaskArg),
    /// Wait until a task's run has ended, and report as `run` does
    Wait(TaskArg),
    /// End all that runs in a task, and keep its changes
    Stop(TaskArg),
    /// Show a task's effects, with the verdict on each
    Status(status::Args),
    /// Run the project's checks in a task
    Verify(TaskArg),
    /// Show what changed; into a pipe, as a patch for `git apply`
    Diff(diff::Args),
    /// Apply a task's changes to your folder, or put them on a new branch
    Commit(commit::Args),
    /// Take a commit back
    Undo(undo::Args),
    /// Apply an undone commit again
    Redo(redo::Args),
    /// Bring your folder's newer changes into a task
    Sync(sync::Args),
    /// Throw a task's changes away, saving them as a step first
    Rollback(rollback::Args),
    /// List the saved states of a task's copy
    Steps(steps::Args),
    /// Put a task back as it was at a step
    Rewind(rewind::Args),
    /// Make a task, or fork one
    New(new::Args),
    /// List the tasks
    #[command(alias = "ls")]
    List,
    /// Name a task
    Name(name::Args),
    /// Remove tasks; their commits can still be undone
    Rm(rm::Args),
    /// Show a task's timeline
    Log(log::Args),
    /// Show the signed record of commits, undos and approvals
    History(history::Args),
    /// List the connections that wait for an answer
    Questions,
    /// Allow or deny a waiting connection
    Answer(answer::Args),
    /// Open a running task's server on your machine's loopback
    Publish(publish::Args),
    /// List the agents, see what each may open, and add your own
    Agents(agents::Args),
    /// Be an editor's agent, over ACP on stdin and stdout
    Acp(talk::Args),
    /// Show or export the rules that agents get
    #[command(subcommand)]
    Context(context::Args),
    /// Install and approve bundles of agent profiles and MCP servers
    #[command(subcommand)]
    Ext(ext::Args),
    /// Keep secrets that tasks can use and never see
    #[command(subcommand)]
    Secrets(secrets::Args),
    /// Review what a task wrote in its home
    #[command(subcommand)]
    Home(home::Args),
    /// List, add or remove the folders that every task may read
    Tools(tools::Args),
    /// Try the sandbox, and list what would get in a task's way
    Doctor,
    /// Show, check or explain the policy
    #[command(subcommand)]
    Policy(policy::Args),
    /// List, add or forget remembered answers
    #[command(subcommand)]
    Rules(rules::Args),
    /// Serve the app; `kule app` starts this when it is needed
    Daemon(daemon::Args),
    /// Show disk use, and free what nothing needs
    Gc,
}

impl InHome {
    fn run(self, context: &mut Context) -> Result<u8> {
        match self {
            Self::Run(args) => run::run(args, context),
            Self::App(args) => app::run(args, context),
            Self::Daemon(args) => daemon::run(args, context),
            Self::Attach(task) => attend::attach(task, context),
            Self::Wait(task) => attend::wait(task, context),
            Self::Stop(task) => attend::stop(task, context),
            Self::Chat(args) => chat::run(args, context),
            Self::Acp(args) => acp::run(args, context),
            Self::Context(args) => context::run(args, context),
            Self::Claude(args) => native::run(("claude", "claude-code"), args, context),
            Self::Codex(args) => native::run(("codex", "codex"), args, context),
            Self::Gemini(args) => native::run(("gemini", "gemini"), args, context),
            Self::Agents(args) => agents::run(args, context),
            Self::Ext(args) => ext::run(args, context),
            Self::Exec(args) => exec::run(args, context),
            Self::Status(args) => status::run(args, context),
            Self::Verify(task) => verify::run(task, context),
            Self::Diff(args) => diff::run(args, context),
            Self::Commit(args) => commit::run(args, context),
            Self::Undo(args) => undo::run(args, context),
            Self::Redo(args) => redo::run(args, context),
            Self::Sync(args) => sync::run(args, context),
            Self::Rollback(args) => rollback::run(args, context),
            Self::Steps(args) => steps::run(args, context),
            Self::Rewind(args) => rewind::run(args, context),
            Self::New(args) => new::run(args, context),
            Self::List => list::run(context),
            Self::Name(args) => name::run(args, context),
            Self::Rm(args) => rm::run(args, context),
            Self::Log(args) => log::run(args, context),
            Self::History(args) => history::run(args, context),
            Self::Questions => questions::run(context),
            Self::Answer(args) => answer::run(args, context),
            Self::Publish(args) => publish::run(args, context),
            Self::Secrets(args) => secrets::run(args, context),
            Self::Policy(args) => policy::run(args, context),
            Self::Rules(args) => rules::run(args, context),
            Self::Shell(setting) => shell::run(setting, context),
            Self::Home(args) => home::run(args, context),
            Self::Tools(args) => tools::run(args, context),
            Self::Doctor => doctor::run(context),
            Self::Gc => gc::run(context),
        }
    }
}
