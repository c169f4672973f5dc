//! What the commands that run something share: their task, their openings and their report.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use kule_engine::{
    Agent, Allow, Error, Face, Front, Limits, MAX_PATIENCE, Openings, Ran, Result, Review, Task,
    parse_port,
};
use serde_json::{Value, json};

use crate::console::{self, Console, busy};
use crate::context::{Context, TaskArg};
use crate::show::report::{Length, Report};
use crate::show::style::{DIM, few};

#[derive(Args)]
pub struct Options {
    /// Go on in this folder's task, instead of starting a new one
    #[arg(short = 'c', long = "continue")]
    pub resume: bool,
    /// Name the new task
    #[arg(long, conflicts_with = "resume")]
    pub name: Option<String>,
    #[command(flatten)]
    allow: AllowArg,
    /// Let this run reach a host that the policy asks about
    #[arg(long, value_name = "HOST[:PORT]", conflicts_with = "no_network")]
    allow_host: Vec<String>,
    /// Open one of the task's ports on your machine's loopback, while this run lasts
    #[arg(long, value_name = "PORT[:HOST_PORT]", conflicts_with = "no_network")]
    publish: Vec<String>,
    /// Hold a connection that asks for this long [default: 900 on a terminal or with the app open, else 0]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(..=MAX_PATIENCE.as_secs()))]
    pub wait: Option<u64>,
    /// Let this run see one of your environment variables
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Give this run no network, not even the task's loopback
    #[arg(long)]
    no_network: bool,
    /// Let this run read a folder or a file, such as a sibling project
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// List the files that the run wants and the sandbox keeps from it
    #[arg(long)]
    explain: bool,
    /// Let this run make user namespaces, as Chromium's own sandbox does
    #[arg(long)]
    nested: bool,
    /// Do not start the project's services
    #[arg(long)]
    no_services: bool,
    /// Do not run the project's setup hook first
    #[arg(long)]
    no_setup: bool,
    /// End the run after this long, such as 90s or 30m
    #[arg(long, value_name = "TIME", value_parser = Limits::parse_time, help_heading = LIMITS)]
    timeout: Option<Duration>,
    /// End it if it uses more memory, such as 8G
    #[arg(long, value_name = "SIZE", value_parser = Limits::parse_size, help_heading = LIMITS)]
    memory: Option<u64>,
    /// End it if it has more processes and threads [default: 4096]
    #[arg(long, value_name = "NUMBER", value_parser = Limits::parse_processes, help_heading = LIMITS)]
    processes: Option<u64>,
    /// End it if the task grows by more on disk
    #[arg(long, value_name = "SIZE", value_parser = Limits::parse_size, help_heading = LIMITS)]
    disk: Option<u64>,
}

const LIMITS: &str = "Limits, in place of those in config.toml";

#[derive(Args)]
pub struct AllowArg {
    /// From now on in this task, pass git commits that hold only what passes, or CI files
    #[arg(long, value_delimiter = ',', value_name = "git,ci", hide_possible_values = true)]
    allow: Vec<Allowable>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Allowable {
    /// New branches and fast-forwards that hold only what passes
    Git,
    /// CI and deployment files
    Ci,
}

/// Learning registries, and the project's setup and services, can take seconds.
pub const STARTING: &str = "getting the task ready";

pub const INSTALLING: &str = "installing the agent";

impl AllowArg {
    pub fn get(&self) -> Allow {
        Allow { git: self.allow.contains(&Allowable::Git), ci: self.allow.contains(&Allowable::Ci) }
    }
}

impl Options {
    pub fn openings(&self, context: &Context) -> Result<Openings> {
        let openings = Openings {
            pass_env: self.pass_env.clone(),
            hosts: self.allow_host.clone(),
            no_network: self.no_network,
            publish: self.publish.iter().map(|port| parse_port(port)).collect::<Result<_>>()?,
            patience: self.wait.map_or_else(|| usual_patience(context), Duration::from_secs),
            notices: None,
            without_secrets: false,
            read: self.read.iter().map(|path| context.place.outside(path)).collect(),
            explain: self.explain,
            nested: self.nested,
            no_services: self.no_services,
            no_setup: self.no_setup,
            limits: Limits {
                time: self.timeout,
                memory: self.memory,
                processes: self.processes,
                disk: self.disk,
            },
        };
        openings.check()?;
        for name in self.pass_env.iter().filter(|name| std::env::var_os(name).is_none()) {
            Console.notice(&format!(
                "--pass-env {name} passes nothing: it is not set, or not exported"
            ));
        }
        Ok(openings)
    }

    /// Whether the user means a task that there is already.
    pub fn goes_on(&self, typed: &TaskArg) -> bool {
        self.resume || typed.name().is_some()
    }

    /// The task to run in, and whether it was made just for this.
    pub fn task(
        &self,
        typed: &TaskArg,
        context: &mut Context,
        is_quiet: bool,
    ) -> Result<(Task, bool)> {
        if self.goes_on(typed) {
            let mut task = context.task(typed)?;
            if self.name.is_some() {
                return Err(Error::new(
                    "--name names a new task, and this would go on in an old one",
                    format!("name that one with `kule name {} NAME`", task.id),
                ));
            }
            context.engine.allow(&mut task, self.allow.get())?;
            return Ok((task, false));
        }
        let open =
            context.engine.with_work(&context.engine.workspace_here(&context.place)?, None)?;
        let created = busy("copying the folder", || {
            context.engine.create_task(
                context.place.workspace(),
                self.name.as_deref(),
                self.allow.get(),
            )
        })?;
        if !is_quiet && !context.json {
            super::new::tell_of(&created);
            if !open.is_empty() {
                let tasks = few(open.iter().map(|(task, pending)| format!("{task} has {pending}")));
                console::tell(format!(
                    "{DIM}This is a new task; -c goes on in an old one: {tasks}{DIM:#}"
                ));
            }
        }
        Ok((created.task, true))
    }
}

pub fn usual_patience(context: &Context) -> Duration {
    if std::io::stderr().is_terminal() || context.engine.watched()() {
        MAX_PATIENCE
    } else {
        Duration::ZERO
    }
}

/// The agent with this name, or the default one, ready to start.
pub fn agent(context: &mut Context, name: Option<&str>, face: Face) -> Result<Agent> {
    busy(INSTALLING, || context.engine.ready_agent(name, face, context.place.workspace()))
}

pub enum Written {
    Text(String),
    Json(Value),
}

/// Hands the report of a run to `show`, and notes what it showed.
pub fn report(
    context: &Context,
    review: &Review,
    ran: &Ran,
    with_next_move: bool,
    show: impl FnOnce(Written) -> Result<()>,
) -> Result<()> {
    let report = Report {
        review,
        outlook: &context.engine.outlook(review)?,
        connections: &ran.connections,
        with_next_move,
    };
    let (written, listed) = match context.json {
        true => {
            let mut json = report.json();
            (json["limits"], json["exceeded"], json["kept_away"]) =
                (json!(ran.in_force), json!(ran.exceeded), json!(ran.kept_away));
            (Written::Json(json), review.effects.iter().collect())
        }
        false => {
            let (text, listed) = report.text(Length::Short);
            (Written::Text(text), listed)
        }
    };
    show(written)?;
    context.engine.mark_shown(review, listed)
}
