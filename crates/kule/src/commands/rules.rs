use kule_engine::{Allowance, Remembered, Result, Scope};
use serde_json::json;

use crate::console;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Args {
    /// List the answers that hold for this folder
    List,
    /// Let tasks reach a host that the policy asks about
    Allow {
        #[arg(value_name = "HOST[:PORT]")]
        host: String,
        /// Even if it is at a private address
        #[arg(long)]
        private: bool,
        /// In every folder
        #[arg(long)]
        everywhere: bool,
    },
    /// Let changes pass at paths that the policy asks about
    AllowPath {
        /// A pattern as in .gitignore
        glob: String,
        /// In every folder
        #[arg(long)]
        everywhere: bool,
    },
    /// Forget an answer
    Forget {
        /// Its number in `kule rules list`
        id: i64,
    },
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let workspace = context.engine.workspace_here(&context.place)?;
    let (allowance, everywhere) = match args {
        Args::List => {
            let rules = context.engine.remembered(&workspace)?;
            return context.list(&rules, "no remembered answers", line);
        }
        Args::Forget { id } => {
            let rule = context.engine.forget(&workspace, id)?;
            return context.report(|| json!(rule), || format!("forgot {}", line(&rule)));
        }
        Args::Allow { host, private, everywhere } => (Allowance::host(&host, private)?, everywhere),
        Args::AllowPath { glob, everywhere } => (Allowance::path(&glob)?, everywhere),
    };
    let rule = context.engine.remember(
        if everywhere { Scope::Everywhere } else { Scope::Workspace(&workspace) },
        allowance,
    )?;
    if matches!(&rule.allowance, Allowance::Host(host) if host.private) {
        console::tell("What a task does there cannot be undone.");
    }
    context.report(|| json!(rule), || line(&rule))
}

fn line(rule: &Remembered) -> String {
    let scope = rule.scope();
    format!("{}  {}, in {scope}\n", rule.id, rule.allowance)
}
