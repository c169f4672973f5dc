//! What a task gets of the user's home, and what it does not.

use insta::assert_snapshot;

use crate::fixture::*;

/// Makes a program that prints its own name.
const PROGRAM: &str = r#"program() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\necho %s\n' "$(basename "$1")" > "$1"; chmod +x "$1"; }"#;
/// Writes a file, and its folders.
const PUT: &str = r#"put() { mkdir -p "$(dirname "$1")"; printf "$2\n" > "$1"; }"#;

#[test]
fn each_toolchain_is_found_and_listed_with_its_source() {
    let mut world = task(&format!(
        "{PROGRAM}; cd ~
        for path in .cargo/bin/cargo .nvm/versions/node/v20/bin/node .pyenv/shims/python .local/share/mise/shims/ruby miniconda3/bin/conda \
            .sdkman/candidates/java/21/bin/java .linuxbrew/bin/brew go/bin/gopls bin/mine .local/share/app/1.0/app ../store/profile/bin/nixed \
            ../sdk/go/bin/go .unknown/bin/unknown; do program $path; done
        mkdir -p .local/bin .rustup .cargo/registry .cache/uv .cache/ms-playwright .unknown/lib/python3.12 .unknown/data Downloads
        ln -s ~/.local/share/app/1.0/app .local/bin/app; ln -s ../store/profile .nix-profile; cd ../project"
    ));
    let folders = ".cargo/bin .nvm/versions/node/v20/bin .pyenv/shims .local/share/mise/shims miniconda3/bin .sdkman/candidates/java/21/bin \
        .linuxbrew/bin go/bin bin .local/bin .nix-profile/bin .unknown/bin Downloads";
    folders.split_whitespace().for_each(|folder| world.prepend_to_path(&world.home.join(folder)));
    world.set("GOROOT", world.root.join("sdk/go"));
    assert_eq!(
        world.inside("for name in cargo node python ruby conda java brew gopls mine app nixed unknown $GOROOT/bin/go; do $name; done | xargs"),
        "cargo node python ruby conda java brew gopls mine app nixed unknown go\n"
    );
    assert_snapshot!(world.transcript(&["kule tools | grep \"$(dirname ~)/\" | tr -s ' '"]), @r#"
    $ kule tools | grep "$(dirname ~)/" | tr -s ' '
    toolchain /world/bin $PATH
    toolchain /world/home/.cache/ms-playwright Playwright
    cache /world/home/.cache/uv uv
    toolchain /world/home/.cargo/bin Cargo
    cache /world/home/.cargo/registry Cargo
    toolchain /world/home/.linuxbrew Homebrew
    toolchain /world/home/.local/bin $PATH
    read-only /world/home/.local/share/app/1.0/app $PATH
    toolchain /world/home/.local/share/mise mise
    toolchain /world/home/.nvm nvm
    toolchain /world/home/.pyenv pyenv
    toolchain /world/home/.rustup rustup
    toolchain /world/home/.sdkman SDKMAN
    toolchain /world/home/.unknown/bin $PATH
    toolchain /world/home/.unknown/lib $PATH
    toolchain /world/home/bin $PATH
    toolchain /world/home/go/bin Go
    toolchain /world/home/miniconda3 conda
    toolchain /world/sdk/go Go, from $GOROOT
    toolchain /world/store/profile Nix
    refused /world/home/Downloads $PATH: it holds too much else
    "#);
    assert_eq!(world.json("home status")["effects"].as_array().unwrap().len(), 0);
    assert_eq!(world.sh("find ~/.kule/tasks -type f ! -perm -400"), "", "a backup would fail");
}

#[test]
fn no_credential_can_be_read() {
    let files = ".ssh/id_ed25519 .gnupg/private-keys-v1.d/a.key .aws/credentials .azure/msal_token_cache.json .config/gcloud/credentials.db .kube/config \
        .docker/config.json .netrc .git-credentials .config/git/credentials .config/gh/hosts.yml .pgpass .pypirc .vault-token .password-store/a.gpg \
        .local/share/keyrings/login.keyring .cargo/credentials.toml .cargo/credentials .gem/credentials .bundle/config .m2/settings-security.xml \
        .config/pypoetry/auth.toml .local/share/uv/credentials/credentials.toml .cache/huggingface/token .terraform.d/credentials.tfrc.json \
        .claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json .mozilla/firefox/a/logins.json .bash_history .env .secrets .bashrc.d/secrets \
        .npm/_logs/debug.log .cache/ms-playwright/mcp-chrome/Cookies .linuxbrew/var/postgres/data .gradle/daemon/log \
        .config/never-heard-of/login .local/share/never-heard-of/login .never-heard-of/login";
    let settings = [
        (".npmrc", "//mirror.example.test/:_authToken=dummy-secret"),
        (".yarnrc.yml", "npmAuthToken: dummy-secret"),
        (".cargo/config.toml", "[registry]\\ntoken = \"dummy-secret\""),
        (
            ".m2/settings.xml",
            "<server><username>me</username><password>dummy-secret</password></server>",
        ),
        (".gradle/gradle.properties", "nexusPassword=dummy-secret"),
        (
            ".config/pip/pip.conf",
            "[global]\\nextra-index-url = https://me:dummy-secret@mirror.example.test/",
        ),
        (".condarc", "channels:\\n  - https://me:dummy-secret@mirror.example.test/"),
        (".config/git/config", "[github]\\n\\ttoken = dummy-secret"),
        (".bashrc", "source ~/.secrets; [ -n \"\\$PS1\" ] && export GITHUB_TOKEN=\"dummy-secret\""),
        (".config/fish/config.fish", "set -gx OPENAI_API_KEY dummy-secret"),
        (".nvm/versions/node/v20/etc/npmrc", "_auth=dummy-secret"),
        ("miniconda3/.condarc", "token: dummy-secret"),
        ("miniconda3/condarc.d/work.yml", "token: dummy-secret"),
        ("miniconda3/pkgs/urls", "https://me:dummy-secret@mirror.example.test/a.conda"),
        ("miniconda3/envs/app/etc/conda/activate.d/app.sh", "export API_KEY=dummy-secret"),
        (".virtualenvs/postactivate", "export API_KEY=dummy-secret"),
        (".rbenv/vars", "API_KEY=dummy-secret"),
        (".config/yarn/global/.npmrc", "_auth=dummy-secret"),
        (".bun/install/global/.npmrc", "_auth=dummy-secret"),
        (".local/share/pnpm/global/5/.npmrc", "_auth=dummy-secret"),
        (".bunfig.toml", "[install.scopes]\\nwork = { token = \"dummy-secret\" }"),
        (".bashrc.d/work.sh", "export API_KEY=dummy-secret"),
        (".sdkman/candidates/maven/3/conf/settings.xml", "<password>dummy-secret</password>"),
        (".oh-my-zsh/custom/keys.zsh", "export API_KEY=dummy-secret"),
        (".oh-my-zsh/custom/plugins/work/work.plugin.zsh", "export API_KEY=dummy-secret"),
        (
            ".bun/install/global/bunfig.toml",
            "[install.scopes]\\nwork = { token = \"dummy-secret\" }",
        ),
        (".cache/pre-commit/repo1/.git/config", "url = https://me:dummy-secret@git.example.test/"),
        (
            ".linuxbrew/Homebrew/Library/Taps/work/tools/.git/config",
            "url = https://me:dummy-secret@git.example.test/",
        ),
        ("bin/.env", "API_KEY=dummy-secret"),
    ];
    let fill: String =
        settings.iter().map(|(path, text)| format!("put {path} '{text}'\n")).collect();
    let mut world = task(&format!(
        "{PUT}; (cd ~; for path in {files}; do put $path dummy-secret; done\n{fill}
        put .yarnrc '\"//mirror.example.test/:_authToken\" \"dummy-secret\"'; cp .yarnrc .config/yarn/global
        mkdir -p .cargo/{{bin,registry}} .npm/_cacache .m2/repository .gradle/caches .local/{{bin,lib}} .never-heard-of/{{bin,libexec}})"
    ));
    for folder in [".cargo/bin", "bin", ".local/bin", ".never-heard-of/bin", ".ssh", ".config", ""]
    {
        world.add_to_path(&world.home.join(folder));
    }
    world.set("MAVEN_OPTS", "-Dhttps.proxyPassword=dummy-secret");
    let search = "{ env; grep -rs dummy-secret ~ /run /.cargo --exclude-dir=.kule; } | grep -c dummy-secret || true";
    assert_eq!(
        world.sh(search),
        format!("{}\n", files.split_whitespace().count() + settings.len() + 3)
    );
    assert_eq!(world.inside(search), "0\n");
    for (path, _) in settings {
        // With clones, a cache starts empty.
        if world.uses_overlay() || !path.starts_with(".cache/") {
            assert!(world.inside(&format!("cat ~/{path}")).contains("kule-masked-"), "{path}");
        }
    }
    // Nor can the task move a cover away, or get under it.
    world.inside("cd ~/.nvm/versions/node/v20; rm etc/npmrc || mv etc/npmrc x || ln etc/npmrc y || mv etc moved || true");
    assert_eq!(world.inside(search), "0\n");
}

