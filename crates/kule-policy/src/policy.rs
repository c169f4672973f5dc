use std::sync::OnceLock;

use crate::facts::Facts;
use crate::file::File;
use crate::fold::fold;
use crate::memo::Memo;
use crate::rule::{self, Parsed};
use crate::rule_set::RuleSet;
use crate::source::{DEFAULT_CHANGES, DEFAULT_NAME, DEFAULT_NETWORK};
use crate::{
    Connection, Context, DEFAULT_POLICY, FileEffect, GitEffect, Judgement, PolicyError, REMEMBERED,
    Rule, Sources, Verdict, lint,
};

type Lazy = OnceLock<Result<RuleSet, PolicyError>>;

/// The rules in force. The user's files are checked at once; the default is parsed on first use.
pub struct Policy {
    has_default: bool,
    own_rules: Vec<Parsed>,
    workspace_file: Option<String>,
    recalled: Option<Memo>,
    changes: Lazy,
    network: Lazy,
}

impl Policy {
    pub fn new(sources: &Sources) -> Result<Policy, PolicyError> {
        Ok(Policy {
            has_default: sources.main.is_none(),
            own_rules: lint::checked_rules(sources)?,
            workspace_file: sources.workspace.as_ref().map(|source| source.name.clone()),
            recalled: None,
            changes: Lazy::new(),
            network: Lazy::new(),
        })
    }

    /// Every rule, in the order of the files.
    pub fn rules(&self) -> Result<Vec<Rule>, PolicyError> {
        Ok(self.rules_with(DEFAULT_POLICY)?.into_iter().map(|parsed| parsed.rule).collect())
    }

    /// Starts from what [`Policy::learned`] gave for the very same sources.
    pub fn recalling(self, recalled: Option<Memo>) -> Policy {
        Policy { recalled, ..self }
    }

    /// Its judgements of files and git, if any is new.
    pub fn learned(&self) -> Option<&Memo> {
        self.recalled
            .as_ref()
            .or_else(|| Some(&self.changes.get()?.as_ref().ok()?.memo))?
            .if_learned()
    }

    pub fn judge_file(
        &self,
        effect: &FileEffect<'_>,
        context: &Context,
    ) -> Result<Judgement, PolicyError> {
        let path = fold(effect.path);
        self.judge_change(&Facts::file(effect, &path, context))
    }

    pub fn judge_git(
        &self,
        effect: &GitEffect<'_>,
        context: &Context,
    ) -> Result<Judgement, PolicyError> {
        let name = fold(effect.name);
        self.judge_change(&Facts::git(effect, &name, context))
    }

    pub fn judge_connection(&self, connection: &Connection) -> Result<Judgement, PolicyError> {
        let (rules, facts) =
            (self.rule_set(&self.network, DEFAULT_NETWORK)?, Facts::connection(connection));
        rules.memo.recall_or(&facts, || rules.judge(&facts))
    }

    /// Applies the user's remembered yes. It lifts neither a deny nor a rule of the workspace.
    pub fn lift(&self, judgement: Judgement) -> Judgement {
        let binds = |rule: &Rule| {
            Some(&rule.source) == self.workspace_file.as_ref()
                && judgement.rules.contains(&rule.name)
        };
        if judgement.verdict != Verdict::Ask
            || self.own_rules.iter().any(|parsed| binds(&parsed.rule))
        {
            return judgement;
        }
        Judgement { verdict: Verdict::Pass, rules: vec![REMEMBERED.to_owned()] }
    }

    /// The reason that a rule for files or git gives.
    pub fn reason(&self, rule: &str) -> Option<&str> {
        self.memo_of_changes().ok()?.reasons.get(rule).map(String::as_str)
    }

    fn judge_change(&self, facts: &Facts<'_>) -> Result<Judgement, PolicyError> {
        let anew = || self.rule_set(&self.changes, DEFAULT_CHANGES)?.judge(facts);
        self.memo_of_changes()?.recall_or(facts, anew)
    }

    fn memo_of_changes(&self) -> Result<&Memo, PolicyError> {
        let own = || Ok(&self.rule_set(&self.changes, DEFAULT_CHANGES)?.memo);
        self.recalled.as_ref().map_or_else(own, Ok)
    }

    fn rule_set<'a>(&self, lazy: &'a Lazy, default: &str) -> Result<&'a RuleSet, PolicyError> {
        lazy.get_or_init(|| RuleSet::new(self.rules_with(default)?)).as_ref().map_err(Clone::clone)
    }

    fn rules_with(&self, default: &str) -> Result<Vec<Parsed>, PolicyError> {
        let mut rules = Vec::new();
        if self.has_default {
            rules = rule::parse(File { name: DEFAULT_NAME, text: default })?;
        }
        rules.extend(self.own_rules.iter().cloned());
        Ok(rules)
    }
}
