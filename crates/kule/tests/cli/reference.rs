//! What Kule says of its own commands: completions, man pages and the reference.

use crate::fixture::*;

#[test]
fn the_command_reference_is_up_to_date() {
    assert!(
        world("").sh("kule manual") == include_str!("../../../../docs/commands.md"),
        "write it again: cargo run -p kule -- manual > docs/commands.md"
    );
}

#[test]
fn describing_kule_needs_no_home_and_makes_none() {
    let world = world("echo no home > ../file");
    for command in ["completions bash", "completions zsh", "completions fish", "manual"] {
        let printed = world.sh(&format!("kule {command}"));
        assert!(printed.contains("allow-path"), "{printed}");
        assert_eq!(world.sh(&format!("env -u HOME KULE_HOME=../file kule {command}")), printed);
        assert_eq!(world.sh(&format!("kule {command} 2>&1 | head -c 1 | wc -c")).trim(), "1");
    }
    assert!(!world.kule_home().exists());
    world.run("kule completions csh").failed(2, "bash, elvish, fish, powershell, zsh");
}

#[test]
fn bash_completes_commands_options_and_values() {
    let world = world("kule completions bash > ../kule.bash");
    let complete = |line: &str| {
        world.sh(&format!(
            r#". ../kule.bash; COMP_WORDS=({line}) COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _kule kule "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
            printf %s "${{COMPREPLY[*]}}""#
        ))
    };
    assert_eq!(complete("kule com"), "commit completions");
    assert_eq!(complete("kule commit --appr"), "--approve");
    assert_eq!(complete("kule agents login --dev"), "--device-code");
    assert_eq!(complete("kule run --allow g"), "git");
}

#[test]
fn zsh_takes_no_part_of_a_values_name_for_a_command() {
    let script = world("").sh("kule completions zsh");
    assert!(script.contains(r"]:HOST[\:PORT]:_default'"));
}

#[test]
fn every_command_has_a_man_page() {
    let world = world("kule manual --man-pages man/man1");
    let pages = r"kule manual | sed -nE 's/^#+ (kule.*)/\1.1/p' | tr ' ' - | sort";
    assert_eq!(world.sh("ls man/man1 | sort"), world.sh(pages));
    let page = world.sh("cat man/man1/kule-agents-login.1");
    assert!(page.contains("\nkule agents login [OPTIONS] ") && page.contains(r"device\-code"));
    world.run("touch file; kule manual --man-pages file").failed(2, "cannot write man pages");
}
