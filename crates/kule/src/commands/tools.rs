use std::path::PathBuf;

use kule_engine::{Result, Tool, ToolKind, escape, path_text, shown};
use serde_json::json;

use crate::context::Context;
use crate::show::style::{DIM, YELLOW};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the folders that tasks may read, and where each comes from
    List,
    /// Let every task read a folder or a file, such as a sibling project
    Add { path: PathBuf },
    /// Take back a folder that you added
    Remove { path: PathBuf },
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let (done, path) = match args.action.unwrap_or(Action::List) {
        Action::Add { path } => {
            ("tasks may now read", context.engine.add_tool(&context.place.outside(&path))?)
        }
        Action::Remove { path } => {
            ("new runs will not see", context.engine.remove_tool(&context.place.outside(&path))?)
        }
        Action::List => {
            let tools = context.engine.tools(context.place.workspace())?;
            return context.report(|| json!(tools), || list(&tools));
        }
    };
    context.report(|| json!({"path": path_text(&path)}), || format!("{done} {}", shown(&path)))
}

fn list(tools: &[Tool]) -> String {
    if tools.is_empty() {
        return "tasks see only the system's programs; `kule tools add PATH` opens more".into();
    }
    let width = tools.iter().map(|tool| tool.path.chars().count()).max().unwrap_or(0).min(60);
    let line = |tool: &Tool| {
        let (kind, why) = match (tool.kind, &tool.refused) {
            (_, Some(why)) => (format!("{YELLOW}refused  {YELLOW:#}"), format!(": it {why}")),
            (Some(ToolKind::Toolchain), _) => ("toolchain".into(), String::new()),
            (Some(ToolKind::Cache), _) => ("cache    ".into(), String::new()),
            _ => ("read-only".into(), String::new()),
        };
        format!(
            "{kind}  {:width$}  {DIM}{}{DIM:#}{why}\n",
            escape(&tool.path),
            escape(&tool.source)
        )
    };
    tools.iter().map(line).collect()
}
