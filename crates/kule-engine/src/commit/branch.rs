//! Putting reviewed work on a new branch, with the user's checkout left alone.
//!
//! This is the one place where Kule runs git: the user's own, in their real repository, so that
//! their filters and signing apply. Nothing that the task wrote is a setting to it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use kule_git::{Entry, Id, Move, Objects, Refs, Target, gather};
use kule_tree::{Change, Clash, Node, Text, TreePath, merge, random_hex, try_map};

use super::repository::Unit;
use super::transfer::{Fitted, Fitter, Transfer};
use super::{Receipt, Record, conflict_error};
use crate::history::Action;
use crate::steps::named_paths;
use crate::{Chosen, Effect, Engine, Error, Result, Review, Subject, escape, shown};

impl Review {
    /// Whether a branch can hold an effect: a file, or the commits that the task's HEAD has gained.
    pub fn fits_on_branch(&self, effect: &Effect) -> bool {
        match &effect.subject {
            Subject::File(_) => {
                !effect.paths().any(|path| crate::masking::is_masked(&self.look.before, path))
            }
            Subject::Git(git) => {
                git.repository == self.layout.main_dir()
                    && git.tip.is_some()
                    && git.tip == self.heads().1
                    && git.tip != self.heads().0
            }
        }
    }

    /// The commits that the workspace's HEAD names in the base and in the copy.
    fn heads(&self) -> (Option<Id>, Option<Id>) {
        let (dir, checkout) =
            (self.layout.main_dir(), self.layout.checkout_of(&self.look.before).ok().flatten());
        let head = checkout
            .as_ref()
            .and_then(|checkout| checkout.below(&dir))
            .map(|rest| TreePath::root().join(rest).join("HEAD"));
        let resolve = |tree: &kule_tree::View| {
            Refs::read(&tree.descend(&dir).ok()?).ok()?.resolve(head.as_ref()?)
        };
        (resolve(&self.look.before), resolve(&self.look.after))
    }
}

impl Engine {
    /// `chosen` was chosen with [`Choice::for_branch`](crate::Choice). Undoing this removes the branch.
    pub fn commit_to_branch(
        &self,
        chosen: &Chosen<'_>,
        name: &str,
        message: Option<&str>,
    ) -> Result<Option<Receipt>> {
        let (review, dir) = (chosen.review, chosen.review.layout.main_dir());
        let index = self.home.trash().join(format!("index-{}", random_hex(4)?));
        let git = Git { workspace: review.workspace(), index: &index };
        if review.layout.main_git_dir().is_none() {
            return Err(Error::new(
                format!("{} is not the top of a git repository", shown(review.workspace())),
                "commit without --branch",
            ));
        }
        let bad_name = || {
            Error::new(
                format!("`{}` cannot be a branch's name", escape(name)),
                "choose one such as fix-login",
            )
        };
        let full_name = format!("refs/heads/{name}");
        git.run(&["check-ref-format", &full_name], io::empty())
            .ok()
            .filter(|_| !name.starts_with('-') && name != "HEAD")
            .ok_or_else(bad_name)?;
        let full_name = TreePath::new(full_name).ok_or_else(bad_name)?;
        if chosen.taken.is_empty() {
            return Ok(None);
        }
        let (_held, folder) = self.open_for(chosen)?;
        let fitter = Fitter {
            layout: &review.layout,
            folder: &folder.view,
            contents: review.contents(),
            task: None,
            is_trial: false,
        };
        let conflict = |clashes| {
            conflict_error(clashes, "is in the way", "choose another name for the branch".into())
        };
        let target = folder.view.descend(&dir)?;
        if target.kind(b"reftable")?.is_some() {
            return Err(Error::new(
                "the repository keeps its refs in the reftable format, which Kule cannot write",
                "commit without --branch",
            ));
        }
        let refs = Refs::read(&target)?;
        if refs.get(&full_name)?.is_some() {
            return Err(Error::new(
                format!("there is already a branch {}", escape(name)),
                "choose another name",
            ));
        }

        let (start, tip) = review.heads();
        let parent = if chosen.taken.iter().any(|effect| effect.difference().is_none()) {
            tip
        } else {
            start
        };
        let new_ref =
            |id| vec![Move::Ref { name: full_name.clone(), old: None, new: Some(Target::Id(id)) }];
        let objects = Objects::open(&review.look.after.descend(&dir)?, &review.layout.real(&dir))?;
        if let Some(parent) = parent {
            let mut fitted = Fitted::default();
            fitter.reconcile(
                &fitter.new_objects(&gather(
                    &objects,
                    &new_ref(parent),
                    &target,
                    &self.home.blobs,
                )?)?,
                Clash::Refuse,
                &mut fitted,
            )?;
            let planned = folder.plan(fitted, &conflict)?;
            if !planned.is_empty() {
                folder.apply(
                    &planned,
                    review.contents(),
                    std::iter::empty(),
                    &conflict,
                    None,
                    || Ok(()),
                )?;
            }
        }
        let usual = format!("Work of task {}", review.task);
        let files = files_for_tip(chosen, &objects, (start, parent))?;
        let made = git.commit(
            review,
            &files,
            parent,
            parent == start,
            message.or(review.task.name.as_deref()).unwrap_or(&usual),
        );
        let _ = std::fs::remove_file(&index);
        let made = made?;

        let unpushed = if Some(made) == parent {
            objects
                .commits(&[made], &refs.tips(&["refs"], true)?)?
                .iter()
                .map(|commit| commit.id)
                .collect()
        } else {
            vec![made]
        };
        let unit =
            Unit { dir, moves: new_ref(made), heads: refs.heads()?, unpushed, ..Unit::default() };
        let planned = folder
            .plan(fitter.fit(&Transfer { units: vec![unit], ..Transfer::default() })?, &conflict)?;
        let record = Record {
            linked: review.layout.linked.clone().map(Into::into),
            folder: planned.done.clone(),
            branch: Some(name.into()),
            ..Record::default()
        };
        let receipt = Receipt {
            paths: named_paths(&chosen.changes).cloned().collect(),
            ..planned.receipt(self.new_commit(review)?, Some(name.into()))
        };
        let is_all = chosen.taken.len()
            == review.effects.iter().filter(|effect| review.fits_on_branch(effect)).count()
            && chosen.in_part == 0;
        folder.apply(
            &planned,
            review.contents(),
            std::iter::empty(),
            &conflict,
            Some(receipt.entry(Action::Commit).approving(chosen)),
            || {
                self.store.set_delivered(&review.task.id, is_all.then_some(review.digest()))?;
                self.record_commit(&receipt, &record)
            },
        )?;
        Ok(Some(receipt))
    }
}

