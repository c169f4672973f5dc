//! The one judge of what may be shown to a task, whoever asks for it.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use crate::places::{Places, XDG, locate, moved, path_variable};

pub struct Validator {
    /// With links resolved, like the other paths here.
    pub home: PathBuf,
    pub(crate) kule_home: PathBuf,
    pub(crate) places: Places,
    copied: Vec<PathBuf>,
    /// Those that exist, wherever their links lead.
    credentials: Vec<PathBuf>,
    /// Those of them that only a link or a variable leads to.
    pub(crate) linked_keys: Vec<PathBuf>,
    /// The places of `BROAD` and `XDG`, and where those that are links lead.
    broad: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Missing,
    Credentials,
    Broad,
    KulesHome,
    /// The task has its copy of it, and the real one holds what masking hides.
    Copied,
    /// A socket, a device, or a part of the kernel.
    Special,
}

/// Keys, logins and private data in a home. Nothing in one is ever shown, by any name.
#[rustfmt::skip]
pub(crate) const CREDENTIALS: &[&str] = &[
    ".ssh", ".gnupg", ".password-store", ".pki", ".local/share/keyrings", ".local/share/kwalletd", ".config/sops",
    ".config/age", ".config/op", ".config/1Password", ".config/Bitwarden",
    ".netrc", ".authinfo", ".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli", ".config/hub",
    ".aws", ".azure", ".config/gcloud", ".oci", ".kube", ".docker", ".config/containers", ".config/helm", ".config/doctl",
    ".config/rclone", ".s3cfg", ".boto", ".vault-token", ".terraformrc", ".terraform.d/credentials.tfrc.json",
    ".pulumi/credentials.json", ".fly/config.yml", ".pgpass", ".my.cnf", ".mylogin.cnf",
    ".cargo/credentials", ".cargo/credentials.toml", ".pypirc", ".config/pypoetry/auth.toml", ".local/share/uv/credentials",
    ".gem/credentials", ".local/share/gem/credentials", ".bundle/config", ".m2/settings-security.xml",
    ".config/composer/auth.json", ".composer/auth.json", ".nuget/NuGet", ".cache/huggingface/token",
    ".cache/huggingface/stored_tokens",
    ".kule",
    ".mozilla", ".thunderbird", ".config/google-chrome", ".config/chromium", ".config/BraveSoftware", ".config/microsoft-edge",
    ".bash_history", ".zsh_history", ".local/share/fish/fish_history", ".Xauthority",
    "Library/Cookies", "Library/Mail", "Library/Messages", "Library/Safari", "Library/Containers", "Library/Group Containers",
    "Library/Application Support/Google", "Library/Application Support/Firefox", "Library/Application Support/BraveSoftware",
    "/run/secrets", "/etc/shadow", "/etc/ssl/private",
];
/// These are as private, but each agent's profile may open its own.
#[rustfmt::skip]
const AGENTS: &[&str] = &[
    ".claude", ".claude.json", ".codex", ".gemini", ".qwen", ".kiro", ".local/share/kiro-cli", ".config/github-copilot",
    ".local/share/opencode", "Library/Keychains",
];
/// Agents install their own programs beside their logins.
const PROGRAMS_AMONG_THEM: [&str; 2] = [".claude/local", ".codex/packages"];
/// Folders of keys, whose entries dotfile managers link one by one.
const LINKED_WITHIN: [&str; 6] = [".ssh", ".gnupg", ".aws", ".kube", ".docker", ".config/gh"];
/// Many programs keep their data side by side in each of these.
#[rustfmt::skip]
const BROAD: &[&str] = &[
    ".local", ".var", ".var/app", "snap", "Desktop", "Documents", "Downloads",
    "/tmp", "/var", "/var/tmp", "/var/lib", "/run", "/run/user", "/etc", "/home", "/root",
];
/// Names are compared without case, and on another system `~/library` is just a project.
#[rustfmt::skip]
const BROAD_ON_MACOS: &[&str] = &[
    "Library", "Library/Application Support", "Library/Caches", "Library/Preferences", "/Library", "/System", "/System/Volumes",
    "/System/Volumes/Data", "/Volumes", "/private", "/private/tmp", "/private/var", "/private/etc",
];

