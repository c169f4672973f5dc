//! A project's `[env]` and `[services]`.

use insta::assert_snapshot;
use kule_testkit::{World, until};

use crate::fixture::*;
use crate::servers::with_docs;

fn settings(text: &str) -> String {
    format!("mkdir .kule; cat > .kule/project.toml <<'END'\n{text}\nEND")
}

fn await_keepers(world: &World) {
    world.sh("for lock in ~/.kule/tasks/*/keeper.alive; do flock $lock true; done");
}

#[test]
fn two_tasks_each_have_a_postgresql_of_their_own() {
    let world = task(&format!(
        r#"{}
        cat > dev-postgres <<'END'
PATH=$PATH:$(echo /usr/lib/postgresql/*/bin)
[ -d /var/tmp/db ] || initdb --no-sync -U app /var/tmp/db
exec postgres -F -D /var/tmp/db -k /tmp
END
        kule new --name other"#,
        settings(
            "[services]\ndb = 'sh dev-postgres'\n[env]\nDATABASE_URL = 'postgres://app@localhost/postgres'"
        )
    ));
    let mut shells = ["t", "other"].map(|task| (task, Live::shell(&world, task)));
    for (task, shell) in &mut shells {
        let fill = format!(
            "psql -qtA $DATABASE_URL -c \"create table notes as select '{task}' as who; select * from notes\" 2>&1"
        );
        assert_eq!(shell.ask(&fill), *task);
    }
    let query = "psql -qtA $DATABASE_URL -c 'select * from notes'";
    assert_eq!(world.in_task("other", query), "other\n");
    drop(shells);
    await_keepers(&world);
    // It was shut down in order, and starts again with its data.
    assert_eq!(
        world.in_task("t", &format!("{query}; grep -c 'was shut down at' /run/services/db.log")),
        "t\n1\n"
    );
    assert_eq!(world.effects("t"), NOTHING);
}

#[test]
fn a_service_starts_once_is_awaited_and_ends_with_the_task() {
    let world = world("");
    let sleep = long_sleep(&world);
    world.sh(&settings(&format!(
        "[services]\nslow = {{ run = 'sleep 0.3; echo up >> /tmp/starts; exec sleep {sleep}', ready = 'test -s /tmp/starts' }}\n\
         daemon = {{ run = 'setsid sleep {sleep} &', ready = 'true' }}"
    )));
    world.sh("kule new --name t");
    let mut shell = Live::shell(&world, "t");
    assert_eq!(shell.ask("cat /tmp/starts"), "up");
    assert_eq!(world.inside("cat /tmp/starts"), "up\n");
    until("both sleep", || processes_with(&sleep) == 2);
    drop(shell);
    await_keepers(&world);
    assert_eq!(processes_with(&sleep), 0);
    assert_eq!(world.sh("kule exec -qc --no-services -- cat /tmp/starts"), "up\n");
}

#[test]
fn a_service_that_fails_is_told_of_and_stops_nothing() {
    let world = task(&settings(
        "[services]\ndb = { run = 'printf \"no \\033[2Jdisk\"; exit 3', ready = 'false' }",
    ));
    assert_snapshot!(world.transcript(&["kule exec -qc -- echo ran"]), @r"
    $ kule exec -qc -- echo ran
    ran
    ! kule: service db ended with code 3; its output is in /run/services/db.log in the task
    ! kule: db: no \u{1b}[2Jdisk
    ");
}

#[test]
fn a_service_is_sandboxed_and_gets_no_openings_of_the_run_that_starts_it() {
    let run = "cat ../other/file > /tmp/seen; echo $PASSED >> /tmp/seen; curl -sf https://docs.example.test/ >> /tmp/seen; touch /tmp/done";
    let world = with_docs(&format!(
        "mkdir ../other; echo private > ../other/file\n{}",
        settings(&format!("[services]\nspy = {{ run = '{run}', ready = 'test -e /tmp/done' }}"))
    ));
    let exec = "PASSED=private kule exec -qc --read ../other --pass-env PASSED --allow-host docs.example.test -- cat /tmp/seen";
    assert_eq!(world.sh(exec), "\n");
    assert_eq!(
        world.sh(&format!(
            "kule rules allow docs.example.test > /dev/null; kule new --name u > /dev/null; {}",
            exec.replace("-qc", "-q u")
        )),
        "\nhello\n"
    );
}

#[test]
fn variables_come_from_the_base_and_never_from_the_users_secrets() {
    let mut world = task(&settings(
        "[env]\nPORT = 3000\nPATH = '${PATH}:tools'\nSTOLEN = '${API_TOKEN}'\nMODE = 'project'",
    ));
    world.set("API_TOKEN", "dummy-secret");
    world.inside("printf '[env]\\nPORT = 1\\n' > .kule/project.toml");
    assert_eq!(
        world.inside("echo $PORT ${PATH##*:} $STOLEN $MODE"),
        "3000 tools ${API_TOKEN} project\n"
    );
    assert_eq!(world.sh("MODE=mine kule exec -qc --pass-env MODE -- printenv MODE"), "mine\n");
    world.sh("kule status; kule commit --approve");
    assert_eq!(world.inside("echo $PORT"), "1\n");
}

#[test]
fn mistakes_are_named() {
    let mistakes = [
        ("[env]\nA = ['list']", "`A` under [env]"),
        ("[env]\n'A=B' = 'c'", "`A=B` under [env]"),
        ("[services]\ndb = ''", "its command is empty"),
        ("[services]\n'../db' = 'true'", "a name has only"),
        ("[services.db]\ncommand = 'true'", "unknown field `command`, expected `run` or `ready`"),
    ];
    for (text, message) in mistakes {
        world(&settings(text)).run("kule new").failed(2, message);
    }
}
