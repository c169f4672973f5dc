use kule_engine::{Exported, Result};
use serde_json::json;

use crate::context::Context;
use crate::show::style::lines_of;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Print the rules that an agent gets with its first prompt
    Show,
    /// Write them into the files that agents read by themselves, and keep your own text there
    Export {
        /// Only for these: claude-code, codex, gemini, kiro, antigravity, cursor, copilot
        #[arg(long = "for", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
        readers: Vec<String>,
    },
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let workspace = context.engine.workspace_here(&context.place)?;
    match args {
        Args::Show => {
            let rules = context.engine.rules_for_agents(&workspace)?;
            context.report(|| json!({"rules": rules}), || lines_of(&rules))
        }
        Args::Export { readers } => {
            let files = context.engine.export_rules(&workspace, &readers)?;
            let line = |Exported { path, change }: &Exported| format!("{change:9}  {path}\n");
            context.report(|| json!(files), || files.iter().map(line).collect())
        }
    }
}
