//! What in a project works only at the path where it was made.

use std::path::{Path, PathBuf};

use crate::covers::{expand, files_in, read};

/// A file that marks such a folder, and those in the folder that would name the path.
const SIGNS: [(&str, &str); 5] = [
    ("pyvenv.cfg", "bin/activate"),
    ("CMakeCache.txt", "CMakeCache.txt"),
    ("config.status", "Makefile"),
    ("meson-info", "meson-info/meson-info.json"),
    (".rustc_info.json", "*/*.d"),
];

/// The virtualenvs and build folders in `workspace` that name it, from its top.
pub fn tied_to(workspace: &Path) -> Vec<PathBuf> {
    let name = workspace.to_string_lossy();
    let names_it = |file: PathBuf| {
        read(&file).is_some_and(|text| String::from_utf8_lossy(&text).contains(&*name))
    };
    let tied = |file: PathBuf| {
        let (_, pattern) = SIGNS.iter().find(|(sign, _)| file.ends_with(sign))?;
        let folder =
            file.parent().filter(|folder| expand(folder, pattern).into_iter().any(names_it))?;
        // A build at the top is told by its sign.
        Some(
            if folder == workspace { &file } else { folder }
                .strip_prefix(workspace)
                .ok()?
                .to_owned(),
        )
    };
    let mut found: Vec<PathBuf> = files_in(workspace).into_iter().filter_map(tied).collect();
    found.sort();
    found
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn finds_what_was_made_here_and_not_what_was_made_elsewhere() {
        let top = tempfile::tempdir().unwrap();
        let script = r#"mkdir -p app/build app/target/debug app/src; python3 -m venv --without-pip other; mv other app/other; cd app
            python3 -m venv --without-pip .venv; echo "CMAKE_HOME_DIRECTORY:INTERNAL=$PWD" > build/CMakeCache.txt
            touch config.status target/.rustc_info.json; echo "abs_srcdir = $PWD" | tee Makefile src/notes.txt > target/debug/app.d"#;
        let top = top.path().canonicalize().unwrap();
        assert!(
            Command::new("sh").args(["-ec", script]).current_dir(&top).status().unwrap().success()
        );
        let found = super::tied_to(&top.join("app"));
        assert_eq!(format!("{found:?}"), r#"[".venv", "build", "config.status", "target"]"#);
    }
}
