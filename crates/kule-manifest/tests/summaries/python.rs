use crate::fixture::File;

const MANIFEST: File =
    File("pyproject.toml", "[project]\nname = 'app'\ndependencies = ['My_Lib >= 1']\n");

#[test]
fn standard_tables() {
    MANIFEST.edit("My_Lib >= 1", "my.lib (>=2)", &["bumps a package: my-lib >=1 to >=2"]);
    MANIFEST.edit(
        " >= 1",
        "[x]>=1; os_name == \"nt\"",
        &["changes the group or settings of a package: my-lib"],
    );
    MANIFEST.append("optional-dependencies.cli = ['a']", &["adds a package: a (extra cli)"]);
    MANIFEST.append(
        "[dependency-groups]\ndev = ['a @ git+https://git.example/a@v1', { include-group = 'x' }]",
        &[
            "adds a source: a from git https://git.example/a@v1",
            "adds a package: a (dev)",
            "changes another key: dependency-groups",
        ],
    );
    MANIFEST.append(
        "[build-system]\nrequires = ['b']\nbuild-backend = 'b.api'",
        &[
            "adds an install script: build-system.build-backend (b.api)",
            "adds a package: b (build)",
        ],
    );
    MANIFEST.append("[tool.lint]\nsince = 2020-01-01", &["changes another key: tool.lint"]);
}

#[test]
fn poetry() {
    MANIFEST
        .append("[tool.poetry.dependencies]\npython = '^3'", &["changes another key: tool.poetry"]);
    MANIFEST.append("[tool.poetry.group.ci.dependencies]\nA = [{ version = '1' }, { url = 'https://x.example/a.whl' }]", &[
        "adds a source: a from https://x.example/a.whl",
        "adds a package: a 1 (ci)",
    ]);
    MANIFEST.append(
        "[[tool.poetry.source]]\nname = 'own'\nurl = 'https://x.example'",
        &["adds a source: tool.poetry.source points to https://x.example (name own)"],
    );
}

#[test]
fn uv_and_pdm() {
    MANIFEST.append(
        "[tool.uv.sources]\nmy-lib.index = 'own'",
        &["adds a source: my-lib from the registry own"],
    );
    MANIFEST.append(
        "[tool.uv]\nextra-index-url = ['https://x.example']",
        &["adds a source: tool.uv.extra-index-url points to https://x.example"],
    );
    MANIFEST.append(
        "[tool.uv]\noverride-dependencies = ['a==1']",
        &["adds a source: a overridden with a==1"],
    );
    MANIFEST.append(
        "[[tool.pdm.source]]\nurl = 'https://x.example'",
        &["adds a source: tool.pdm.source points to https://x.example"],
    );
    MANIFEST.append(
        "[tool.pdm.dev-dependencies]\ndev = ['-e ./a#egg=a']",
        &["adds a source: a from the path ./a#egg=a", "adds a package: a (dev)"],
    );
}

const UV: File = File(
    "uv.lock",
    "[[package]]
name = 'six'
version = '1.0'
source = { registry = 'https://index.example/simple' }
wheels = [{ url = 'https://files.example/six.whl', hash = 'sha256:a' }]
",
);

#[test]
fn uv_lock() {
    UV.edit("1.0", "1.1", &["bumps a package: six 1.0 to 1.1"]);
    UV.edit(
        "sha256:a",
        "sha256:b",
        &["changes the checksum but not the version of a package: six 1.0"],
    );
    UV.edit("files.example", "bad.example", &["downloads from a new host: bad.example (for six)"]);
    UV.append(
        "sdist = { url = 'https://files.example/six.zip', hash = 'sha256:b' }",
        &["adds files to the same version of a package: six 1.0"],
    );
    UV.append(
        "[[package]]\nname = 'a'\nsource = { editable = '../a' }",
        &["adds a source: a from the path ../a", "adds a package: a"],
    );
    UV.append(
        "[manifest]\noverrides = [{ name = 'a', specifier = '==1' }]",
        &["adds a source: a overridden with specifier ==1"],
    );
}

const POETRY: File = File(
    "poetry.lock",
    "[[package]]\nname = 'six'\nversion = '1.0'\nfiles = [{ file = 'six.whl', hash = 'sha256:a' }]\n",
);

#[test]
fn poetry_lock() {
    let changed = ["changes the checksum but not the version of a package: six 1.0"];
    POETRY.edit("sha256:a", "sha256:b", &changed);
    POETRY
        .becomes(&POETRY.1.replace("files", "[metadata.files]\nSix").replace(":a", ":b"), &changed);
    POETRY.append(
        "source = { type = 'legacy', url = 'https://x.example/simple' }",
        &["downloads from a new host: x.example/simple (for six)"],
    );
    POETRY.append(
        "source = { type = 'git', url = 'https://git.example/six', resolved_reference = 'c' }",
        &["adds a source: six from git https://git.example/six (c)"],
    );
}
