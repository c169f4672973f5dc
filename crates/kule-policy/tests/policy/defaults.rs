use kule_policy::*;

use crate::fixture::*;

#[track_caller]
fn check_in(context: Context, paths: &str, expected: &str) {
    let policy = default_policy();
    for path in paths.split_whitespace() {
        assert_eq!(said(policy.judge_file(&created(path), &context)), expected, "{path}");
    }
}

#[track_caller]
fn check(paths: &str, expected: &str) {
    check_in(Context::default(), paths, expected);
}

#[test]
fn everyday_files_pass() {
    check(
        "src/main.rs a/b.test.tsx pkg/__init__.py boot/head.S run.sh src/hooks/use.ts config.js",
        "pass source-files",
    );
    check("README NOTES.md LICENSE docs/requirements.md data/a.json café.txt", "pass text-files");
    check("logo.PNG fonts/a.woff2", "pass media-files");
}

#[test]
fn what_tools_run_or_obey_asks() {
    check("tool a.exe lib.so", "ask no-rule-lets-it-pass");
    check(
        "Cargo.toml web/package.json yarn.lock requirements/dev.txt setup.py hatch.toml",
        "ask manifests",
    );
    check(
        "build.rs tests/conftest.py vite.config.ts Makefile CMakeLists.txt node_modules/a/b.js",
        "ask run-unasked",
    );
    check(".envrc", "ask run-unasked dot-paths");
    check("build.xml mise.dev.toml mise/config.toml renv/activate.R", "ask run-unasked");
    check("CLAUDE.md sub/AGENTS.md rust-analyzer.toml", "ask agent-and-editor-settings");
    check(".vscode/tasks.json .kule/policy.cedar", "ask agent-and-editor-settings dot-paths");
    check(".husky/pre-commit", "ask hook-scripts dot-paths");
    check(".gitignore .env src/.cache/a.rs sub/.git .git/config", "ask dot-paths");
}

#[test]
fn allow_ci_passes_ci_files_and_nothing_else() {
    let allowed = Context { allow_ci: true, ..Context::default() };
    let plain =
        "Dockerfile Dockerfile.dev Jenkinsfile infra/main.tf compose.yaml k8s/web.yaml a.tf.json";
    let dotted = ".github/workflows/ci.yml .gitlab-ci.yml .circleci/config.yml .dockerignore";
    check(plain, "ask ci-and-deployment");
    check(dotted, "ask ci-and-deployment dot-paths");
    let policy = default_policy();
    let verdict = |effect| policy.judge_file(&effect, &allowed).unwrap().verdict;
    for path in plain.split(' ').chain(dotted.split(' ')) {
        assert_eq!(verdict(created(path)), Verdict::Pass, "{path}");
    }
    for path in [".github", ".github/workflows"] {
        assert_eq!(verdict(FileEffect { kind: FileKind::Folder, ..created(path) }), Verdict::Pass);
    }
    check_in(allowed, ".github/workflows/.npmrc .github/a.md .x/Dockerfile", "ask dot-paths");
    check_in(allowed, ".github/actions/a/package.json", "ask manifests");
}

#[test]
fn hooks_and_redirects_are_denied_at_any_depth() {
    check(
        ".git/hooks/pre-push sub/.git/hooks/a .git/modules/m/hooks/a .git/hooks",
        "deny git-hooks",
    );
    check(".git/objects/info/alternates a/.git/commondir", "deny git-redirects");
    check(".git/hooks/pre-push.sample", "ask dot-paths");
}

#[test]
fn other_spellings_of_a_name_get_its_verdict() {
    check(".GIT/Hooks/a .g\u{200c}it/hooks/a .git/hoo\u{212a}\u{17f}/a", "deny git-hooks");
    check("BUILD.RS vite.con\u{fb01}g.js", "ask run-unasked");
    let not_utf8 = default_policy().judge_file(&created(b"\xff/build.rs"), &Context::default());
    assert_eq!(said(not_utf8), "ask run-unasked");
}

