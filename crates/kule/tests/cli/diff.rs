//! The diff, for people and for git.

use insta::assert_snapshot;
use kule_testkit::{Terminal, World};

use crate::fixture::*;

fn on_terminal(world: &World, settings: &str) -> String {
    let id = world.json("status")["task"].as_str().unwrap().to_owned();
    Terminal::open(world, &format!("{settings} PAGER= kule diff; echo finished"))
        .expect("finished")
        .replace(&id, "ID")
}

#[test]
fn reads_well_on_a_terminal() {
    let lock = |version: &str| {
        format!(
            r#"printf '[[package]]\nname = "pad"\nversion = "{version}"\nsource = "registry+https://registry.example.test"\n' > Cargo.lock"#
        )
    };
    let manifest = |more: &str| {
        format!(r#"printf '[package]\nname = "app"\n[dependencies]\n{more}' > Cargo.toml"#)
    };
    let world = task(&format!(
        r"printf 'fn total() {{\n  one();\n  two();\n  three();\n  four();\n  add(price, 1);\n}}\n' > lib.rs; echo same > old.md; printf 'a\r\nb\r\n' > dos.txt; {}; {}",
        lock("1.0.0"),
        manifest(r#"pad = "1"\n"#)
    ));
    world.inside(&format!(
        r"sed -i s/price/cost/ lib.rs; mv old.md new.md; printf 'a\r\nc' > dos.txt; printf '\0\1' > logo.png; ln -s /etc link; {}; {}",
        lock("2.0.0"),
        manifest(r#"pad = "2"\nevil = { git = "https://example.test/evil" }\n"#)
    ));
    assert_snapshot!(on_terminal(&world, "NO_COLOR=1"), @r#"
    Passing

    pass  modified  dos.txt  (text-files)
    @@ -1,2 +1,2 @@
     a
    -b
    +c
    \ No newline at end of file

    pass  modified  lib.rs  (source-files)
    @@ -3,5 +3,5 @@ fn total() {
       two();
       three();
       four();
    -  add(price, 1);
    +  add(cost, 1);
     }

    pass  created   logo.png  (media-files)
    binary, 2 B

    pass  moved     old.md → new.md  (text-files)

    Waiting for you: It decides which packages are installed, and their install scripts run.

    ask   modified  Cargo.lock  (manifests)
                    bumps a package: pad 1.0.0 to 2.0.0
    2 changed lines; `kule diff ID -- Cargo.lock` shows them

    ask   modified  Cargo.toml  (manifests)
                    adds a source: evil from git https://example.test/evil
                    adds a package: evil
                    bumps a package: pad 1 to 2
    @@ -1,4 +1,5 @@
     [package]
     name = "app"
     [dependencies]
    -pad = "1"
    +pad = "2"
    +evil = { git = "https://example.test/evil" }

    Waiting for you: A link can point outside the folder.

    ask   created   link  (symlinks)
                    points to /etc

    finished
    "#);
    let coloured = on_terminal(&world, "");
    assert!(
        coloured.contains("\x1b[7m\x1b[31mprice\x1b[0m")
            && coloured.contains("\x1b[7m\x1b[32mcost\x1b[0m"),
        "{coloured:?}"
    );
    assert_snapshot!(world.transcript(&["kule diff --stat"]), @"
    $ kule diff --stat
    ask   modified  Cargo.lock       +1 -1
    ask   modified  Cargo.toml       +2 -1
    pass  modified  dos.txt          +1 -1
    pass  modified  lib.rs           +1 -1
    ask   created   link
    pass  created   logo.png         binary, 2 B
    pass  moved     old.md → new.md
    7 changes, 5 lines added, 4 removed
    ");
}

#[test]
fn a_tasks_text_cannot_drive_the_terminal() {
    let world = git_task("touch a.txt");
    world.inside(r"printf 'x\e]0;title\a\rhidden\xe2\x80\xae\n' > $'\e[2Jname.txt'; ln -s $'\e[1A' link; git commit -q --allow-empty -m $'\e[Ksubject'");
    world.sh(r"kule exec -qc -- touch $'\e[Hlabel.txt'");
    let reports = world.sh("export CLICOLOR_FORCE=1; kule status; kule steps; kule log; kule diff --stat; kule commit --approve; kule history; kule undo") + &on_terminal(&world, "");
    for control in ["\x1b]", "\x1b[2J", "\x1b[1A", "\x1b[K", "\x1b[H", "\r", "\x07", "\u{202e}"] {
        assert!(!reports.contains(control), "{control:?} in {reports}");
    }
    assert!(
        reports.contains(r"\u{1b}[2Jname.txt") && reports.contains(r"\rhidden\u{202e}"),
        "{reports}"
    );
}

#[test]
fn into_a_pipe_it_is_a_patch_that_git_applies() {
    let world = git_task(
        "mkdir dir; echo a > 'with space.txt'; echo m > dir/moved.txt; echo x > run.sh; echo g > gone.txt; seq 3000 | gzip -n > image.png; ln -s gone.txt link; echo f > swapped; touch empty.txt",
    );
    world.inside(
        "echo -n b >> 'with space.txt'; mv dir/moved.txt $'caf\\xc3\\xa9\"\\t.txt'; rmdir dir; chmod +x run.sh; rm gone.txt empty.txt swapped; seq 5000 | gzip -n > image.png
         ln -sfn run.sh link; ln -s link swapped; touch new-empty.md; echo x > root.sh; chmod 4755 root.sh; git tag v1; mkdir empty",
    );
    let applied = world.run("kule diff | git apply");
    assert_snapshot!(applied.stderr, @"
    Not in the patch:
      pass  created   empty/  (folders)
      deny  created   root.sh  (setuid)
                      mode 4755
      ask   created   git tag v1 at f54265b  (git-refs)
    ");
    let list = format!("{{ {LIST}; }} | grep -v '\\./\\.git'");
    assert_eq!(world.sh(&list), world.inside(&format!("rm -r root.sh empty; {list}")));
}

#[test]
fn a_patch_that_cannot_be_written_is_an_error() {
    let world = task("");
    world.inside("echo a > a.txt");
    world.run("kule diff > /dev/full").failed(2, "No space left");
    assert!(world.json("diff")["effects"][0]["patch"].as_str().unwrap().ends_with("+a\n"));
}
