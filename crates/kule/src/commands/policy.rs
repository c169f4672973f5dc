use std::path::PathBuf;

use kule_engine::{Question, Result, Rule, count, escape};
use serde_json::json;

use crate::context::Context;
use crate::show::style::{BOLD, DIM, verdict};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List the rules in force
    Show {
        /// Print them as Cedar, to start a policy.cedar of your own from
        #[arg(long)]
        cedar: bool,
    },
    /// Check your policy files
    Check,
    /// Give the verdict on a path or a host, and the rules behind it
    Explain {
        #[arg(value_name = "PATH-or-HOST")]
        subject: PathBuf,
    },
}

pub fn run(args: Args, context: &Context) -> Result<u8> {
    let (engine, workspace) = (&context.engine, context.place.workspace());
    match args {
        Args::Show { cedar } => {
            let rules = engine.policy_rules(workspace)?;
            let source = |rule: &Rule| {
                rule.text
                    .lines()
                    .map(|line| escape(line.replace('\t', "    ")) + "\n")
                    .collect::<String>()
                    + "\n"
            };
            context.report(
                || json!(rules),
                || rules.iter().map(if cedar { source } else { line }).collect(),
            )
        }
        Args::Check => {
            let rules = engine.policy_rules(workspace)?.len();
            context.report(
                || json!({"valid": true, "rules": rules}),
                || format!("the policy is valid: {}", count(rules, "rule")),
            )
        }
        Args::Explain { subject } => {
            let found = engine.explain(workspace, &Question::parse(&subject, &context.place)?)?;
            let because = if found.because.is_empty() {
                format!("  {}", found.judgement.rules.join(", "))
            } else {
                found.because.iter().map(|rule| format!("  {}", line(rule))).collect()
            };
            context.report(
                || json!(found),
                || format!("{}: {}\n{because}", escape(&found.subject), found.judgement.verdict),
            )
        }
    }
}

fn line(rule: &Rule) -> String {
    let reason =
        rule.reason.as_ref().map(|reason| format!("  {}", escape(reason))).unwrap_or_default();
    format!(
        "{}  {BOLD}{}{BOLD:#}{reason}  {DIM}({}){DIM:#}\n",
        verdict(rule.verdict),
        escape(&rule.name),
        escape(&rule.source)
    )
}
