use kule_policy::*;
use proptest::prelude::*;

use crate::fixture::*;

fn file_rule(condition: &str) -> String {
    format!("@id(\"mine\") forbid (principal, action, resource is File) when {{ {condition} }};")
}

fn host_rule(condition: &str) -> String {
    format!("@id(\"mine\") permit (principal, action, resource is Host) when {{ {condition} }};")
}

#[track_caller]
fn refused(sources: Sources, expected: &str) {
    let error = Policy::new(&sources).err().expect("the policy was accepted");
    let message = format!("{error}\nhint: {}", error.hint());
    assert!(message.contains(expected), "{message}");
}

#[test]
fn added_rules_join_the_default_and_the_strictest_wins() {
    let policy = Policy::new(&added(
        r#"@id("data") permit (principal, action, resource is File) when { resource.path like "data/*" };
        @id("sql") @ask forbid (principal, action, resource is File) when { resource.extension == "sql" };
        @id("prod") forbid (principal, action, resource is File) when { resource.name like "prod*" };"#,
    ))
    .unwrap();
    assert_eq!(judge_path(&policy, "a.rs"), "pass source-files");
    assert_eq!(judge_path(&policy, "Data/a.bin"), "pass data");
    assert_eq!(judge_path(&policy, "data/a.sql"), "ask sql");
    assert_eq!(judge_path(&policy, "data/prod.sql"), "deny prod");
}

#[test]
fn a_main_file_replaces_the_default() {
    let policy = Policy::new(&replaced("// nothing passes")).unwrap();
    assert_eq!(judge_path(&policy, "a.rs"), "ask no-rule-lets-it-pass");
    assert_eq!(policy.rules().unwrap(), []);
}

