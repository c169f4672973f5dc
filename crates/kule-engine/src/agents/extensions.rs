//! Folders that bring profiles and MCP servers. Tasks run Kule's copy of one, and only as it was approved.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use kule_agent::{MANIFEST, Manifest, is_name};
use kule_sandbox::{AbsPath, Mount, Source};
use kule_tree::{Dir, Hash, Kind, Lock, Node, TreePath, View, random_hex};
use serde::Serialize;

use super::{Known, Origin, unapproved};
use crate::home::replace_file;
use crate::settings::read_text;
use crate::{Engine, Error, Result, escape, path_text, shown};

/// Its text is its author's: escape it before showing it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Extension {
    pub name: String,
    /// The folder that it was installed from, whose changes Kule follows.
    pub source: String,
    pub manifest: Manifest,
    pub files: usize,
    /// Of all its files.
    pub digest: String,
    pub is_approved: bool,
    /// Why it cannot be used, even with approval.
    pub flaw: Option<String>,
    #[serde(skip)]
    copy: PathBuf,
}

const KIND: &str = "extension";
const MAX_FILES: usize = 50_000;
const MAX_BYTES: u64 = 512 << 20;

impl Engine {
    /// One that is damaged stops no other.
    pub fn extensions(&self) -> Result<Vec<Extension>> {
        let entries =
            fs::read_dir(self.home.root.join("extensions")).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        let load = |name: String| {
            let mut extension = Extension { name, ..Extension::default() };
            extension.flaw = self.load_extension(&mut extension).err().map(|error| error.message);
            extension
        };
        Ok(names.into_iter().map(load).collect())
    }

    /// With its profiles, as they would be judged if it were approved.
    pub fn extension(&self, name: &str) -> Result<(Extension, Vec<Known>)> {
        let all = self.extensions()?;
        let missing = || {
            Error::new(
                format!("no extension {}", escape(name)),
                "check the name with `kule ext list`",
            )
        };
        let extension = all.iter().find(|extension| extension.name == name).ok_or_else(missing)?;
        let agents = self
            .agents_with(&all)?
            .into_iter()
            .filter(|known| known.origin == Origin::Extension(name.into()));
        Ok((extension.clone(), agents.collect()))
    }

    /// Returns its name. Nothing in it runs.
    pub fn install_extension(&mut self, folder: &Path) -> Result<String> {
        let folder =
            if folder.ends_with(MANIFEST) { folder.with_file_name("") } else { folder.into() };
        let source = self.validator(&[]).judge(&folder).map_err(|why| {
            Error::new(
                format!("{} cannot be an extension: it {why}", shown(&folder)),
                "name the extension's own folder",
            )
        })?;
        let name = manifest_in(&source)?.name;
        if !is_name(&name) {
            return Err(Error::new(
                format!("`{}` cannot be an extension's name", escape(&name)),
                "use small letters, digits, `.`, `_` and `-`",
            ));
        }
        list(&source)?;
        self.settle()?;
        let own = self.home.root.join("extensions").join(&name);
        if fs::read(own.join("source"))
            .is_ok_and(|old| old != source.as_os_str().as_encoded_bytes())
        {
            return Err(Error::new(
                format!("there is an extension named {name} already"),
                format!("`kule ext remove {name}` removes it"),
            ));
        }
        fs::create_dir_all(&own)?;
        replace_file(&own.join("source"), source.as_os_str().as_encoded_bytes())?;
        self.extension(&name).map(|_| name)
    }

    /// Approves it as it was when it was read.
    pub fn approve_extension(&mut self, extension: &Extension, agents: &[Known]) -> Result<()> {
        let own = || {
            agents
                .iter()
                .find_map(|known| Some(format!("profile {}: {}", known.name, known.flaw.as_ref()?)))
        };
        if let Some(flaw) = extension.flaw.clone().or_else(own) {
            return Err(Error::new(
                format!("{} is held: {flaw}", extension.name),
                format!("correct it in {}", extension.source),
            ));
        }
        self.set_approval(KIND, &extension.name, Some(&extension.digest))
    }

    pub fn revoke_extension(&mut self, name: &str) -> Result<()> {
        self.extension(name)?;
        self.set_approval(KIND, name, None)
    }

    pub fn remove_extension(&mut self, name: &str) -> Result<()> {
        self.revoke_extension(name)?;
        self.home.discard(&self.home.root.join("extensions").join(name))?;
        Ok(self.empty_trash()?)
    }