impl Validator {
    /// `copied` are the folders that the task has a copy of.
    pub fn new(home: &Path, kule_home: &Path, copied: &[PathBuf]) -> Self {
        let places = Places::of(home);
        let within =
            LINKED_WITHIN.iter().filter_map(|folder| fs::read_dir(places.find(folder)?).ok());
        let links = within
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let cargo = path_variable("CARGO_HOME").into_iter();
        let linked = links
            .map(|entry| entry.path())
            .chain(
                cargo.flat_map(|cargo| [cargo.join("credentials.toml"), cargo.join("credentials")]),
            )
            .chain(["GNUPGHOME", "KUBECONFIG", "NETRC"].map(path_variable).into_iter().flatten());
        // People switch a history off by linking it to /dev/null.
        let found = |path: PathBuf| {
            real(&path).filter(|real| !real.starts_with("/dev") && !home.starts_with(real))
        };
        let linked_keys: Vec<PathBuf> = linked.filter_map(found).collect();
        let usual = CREDENTIALS
            .iter()
            .chain(AGENTS)
            .flat_map(|place| [moved(place), places.find_unmoved(place)]);
        let broad = BROAD
            .iter()
            .chain(BROAD_ON_MACOS.iter().filter(|_| cfg!(target_os = "macos")))
            .chain(XDG.iter().map(|(place, _)| place))
            .flat_map(|place| {
                let link = places.find(place).filter(|path| path.is_symlink());
                [link.and_then(|link| real(&link)), Some(locate(home, place))]
            });
        Self {
            broad: broad.flatten().collect(),
            credentials: usual.flatten().filter_map(found).chain(linked_keys.clone()).collect(),
            linked_keys,
            places,
            home: home.into(),
            kule_home: kule_home.into(),
            copied: copied.into(),
        }
    }

    /// Returns the path with its links resolved.
    pub fn judge(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let real = real(path).ok_or(Refusal::Missing)?;
        Err(match real.metadata() {
            _ if self.home.starts_with(&real) => Refusal::Broad,
            _ if real.starts_with(&self.kule_home) || self.kule_home.starts_with(&real) => {
                Refusal::KulesHome
            }
            _ if self.holds_credentials(&real) => Refusal::Credentials,
            _ if self.is_copied(&real) => Refusal::Copied,
            _ if ["/proc", "/sys", "/dev"].iter().any(|kernel| real.starts_with(kernel)) => {
                Refusal::Special
            }
            Ok(found) if found.is_dir() && self.is_broad(&real) => Refusal::Broad,
            Ok(found) if found.is_dir() || found.is_file() => return Ok(real),
            _ => Refusal::Special,
        })
    }

    /// Whether `path` is a place for credentials or for Kule's own files, though nothing may be there yet.
    pub fn is_protected(&self, path: &Path) -> bool {
        path.starts_with(&self.kule_home)
            || self.holds_credentials(path)
            || CREDENTIALS
                .iter()
                .chain(AGENTS)
                .any(|place| path.starts_with(locate(&self.home, place)))
    }

    pub(crate) fn is_broad(&self, real: &Path) -> bool {
        self.home.starts_with(real)
            || real.parent() == Some("/run/user".as_ref())
            || self.broad.iter().any(|place| place.as_os_str().eq_ignore_ascii_case(real))
    }

    pub fn is_copied(&self, path: &Path) -> bool {
        self.copied.iter().any(|copied| path.starts_with(copied))
    }

    pub fn credentials(&self) -> &[PathBuf] {
        &self.credentials
    }

    fn holds_credentials(&self, real: &Path) -> bool {
        self.credentials.iter().any(|secret| real.starts_with(secret))
            && !PROGRAMS_AMONG_THEM.iter().any(|open| real.starts_with(self.home.join(open)))
    }
}

/// Most paths asked about are missing, and one call tells so.
fn real(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.canonicalize().ok())?
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Missing => "does not exist",
            Self::Credentials => "holds credentials or private data",
            Self::Broad => "holds too much else",
            Self::KulesHome => "holds Kule's own files",
            Self::Copied => "is in the workspace",
            Self::Special => "is a socket, a device or a part of the kernel",
        })
    }
}