#[test]
fn a_workspace_may_only_forbid() {
    let workspace = |text: &str| Sources { workspace: Some(source("w", text)), ..added("") };
    let policy = Policy::new(&workspace(&file_rule(r#"resource.name == "a.rs""#))).unwrap();
    assert_eq!(judge_path(&policy, "a.rs"), "deny mine");
    refused(workspace("\n permit (principal, action, resource);"), "w:2:2: a workspace may only");
}

#[test]
fn a_rule_with_no_id_is_named_by_its_place_despite_a_bom_and_crlf() {
    let rule = "forbid (principal,\r\naction, resource);";
    let policy = Policy::new(&added(&format!("\u{feff}// {rule:?}\r\n{rule} {rule}\r\n"))).unwrap();
    assert_eq!(judge_path(&policy, "a.rs"), "deny extra.cedar:2:1 extra.cedar:3:20");
}

#[test]
fn broken_files_are_refused_with_their_place() {
    refused(added("\nforbid (principal, action resource);"), "extra.cedar:2:27: unexpected token");
    refused(added(&file_rule("\nresource.pth == \"a\"")), "extra.cedar:2:1: attribute `pth`");
    refused(added(&file_rule("resource.pth == \"a\"")), "did you mean `path`");
    refused(added(r#"forbid (principal, action == Action::"write", resource);"#), "write");
    refused(added("forbid (principal, action, resource == ?resource);"), "1:1: a template");
    refused(added("@ask permit (principal, action, resource);"), "`@ask` is on a `permit`");
    refused(added("@aks forbid (principal, action, resource);"), "`@aks` is unknown");
    refused(added(&" ".repeat((1 << 20) + 1)), "1 MiB");
}

#[test]
fn a_name_means_one_rule() {
    refused(added(&file_rule("true").repeat(2)), "already used in extra.cedar:1:1");
    refused(added(r#"@id("git-hooks") permit (principal, action, resource);"#), "built-in");
}

#[test]
fn rules_that_could_never_match_are_refused() {
    refused(added(&file_rule(r#"resource.path like "Docs/*""#)), r#"write "docs/*""#);
    refused(added(&file_rule(r#"["Makefile"].contains(resource.name)"#)), r#"write "makefile""#);
    refused(added(&file_rule(r#"resource.path like "/src/*""#)), "relative to the workspace");
    refused(added(&file_rule(r#"resource.extension == ".rs""#)), "follows the last dot");
    refused(added(&file_rule(r#"resource.folders.contains("a/b")"#)), "single names");
    refused(added(&file_rule(r#"resource.kind == "link""#)), "file, folder, symlink, special");
    refused(added(&host_rule(r#"resource.host == "a.test:443""#)), "use `port`");
    refused(added(&host_rule(r#"resource == Host::"a.test""#)), "compare an attribute");
    let wrong_action = r#"forbid (principal, action == Action::"connect", resource is File);"#;
    refused(added(wrong_action), "extra.cedar:1:");
}

#[test]
fn a_rule_that_fails_to_evaluate_refuses() {
    let overflow = file_rule("context.deleted_files + 9223372036854775807 < 0");
    let policy = Policy::new(&added(&overflow)).unwrap();
    let context = Context { deleted_files: 1, ..Context::default() };
    let error = policy.judge_file(&created("a.rs"), &context).unwrap_err();
    assert!(error.to_string().starts_with("extra.cedar:1:1: rule mine failed"), "{error}");
}

#[test]
fn deep_nesting_is_judged_or_refused_on_a_small_stack() {
    let shapes =
        [("(", ")"), ("true && (", ")"), ("if true then ", " else false"), ("", " || true")];
    let run = move || {
        for (open, close) in shapes {
            let nested = |depth| {
                added(&file_rule(&format!("{}true{}", open.repeat(depth), close.repeat(depth))))
            };
            let deepest = (1..=130).rev().find_map(|depth| Policy::new(&nested(depth)).ok());
            assert_eq!(judge_path(&deepest.unwrap(), "a.rs"), "deny mine");
            refused(nested(10_000), "depth");
        }
        refused(added(&file_rule(&"[".repeat(10_000))), "unexpected");
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn case_and_a_final_dot_do_not_change_a_verdict_but_a_look_alike_does() {
    let rule = host_rule(r#"resource.host == "a.test" || resource.host like "*.b.test""#);
    let policy = Policy::new(&added(&rule)).unwrap();
    let judge = |host| policy.judge_connection(&connection(host, 443)).unwrap().verdict;
    for host in ["a.test", "A.Test.", "x.B.test"] {
        assert_eq!(judge(host), Verdict::Pass, "{host}");
    }
    for host in ["xa.test", "a.test.c.test", "xb.test", "x.b.test.c.test"] {
        assert_eq!(judge(host), Verdict::Ask, "{host}");
    }
}

fn condition() -> impl Strategy<Value = String> {
    prop_oneof![
        3 => "resource\\.(path|name) like \"[ab*]{1,4}\"",
        1 => "resource\\.(path|name|extension) (==|!=) \"[ab]{1,2}\"",
        1 => "resource\\.folders\\.contains(All|Any)\\(\\[\"a\", \"b\"\\]\\)",
        1 => "resource\\.folders == \\[\"a\"\\]",
        1 => "\\[\"a\", \"b\"\\]\\.containsAll\\(resource\\.folders\\)",
        1 => "resource\\.folders\\.(contains\\(resource\\.name\\)|isEmpty\\(\\))",
        1 => "\\{x: resource\\}\\.x\\.name == (resource\\.path|\"ab\")",
        1 => "\\(if resource\\.name == \"a\" then resource\\.path else \"b\"\\) like \"b\\*\"",
    ]
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_remembered_judgement_equals_a_fresh_one(
        condition in condition(),
        paths in prop::collection::vec("([abc]/){0,2}[abc]{1,3}(\\.[ab])?", 40),
    ) {
        let remembering = Policy::new(&replaced(&file_rule(&condition))).unwrap();
        // Comparing the path with itself makes every path a case of its own.
        let exact = format!("resource.path == resource.path && ({condition})");
        let fresh = Policy::new(&replaced(&file_rule(&exact))).unwrap();
        for path in paths {
            prop_assert_eq!(judge_path(&remembering, &path), judge_path(&fresh, &path), "{}", path);
        }
    }
}