    /// Brings Kule's copy up to date, if the folder is still there.
    fn load_extension(&self, extension: &mut Extension) -> Result<()> {
        let own = self.home.root.join("extensions").join(&extension.name);
        let _lock = Lock::exclusive(&own.join("lock"))?;
        let source = PathBuf::from(OsString::from_vec(fs::read(own.join("source"))?));
        extension.source = path_text(&source);
        if source.join(MANIFEST).exists() && source.canonicalize()? == source {
            let listing = list(&source)?;
            let digest = format!("{:.32}", Hash::of_value(&listing)?);
            if !own.join(&digest).exists() {
                let draft = self.home.trash().join(random_hex(8)?);
                copy(&source, &listing, &draft)?;
                fs::rename(draft, own.join(&digest))?;
            }
            if fs::read(own.join("current")).ok().as_deref() != Some(digest.as_bytes()) {
                replace_file(&own.join("current"), digest.as_bytes())?;
            }
        }
        extension.copy = own.join(fs::read_to_string(own.join("current"))?).to_path_buf();
        let listing = list(&extension.copy)?;
        extension.files = listing.iter().filter(|(_, node)| !node.is_folder()).count();
        extension.digest = format!("{:.32}", Hash::of_value(&listing)?);
        extension.is_approved = self.is_approved(KIND, &extension.name, &extension.digest);
        extension.manifest = manifest_in(&extension.copy).map_err(|error| Error {
            message: error.message.replace(&shown(&extension.copy), &extension.source),
            ..error
        })?;
        extension.manifest.flaw().map_or(Ok(()), |flaw| Err(Error::new(flaw, "")))
    }

    /// Frees the copies of extensions as they were before.
    pub(crate) fn discard_old_extensions(&self) -> Result<()> {
        for extension in self.extensions()? {
            let copies = extension
                .copy
                .parent()
                .into_iter()
                .flat_map(fs::read_dir)
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            copies
                .filter(|copy| copy.is_dir() && *copy != extension.copy)
                .try_for_each(|copy| self.home.discard(&copy))?;
        }
        Ok(())
    }
}

impl Extension {
    pub fn is_usable(&self) -> bool {
        self.is_approved && self.flaw.is_none()
    }

    /// Why it cannot be used now.
    pub fn held(&self) -> Option<String> {
        self.flaw.clone().or_else(|| (!self.is_approved).then(|| unapproved("ext", &self.name)))
    }

    pub(super) fn mount(&self) -> Mount {
        Mount {
            at: AbsPath::literal("/run/kule/extensions").join(&self.name),
            source: Source::ReadOnly(AbsPath::literal("/").join(&self.copy)),
        }
    }
}

fn manifest_in(folder: &Path) -> Result<Manifest> {
    let (path, hint) =
        (folder.join(MANIFEST), "an extension has a `name`, and [[agent]] or [[mcp]] tables");
    let text = (!path.is_symlink()).then(|| read_text(&path)).transpose()?.flatten();
    let text =
        text.ok_or_else(|| Error::new(format!("{} has no {MANIFEST}", shown(folder)), hint))?;
    Manifest::parse(&text)
        .map_err(|mistake| Error::new(format!("{}:{mistake}", shown(&path)), hint))
}

/// All that a folder holds but `.git`, in order. No link is followed, and of a mode only the executable bit counts.
fn list(top: &Path) -> io::Result<Vec<(TreePath, Node)>> {
    let (mut found, mut bytes, mut folders) = (Vec::new(), 0, vec![View::plain(Dir::open(top)?)]);
    while let Some(folder) = folders.pop() {
        for name in folder.names()?.iter().filter(|name| *name != ".git") {
            if let Some(kule_tree::Item::OnDisk(_, stat)) = folder.item(name)? {
                bytes += stat.size;
                folders
                    .extend((stat.kind == Kind::Folder).then(|| folder.enter(name)).transpose()?);
            }
            if bytes > MAX_BYTES || found.len() >= MAX_FILES {
                let message = format!(
                    "{} is over the limit of {MAX_FILES} files or 512 MiB for an extension",
                    shown(top)
                );
                return Err(io::Error::new(ErrorKind::FileTooLarge, message));
            }
            let node = match folder.hashed(name)? {
                Some(Node::File { mode, size, hash }) => {
                    Node::File { mode: if mode & 0o100 == 0 { 0o600 } else { 0o700 }, size, hash }
                }
                Some(Node::Folder { .. }) => Node::Folder { mode: 0o700 },
                Some(link @ Node::Symlink { .. }) => link,
                Some(Node::Special { .. }) | None => continue,
            };
            found.push((folder.path().join(name), node));
        }
    }
    Ok(found)
}

fn copy(source: &Path, listing: &[(TreePath, Node)], draft: &Path) -> io::Result<()> {
    fs::create_dir(draft)?;
    let (from, to) = (Dir::open(source)?, Dir::open(draft)?);
    for (path, node) in listing {
        let (folder, name) = (to.descend(&path.parent())?, path.name());
        match node {
            Node::File { mode, .. } => {
                _ = io::copy(
                    &mut from.descend(&path.parent())?.open_file(name)?.0,
                    &mut folder.create_file(name, *mode)?,
                )?
            }
            Node::Symlink { target } => folder.create_symlink(name, target, None)?,
            _ => _ = folder.create_dir(name)?,
        }
    }
    Ok(())
}
