//! Which paths of a task's copy are ignored.

use std::io;
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;
use gix::glob::{Pattern, pattern::Case, wildmatch::Mode};
use gix::index::State;
use kule_tree::{Admit, Scope, TreePath, View, logged_database};

use crate::layout::common_dir;
use crate::{Layout, index, is_in_git};

/// The base's rules hide any untracked path. Rules that the task wrote hide only new ones.
#[derive(Clone)]
pub struct Ignores<'a> {
    setting: Arc<Setting<'a>>,
    base: Rules,
    copy: Rules,
    tracked: Option<Arc<Tracked>>,
    /// This folder is a tool's cache or a virtualenv, whose `.gitignore` is not the task's decision.
    in_cache: bool,
}

struct Setting<'a> {
    layout: &'a Layout,
    trees: [&'a View; 2],
    global: Rules,
    skipped: &'a [TreePath],
    included: &'a [TreePath],
    /// The base's linked worktrees. No rule above one hides it, or its branch and index would move without its files.
    work_trees: Vec<TreePath>,
    is_masked: &'a (dyn Fn(&TreePath) -> bool + Sync),
}

#[derive(Clone, Default)]
struct Rules {
    /// Each file's folder and patterns, outermost first.
    files: Vec<Arc<(TreePath, Vec<Pattern>)>>,
    /// The folder is excluded, and was entered only for its tracked files.
    all: bool,
}

/// A work tree's index in the base and in the copy, read when first needed.
struct Tracked {
    work_tree: TreePath,
    checkouts: Vec<View>,
    indexes: OnceLock<Option<Vec<State>>>,
}

const FILE: &[u8] = b".gitignore";
const MAX_RULES: u64 = 1 << 20;

impl<'a> Ignores<'a> {
    /// `global` holds the user's own rules. Whatever the rules say, `skipped` paths are ignored and neither `included`
    /// nor masked ones are.
    pub fn new(
        layout: &'a Layout,
        base: &'a View,
        copy: &'a View,
        global: &[u8],
        skipped: &'a [TreePath],
        included: &'a [TreePath],
        is_masked: &'a (dyn Fn(&TreePath) -> bool + Sync),
    ) -> Self {
        let global = Rules::default().with(&TreePath::root(), Some(global));
        let setting = Arc::new(Setting {
            layout,
            trees: [base, copy],
            global: global.clone(),
            skipped,
            included,
            work_trees: layout.linked_work_trees(base).unwrap_or_default(),
            is_masked,
        });
        Self { setting, base: global.clone(), copy: global, tracked: None, in_cache: false }
    }

    /// Whether `path` is the log of a SQLite database that is not ignored.
    fn is_needed_log(&self, path: &TreePath) -> bool {
        logged_database(path, self.setting.trees).is_some_and(|database| {
            let is_new = matches!(
                self.setting.trees[0]
                    .descend(&path.parent())
                    .and_then(|folder| folder.kind(database.name())),
                Ok(None)
            );
            matches!(self.admit(&database, false, is_new), Ok(Admit::Compare))
        })
    }
}

