//! Changing the user's own profiles, and their approvals.

use kule_agent::{Listed, ProfileFile};
use kule_tree::Lock;

use super::{Known, Origin, Wishes, find};
use crate::{Engine, Error, Result, escape};

impl Engine {
    pub fn own_agent(&self, name: &str) -> Result<Known> {
        let is_it = |known: &Known| known.name == name && known.origin == Origin::Yours;
        find(self.agents()?, is_it, not_yours(name))
    }

    /// Approves it as it was when it was read, whatever the file says by now.
    pub fn approve_agent(&mut self, known: &Known) -> Result<()> {
        let digest = known.digest()?;
        self.set_approval("agent", &known.name, Some(&digest))
    }

    pub fn revoke_agent(&mut self, name: &str) -> Result<()> {
        self.own_agent(name)?;
        self.set_approval("agent", name, None)
    }

    pub fn add_agent(&mut self, listed: &Listed) -> Result<()> {
        let id = escape(&listed.id);
        if self.agents()?.iter().any(|known| known.name == listed.id) {
            return Err(Error::new(
                format!("there is a profile named {id} already"),
                "edit or remove that profile first",
            ));
        }
        let nothing = || {
            Error::new(
                format!("{id} has nothing to run on this system"),
                "the registry offers no build for this OS or processor",
            )
        };
        let draft = listed.draft().ok_or_else(nothing)?;
        self.edit_profiles(|file| {
            file.add_draft(&draft);
            Ok(())
        })
    }

    pub fn remove_agent(&mut self, name: &str) -> Result<()> {
        self.edit_profiles(|file| {
            let entry =
                file.entries().into_iter().rfind(|entry| entry.name.as_deref() == Some(name));
            file.remove(&entry.ok_or_else(|| not_yours(name))?);
            Ok(())
        })?;
        self.set_approval("agent", name, None)
    }

    /// Adds what a trial suggests to a profile, which then waits for approval.
    pub fn grant_wishes(
        &mut self,
        name: &str,
        Wishes { state, hosts, protected, .. }: &Wishes,
    ) -> Result<()> {
        self.edit_profiles(|file| {
            let entry =
                file.entries().into_iter().find(|entry| entry.name.as_deref() == Some(name));
            entry
                .and_then(|entry| {
                    file.extend(
                        &entry,
                        &[("state", state), ("protected", protected), ("hosts", hosts)],
                    )
                })
                .ok_or_else(|| not_yours(name))
        })
    }

    fn edit_profiles(&mut self, edit: impl FnOnce(&mut ProfileFile) -> Result<()>) -> Result<()> {
        self.settle()?;
        let _lock = Lock::exclusive(&self.home.root.join("locks/agents"))?;
        let mut file = self.profile_file()?;
        edit(&mut file)?;
        // It may be a link into the user's dotfiles.
        let path = self.profiles_path().canonicalize().unwrap_or_else(|_| self.profiles_path());
        Ok(crate::home::replace_file(&path, file.text().as_bytes())?)
    }
}

fn not_yours(name: &str) -> Error {
    Error::new(
        format!("no profile {} of yours", escape(name)),
        "this works only on the profiles in your agents.toml, which `kule agents` lists",
    )
}