#[test]
fn dotfiles_can_be_links_and_what_is_hidden_is_so_under_both_names() {
    let world = task(&format!(
        "{PUT}; cd ~; put dotfiles/bashrc 'export API_TOKEN=dummy-secret\\nalias ll=ls'; put dotfiles/git/ignore '*.log'; put dotfiles/ssh/id dummy-secret
        put dotfiles/aws-keys dummy-secret; put dotfiles/notes open; put ../store/inputrc 'set bell-style none'; chmod -R a-w ../store; mkdir .config .aws
        ln -s dotfiles/bashrc .bashrc; ln -s ../dotfiles/git .config/git; ln -s ../store/inputrc .inputrc; ln -s nothing .profile; ln -s .vimrc .vimrc
        ln -s dotfiles/ssh .ssh; ln -s ../dotfiles/aws-keys .aws/credentials; ln -s .ssh/id .nanorc; cd ../project"
    ));
    assert_eq!(
        world.inside("tail -qn1 ~/.bashrc ~/.config/git/ignore ~/.inputrc; ls -A ~ | xargs"),
        "alias ll=ls\n*.log\nset bell-style none\n.bashrc .config .gitconfig .inputrc\n"
    );
    assert_eq!(world.sh("kule exec -qc --read ~/dotfiles -- sh -c 'cat ~/dotfiles/notes; ! grep -rs dummy-secret ~/'"), "open\n");
    world.run("kule exec -qc --read ~/dotfiles/ssh -- true").failed(125, "holds credentials");
}