/// The chosen files, and those that the task's own commits changed: the tip holds what was reviewed, and nothing else.
fn files_for_tip(
    chosen: &Chosen<'_>,
    objects: &Objects,
    (start, parent): (Option<Id>, Option<Id>),
) -> Result<Vec<Change>> {
    let (look, layout) = (&chosen.review.look, &chosen.review.layout);
    let mut files = BTreeMap::new();
    for held in objects.history(start, parent, start.as_slice())?.held.into_iter().flatten() {
        let is_submodule = held.old.iter().chain(&held.new).any(Entry::is_submodule);
        let is_ignored = look.ignored.iter().any(|ignored| held.path.starts_with(&ignored.path));
        if !is_submodule && !is_ignored {
            let node = look.before.node_at(&held.path)?;
            files.insert(
                held.path.clone(),
                Change { path: held.path, before: node.clone(), after: node },
            );
        }
    }
    for change in &chosen.changes {
        for folder in change.path.ancestors() {
            if layout.checkout_of(&look.after.descend(&folder)?)?.is_some() {
                let message = format!(
                    "{} is in another repository, {folder}, so the branch cannot hold it",
                    change.path
                );
                return Err(Error::new(
                    message,
                    "name the other paths after `--`, or commit without --branch",
                ));
            }
        }
        files.insert(change.path.clone(), change.clone());
    }
    Ok(files.into_values().collect())
}

struct Git<'a> {
    workspace: &'a Path,
    /// Stands in for the user's index.
    index: &'a Path,
}

