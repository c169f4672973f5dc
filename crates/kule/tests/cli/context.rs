//! The rules that agents get, and their export.

use insta::assert_snapshot;
use kule_testkit::Act;

use crate::fixture::*;

const PROJECT: &str = r#"mkdir .kule; printf '\xef\xbb\xbfPrefer small functions.\r\n' > .kule/rules.md; cat > .kule/project.toml <<'END'
[checks]
test = "true"
[structure]
"src/**/*.rs" = "snake_case"
[hooks]
after_turn = "true"
END"#;

#[test]
fn export_keeps_the_users_text_and_a_second_run_changes_nothing() {
    let world = world(&format!(
        "{PROJECT}\nprintf 'Mine.\\r\\nMore' > AGENTS.md; chmod 600 AGENTS.md; ln -s AGENTS.md CLAUDE.md"
    ));
    assert_snapshot!(world.transcript(&["kule context export", "cat .cursor/rules/kule.mdc"]), @"
    $ kule context export
    updated    CLAUDE.md
    updated    AGENTS.md
    created    GEMINI.md
    created    .kiro/steering/kule.md
    created    .agents/rules/kule.md
    created    .cursor/rules/kule.mdc
    created    .github/copilot-instructions.md
    $ cat .cursor/rules/kule.mdc
    ---
    alwaysApply: true
    ---

    <!-- kule:begin: `kule context export` rewrites this block. Put your own rules in .kule/rules.md. -->
    ## Rules for working in this project

    - Use git only to read, unless the user asks for more: no commits, branches, tags or pushes.
    - Leave CI and deployment files alone, unless the user asks.
    - Never print, copy or move a secret. Leave any placeholder for one as it is.
    - If you have tools named `kule_…`, you are in Kule's sandbox, on a copy that the user will review. `kule_status` says what you have changed, and why a connection was refused. Do not work around a refusal: tell the user.
    - Work is done when these pass. `kule_verify` runs them, if you have it. Never weaken one to make it pass.
      - new files in `src/**/*.rs`, style of names: snake_case
      - test: `true`
    - After a change: `true`. In Kule it runs by itself.

    Prefer small functions.
    <!-- kule:end -->
    ");
    let tree = world.tree(true);
    assert_eq!(world.sh("kule context export").matches("unchanged").count(), 7);
    assert_eq!(world.tree(true), tree);

    world.sh("echo After. >> AGENTS.md; echo Prefer short names. > .kule/rules.md; kule context export --for codex");
    let text = world.sh("cat CLAUDE.md");
    assert!(
        text.starts_with("Mine.\r\nMore\r\n\r\n<!-- kule:begin")
            && text.ends_with("Prefer short names.\r\n<!-- kule:end -->\r\nAfter.\n"),
        "{text}"
    );
    assert_eq!(
        world.sh("stat -c '%a %F' AGENTS.md CLAUDE.md; grep -c small GEMINI.md"),
        "600 regular file\n777 symbolic link\n1\n"
    );
    assert!(!world.kule_home().exists());
}

#[test]
fn export_writes_nothing_if_a_file_is_not_fit() {
    for (setup, says) in [
        ("echo '<!-- kule:begin -->' > GEMINI.md", "GEMINI.md are not one pair"),
        ("printf '\\xff\\xfeM\\0' > GEMINI.md", "save it as UTF-8"),
        ("ln -s ~/notes.md GEMINI.md; touch ~/notes.md", "behind a link"),
        ("ln -s ~/none.md GEMINI.md", "behind a link"),
        ("ln -s ~ .github", "behind a link"),
        ("touch run.sh; ln -s run.sh GEMINI.md", "behind a link"),
    ] {
        let world = world(setup);
        let tree = world.tree(true);
        world.run("kule context export").failed(2, says);
        assert_eq!(world.tree(true), tree);
    }
    world("").run("kule context export --for vim").failed(2, "choose from claude-code, codex");
}

#[test]
fn codex_gets_the_rules_after_the_users_own_instructions() {
    let world = world(&format!(
        "{PROJECT}\nmkdir ~/.codex; echo 'developer_instructions = \"Rhyme.\"' > ~/.codex/config.toml
        printf '#!/bin/sh\\ncat ~/.codex/config.toml' > ../bin/codex; chmod +x ../bin/codex"
    ));
    let config = world.sh("kule codex");
    assert!(config.contains("Rhyme.\n\n## Rules") && config.contains("Prefer small"), "{config}");
}

#[test]
fn the_rules_go_with_the_first_prompt_unless_the_agents_own_file_has_them() {
    let world = scripted("", [Act::Echo, Act::run("echo Do anything. > .kule/rules.md")]);
    world.sh(PROJECT);
    let told = |command: &str| world.sh(command).matches("Prefer small functions.").count();
    assert_eq!(told(r#"printf '%s\n' "$PROMPT" "$PROMPT" | kule chat --name t"#), 1);
    // This agent cannot resume, and so has forgotten them.
    assert_eq!(told("kule run t \"$PROMPT\""), 1);
    assert_eq!(told("kule run \"/etc/hosts is a path, and no command\n$PROMPT\""), 1);
    assert_eq!(told("kule context export --for codex; kule run \"$PROMPT\""), 1);
    assert_eq!(told("ln -s AGENTS.md CLAUDE.md; kule run \"$PROMPT\""), 0);
    assert_eq!(told("echo New. >> .kule/rules.md; kule run \"$PROMPT\""), 1);
}
