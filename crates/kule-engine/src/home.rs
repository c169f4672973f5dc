//! Kule's home: where it is, whether it is Kule's, and what goes where in it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use kule_sandbox::AbsPath;
use kule_tree::{At, Blobs, Hash, Lock, Snapshots, random_hex};

use crate::store::Store;
use crate::user::User;
use crate::{Error, Result, shown};

pub(crate) struct Home {
    pub root: AbsPath,
    pub blobs: Blobs,
}

const DATABASE: &str = "kule.db";
const FOLDERS: [&str; 5] = ["blobs", "locks", "snapshots", "tasks", "trash"];
/// What people put in a home before Kule's first run.
const SETTINGS: [&str; 5] =
    ["policy.cedar", "policy.d", "agents.toml", "config.toml", "lost+found"];
const ELSEWHERE: &str = "give Kule an empty folder with --home or KULE_HOME";

impl Home {
    pub fn locate(given: Option<PathBuf>, user: &User) -> Result<Self> {
        let path = given.or_else(|| Some(user.home.as_ref()?.join(".kule")));
        let path = path.ok_or_else(|| Error::new("your home folder does not exist", ELSEWHERE))?;
        let root = AbsPath::resolved(&std::path::absolute(&path)?)
            .map_err(|error| unusable(&path, error))?;
        Ok(Self::at(root))
    }

    pub fn at(root: AbsPath) -> Self {
        Self { blobs: Blobs::new(root.join("blobs").to_path_buf()), root }
    }

    /// Whether Kule has made this home. It is an error if something else is there.
    pub fn exists(&self) -> Result<bool> {
        let found = match self.root.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            found => found.map_err(|error| unusable(&self.root, error))?,
        };
        let refuse = |why: &str| Err(Error::new(format!("{} {why}", shown(&self.root)), ELSEWHERE));
        if !found.is_dir() {
            return refuse("is not a folder");
        } else if found.uid() != rustix::process::geteuid().as_raw() {
            return refuse("belongs to another user");
        }
        if !self.database().exists() {
            let is_expected = |name: &str| SETTINGS.contains(&name) || name.starts_with(DATABASE);
            let entries = fs::read_dir(&self.root).map_err(|error| unusable(&self.root, error))?;
            if entries.flatten().all(|entry| is_expected(&entry.file_name().to_string_lossy())) {
                return Ok(false);
            }
        }
        // Another Kule may have made the database since the first look.
        if !Store::is_kules(&self.database())? {
            return refuse("is not Kule's home: another program made it");
        }
        if !self.root.join("trash").exists() || found.mode() & 0o077 != 0 {
            self.furnish()?;
        }
        Ok(true)
    }

    pub fn create(&self) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.root)
            .map_err(|error| unusable(&self.root, error))?;
        Store::create(&self.database())?;
        Ok(self.furnish()?)
    }

    fn furnish(&self) -> io::Result<()> {
        fs::set_permissions(&self.root, Permissions::from_mode(0o700)).at(shown(&self.root))?;
        FOLDERS.iter().try_for_each(|name| fs::create_dir_all(self.root.join(name)))
    }

    pub fn database(&self) -> AbsPath {
        self.root.join(DATABASE)
    }

    pub fn task(&self, id: &str) -> AbsPath {
        self.root.join("tasks").join(id)
    }

    pub fn snapshots_folder(&self, folder: &Path) -> AbsPath {
        self.root.join("snapshots").join(key(folder))
    }

    pub fn snapshots(&self, folder: &Path) -> Snapshots {
        Snapshots::new(self.snapshots_folder(folder).to_path_buf())
    }

    pub fn workspace_lock(&self, workspace: &Path) -> AbsPath {
        self.root.join("locks").join(key(workspace))
    }

    pub fn gc_lock(&self) -> AbsPath {
        self.root.join("locks/gc")
    }

    /// Keeps `gc` from freeing what is not recorded yet.
    pub fn hold_off_gc(&self) -> io::Result<Lock> {
        Lock::shared(&self.gc_lock())
    }

    pub fn trash(&self) -> AbsPath {
        self.root.join("trash")
    }

    /// Moves a folder out of the way at once, to be removed later.
    pub fn discard(&self, folder: &Path) -> io::Result<()> {
        match fs::rename(folder, self.trash().join(random_hex(8)?)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            moved => moved.at(shown(folder)),
        }
    }
}

pub(crate) fn key(path: &Path) -> String {
    format!("{:.16}", Hash::of(path.as_os_str().as_encoded_bytes()))
}

fn unusable(path: &Path, error: io::Error) -> Error {
    Error::new(format!("cannot use {} as Kule's home: {error}", shown(path)), ELSEWHERE)
}

/// Writes a file whole or not at all. Only the user can read it.
pub(crate) fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension("draft");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(draft, path)
}
