use crate::fixture::File;

const CLASSIC: File = File(
    "yarn.lock",
    r#"# yarn lockfile v1

"@s/x@^1.0.0", "@s/x@>=1 <2":
  version "1.0.0"
  resolved "https://r.example/@s/x/-/x-1.0.0.tgz#aa"
  dependencies:
    ms "^2"

ms@^2:
  version "2.0.0"
  resolved "https://r.example/ms/-/ms-2.0.0.tgz#bb"
  integrity sha512-a
"#,
);

#[test]
fn yarn_classic() {
    CLASSIC.created(&[
        "downloads from a new host: r.example (for 2 packages)",
        "adds 2 packages: @s/x 1.0.0, ms 2.0.0",
    ]);
    CLASSIC.edit(
        "#aa",
        "#cc",
        &["changes the checksum but not the version of a package: @s/x 1.0.0"],
    );
    CLASSIC.edit(
        "sha512-a",
        "sha512-b",
        &["changes the checksum but not the version of a package: ms 2.0.0"],
    );
    CLASSIC.edit("ms@^2:", r#""old@npm:ms@^2", ms@^2:"#, &["adds a source: old as an alias of ms"]);
    CLASSIC.append(
        "g@me/g:\n  version \"1.0.0\"\n  resolved \"git+https://git.example/g#c\"",
        &["adds a source: g from git https://git.example/g#c", "adds a package: g 1.0.0"],
    );
    CLASSIC.refuses("a@1:\n<<<<<<< ours\n", "line 2");
}

const BERRY: File = File(
    "yarn.lock",
    r#"__metadata:
  version: 8

"app@workspace:.":
  version: 0.0.0-use.local
  resolution: "app@workspace:."

"ms@npm:^2, ms@npm:~2.0":
  version: 2.0.0
  resolution: "ms@npm:2.0.0"
  checksum: 10c0/ab
"#,
);

#[test]
fn yarn_berry() {
    BERRY.edit("2.0.0", "2.1.0", &["bumps a package: ms 2.0.0 to 2.1.0"]);
    BERRY.edit(
        "10c0/ab",
        "12e4567",
        &["changes the checksum but not the version of a package: ms 2.0.0"],
    );
    BERRY.edit(
        "ms@npm:2",
        "bad@npm:2",
        &[
            "adds a source: ms as an alias of bad",
            "adds a package: bad 2.0.0",
            "removes a package: ms 2.0.0",
        ],
    );
    BERRY.edit(
        "npm:2.0.0",
        "npm:2.0.0::__archiveUrl=https%3A%2F%2Fbad.example%2Fa.tgz",
        &["adds a source: ms from https://bad.example/a.tgz"],
    );
    BERRY.edit(
        "npm:2.0.0",
        "patch:ms@npm%3A2.0.0#./p.patch::hash=1",
        &[
            "adds a source: ms patched with ./p.patch",
            "adds files to the same version of a package: ms 2.0.0",
        ],
    );
    BERRY.refuses(&BERRY.1.replace("checksum", "resolved"), "both `resolution` and `resolved`");
}

const PNPM: File = File(
    "pnpm-lock.yaml",
    "lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      ms: {specifier: ^2, version: 2.0.0(peer@1.0.0)}
packages:
  ms@2.0.0:
    resolution: {integrity: sha512-a}
",
);

#[test]
fn pnpm() {
    PNPM.edit("2.0.0", "2.1.0", &["bumps a package: ms 2.0.0 to 2.1.0"]);
    PNPM.edit(
        "sha512-a",
        "sha512-b",
        &["changes the checksum but not the version of a package: ms 2.0.0"],
    );
    PNPM.edit(
        "-a}",
        "-a, tarball: 'https://bad.example/a.tgz'}",
        &["adds a source: ms from https://bad.example/a.tgz"],
    );
    PNPM.edit(
        "integrity: sha512-a",
        "integrity: sha512-a, repo: r, commit: c",
        &["adds a source: ms from git r (c)"],
    );
    PNPM.edit("version: 2", "version: bad@2", &["adds a source: ms as an alias of bad"]);
    PNPM.edit("2.0.0(peer@1.0.0)", "link:../ms", &["adds a source: ms from the path ../ms"]);
    PNPM.append("    requiresBuild: true", &["adds an install script: ms 2.0.0"]);
    PNPM.append("overrides: {a: 1.0.0}", &["adds a source: a overridden with 1.0.0"]);
    PNPM.append("pnpmfileChecksum: abc", &["adds an install script: the pnpmfile (abc)"]);
    PNPM.append("---\npackages: {b@1.0.0: {}}", &["adds a package: b 1.0.0"]);
}

#[test]
fn older_pnpm() {
    for (version, key) in [
        ("1.0.0_@s+p@2.0.0", "/@s/x/1.0.0_@s+p@2.0.0"),
        ("1.0.0(@s/p@2.0.0)", "/@s/x@1.0.0(@s/p@2.0.0)"),
    ] {
        let text =
            format!("dependencies:\n  '@s/x': {version}\n  old: {key}\npackages:\n  {key}: {{}}");
        File("pnpm-lock.yaml", &text)
            .created(&["adds a source: old as an alias of @s/x", "adds a package: @s/x 1.0.0"]);
    }
}
