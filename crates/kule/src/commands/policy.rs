use std::path::PathBuf;

use kule_engine::{Inquiry, KnownRegistry, Result, Rule, count, escape};
use serde_json::json;

use super::launch::STARTING;
use crate::console::busy;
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

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    let (engine, workspace) = (&mut context.engine, context.place.workspace());
    match args {
        Args::Show { cedar: false } => {
            let rules = engine.policy_rules(workspace)?;
            let registries = busy(STARTING, || engine.all_registries(workspace))?;
            context.report(
                || json!({"rules": rules, "registries": registries}),
                || rules.iter().map(line).chain(registries.iter().map(registry)).collect(),
            )
        }
        Args::Show { cedar: true } => {
            let rules = engine.policy_rules(workspace)?;
            let source = |rule: &Rule| {
                rule.text
                    .lines()
                    .map(|line| escape(line.replace('\t', "    ")) + "\n")
                    .collect::<String>()
                    + "\n"
            };
            context.report(|| json!({"rules": rules}), || rules.iter().map(source).collect())
        }
        Args::Check => {
            let rules = engine.policy_rules(workspace)?.len();
            context.report(
                || json!({"valid": true, "rules": rules}),
                || format!("the policy is valid: {}", count(rules, "rule")),
            )
        }
        Args::Explain { subject } => {
            let inquiry = Inquiry::parse(&subject, &context.place)?;
            let found = busy(STARTING, || engine.explain(workspace, &inquiry))?;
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

fn registry(KnownRegistry { registry, managers }: &KnownRegistry) -> String {
    format!(
        "registry  {}  {DIM}({}){DIM:#}\n",
        registry.host.with_port(registry.port),
        Vec::from_iter(managers.iter().copied()).join(", ")
    )
}
