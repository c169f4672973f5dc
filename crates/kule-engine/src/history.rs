//! The signed record of what the user let into their folders.
//!
//! Each entry holds the hash of the one before, and is signed. A file outside the database signs
//! the newest entry's hash, so that removing entries from the end shows too.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use ed25519_dalek::{Signature, Signer, SigningKey};
use kule_tree::{At, Hash, Lock};
use serde::{Deserialize, Serialize};

use crate::home::replace_file;
use crate::store::{Durability, pack, unpack};
use crate::{Engine, Error, Result, now, path_text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub number: u32,
    pub time: i64,
    pub action: Action,
    /// `None` for an answer that holds everywhere.
    pub workspace: Option<String>,
    pub task: Option<String>,
    pub commit: Option<String>,
    /// Of the review that was committed.
    pub digest: Option<String>,
    pub paths: Vec<String>,
    /// The effects that went in only because the user approved them.
    pub approved: Vec<String>,
    pub detail: Option<String>,
    /// The hash of the entry before.
    pub previous: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Commit,
    Undo,
    Redo,
    Answer,
    Forget,
    /// Of a profile or an extension.
    Approve,
    Revoke,
}

/// The newest entry's number and hash.
type Head = (u32, Hash);

const KEY: &str = "history.key";
const HEAD: &str = "history.head";

impl Engine {
    /// Oldest first. Entries that cannot be read are left out; [`Engine::verify_history`] names them.
    pub fn history(&self) -> Result<Vec<Entry>> {
        Ok(self
            .store
            .history()?
            .iter()
            .filter_map(|(entry, _)| serde_json::from_slice(entry).ok())
            .collect())
    }

    /// Returns how many entries there are, all of them as Kule wrote them.
    pub fn verify_history(&self) -> Result<usize> {
        let broken = |what: String| {
            Error::new(
                format!("the history does not verify: {what}"),
                "something other than Kule has changed Kule's home; compare it with a backup",
            )
        };
        // The head is read first: it is written after its entry, so it is never ahead.
        let head = fs::read(self.home.root.join(HEAD)).ok();
        let entries = self.store.history()?;
        if entries.is_empty() && head.is_none() {
            return Ok(0);
        }
        let key = self.read_key().map_err(|error| broken(error.to_string()))?;
        let mut previous = String::new();
        for ((stored, signature), number) in entries.iter().zip(1..) {
            let entry = serde_json::from_slice::<Entry>(stored)
                .ok()
                .filter(|_| is_signed(&key, stored, signature));
            let entry = entry.ok_or_else(|| broken(format!("entry {number} has been edited")))?;
            if entry.number != number || entry.previous != previous {
                return Err(broken(format!(
                    "an entry is missing or out of order at number {number}"
                )));
            }
            previous = Hash::of(stored).to_string();
        }
        match head.and_then(|stored| read_head(&key, &stored)) {
            None => Err(broken(format!("{HEAD} is missing or has been edited"))),
            Some((0, _)) => Ok(entries.len()),
            Some((number, hash))
                if entries
                    .get(number as usize - 1)
                    .is_some_and(|(stored, _)| Hash::of(stored) == hash) =>
            {
                Ok(entries.len())
            }
            Some((number, _)) => {
                Err(broken(format!("entry {number} has been removed from its end")))
            }
        }
    }

    /// Does `work` and adds `entry`, in one transaction.
    pub(crate) fn with_history<T>(
        &self,
        mut entry: Entry,
        durability: Durability,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let _lock = Lock::exclusive(&self.home.root.join("locks/history"))?;
        let key = match self.read_key() {
            Err(error) if error.kind() == ErrorKind::NotFound => self.create_key()?,
            key => key?,
        };
        let head =
            fs::read(self.home.root.join(HEAD)).ok().and_then(|stored| read_head(&key, &stored));
        let (value, head) = self.store.transaction(durability, || {
            let last =
                self.store.last_of_history()?.map(|(number, stored)| (number, Hash::of(&stored)));
            // If entries were cut from the end, the chain goes on from them, so the gap stays in sight.
            if let Some((number, hash)) = last
                .into_iter()
                .chain(head)
                .filter(|(number, _)| *number > 0)
                .max_by_key(|(number, _)| *number)
            {
                (entry.number, entry.previous) = (number + 1, hash.to_string());
            }
            let stored = serde_json::to_string(&entry).map_err(io::Error::from)?;
            self.store.add_to_history(
                entry.number,
                &stored,
                &key.sign(stored.as_bytes()).to_bytes(),
            )?;
            Ok((work()?, (entry.number, Hash::of(stored.as_bytes()))))
        })?;
        // The work is done, and a head that lags is still true.
        let _ = self.write_head(&key, head);
        Ok(value)
    }

    fn read_key(&self) -> io::Result<SigningKey> {
        let seed = fs::read(self.home.root.join(KEY)).at(KEY)?.try_into();
        Ok(SigningKey::from_bytes(
            &seed
                .map_err(|_| io::Error::new(ErrorKind::InvalidData, format!("{KEY} is damaged")))?,
        ))
    }

    fn create_key(&self) -> io::Result<SigningKey> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(io::Error::other)?;
        self.write_head(&SigningKey::from_bytes(&seed), (0, Hash::of(b"")))?;
        replace_file(&self.home.root.join(KEY), &seed)?;
        File::open(&self.home.root)?.sync_all()?;
        self.read_key()
    }

    fn write_head(&self, key: &SigningKey, head: Head) -> io::Result<()> {
        let body = pack(&head)?;
        replace_file(&self.home.root.join(HEAD), &[&key.sign(&body).to_bytes()[..], &body].concat())
    }
}

impl Entry {
    pub(crate) fn new(action: Action, workspace: Option<&Path>) -> Self {
        Self {
            number: 1,
            time: now(),
            action,
            workspace: workspace.map(path_text),
            task: None,
            commit: None,
            digest: None,
            paths: Vec::new(),
            approved: Vec::new(),
            detail: None,
            previous: String::new(),
        }
    }

    /// Whether this changed an absolute path, or anything in it.
    pub fn touches(&self, path: &Path) -> bool {
        let (workspace, wanted) =
            (Path::new(self.workspace.as_deref().unwrap_or_default()), path_text(path));
        self.paths.iter().any(|changed| workspace.join(changed).starts_with(&wanted))
    }
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Commit => "commit",
            Self::Undo => "undo",
            Self::Redo => "redo",
            Self::Answer => "answer",
            Self::Forget => "forget",
            Self::Approve => "approve",
            Self::Revoke => "revoke",
        }
    }
}

fn read_head(key: &SigningKey, stored: &[u8]) -> Option<Head> {
    let (signature, body) = stored.split_at_checked(Signature::BYTE_SIZE)?;
    unpack(body).ok().filter(|_| is_signed(key, body, signature))
}

fn is_signed(key: &SigningKey, message: &[u8], signature: &[u8]) -> bool {
    Signature::from_slice(signature)
        .is_ok_and(|signature| key.verify_strict(message, &signature).is_ok())
}
