//! Where each of a plan's mounts really is, and what stands in for it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{AbsPath, OWN_FOLDER, Plan, Ports, Site, Source};

#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// By real path. Of the rules above a file, the deepest counts.
    pub(super) rules: BTreeMap<AbsPath, Access>,
    pub(super) entries: Vec<Entry>,
    /// The host's links that a run may follow.
    pub(super) links: Vec<AbsPath>,
    pub(super) copies: Vec<AbsPath>,
    pub(super) ports: Ports,
    /// By the path that the plan gives.
    places: BTreeMap<PathBuf, Place>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    Hidden,
    Read,
    Write,
}

/// Something to make below `top`, which is one of Kule's own folders.
#[derive(Debug)]
pub(super) struct Entry {
    pub top: AbsPath,
    pub path: PathBuf,
    pub content: Content,
}

#[derive(Debug)]
pub(super) enum Content {
    Link(OsString),
    File(Vec<u8>),
    Folder,
}

#[derive(Clone, Debug)]
struct Place {
    real: AbsPath,
    /// Kule may put things in it.
    is_own: bool,
}

impl Layout {
    /// `stage` is a folder for this run alone. The plan's command and variables get the real paths.
    pub fn of(plan: &mut Plan, site: &Site, stage: &AbsPath) -> Self {
        let ports = if plan.own_network { Ports::default() } else { plan.ports.clone() };
        let mut layout = Self { ports, ..Self::default() };
        layout.rules.insert(stage.clone(), Access::Read);
        layout.places.insert(OWN_FOLDER.into(), Place { real: stage.clone(), is_own: true });
        // A folder sorts before what it holds, and the later of two mounts at one path stays.
        let mounts: BTreeMap<_, _> =
            plan.mounts.iter().map(|mount| (&mount.at, &mount.source)).collect();
        for (at, source) in &mounts {
            layout.add(at, source, site, stage);
        }
        for (at, source) in mounts {
            if let Source::Link(target) = source {
                layout.add_link(at, target);
            }
        }

        plan.cwd = layout.real(&plan.cwd).unwrap_or_else(|| plan.cwd.clone());
        plan.argv.iter_mut().for_each(|word| *word = layout.moved(word));
        for (_, value) in &mut plan.env {
            let list = value.as_bytes().split(|&byte| byte == b':');
            *value = Vec::from_iter(list.map(|one| layout.moved(OsStr::from_bytes(one))))
                .join(OsStr::new(":"));
        }
        layout
    }

    fn add(&mut self, at: &AbsPath, source: &Source, site: &Site, stage: &AbsPath) {
        match source {
            Source::Copy(tree) => {
                let Some(tree) = site.trees.get(*tree) else { return };
                self.copies.push(tree.view.clone());
                self.show(at, &tree.view, Access::Write);
            }
            Source::Writable(real) => self.show(at, real, Access::Write),
            Source::ReadOnly(real) => self.show(at, real, Access::Read),
            Source::Layered { otherwise, .. } => self.add(at, otherwise, site, stage),
            Source::File(text) => match self.put(at, Content::File(text.clone())) {
                Some(real) => self.protect(real),
                // The user's own file is hidden, and a variable that names it leads to this one.
                None => {
                    let path = PathBuf::from(self.entries.len().to_string());
                    self.places
                        .insert(at.to_path_buf(), Place { real: stage.join(&path), is_own: false });
                    self.entries.push(Entry {
                        top: stage.clone(),
                        path,
                        content: Content::File(text.clone()),
                    });
                }
            },
            Source::Empty => {
                if let Some(real) = self.put(at, Content::Folder) {
                    self.protect(real);
                }
            }
            Source::Hidden => self.hide(at),
            Source::Link(_) | Source::Fresh | Source::Devices | Source::Processes => {}
        }
    }

    fn show(&mut self, at: &AbsPath, real: &AbsPath, access: Access) {
        if self.spot(at).as_ref() != Some(real) {
            self.put(at, Content::Link(real.as_os_str().into()));
        }
        self.rules.insert(real.clone(), access);
        self.places.insert(
            at.to_path_buf(),
            Place { real: real.clone(), is_own: access == Access::Write },
        );
    }

    fn add_link(&mut self, at: &AbsPath, target: &OsStr) {
        let (real, is_in_own) =
            (self.real(target.as_ref()), self.around(at).is_some_and(|(place, _)| place.is_own));
        if is_in_own {
            self.put(at, Content::Link(self.moved(target)));
        } else {
            self.links.push(at.clone());
        }
        self.places.extend(real.map(|real| (at.to_path_buf(), Place { real, is_own: false })));
    }

    /// Returns where it goes. In a folder of the user's, it can only hide what is there.
    fn put(&mut self, at: &AbsPath, content: Content) -> Option<AbsPath> {
        let Some((place, rest)) = self.around(at).filter(|(place, _)| place.is_own) else {
            self.hide(at);
            return None;
        };
        let (top, path) = (place.real.clone(), rest.to_owned());
        self.entries.push(Entry { top, path, content });
        self.spot(at)
    }

    fn hide(&mut self, at: &AbsPath) {
        self.rules.extend(self.spot(at).map(|real| (real, Access::Hidden)));
    }

    fn protect(&mut self, real: AbsPath) {
        if self.access(&real) == Access::Write {
            self.rules.insert(real, Access::Read);
        }
    }

    pub(super) fn access(&self, real: &Path) -> Access {
        let rule = real.ancestors().find_map(|top| self.rules.get(&AbsPath::new(top)?));
        rule.copied().unwrap_or(Access::Hidden)
    }

    /// What the mounts above `at` show there.
    fn spot(&self, at: &Path) -> Option<AbsPath> {
        self.around(at).map(|(place, rest)| place.real.join(rest))
    }

    fn around<'a>(&self, at: &'a Path) -> Option<(&Place, &'a Path)> {
        at.ancestors()
            .skip(1)
            .find_map(|top| Some((self.places.get(top)?, at.strip_prefix(top).ok()?)))
    }

    /// Where a path of the plan's view is. `None` if it needs no other.
    fn real(&self, path: &Path) -> Option<AbsPath> {
        let path = AbsPath::new(path)?;
        let is_real = self
            .places
            .iter()
            .any(|(at, Place { real, .. })| **real != **at && path.starts_with(real));
        let real =
            self.places.get(&*path).map(|place| place.real.clone()).or_else(|| self.spot(&path))?;
        (!is_real && real != path).then_some(real)
    }

    fn moved(&self, word: &OsStr) -> OsString {
        self.real(word.as_ref()).map_or_else(|| word.into(), |real| real.as_os_str().into())
    }
}
