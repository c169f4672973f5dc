//! `kule agents`: the user's own profiles, and their approval.

use insta::assert_snapshot;
use kule_testkit::{Act, World, install_scripted_agent, script};

use crate::fixture::*;

const MINE: &str = "[[agent]]\nname = \"mine\"\ncommand = [\"my-agent\"]\n";

fn with_profiles(text: &str) -> World {
    let mut world = world("mkdir -m 700 ~/.kule");
    install_scripted_agent(&world.root.join("bin/my-agent"), "");
    world.set("PROMPT", script([Act::say("Hello.")]));
    save(&world, text);
    world
}

fn save(world: &World, text: &str) {
    std::fs::write(world.kule_home().join("agents.toml"), text).unwrap();
}

fn held(world: &World, name: &str) -> String {
    let all = world.json("agents");
    let known = all.as_array().unwrap().iter().rfind(|known| known["name"] == name).unwrap();
    known["held"].as_str().unwrap_or_default().replace(world.root.to_str().unwrap(), "/world")
}

#[test]
fn a_profile_runs_only_as_it_was_approved() {
    let world = with_profiles(&format!(
        "# my agents\n{MINE}state = [\".mine\"] # its memory\nhosts = [\"a.example.test\", \"b.example.test\"]\nkeys = {{ MY_KEY = [\"a.example.test\"] }}\n"
    ));
    assert_snapshot!(world.transcript(&[
        "kule agents",
        "kule run --agent mine \"$PROMPT\"",
        "kule agents approve mine",
        "kule run --agent mine \"$PROMPT\" | head -1",
        "kule agents revoke mine; kule exec --agent mine -- true",
        "kule agents remove mine; cat ~/.kule/agents.toml",
        "kule agents show nope",
        "kule agents remove codex",
        "kule agents try codex",
        "kule agents show codex",
    ]), @r#"
    $ kule agents
    claude-code      built in
    gemini           built in
    codex            built in
    kiro             built in
    antigravity      built in
    mine             yours, held: not approved as it stands; review it with `kule agents show mine`, then `kule agents approve mine`

    Add your own in /world/home/.kule/agents.toml (format: kule agents show claude-code).
    $ kule run --agent mine "$PROMPT"
    ! kule: mine is held: not approved as it stands; review it with `kule agents show mine`, then `kule agents approve mine`
    ! hint: an agent runs only once you have approved what its profile opens
    [exit 2]
    $ kule agents approve mine
    [[agent]]  mine
    runs              my-agent
    writes in ~/      .mine
    also connects to  https://a.example.test, https://b.example.test

    warning: Kule puts your MY_KEY into what mine sends to a.example.test.

    warning: mine can change all of Kule's copy of .mine, and that lasts from task to task.

    approved mine as it stands; a change to it needs approval again
    $ kule run --agent mine "$PROMPT" | head -1
    Hello.
    $ kule agents revoke mine; kule exec --agent mine -- true
    mine is no longer approved
    ! kule: mine is held: not approved as it stands; review it with `kule agents show mine`, then `kule agents approve mine`
    ! hint: an agent runs only once you have approved what its profile opens
    [exit 125]
    $ kule agents remove mine; cat ~/.kule/agents.toml
    removed mine
    # my agents
    $ kule agents show nope
    ! kule: no agent nope
    ! hint: check the name with `kule agents`
    [exit 2]
    $ kule agents remove codex
    ! kule: no profile codex of yours
    ! hint: this works only on the profiles in your agents.toml, which `kule agents` lists
    [exit 2]
    $ kule agents try codex
    ! kule: no profile codex of yours
    ! hint: this works only on the profiles in your agents.toml, which `kule agents` lists
    [exit 2]
    $ kule agents show codex
    [[agent]]  codex
    runs              npx -y @agentclientprotocol/codex-acp@2.18.0
    writes in ~/      .codex
    its login         .codex/auth.json
    read-only         .codex/config.toml, .codex/rules, .codex/plugins, .codex/skills, .codex/prompts, .codex/AGENTS.md, .codex/AGENTS.override.md, .agents/skills
    sees your env     CODEX_HOME
    also connects to  https://auth.openai.com, https://chatgpt.com, https://api.openai.com
    session mode      agent-full-access
    signs in by       chat-gpt

    warning: Kule puts your OPENAI_API_KEY into what codex sends to api.openai.com.

    warning: codex sees your CODEX_HOME as it is.

    warning: codex, and the commands that it runs, can read and replace your .codex/auth.json.
    "#);
}

#[test]
fn approval_follows_the_meaning_and_not_the_spelling() {
    let world = with_profiles(&format!(
        "{MINE}state = [\".mine\", \".config/mine\"]\nhosts = [\"a.example.test\"]\n"
    ));
    world.sh("kule agents approve mine");
    let respelled = format!(
        "\u{feff}# saved elsewhere\n{MINE}hosts = [\n  'https://A.example.test/',\n]\nstate = ['~/.config/mine/', '{}/.mine']",
        world.home.display()
    );
    save(&world, &respelled.replace('\n', "\r\n"));
    assert_eq!(held(&world, "mine"), "");
    for more in ["mode = 'default'", "pass_env = ['A']", "env.A = 'b'", "login = ['.mine/login']"] {
        save(&world, &format!("{respelled}\n{more}"));
        assert!(held(&world, "mine").starts_with("not approved as it stands"), "{more}");
    }
}

#[test]
fn a_profile_that_opens_too_much_is_held_and_cannot_be_approved() {
    let world = with_profiles("");
    world.sh("mkdir ~/.ssh ~/Documents ~/.mine; touch ~/.bashrc; ln -s .ssh ~/.innocent; ln -s ../.bashrc ~/.mine/rc");
    let opening = [
        "state = ['.ssh']",
        "protected = ['.innocent/id']",
        "login = ['.mine/../.aws/credentials']",
        "state = ['.SSH/']",
        "state = ['.claude/x']",
        "protected = ['.codex/auth.json']",
        "state = ['$HOME/.kule']",
        "state = ['Documents']",
        "state = ['~']",
        "state = ['.config']",
        "login = ['.zshrc']",
        "login = ['.mine/rc']",
        "protected = ['../bin']",
        "hosts = ['localhost']",
    ];
    let fetching = [
        "'npx', '-y', 'a'",
        "'npx', 'a@^1.2.3'",
        "'bunx', 'a@latest'",
        "'pnpm', 'dlx', 'a@1'",
        "'uvx', 'a>=1.0'",
        "'pipx', 'run', 'a'",
        "'npx', '-p', 'a@1.2.3', '-p', 'b', 'a'",
    ];
    let texts = (opening.iter().map(|line| (line, format!("{MINE}{line}")))).chain(
        fetching
            .iter()
            .map(|words| (words, format!("[[agent]]\nname = 'mine'\ncommand = [{words}]"))),
    );
    let mut reasons = String::new();
    for (line, text) in texts {
        save(&world, &text);
        reasons += &format!("{line}: {}\n", held(&world, "mine"));
        world.run("kule agents approve mine").failed(2, "mine is held");
        world.run("kule agents try mine").failed(2, "mine is held");
    }
    assert_snapshot!(reasons, @"
    state = ['.ssh']: ~/.ssh opens credentials that Kule hides
    protected = ['.innocent/id']: ~/.innocent/id opens credentials that Kule hides
    login = ['.mine/../.aws/credentials']: ~/.aws/credentials opens credentials that Kule hides
    state = ['.SSH/']: ~/.SSH opens credentials that Kule hides
    state = ['.claude/x']: ~/.claude/x opens the state of claude-code
    protected = ['.codex/auth.json']: ~/.codex/auth.json opens the state of codex
    state = ['$HOME/.kule']: ~/.kule opens Kule's home
    state = ['Documents']: ~/Documents opens a whole directory
    state = ['~']: ~/ opens a whole directory
    state = ['.config']: ~/.config opens a whole directory
    login = ['.zshrc']: ~/.zshrc opens a file that runs at start-up
    login = ['.mine/rc']: ~/.mine/rc opens a file that runs at start-up
    protected = ['../bin']: /world/bin opens a place outside your home
    hosts = ['localhost']: `localhost` is not the name of a remote host
    'npx', '-y', 'a': it fetches a, which is not one exact version
    'npx', 'a@^1.2.3': it fetches a@^1.2.3, which is not one exact version
    'bunx', 'a@latest': it fetches a@latest, which is not one exact version
    'pnpm', 'dlx', 'a@1': it fetches a@1, which is not one exact version
    'uvx', 'a>=1.0': it fetches a>=1.0, which is not one exact version
    'pipx', 'run', 'a': it fetches a, which is not one exact version
    'npx', '-p', 'a@1.2.3', '-p', 'b', 'a': it fetches b, which is not one exact version
    ");
}

#[test]
fn a_link_that_changes_after_approval_holds_the_profile() {
    let world = with_profiles(&format!("{MINE}protected = ['.mine']"));
    world.sh("kule agents approve mine; mkdir ~/.ssh; ln -s .ssh ~/.mine");
    world.run("kule run --agent mine \"$PROMPT\"").failed(2, "credentials that Kule hides");
}

#[test]
fn a_mistake_is_named_and_holds_only_its_own_profile() {
    let world = with_profiles(MINE);
    world.sh("kule agents approve mine");
    let mut reasons = String::new();
    for mistake in [
        "comand = ['x']",
        "command = 'x'",
        "command = [\"x\"",
        "command = [“x”]",
        "command = ['x']\nHosts = []",
        "",
    ] {
        save(&world, &format!("[[agent]]\nname = 'other'\n{mistake}\n\n{MINE}"));
        reasons += &(held(&world, "other") + "\n");
        assert!(world.sh("kule run --agent mine \"$PROMPT\"").starts_with("Hello."), "{mistake}");
    }
    assert_snapshot!(reasons, @r#"
    /world/home/.kule/agents.toml:3:1: unknown key `comand`; did you mean `command`?
    /world/home/.kule/agents.toml:3:11: invalid type: string "x", expected a list, such as ["a", "b"]
    /world/home/.kule/agents.toml:3:15: unclosed array, expected `]`
    /world/home/.kule/agents.toml:3:12: string values must be quoted, expected literal string
    /world/home/.kule/agents.toml:4:1: unknown key `Hosts`; did you mean `hosts`?
    /world/home/.kule/agents.toml:1:1: missing field `command`
    "#);
}

#[test]
fn a_mistake_that_hides_the_name_is_still_named() {
    let world = with_profiles(&MINE.replace("name ", "name\u{a0}"));
    world.run("kule agents approve mine").failed(2, "agents.toml:2:");
}

#[test]
fn a_name_is_taken_once_and_a_workspace_brings_no_profile() {
    let world = with_profiles(&format!("{MINE}{MINE}{}", MINE.replace("mine", "codex")));
    assert_eq!(
        [held(&world, "mine"), held(&world, "codex")],
        ["another profile has the same name"; 2]
    );
    assert_eq!(world.json("agents show codex")["origin"], "built_in");
    world.sh("mkdir .kule; cp ~/.kule/agents.toml .; mv ~/.kule/agents.toml .kule");
    world.run("kule run --agent mine hello").failed(2, "no agent mine");
}

#[test]
fn a_missing_old_or_crashing_agent_gets_its_own_message() {
    let world = scripted("--crash", []);
    world.run("kule run hello").failed(2, "crashed at start-up");
    world.run("kule run --agent kiro hello").failed(2, "cli.kiro.dev/install");
    world.sh("rm ../bin/claude-agent-acp");
    // No registry answers, so its package cannot be fetched either.
    world.run("kule run hello").failed(2, "npm install -g @agentclientprotocol/claude-agent-acp");
    world.sh(
        "mkdir -p ../lib/node_modules/@google/gemini-cli; cd ../lib/node_modules/@google/gemini-cli
        echo '{\"name\": \"@google/gemini-cli\", \"version\": \"0.1.0\", \"bin\": \"cli.js\"}' > package.json
        echo '#!/usr/bin/env node' > cli.js; chmod +x cli.js; ln -s $PWD/cli.js ~/../bin/gemini",
    );
    world
        .run("kule run --agent gemini hello")
        .failed(2, "gemini 0.1.0 is installed, and Kule needs 0.72.0");
}
