//! New folders with too much in them to list, such as a virtualenv that git does not ignore.

use kule_engine::{Effect, Review, TreePath, Verdict, count};

use super::style::{self, BOLD, DIM};

const MAX_LISTED: usize = 100;

pub struct Bulk<'a> {
    pub path: &'a TreePath,
    effects: usize,
    verdict: Verdict,
}

/// Also returns the effects that are in none of them. A denied one never is.
pub fn fold(review: &Review) -> (Vec<Bulk<'_>>, Vec<&Effect>) {
    let tops = Vec::from_iter(review.new_folders());
    let top_of = |effect: &Effect| {
        let path = &effect.difference()?.path;
        let at = tops.partition_point(|top| *top <= path).checked_sub(1)?;
        let is_plain = effect.change() == "created" && effect.verdict != Verdict::Deny;
        (is_plain && path.starts_with(tops[at])).then_some(at)
    };
    let mut bulks =
        Vec::from_iter(tops.iter().map(|path| Bulk { path, effects: 0, verdict: Verdict::Pass }));
    for effect in &review.effects {
        if let Some(bulk) = top_of(effect).map(|at| &mut bulks[at]) {
            (bulk.effects, bulk.verdict) = (bulk.effects + 1, bulk.verdict.max(effect.verdict));
        }
    }
    let is_listed =
        |effect: &&Effect| top_of(effect).is_none_or(|at| bulks[at].effects <= MAX_LISTED);
    let rest = review.effects.iter().filter(is_listed).collect();
    bulks.retain(|bulk| bulk.effects > MAX_LISTED);
    (bulks, rest)
}

pub fn lines(review: &Review, bulks: &[Bulk<'_>]) -> Vec<String> {
    if bulks.is_empty() {
        return Vec::new();
    }
    let line = |Bulk { path, effects, verdict }: &Bulk<'_>| {
        let (verdict, effects) = (style::verdict(*verdict), count(*effects, "change"));
        format!("  {verdict}  created   {path}/  {DIM}({effects}){DIM:#}")
    };
    let advice = format!(
        "  {DIM}`{} --stat` lists them. To leave a folder in the task,\n  add it to .gitignore there.{DIM:#}",
        review.command("diff")
    );
    let heading = format!("{BOLD}New folders, too large to list{BOLD:#}");
    [heading].into_iter().chain(bulks.iter().map(line)).chain([advice]).collect()
}