#[test]
fn a_home_and_a_toolchain_can_be_behind_links() {
    let mut world = task(&format!(
        "{PROGRAM}; program ../disk/cargo/bin/tool; echo dummy-secret > ../disk/cargo/credentials.toml; ln -s ../disk/cargo ~/.cargo; ln -s home ../spelled"
    ));
    world.set("HOME", world.root.join("spelled"));
    world.add_to_path(&world.root.join("spelled/.cargo/bin"));
    assert_eq!(
        world.inside("tool; tool; ! grep -rs dummy-secret ~/.cargo/ ../disk"),
        "tool\ntool\n"
    );
    assert_eq!(world.json("status")["home"].as_array().unwrap().len(), 0);
}

#[test]
fn what_a_task_writes_in_a_toolchain_stays_in_the_task() {
    let world = task(
        "mkdir -p ~/.pyenv ~/.cache/pip ~/.bun/install/cache; echo real > ~/.pyenv/version; echo warm > ~/.cache/pip/old; kule new --name other",
    );
    world.in_task("t", "echo new > ~/.cache/pip/new; touch ~/.bun/install/cache/new");
    if world.uses_overlay() {
        assert_eq!(
            world.in_task("t", "echo mine > ~/.pyenv/version; cat ~/.pyenv/version ~/.cache/pip/*"),
            "mine\nnew\nwarm\n"
        );
    } else {
        assert_eq!(
            world.in_task("t", "echo mine > ~/.pyenv/version || cat ~/.cache/pip/*"),
            "new\n"
        );
    }
    assert_eq!(world.in_task("other", "cat ~/.pyenv/version; ! cat ~/.cache/pip/new"), "real\n");
    assert_eq!(
        world.sh("cat ~/.pyenv/version ~/.cache/pip/*; kule home status t | cut -d: -f2"),
        "real\nwarm\n no changes in its home\n"
    );
}

