use crate::fixture::File;

const MANIFEST: File = File(
    "package.json",
    r#"{
  "name": "app",
  "scripts": {"test": "t", "prepare": "hooks"},
  "exports": {"node": "a.js", "default": "b.js"},
  "dependencies": {"ms": "^2.0.0"}
}"#,
);

#[test]
fn packages() {
    MANIFEST.edit("^2.0.0", "^3.0.0", &["bumps a package: ms ^2.0.0 to ^3.0.0"]);
    MANIFEST.edit(
        r#""ms""#,
        r#""@s/x""#,
        &["adds a package: @s/x ^2.0.0", "removes a package: ms ^2.0.0"],
    );
    MANIFEST.edit(
        "dependencies",
        "devDependencies",
        &["changes the group or settings of a package: ms"],
    );
    MANIFEST.becomes(
        "",
        &[
            "removes a package: ms ^2.0.0",
            "removes an install script: scripts.prepare",
            "changes 3 other keys: exports, name, scripts",
        ],
    );
}

#[test]
fn sources() {
    for (spec, source) in [
        ("me/ms#main", "from git me/ms#main"),
        ("git+ssh://git@git.example/ms", "from git ssh://git.example/ms"),
        ("https://good.example:pw@bad.example/ms.tgz", "from https://bad.example/ms.tgz"),
        ("file:../ms", "from the path ../ms"),
        ("ms.tgz", "from the path ms.tgz"),
    ] {
        let source = format!("adds a source: ms {source}");
        MANIFEST.edit("^2.0.0", spec, &[&source, "bumps a package: ms ^2.0.0 to unversioned"]);
    }
    MANIFEST.edit(
        "^2.0.0",
        "npm:bad@1",
        &[
            "adds a source: ms as an alias of bad",
            "adds a package: bad 1",
            "removes a package: ms ^2.0.0",
        ],
    );
    MANIFEST.edit(
        r#""name""#,
        r#""overrides": {"a": {"b": "1"}}, "name""#,
        &["adds a source: a overridden with b 1"],
    );
    MANIFEST.edit(
        r#""name""#,
        r#""pnpm": {"patchedDependencies": {"a": "p"}}, "name""#,
        &["adds a source: a patched with p"],
    );
}

#[test]
fn scripts() {
    MANIFEST.edit(
        r#""test""#,
        r#""postinstall": "sh x", "test""#,
        &["adds an install script: scripts.postinstall (sh x)"],
    );
    MANIFEST.edit(
        "hooks",
        &format!("hooks{}; bad", " ".repeat(500)),
        &["changes an install script: scripts.prepare (hooks ; bad)"],
    );
    MANIFEST.edit(
        r#""name""#,
        r#""trustedDependencies": ["a"], "name""#,
        &["adds an install script: a (allowed by trustedDependencies)"],
    );
}

#[test]
fn other_keys() {
    MANIFEST.edit(r#""t""#, r#""u""#, &["changes another key: scripts"]);
    MANIFEST.edit(
        r#""node": "a.js", "default": "b.js""#,
        r#""default": "b.js", "node": "a.js""#,
        &["changes another key: exports"],
    );
    MANIFEST.edit(
        r#""name""#,
        r#""devDependencies": ["a"], "name""#,
        &["changes another key: devDependencies"],
    );
    MANIFEST.edit("  ", "\t", &["changes only formatting, comments or order"]);
}

const LOCK: File = File(
    "package-lock.json",
    r#"{"lockfileVersion": 3, "packages": {
  "": {"name": "app"},
  "node_modules/ms": {"version": "2.0.0", "resolved": "https://r.example/ms/-/ms-2.0.0.tgz", "integrity": "sha512-a"},
  "node_modules/ms/node_modules/@s/x": {"version": "1.0.0", "resolved": "https://own.example/@s/x/-/x-1.0.0.tgz", "hasInstallScript": true}
}}"#,
);

#[test]
fn lockfile_versions_and_scripts() {
    LOCK.edit("2.0.0", "2.1.0", &["bumps a package: ms 2.0.0 to 2.1.0"]);
    LOCK.edit(
        "1.0.0",
        "1.1.0",
        &["may change an install script: @s/x 1.1.0", "bumps a package: @s/x 1.0.0 to 1.1.0"],
    );
    LOCK.edit(
        r#""integrity""#,
        r#""hasInstallScript": true, "integrity""#,
        &["adds an install script: ms 2.0.0"],
    );
    LOCK.edit(
        r#""app""#,
        r#""app", "hasInstallScript": true"#,
        &["adds an install script: this project"],
    );
    LOCK.edit(
        "app",
        "other",
        &["changes only details other than packages, sources and install scripts"],
    );
}

#[test]
fn lockfile_tampering() {
    LOCK.edit(
        "sha512-a",
        "sha512-b",
        &["changes the checksum but not the version of a package: ms 2.0.0"],
    );
    LOCK.edit("integrity", "note", &["removes the checksum of a package: ms 2.0.0"]);
    LOCK.edit(
        "r.example",
        "r.example@bad.example",
        &["downloads from a new host: bad.example (for ms)"],
    );
    LOCK.edit("https://r.", "http://r.", &["downloads from a new host: http://r.example (for ms)"]);
    LOCK.edit("own.example", "r.example", &["changes the host of a package: @s/x (now r.example)"]);
    for path in ["bad/-/bad-2.0.0.tgz", "@bad/ms/-/ms-2.0.0.tgz", "bad.tgz?/ms/-/ms-2.0.0.tgz"] {
        let source = format!("adds a source: ms from https://r.example/{path}");
        LOCK.edit(
            "ms/-/ms-2.0.0.tgz",
            path,
            &[&source, "changes the host of a package: ms (now no host named)"],
        );
    }
}

#[test]
fn both_layouts_are_read_alike() {
    let old = r#""dependencies": {"l": {"version": "file:l", "dependencies": {"old": {"version": "npm:ms@2.0.0"}}}}"#;
    let new = r#""packages": {"node_modules/l": {"resolved": "l", "link": true}, "node_modules/old": {"name": "ms", "version": "2.0.0"}}"#;
    for layout in [old, new, &format!("{old}, {new}")] {
        File("npm-shrinkwrap.json", &format!("{{{layout}}}")).created(&[
            "adds a source: old as an alias of ms",
            "adds a source: l from the path l",
            "adds 2 packages: l, ms 2.0.0",
        ]);
    }
}
