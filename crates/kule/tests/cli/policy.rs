//! The policy, as the command line applies and explains it.

use insta::assert_snapshot;

use crate::fixture::*;

#[test]
fn explains_paths_and_hosts() {
    let world = world("git init -q; mkdir src");
    assert_snapshot!(world.transcript(&[
        "kule policy check",
        "cd src; kule policy explain main.rs",
        "kule policy explain Makefile",
        "kule policy explain data.xyz",
        "kule policy explain .git/hooks/pre-push",
        "kule policy explain example.com",
        "kule rules allow https://Example.com/docs; kule policy explain example.com:443",
        "kule policy show | head -2",
    ]), @"
    $ kule policy check
    the policy is valid: 25 rules
    $ cd src; kule policy explain main.rs
    src/main.rs: pass
      pass  source-files  Source code runs only when you run it.  (built-in)
    $ kule policy explain Makefile
    Makefile: ask
      ask   run-unasked  A build tool, test runner or shell runs it without being asked to.  (built-in)
    $ kule policy explain data.xyz
    data.xyz: ask
      no-rule-lets-it-pass
    $ kule policy explain .git/hooks/pre-push
    .git/hooks/pre-push: deny
      deny  git-hooks  Git would run it outside the sandbox, and no diff would show it.  (built-in)
    $ kule policy explain example.com
    example.com:443: ask
      no-rule-lets-it-pass
    $ kule rules allow https://Example.com/docs; kule policy explain example.com:443
    1  allow host example.com:443, in this folder
    example.com:443: pass
      you-allowed-it
    $ kule policy show | head -2
    pass  source-files  Source code runs only when you run it.  (built-in)
    pass  text-files  Documents and data are only read.  (built-in)
    ");
}

#[test]
fn a_verdict_that_is_remembered_lasts_only_as_long_as_its_policy() {
    let world = task("");
    world.inside("touch a.txt Makefile");
    let first = world.sh("kule status");
    assert_eq!(world.sh("test -s ~/.kule/judged; kule status"), first);
    assert_eq!(world.sh("sed -i s/run-unasked/ran-unasked/ ~/.kule/judged; kule status"), first);
    world.sh("mkdir .kule; echo 'forbid (principal, action, resource);' > .kule/policy.cedar");
    assert_eq!(world.json("status")["effects"][1]["verdict"], "deny");
    assert_eq!(world.sh("rm -r .kule; kule status"), first);
}

#[test]
fn the_shown_rules_can_be_the_start_of_ones_own() {
    let world = task("");
    world.inside("touch Makefile a.txt");
    let effects = world.effects("");
    world.sh("kule policy show --cedar > ../rules; mv ../rules ~/.kule/policy.cedar");
    assert_eq!(world.effects(""), effects);
    world.sh("echo 'permit (principal, action, resource);' > ~/.kule/policy.cedar; kule commit");
}

#[test]
fn a_task_cannot_change_its_own_policy() {
    let world = task(
        "mkdir .kule; echo '@id(\"no-sql\") forbid (principal, action, resource is File) when { resource.extension == \"sql\" };' > .kule/policy.cedar",
    );
    world.inside("touch drop.sql; : > .kule/policy.cedar");
    assert_eq!(world.effects(""), ["ask modified .kule/policy.cedar", "deny created drop.sql"]);
}

#[test]
fn deleting_many_files_asks_and_moving_them_does_not() {
    let world = task("mkdir many; for n in $(seq 21); do echo $n > many/$n.txt; done");
    world.inside("mv many moved");
    assert_eq!(world.json("status")["verdict"], "pass");
    world.inside("rm -r moved");
    assert_eq!(world.json("status")["effects"][0]["rules"][0], "mass-deletion");
}

#[test]
fn a_remembered_path_lifts_no_deny_and_no_rule_of_the_workspace() {
    let world = task(
        "mkdir .kule ../other; echo '@ask forbid (principal, action, resource is File) when { resource.name == \"guarded.xyz\" };' > .kule/policy.cedar",
    );
    world.inside("mkdir data; touch data/a.xyz data/guarded.xyz elsewhere.xyz; mkfifo data/pipe");
    assert_snapshot!(world.transcript(&["kule rules allow-path data/", "kule rules list", "cd ../other; kule rules list"]), @"
    $ kule rules allow-path data/
    1  allow path data/, in this folder
    $ kule rules list
    1  allow path data/, in this folder
    $ cd ../other; kule rules list
    no remembered answers
    ");
    assert_eq!(
        world.effects(""),
        [
            "pass created data/a.xyz",
            "ask created data/guarded.xyz",
            "deny created data/pipe",
            "ask created elsewhere.xyz"
        ]
    );
    world.sh("kule rules forget 1; cd ../other; kule rules allow-path '/*.xyz' --everywhere");
    assert_eq!(
        world.effects(""),
        [
            "ask created data/a.xyz",
            "ask created data/guarded.xyz",
            "deny created data/pipe",
            "pass created elsewhere.xyz"
        ]
    );
}