#[test]
fn a_sibling_project_is_opened_for_a_run_or_for_good_without_its_secrets() {
    let world = task(
        "git init -q ../lib; cd ../lib; mkdir api; echo code > lib.rs; echo API_KEY=dummy-secret > api/.env; git remote add origin https://me:dummy-secret@example.test/lib
        mkdir .cargo .bundle; touch composer.json; echo '_auth=dummy-secret' | tee bunfig.toml uv.toml .cargo/config.toml > .yarnrc
        echo password dummy-secret | tee auth.json NuGet.Config .bundle/config > .cargo/credentials.toml; cd ../project",
    );
    assert_snapshot!(world.transcript(&[
        "kule exec -qc --read ../lib -- sh -c 'cat ../lib/lib.rs ../lib/api/.env; grep -rs dummy-secret ../lib; touch ../lib/new 2> /dev/null'",
        "kule exec -qc -- test -e ../lib/lib.rs",
        "kule tools add ../lib/; kule tools | grep 'tools add' | tr -s ' '",
        "kule exec -q -- cat ../lib/lib.rs",
        "kule tools remove ../lib; kule exec -qc -- test -e ../lib/lib.rs",
        "kule tools remove ../lib",
    ]), @"
    $ kule exec -qc --read ../lib -- sh -c 'cat ../lib/lib.rs ../lib/api/.env; grep -rs dummy-secret ../lib; touch ../lib/new 2> /dev/null'
    code
    API_KEY=kule-masked-API_KEY
    [exit 1]
    $ kule exec -qc -- test -e ../lib/lib.rs
    [exit 1]
    $ kule tools add ../lib/; kule tools | grep 'tools add' | tr -s ' '
    tasks may now read /world/lib
    read-only /world/lib kule tools add
    $ kule exec -q -- cat ../lib/lib.rs
    code
    $ kule tools remove ../lib; kule exec -qc -- test -e ../lib/lib.rs
    new runs will not see /world/lib
    [exit 1]
    $ kule tools remove ../lib
    ! kule: /world/lib was not added with `kule tools add`
    ! hint: `kule tools` shows where each folder comes from
    [exit 2]
    ");
}

#[test]
fn a_cover_outlasts_the_users_saving_of_the_file() {
    let mut world = world("mkdir ../lib; echo API_KEY=dummy-secret > ../lib/.env");
    // Only an overlay can promise this.
    world.set("KULE_COPY", "overlay");
    world.sh("kule new --name t");
    let mut shell = Live::shell(&world, "t --read ../lib");
    assert_eq!(shell.ask("cat ../lib/.env"), "API_KEY=kule-masked-API_KEY");
    world.sh("echo API_KEY=dummy-secret-two > ../lib/new; mv ../lib/new ../lib/.env");
    assert_eq!(shell.ask("echo \"[$(grep -rs dummy-secret ../lib/.env)]\""), "[]");
}

#[test]
fn one_validator_judges_every_grant_by_where_it_leads() {
    let world = task(
        "mkdir -p ~/.ssh ~/.config/app ~/Documents src; touch ~/.ssh/id; ln -s ~/.ssh ../keys; mkfifo ../pipe",
    );
    let refused = [
        ("../keys", "credentials"),
        ("~/.config/../.ssh/id", "credentials"),
        ("~", "too much else"),
        ("..", "too much else"),
        ("~/.config/", "too much else"),
        ("~/Documents", "too much else"),
        ("/", "too much else"),
        ("~/.kule/tasks", "Kule's own"),
        ("/proc/1", "kernel"),
        ("../pipe", "a socket, a device"),
        ("../nothing", "does not exist"),
    ];
    for (path, why) in refused {
        world.run(&format!("kule exec -qc --read {path} -- echo ran")).failed(125, why);
        world.run(&format!("kule tools add {path}")).failed(2, why);
    }
    world.run("kule exec -qc --read src -- true").failed(125, "is in the workspace");
    assert!(world.sh("PATH=$PATH:$PWD/../keys kule tools").contains("it holds credentials"));
    world.sh("mkdir ~/.config/gh; chmod a-r ~/.config");
    world.run("kule tools add ~/.config/gh").failed(2, "credentials");
    // One that was added stays shut if it later becomes a link.
    world.sh("kule tools add ~/.config/app; rmdir ~/.config/app; mkdir ../other; touch ../other/file; ln -s $PWD/../other ~/.config/app");
    world.inside("test ! -e ~/.config/app/file; test ! -e ../other/file");
}

#[test]
fn links_on_the_path_in_a_workspace_open_nothing() {
    let mut world = task(&format!(
        "{PROGRAM}; program ../other/bin/tool; mkdir bin; ln -s $PWD/../other/bin/tool bin/tool; ln -s $PWD/../other/bin linked"
    ));
    ["bin", "linked"].into_iter().for_each(|folder| world.add_to_path(&world.folder.join(folder)));
    assert_eq!(world.sh("tool"), "tool\n");
    world.inside("test ! -e ../other");
}

#[test]
fn git_has_the_users_settings_and_still_reaches_its_hosts() {
    let world = git_task(
        r#"touch a.txt; printf '[user]\nemail = work@example.test\n' > ~/.gitconfig-work
        printf '[alias]\nst = status -s\n[includeIf "gitdir:**/project/"]\npath = ~/.gitconfig-work\n[url "git@example.test:"]\ninsteadOf = https://example.test/\n[http]\nproxy = http://corp.example.test\n' >> ~/.gitconfig"#,
    );
    assert_eq!(
        world.inside("touch b.txt; git st; git config user.email; git ls-remote --get-url https://example.test/lib; ! git config http.proxy"),
        "?? b.txt\nwork@example.test\nhttps://example.test/lib\n"
    );
}

#[test]
fn settings_and_programs_are_found_where_variables_and_installers_put_them() {
    let mut world = task(&format!(
        r#"{PUT}; {PROGRAM}; cd ~; put zsh/.zshrc 'source "$ZDOTDIR"/aliases'; put zsh/aliases 'alias ll=ls'
        put .bashrc ". $HOME/.deno/env; . \"$HOME/.tool/init\""; put .deno/env 'echo deno'; put .tool/init 'echo tool'
        put git/config '[include]\npath = more # work'; put git/more '[alias]\nwho = var GIT_AUTHOR_IDENT\n[user]\nemail = me@example.test'
        program .composer/vendor/bin/lint; put .composer/vendor/autoload.php loader; cd ../project"#
    ));
    world.set("ZDOTDIR", world.home.join("zsh"));
    world.set("GIT_CONFIG_GLOBAL", world.home.join("git/config"));
    world.set("GIT_AUTHOR_NAME", "Zed");
    world.set("CMAKE_C_COMPILER_LAUNCHER", "ccache");
    world.add_to_path(&world.home.join(".composer/vendor/bin"));
    let script = "cat $ZDOTDIR/aliases ~/.composer/vendor/autoload.php; . ~/.bashrc; git who; echo $CMAKE_C_COMPILER_LAUNCHER
        ls /var/lib/dpkg/status 2> /dev/null || true";
    assert_eq!(world.inside(script), world.sh(script));
    world.inside("echo >> $ZDOTDIR/.zshrc");
    assert!(world.sh("kule home status").contains("runs-at-start-up"));
}

#[test]
fn bun_and_deno_find_npms_logins_in_the_home() {
    let world = task(
        "printf 'save-exact=true\n//mirror.example.test/:_authToken=dummy-secret' > ~/.npmrc; touch bun.lock",
    );
    let seen = world.inside("grep -v '^#' ~/.npmrc | grep .; test $DENO_NO_UPDATE_CHECK = 1");
    assert!(
        seen.starts_with("save-exact=true\n//mirror.example.test/:_authToken=kule-placeholder"),
        "{seen}"
    );
    assert_eq!(world.json("status")["home"].as_array().unwrap().len(), 0);
}
