//! The folders that `PATH` names, and what their programs need beside them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use kule_sandbox::is_system;

use crate::places::path_variable;
use crate::{Kind, Kit};

/// A folder with one of these is a single installation, and all of it is shown.
const SIGNS: [&str; 8] = [
    "pyvenv.cfg",
    "autoload.php",
    "conda-meta",
    "include/node",
    "pkg/tool",
    "lib/modules",
    "lib/rustlib",
    "bin/flutter",
];
/// Of any other, only these are. Programs keep their logins beside them.
const USUAL_PARTS: [&str; 7] = ["bin", "lib", "lib64", "libexec", "include", "share", "boot"];

impl Kit {
    pub(crate) fn add_programs(&mut self) {
        let path = std::env::var_os("PATH").unwrap_or_default();
        for folder in std::env::split_paths(&path).filter(|folder| folder.is_absolute()) {
            // Nobody links a toolchain into the distribution's own folders, and they are long.
            let is_distributions = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"]
                .iter()
                .any(|own| folder == Path::new(own));
            let is_known = folder.ancestors().any(|top| {
                self.grants
                    .get(top)
                    .is_some_and(|grant| grant.kind == Kind::Toolchain && top != folder)
            });
            if !is_distributions && !is_known {
                self.add_folder_of_programs(&folder, "$PATH", 2);
            }
        }
        // conda names its root only through its program.
        if let Some(conda) =
            path_variable("CONDA_EXE").and_then(|exe| exe.parent().map(Path::to_owned))
        {
            self.add_folder_of_programs(&conda, "conda, from $CONDA_EXE", 0);
        }
        // A virtualenv's Python is a link to the one that made it.
        if let Some(venv) =
            path_variable("VIRTUAL_ENV").filter(|venv| !self.validator.is_copied(venv))
        {
            self.follow(&venv.join("bin/python"), "$VIRTUAL_ENV", 1);
        }
    }

    /// `hops` is how many more times links to programs are followed.
    fn add_folder_of_programs(&mut self, folder: &Path, source: &str, hops: u32) {
        if self.validator.is_copied(&self.respelled(folder)) {
            return;
        }
        let real = match folder.canonicalize() {
            Ok(real) if real == folder && is_system(&real) && self.shows(&real) => real,
            _ => match self.offer(folder, Kind::Toolchain, source) {
                Some(real) => {
                    self.add_installation(&real, source);
                    real
                }
                None => return,
            },
        };
        for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.follow(&entry.path(), source, hops);
            } else if entry.file_name().as_encoded_bytes().starts_with(b".") {
                self.cover_by_name(&entry.path());
            }
        }
    }

    fn add_installation(&mut self, bin: &Path, source: &str) {
        let Some(prefix) = bin.parent().filter(|_| bin.ends_with("bin")) else { return };
        if SIGNS.iter().any(|sign| prefix.join(sign).exists())
            && self.show(prefix, Kind::Toolchain, source).is_ok()
        {
            return self.cover_logins_of(prefix);
        }
        if prefix != self.validator.home
            && (prefix.join("libexec").is_dir() || holds_libraries(&prefix.join("lib")))
        {
            USUAL_PARTS
                .iter()
                .for_each(|part| _ = self.show(&prefix.join(part), Kind::Toolchain, source));
        }
    }

    /// Shows the program that a link on `PATH` leads to.
    fn follow(&mut self, link: &Path, source: &str, hops: u32) {
        let Ok(target) = fs::read_link(link) else { return };
        if hops == 0 || (is_system(&target) && self.shows(&target) && !target.is_symlink()) {
            return;
        }
        let is_program =
            |found: fs::Metadata| found.is_file() && found.permissions().mode() & 0o111 != 0;
        let Some(program) =
            link.canonicalize().ok().filter(|real| real.metadata().is_ok_and(is_program))
        else {
            return;
        };
        let is_new = !self.shows(&program);
        if target.is_absolute() && target != program {
            self.offer(&target, Kind::ReadOnly, source);
        }
        match program.parent().filter(|folder| folder.ends_with("bin")) {
            _ if !is_new => {}
            _ if let Some(packages) = outermost_packages(&program) => {
                _ = self.offer(packages, Kind::Toolchain, source)
            }
            Some(bin) => self.add_folder_of_programs(bin, source, hops - 1),
            None => _ = self.offer(&program, Kind::ReadOnly, source),
        }
    }
}

/// A `lib` beside a folder of scripts may as well be a project.
fn holds_libraries(folder: &Path) -> bool {
    let is_library = |name: &str| {
        name.contains(".so")
            || [".a", ".jar", ".dylib"].iter().any(|end| name.ends_with(end))
            || ["python3", "node_modules", "pkgconfig", "perl5", "x86_64-", "aarch64-"]
                .iter()
                .any(|start| name.starts_with(start))
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| is_library(&entry.file_name().to_string_lossy()))
}

fn outermost_packages(program: &Path) -> Option<&Path> {
    program.ancestors().filter(|folder| folder.ends_with("node_modules")).last()
}

/// Such as `/usr/local`, which every view needs as it is.
pub(crate) fn is_systems_top(path: &Path) -> bool {
    let is_added =
        ["/opt", "/usr/local"].iter().any(|top| path.starts_with(top) && path != Path::new(top));
    let is_shared = path.parent() == Some("/usr/local".as_ref())
        && USUAL_PARTS.iter().any(|part| path.ends_with(part));
    is_system(path) && (is_shared || !is_added)
}

/// The project or installation that `path` is part of, if it is part of one that is not `home` itself.
pub fn installation_of(path: &Path, home: &Path) -> Option<PathBuf> {
    let is_top = |folder: &&Path| {
        [".git", "Cargo.toml", "package.json", "pyproject.toml", "go.mod"]
            .iter()
            .chain(&SIGNS)
            .any(|sign| folder.join(sign).exists())
    };
    path.ancestors()
        .take_while(|folder| !home.starts_with(folder))
        .filter(is_top)
        .last()
        .map(Path::to_owned)
}