#[test]
fn kinds_and_modes_count() {
    let policy = default_policy();
    let judge = |effect| said(policy.judge_file(&effect, &Context::default()));
    let file = created("a.sh");
    assert_eq!(judge(FileEffect { kind: FileKind::Folder, ..created("src") }), "pass folders");
    assert_eq!(judge(FileEffect { kind: FileKind::Symlink, ..file }), "ask symlinks");
    assert_eq!(judge(FileEffect { kind: FileKind::Special, ..file }), "deny special-files");
    assert_eq!(judge(FileEffect { gains_exec: true, ..file }), "ask new-executable");
    assert_eq!(judge(FileEffect { gains_exec: true, setid: true, ..file }), "deny setuid");
}

#[test]
fn deleting_many_files_asks() {
    let policy = default_policy();
    let judge = |change, deleted_files, has_git| {
        let context = Context { deleted_files, has_git, ..Context::default() };
        said(policy.judge_file(&FileEffect { change, ..created("a.c") }, &context))
    };
    assert_eq!(judge(Change::Deleted, 200, true), "pass source-files");
    assert_eq!(judge(Change::Deleted, 201, true), "ask mass-deletion");
    assert_eq!(judge(Change::Deleted, 20, false), "pass source-files");
    assert_eq!(judge(Change::Deleted, 21, false), "ask mass-deletion");
    assert_eq!(judge(Change::Modified, u64::MAX, false), "pass source-files");
}

#[test]
fn git_is_judged_by_meaning() {
    let policy = default_policy();
    for (kind, allow_git, forward, contents_pass, expected) in [
        (GitKind::Hook, true, true, true, "deny git-hooks"),
        (GitKind::Redirect, true, true, true, "deny git-redirects"),
        (GitKind::Config, true, true, true, "ask git-config"),
        (GitKind::Tag, true, true, true, "ask git-refs"),
        (GitKind::OtherRef, true, true, true, "ask git-refs"),
        (GitKind::Branch, true, true, true, "pass allow-git"),
        (GitKind::Head, true, true, true, "pass allow-git"),
        (GitKind::Branch, false, true, true, "ask git-refs"),
        (GitKind::Branch, true, false, true, "ask git-refs"),
        (GitKind::Branch, true, true, false, "ask git-refs"),
        (GitKind::Staged, false, false, true, "pass staged-passing-files"),
        (GitKind::Staged, true, false, false, "ask git-staged"),
    ] {
        let effect = GitEffect { kind, name: b"main", forward, contents_pass };
        let context = Context { allow_git, ..Context::default() };
        assert_eq!(said(policy.judge_git(&effect, &context)), expected, "{effect:?}");
    }
}

#[test]
fn only_an_agents_https_hosts_and_registries_pass() {
    let policy = default_policy();
    let judge = |port, agent_host, registry| {
        let connection = Connection { agent_host, registry, ..connection("a.test", port) };
        said(policy.judge_connection(&connection))
    };
    assert_eq!(judge(443, true, false), "pass agent-hosts");
    assert_eq!(judge(80, true, false), "ask no-rule-lets-it-pass");
    assert_eq!(judge(443, false, true), "pass package-registries");
    assert_eq!(judge(443, false, false), "ask no-rule-lets-it-pass");
}

#[test]
fn the_default_passes_the_checks_on_a_users_file() {
    let copy = Policy::new(&replaced(DEFAULT_POLICY)).unwrap().rules().unwrap();
    let names = |rules: &[Rule]| rules.iter().map(|rule| rule.name.clone()).collect::<Vec<_>>();
    assert_eq!(names(&copy), names(&default_policy().rules().unwrap()));
    for rule in copy {
        assert!(rule.reason.is_some() && rule.text.starts_with("@id("), "{rule:?}");
    }
}
