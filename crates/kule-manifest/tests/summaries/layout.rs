use crate::fixture::File;

fn dependencies(count: usize, spec: &str) -> String {
    let entries: Vec<_> = (0..count).map(|n| format!(r#""p{n:03}": "{spec}""#)).collect();
    format!(r#"{{"dependencies": {{{}}}}}"#, entries.join(","))
}

#[test]
fn long_lists_are_shortened() {
    File("package.json", &dependencies(412, "1"))
        .created(&["adds 412 packages: p000 1, p001 1, p002 1 and 409 more"]);
}

#[test]
fn sources_get_the_spare_lines_and_the_rest_are_counted() {
    let lines = File("package.json", "").summary(&dependencies(20, "a/b"));
    assert_eq!(
        lines[5..],
        [
            "adds a source: p005 from git a/b",
            "adds 14 more sources: p006 from git a/b, p007 from git a/b, p008 from git a/b and 11 more",
            "adds 20 packages: p000, p001, p002 and 17 more",
        ]
    );
}

#[test]
fn topics_that_do_not_fit_are_counted() {
    let before = r#"{"scripts": {"install": "a", "prepare": "b"}, "overrides": {"o": "1"}, "dependencies": {"a": "1", "b": "1", "c": "1"}}"#;
    let after = r#"{"scripts": {"install": "c", "prepack": "d"}, "bin": "x", "dependencies": {"a": "2", "d": "x/y"}, "devDependencies": {"c": "1"}}"#;
    File("package.json", before).becomes(after, &[
        "adds an install script: scripts.prepack (d)",
        "changes an install script: scripts.install (c)",
        "adds a source: d from git x/y",
        "adds a package: d",
        "bumps a package: a 1 to 2",
        "removes a package: b 1",
        "also changes the group or settings of a package, removes a source, removes an install script",
        "changes another key: bin",
    ]);
}

#[test]
fn a_long_item_keeps_both_ends() {
    let script = format!(r#"{{"scripts": {{"install": "first {} last"}}}}"#, "é".repeat(9000));
    let expected = format!(
        "adds an install script: scripts.install (first {}[...]{} last)",
        "é".repeat(33),
        "é".repeat(17)
    );
    File("package.json", &script).created(&[&expected]);
}
