//! The recipes in `examples/headless`, for jobs that nobody watches.

use kule_testkit::{Act, MADE_UP_KEY, Model, Outcome, Reply, World, offline};
use serde_json::Value;

use crate::fixture::*;

/// Included, since the tests' user may not be able to reach the checkout.
const RUN_AGENT: &str = include_str!("../../../../examples/headless/run-agent");
const JOB: &str = include_str!("../../../../examples/headless/job.yaml");

/// Makes the workspace a fresh checkout, and installs the recipe.
fn prepare(mut world: World, script: &str) -> World {
    world.set("RECIPE", RUN_AGENT);
    world.sh(&format!(
        r#"printf %s "$RECIPE" > ../bin/run-agent; chmod +x ../bin/run-agent
        {script}
        git init -q; git add -A; git commit -qm start"#
    ));
    world
}

fn job(script: &str, acts: impl IntoIterator<Item = Act>) -> World {
    prepare(scripted("", acts), script)
}

fn run(world: &World, options: &str) -> Outcome {
    world.run(&format!(r#"run-agent ../results {options} <<< "$PROMPT""#))
}

fn verdicts(world: &World) -> Value {
    serde_json::from_str(&world.sh("cat ../results/verdicts.json")).unwrap()
}

/// The exit code, the verdict, and what the patch does to a checkout, which the job must have left alone.
#[track_caller]
fn handed_back(world: &World, code: i32) -> String {
    assert_eq!(world.sh("cat ../results/exit-code"), format!("{code}\n"));
    assert_eq!(world.sh("git status --porcelain; kule list --json"), "[]\n");
    let applied =
        world.sh("git apply --allow-empty --index ../results/changes.patch; git status -s | xargs");
    format!("{code} {}: {}", verdicts(world)["verdict"].as_str().unwrap(), applied.trim())
}

#[track_caller]
fn check(acts: impl IntoIterator<Item = Act>, options: &str, wanted: &str) -> Outcome {
    let world = job("", acts);
    let outcome = run(&world, options);
    assert_eq!(handed_back(&world, outcome.code), wanted, "{outcome:#?}");
    outcome
}

#[test]
fn work_that_passes_exits_0() {
    let acts = [Act::run("echo b >> a.txt; echo c > c.txt"), Act::say("All done.")];
    assert!(check(acts, "", "0 pass: M a.txt A c.txt").stdout.contains("All done."));
}

#[test]
fn no_changes_give_an_empty_patch() {
    check([Act::say("Nothing to do.")], "", "0 pass: ");
}

#[test]
fn what_asks_is_in_the_patch_and_exits_3() {
    let acts = || [Act::run("mkdir -p .github/workflows; echo a: > .github/workflows/a.yml")];
    check(acts(), "", "3 ask: A .github/workflows/a.yml");
    check(acts(), "--allow ci", "0 pass: A .github/workflows/a.yml");
}

#[test]
fn what_is_denied_is_left_out_of_the_patch_and_exits_3() {
    let acts = [Act::run("echo b > b.txt; echo c > c.txt; chmod u+s c.txt")];
    assert!(check(acts, "", "3 deny: A b.txt").stderr.contains("Not in the patch"));
}

#[test]
fn red_checks_exit_5() {
    let settings =
        r#"mkdir .kule; printf '[checks]\ntest = "test ! -e b.txt"' > .kule/project.toml"#;
    let world = job(settings, [Act::run("echo b > b.txt")]);
    assert_eq!(handed_back(&world, run(&world, "--follow-ups 0").code), "5 pass: A b.txt");
    assert_eq!(verdicts(&world)["checks"]["results"][0]["state"], "failed");
}

#[test]
fn a_failed_agent_exits_2_and_its_work_is_kept() {
    let acts = [Act::run("echo b > b.txt"), Act::Crash("out of luck".into())];
    check(acts, "", "2 pass: A b.txt").failed(2, "out of luck");
    check([], "--agent nobody", "2 pass: ").failed(2, "nobody");
}

#[test]
fn a_turn_that_is_cut_short_exits_2() {
    let acts = [Act::run("echo b > b.txt"), Act::Stop("max_tokens".into())];
    check(acts, "", "2 pass: A b.txt").failed(2, "did not finish");
    check([Act::Hang], "--timeout 1s", "2 pass: ").failed(2, "time");
}

#[test]
fn a_cancelled_job_still_hands_back_its_work() {
    let world = job("", [Act::run("echo b > b.txt"), Act::say("Waiting.\n"), Act::Hang]);
    let mut live = Live::start(&world, r#"exec run-agent ../results <<< "$PROMPT" 2>&1"#);
    live.until("Waiting.");
    world.sh(&format!("kill {}", live.child.id()));
    assert_eq!(handed_back(&world, live.finish().1.unwrap()), "2 pass: A b.txt");
}

#[test]
fn a_job_that_cannot_start_leaves_no_older_results() {
    let world = job("", [Act::run("echo b > b.txt")]);
    run(&world, "").succeeded("the first job");
    world.run("KULE_HOME=a.txt run-agent ../results").failed(2, "a.txt");
    assert_eq!(world.sh("cd ../results; grep . *"), "2\n");
}

/// No cluster is here. Each container's command runs in turn, with a folder for the pod's volume.
#[test]
fn the_kubernetes_jobs_commands_hand_the_results_back_in_a_log() {
    let mut world = job("", [Act::run("echo all: > Makefile")]);
    world.sh(r#"mkdir ../work; git config --global "url.$PWD.insteadOf" https://git.example.com/project.git"#);
    let manifest: Value = serde_saphyr::from_str(JOB).unwrap();
    let containers = ["initContainers", "containers"]
        .into_iter()
        .flat_map(|kind| manifest["spec"]["template"]["spec"][kind].as_array().unwrap());
    let outcomes = Vec::from_iter(containers.map(|container| {
        let argv: Vec<String> = serde_json::from_value(container["command"].clone()).unwrap();
        Outcome::of(world.command(r#"cd ../work; exec "$0" "$@""#).args(argv))
    }));
    let codes = Vec::from_iter(outcomes.iter().map(|outcome| outcome.code));
    assert_eq!(codes, [0, 0, 3], "{outcomes:#?}");
    world.set("LOG", &outcomes[2].stdout);
    world.sh(r#"cd ..; base64 -d <<< "$LOG" | tar -xz"#);
    assert_eq!(handed_back(&world, 3), "3 ask: A Makefile");
}

#[test]
fn the_real_claude_code_runs_with_only_a_key() {
    offline(|| {
        let mut world = prepare(with_real_agents(""), "echo a > a.txt");
        let replies = vec![Reply::shell("env > env.txt"), Reply::text("It is noted.")];
        world.internet.serve("api.anthropic.com", Model::new("note the variables", replies));
        world.set("ANTHROPIC_API_KEY", MADE_UP_KEY);
        world.set("PROMPT", "note the variables");
        let outcome = run(&world, "--timeout 30m --budget 5");
        assert_eq!(handed_back(&world, outcome.code), "0 pass: A env.txt", "{outcome:#?}");
        assert!(outcome.stdout.contains("It is noted."), "{outcome:#?}");
        assert_eq!(world.run(&format!("grep -rlF {MADE_UP_KEY} ../results")).stdout, "");
    });
}