impl Git<'_> {
    /// With `leave_out_own`, the user's uncommitted edits are left out of each file where they can be told apart.
    fn commit(
        &self,
        review: &Review,
        files: &[Change],
        parent: Option<Id>,
        leave_out_own: bool,
        message: &str,
    ) -> Result<Id> {
        let parent_name = parent.map(|id| id.to_string());
        self.run(&["read-tree", parent_name.as_deref().unwrap_or("--empty")], io::empty())?;
        let null = "0".repeat(self.id(&["hash-object", "--stdin"], io::empty())?.to_string().len());
        let line = |change: &Change| {
            let entry =
                match change.after.as_ref().and_then(|node| Some((node, Entry::mode_of(node)?))) {
                    Some((node, mode)) => format!(
                        "{mode:o} {}",
                        self.store(review, change, node, parent.filter(|_| leave_out_own))?
                    ),
                    None => format!("0 {null}"),
                };
            Ok::<_, Error>([entry.as_bytes(), b"\t", change.path.as_bytes(), b"\0"].concat())
        };
        self.run(
            &["update-index", "--add", "--replace", "-z", "--index-info"],
            &try_map(files, line)?.concat()[..],
        )?;
        let tree = self.id(&["write-tree"], io::empty())?;
        let mut arguments = vec!["commit-tree".to_owned(), tree.to_string()];
        if let Some(parent) = parent {
            if !leave_out_own
                && self.id(&["rev-parse", &format!("{parent}^{{tree}}")], io::empty())? == tree
            {
                return Ok(parent);
            }
            arguments.extend(["-p".into(), parent.to_string()]);
        }
        arguments.extend(review.look.config.signs_commits.then(|| "-S".into()));
        self.id(&arguments, format!("{}\n", message.trim_end()).as_bytes())
    }

    fn store(
        &self,
        review: &Review,
        change: &Change,
        node: &Node,
        parent: Option<Id>,
    ) -> Result<Id> {
        let (path, contents) = (OsStr::from_bytes(change.path.as_bytes()), review.contents());
        let as_file =
            ["hash-object".as_ref(), "-w".as_ref(), "--stdin".as_ref(), "--path".as_ref(), path];
        let Node::File { hash, .. } = node else {
            return self.id(
                &["hash-object", "-w", "--stdin"],
                &Text::of(contents, &change.path, Some(node))?.unwrap_or_default().0[..],
            );
        };
        if let (Some(parent), Some(old @ Node::File { .. })) = (parent, &change.before)
            && let (Some(old), Some(new)) = (
                Text::of(contents, &change.path, Some(old))?,
                Text::of(contents, &change.path, Some(node))?,
            )
            && let Ok(committed) = self.run(
                &[
                    "cat-file".as_ref(),
                    "blob".as_ref(),
                    OsStr::from_bytes(&[format!("{parent}:").as_bytes(), path.as_bytes()].concat()),
                ],
                io::empty(),
            )
            && let merged = merge(&old, &new, &Text(committed), Default::default())
            && !merged.marked
        {
            return self.id(&as_file, &merged.text[..]);
        }
        self.id(&as_file, contents.open(&change.path, *hash)?)
    }

    fn id(&self, arguments: &[impl AsRef<OsStr>], input: impl Read + Send) -> Result<Id> {
        Id::from_hex(self.run(arguments, input)?.trim_ascii()).ok_or_else(|| {
            Error::new(
                "git did not print an object's name",
                "check that `git` on your PATH is git itself",
            )
        })
    }

    fn run(&self, arguments: &[impl AsRef<OsStr>], mut input: impl Read + Send) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        for name in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_COMMON_DIR",
            "GIT_OBJECT_DIRECTORY",
            "GIT_ALTERNATE_OBJECT_DIRECTORIES",
            "GIT_NAMESPACE",
            "GIT_PREFIX",
        ] {
            git.env_remove(name);
        }
        git.args([
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.splitIndex=false",
        ])
        .args(arguments);
        git.current_dir(self.workspace)
            .env("GIT_INDEX_FILE", self.index)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut git = git.spawn().map_err(|error| {
            Error::new(
                format!("cannot run git: {error}"),
                "install git, or commit without --branch",
            )
        })?;
        let stdin = git.stdin.take();
        let (fed, output) = std::thread::scope(|scope| {
            let feed = scope.spawn(move || {
                stdin.map_or(Ok(()), |mut stdin| {
                    io::copy(&mut input, &mut stdin).and_then(|_| stdin.flush())
                })
            });
            let output = git.wait_with_output();
            (feed.join().unwrap_or(Ok(())), output)
        });
        let output = output?;
        if !output.status.success() {
            let lines = output
                .stderr
                .split(|&byte| byte == b'\n')
                .filter(|line| !line.is_empty())
                .map(escape);
            let name = escape(arguments.first().map_or(&[][..], |name| name.as_ref().as_bytes()));
            return Err(Error::new(
                format!("`git {name}` failed, so no branch was made"),
                "fix what git reports, then try again",
            )
            .with_details(lines));
        }
        Ok(fed.map(|()| output.stdout)?)
    }
}
