//! The workspaces, tasks and homes that every command is timed on.

use std::io::Result;
use std::path::{Path, PathBuf};

use crate::timer::Timer;

pub struct Shape {
    pub name: &'static str,
    pub tree: Tree,
    /// What the task `work` has done, besides editing ten files. It runs there.
    pub work: &'static str,
    /// What has happened since. It runs outside.
    pub past: &'static str,
    /// What the user does in the folder before a `new` that must catch up.
    pub meanwhile: &'static str,
}

/// A git work tree with the files `own/0.c` to `own/19.c`, which the tour edits.
#[derive(Clone, Copy)]
pub struct Tree {
    name: &'static str,
    script: &'static str,
}

const PRELUDE: &str = r#"files() { python3 -c '
import os, sys
top, folders, each = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
for folder in range(folders):
    path = f"{top}/{folder // 100}/{folder % 100}"
    os.makedirs(path, exist_ok=True)
    for file in range(each):
        with open(f"{path}/{file}.c", "w") as out:
            out.write(f"// {path} {file}\n" * 8)
' "$@"; }
commit() { git add -A; git -c gc.auto=0 commit -qm "$1"; }
"#;

pub const LINUX: Tree = Tree {
    name: "linux",
    script: r"tar -xf /usr/src/linux-source-*.tar.xz --strip-components=1; echo built >> .gitignore; sed -i '/^\/\*$/d' .gitignore; git add -f .kule",
};
const SMALL: Tree = Tree { name: "small", script: "" };

const USUAL: Shape =
    Shape { name: "", tree: SMALL, work: "", past: "", meanwhile: "date +%N >> own/19.c" };

pub const SHAPES: [Shape; 11] = [
    Shape { name: "20-files", ..USUAL },
    Shape { name: "linux", tree: LINUX, ..USUAL },
    Shape {
        name: "node_modules",
        tree: Tree {
            name: "node",
            script: "echo '{}' > package.json; echo node_modules >> .gitignore
                npm install --ignore-scripts next@15 react react-dom typescript eslint@9 jest@29 @mui/material",
        },
        ..USUAL
    },
    Shape { name: "800k-files", tree: Tree { name: "many", script: "files src 8000 100" }, ..USUAL },
    Shape { name: "flat-200k", tree: Tree { name: "flat", script: "files src 1 200000" }, ..USUAL },
    Shape {
        name: "big-files",
        tree: Tree {
            name: "big",
            script: "for name in a b c; do yes $name | head -c 2G > $name.mp4; done; echo '*.mp4 -diff' > .gitattributes",
        },
        work: "echo more >> a.mp4",
        ..USUAL
    },
    Shape { name: "50k-ignored", work: "files built 500 100", ..USUAL },
    Shape { name: "100k-effects", work: "files made 1000 100", ..USUAL },
    Shape {
        name: "500-steps",
        past: r#"for step in $(seq 500); do "$KULE" exec -q work -- sh -c "echo $step | tee -a own/0.c > own/step-$step.c"; done"#,
        ..USUAL
    },
    Shape {
        name: "1000-tasks",
        past: r#"for task in $(seq 1000); do "$KULE" new; done"#,
        ..USUAL
    },
    Shape {
        name: "branches",
        tree: Tree {
            name: "branches",
            script: "files src 400 100; commit one; git switch -qc other
                find src/0 -type f -exec sed -i 1d {} +; commit other; git switch -q -",
        },
        meanwhile: "git switch -q -",
        ..USUAL
    },
];

impl Tree {
    /// Makes the tree, unless an earlier run has.
    pub fn made_in(&self, folder: &Path) -> Result<PathBuf> {
        let (tree, draft) = (folder.join(self.name), folder.join("draft"));
        if !tree.exists() {
            eprintln!("making {}", tree.display());
            let _ = std::fs::remove_dir_all(&draft);
            std::fs::create_dir_all(&draft)?;
            let own = "mkdir own; for file in $(seq 0 19); do seq 200 > own/$file.c; done; echo built >> .gitignore
                mkdir .kule; echo 'checks.test = \"true\"' > .kule/project.toml";
            let start = "git init -qb main; git config user.name bench; git config user.email bench@localhost";
            let finish = "test -z \"$(git status -s)\" || commit all; git gc -q; git tag start";
            let script = format!("{start}\n{own}\n{}\n{finish}", self.script);
            Timer::new(&draft)?.sh(&with_prelude(&script))?;
            std::fs::rename(draft, &tree)?;
        }
        // The run before leaves changes. A repository of the user's by this name must keep its own.
        let reset = "git config --local user.name | grep -x bench; git switch -qf main; git reset -q --hard start; git clean -qfd; git branch -D bench || true; sleep 1; git status";
        Timer::new(&tree)?.sh(reset)?;
        Ok(tree)
    }
}

pub fn with_prelude(script: &str) -> String {
    format!("{PRELUDE}{script}")
}