impl Scope for Ignores<'_> {
    fn enter(&self, base: &View, copy: &View) -> io::Result<Self> {
        let (path, mut inner) = (copy.path(), self.clone());
        if is_in_git(path) {
            return Ok(inner);
        }
        let Setting { layout, trees, global, work_trees, .. } = &*self.setting;
        let is_top = path.is_root() || work_trees.contains(path);
        inner.base.all = !is_top && self.base.exclude(path, true);
        inner.copy.all = !is_top && self.copy.exclude(path, true);
        let checkouts = [layout.checkout_of(base)?, layout.checkout_of(copy)?];
        if let Some(checkout) = checkouts[0].as_ref().filter(|_| !inner.base.all) {
            let exclude = trees[0]
                .descend(&common_dir(checkout).join("info"))?
                .read(b"exclude", MAX_RULES)?;
            inner.base = global.clone().with(path, exclude.as_deref());
            inner.copy = inner.base.clone();
        }
        if checkouts.iter().any(Option::is_some) {
            let checkouts = trees
                .iter()
                .zip(&checkouts)
                .filter_map(|(tree, checkout)| Some(tree.descend(checkout.as_ref()?)));
            let mut checkouts: Vec<View> = checkouts.collect::<io::Result<_>>()?;
            checkouts.dedup_by(|copy, base| copy.shares(base, b"index"));
            inner.tracked = Some(Arc::new(Tracked {
                work_tree: path.clone(),
                checkouts,
                indexes: OnceLock::new(),
            }));
        }
        // Rules that cannot be read hide nothing.
        let read = |view: &View| view.read(FILE, MAX_RULES).ok().flatten();
        let (old, new) = (read(base), read(copy));
        inner.in_cache = old.is_none()
            && new.is_some()
            && (copy.kind(b"CACHEDIR.TAG")?.is_some() || copy.kind(b"pyvenv.cfg")?.is_some());
        inner.base = inner.base.with(path, old.as_deref());
        inner.copy = inner.copy.with(path, new.as_deref());
        Ok(inner)
    }

    fn admit(&self, path: &TreePath, is_folder: bool, is_new: bool) -> io::Result<Admit> {
        if self.setting.skipped.contains(path) {
            return Ok(Admit::Ignore);
        }
        if self.setting.included.iter().any(|top| path.starts_with(top) || top.starts_with(path))
            || self.setting.work_trees.iter().any(|top| top.starts_with(path))
        {
            return Ok(Admit::Compare);
        }
        // A rule that the task wrote must not hide itself.
        let by_task = || {
            is_new && (path.name() != FILE || self.in_cache) && self.copy.exclude(path, is_folder)
        };
        let excluded = !is_in_git(path) && (self.base.exclude(path, is_folder) || by_task());
        let is_tracked =
            || self.tracked.as_ref().is_some_and(|tracked| tracked.holds(path).unwrap_or(!is_new));
        let is_needed = || (self.setting.is_masked)(path) || self.is_needed_log(path);
        Ok(if excluded && !is_needed() && !is_tracked() { Admit::Ignore } else { Admit::Compare })
    }
}

impl Rules {
    fn with(mut self, folder: &TreePath, text: Option<&[u8]>) -> Self {
        let patterns =
            text.map(|text| gix::ignore::parse(text, false).map(|(pattern, ..)| pattern).collect());
        self.files.extend(patterns.map(|patterns| Arc::new((folder.clone(), patterns))));
        self
    }

    fn exclude(&self, path: &TreePath, is_folder: bool) -> bool {
        let verdict = |file: &Arc<(TreePath, Vec<Pattern>)>| {
            let rest = path.below(&file.0)?.as_bstr();
            let name = rest.rfind_byte(b'/').map(|slash| slash + 1);
            let matches = |pattern: &&Pattern| {
                pattern.matches_repo_relative_path(
                    rest,
                    name,
                    Some(is_folder),
                    Case::Sensitive,
                    Mode::NO_MATCH_SLASH_LITERAL,
                )
            };
            file.1.iter().rfind(matches).map(|pattern| !pattern.is_negative())
        };
        self.all || self.files.iter().rev().find_map(verdict).unwrap_or(false)
    }
}

/// Patterns as `.gitignore` has them, for other uses.
pub struct Globs(Rules);

impl Globs {
    pub fn new(patterns: &[String]) -> Self {
        Self(Rules::default().with(&TreePath::root(), Some(patterns.join("\n").as_bytes())))
    }

    /// Whether a pattern matches `path` or a folder above it.
    pub fn cover(&self, path: &TreePath, is_folder: bool) -> bool {
        self.0.exclude(path, is_folder)
            || path.ancestors().any(|folder| self.0.exclude(&folder, true))
    }
}

impl Tracked {
    /// Whether `path`, or anything in it, is tracked. `None` if an index cannot be read.
    fn holds(&self, path: &TreePath) -> Option<bool> {
        let read = |checkout: &View| index::read(checkout, None);
        let indexes = self
            .indexes
            .get_or_init(|| self.checkouts.iter().map(read).collect::<io::Result<_>>().ok())
            .as_ref()?;
        let rest = path.below(&self.work_tree)?.as_bstr();
        Some(
            indexes
                .iter()
                .any(|index| index.entry_range(rest).is_some() || index.path_is_directory(rest)),
        )
    }
}
