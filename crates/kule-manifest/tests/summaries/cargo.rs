use crate::fixture::File;

const MANIFEST: File = File("Cargo.toml", "[package]\nname = 'app'\n[dependencies]\nlog = '0.4'\n");

#[test]
fn dependency_tables() {
    MANIFEST.edit(
        "'0.4'",
        "{ version = '0.4' }",
        &["changes only details other than packages, sources and install scripts"],
    );
    MANIFEST.edit(
        "'0.4'",
        "{ version = '0.5', features = ['std'] }",
        &["bumps a package: log 0.4 to 0.5", "changes the group or settings of a package: log"],
    );
    MANIFEST.append("a.workspace = true", &["adds a package: a"]);
    MANIFEST.append(
        "[target.'cfg(unix)'.build_dependencies]\ncc = '1'",
        &["adds a package: cc 1 (build, cfg(unix))"],
    );
    MANIFEST.append(
        "[workspace]\nmembers = []\ndependencies.a = '1'",
        &["adds a package: a 1 (workspace)", "changes another key: workspace"],
    );
}

#[test]
fn sources() {
    MANIFEST.append(
        "a = { git = 'https://git.example/a', rev = 'c' }",
        &["adds a source: a from git https://git.example/a (rev c)", "adds a package: a"],
    );
    MANIFEST.append(
        "a = { package = 'b', version = '1' }",
        &["adds a source: a as an alias of b", "adds a package: b 1"],
    );
    MANIFEST.edit(
        "'0.4'",
        "{ version = '0.4', registry = 'own' }",
        &["adds a source: log from the registry own"],
    );
    MANIFEST.append(
        "[patch.own]\nlog.path = '../log'",
        &["adds a source: log overridden with path ../log"],
    );
    MANIFEST.append(
        "[replace]\n'log:0.4.0'.path = 'l'",
        &["adds a source: log:0.4.0 overridden with path l"],
    );
}

#[test]
fn code_that_runs_in_a_build() {
    MANIFEST.edit(
        "name",
        "build = 'b.rs'\nname",
        &["adds an install script: package.build (b.rs)"],
    );
    MANIFEST.edit("name", "build = false\nname", &["changes another key: package"]);
    MANIFEST.append("[lib]\nproc-macro = true", &["adds an install script: lib.proc-macro (true)"]);
    MANIFEST.append(
        "[lib]\ncrate-type = ['proc-macro']",
        &["adds an install script: lib.crate-type (proc-macro)"],
    );
}

const LOCK: File = File(
    "Cargo.lock",
    "[[package]]\nname = 'log'\nversion = '0.4.0'\nsource = 'registry+https://git.example/us/index'\nchecksum = 'aa'\n",
);

#[test]
fn lockfile() {
    LOCK.append(&LOCK.1.replace("0.4.0", "0.5.0"), &["adds a package: log 0.5.0"]);
    LOCK.edit(
        "'aa'",
        "'bb'",
        &["changes the checksum but not the version of a package: log 0.4.0"],
    );
    LOCK.edit("/us/", "/them/", &["downloads from a new host: git.example/them/index (for log)"]);
    LOCK.append(
        "[[package]]\nname = 'a'\nversion = '1.0.0'\nsource = 'git+https://git.example/a#c'",
        &["adds a source: a from git https://git.example/a#c", "adds a package: a 1.0.0"],
    );
    LOCK.edit(
        "checksum = 'aa'",
        "[metadata]\n'checksum log 0.4.0 (registry+https://git.example/us/index)' = 'bb'",
        &["changes the checksum but not the version of a package: log 0.4.0"],
    );
}
