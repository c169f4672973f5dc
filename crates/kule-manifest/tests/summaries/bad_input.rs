use kule_manifest::{is_known, summarise};

use crate::fixture::File;

const JSON: File = File("package-lock.json", "");
const TOML: File = File("Cargo.lock", "");
const YAML: File = File("pnpm-lock.yaml", "");

#[test]
fn nothing_to_say() {
    assert!(!is_known(b"package.json\xff"));
    assert!(summarise(b"notes.txt", b"a", b"b").is_empty());
    assert!(summarise(b"package.json", b"{}", b"{}").is_empty());
}

#[test]
fn broken_files_say_why() {
    JSON.refuses("{\n,", "line 2");
    TOML.refuses("a = 1\nb =", "line 2");
    YAML.refuses("a: 1\na: 2", "line 2");
    JSON.refuses("[]", "at the top level");
    JSON.refuses(r#"{"packages": []}"#, "a table of packages");
    TOML.refuses("package = [1]", "expected a table, found 1");
    assert!(
        summarise(b"uv.lock", b"", b"\xff")[0]
            .starts_with("the new file does not parse: invalid utf-8")
    );
    File("package.json", "1")
        .becomes("{}", &["the old file does not parse: expected keys and values at the top level"]);
}

#[test]
fn deep_nesting_is_refused() {
    JSON.refuses(&r#"{"dependencies":"#.repeat(100_000), "nested too deeply");
    TOML.refuses(&format!("a = {}", "[".repeat(100_000)), "recurs");
    TOML.refuses(&format!("{}a = 1", "a.".repeat(100_000)), "recurs");
    YAML.refuses(&"[".repeat(100_000), "recursion limit");
    YAML.refuses(&"- ".repeat(100_000), "nested too deeply");
}

#[test]
fn dotted_keys_in_nested_tables_are_refused() {
    let level = format!("{}a = {{", "a.".repeat(78));
    TOML.refuses(&format!("{}{}", level.repeat(78), "}".repeat(78)), "nested too deeply");
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    YAML.refuses(&format!("a0: &a0 x\n{levels}"), "YAML aliases");
}

#[test]
fn a_key_that_the_json_library_reserves_is_plain_data() {
    let text = r#"{"$serde_json::private::RawValue": "{\"name\": 1}"}"#;
    File("package.json", text).created(&["changes another key: $serde_json::private::RawValue"]);
}

#[test]
fn a_large_lockfile_is_within_the_parser_s_limits() {
    let fields = "{resolution: {integrity: a}, os: [a, b, c, d, e, f, g, h, i, j, k, l, m, n]}";
    let packages: String = (0..50_000).map(|n| format!("  p{n}@1: {fields}\n")).collect();
    let lines = YAML.summary(&format!("packages:\n{packages}"));
    assert_eq!(lines, ["adds 50000 packages: p0 1, p1 1, p10 1 and 49997 more"]);
}
