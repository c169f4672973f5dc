//! Connections that wait for the user.

use kule_testkit::{Terminal, World, until};

use crate::fixture::*;
use crate::servers::*;

const FETCH: &str = "curl -s https://docs.example.test/";

/// Waits for a question, which must be the only one.
fn question(world: &World) -> String {
    until("there is a question", || world.json("questions")[0].is_object());
    let questions = world.json("questions");
    assert!(questions[1].is_null(), "{questions}");
    questions[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn twenty_connections_make_one_question_and_one_yes_releases_them_all() {
    let world = with_docs("");
    let twenty = r#"proxy=${HTTP_PROXY#http://}
        for fd in {10..29}; do eval "exec $fd<> /dev/tcp/${proxy/://}"; printf 'CONNECT docs.example.test:443 HTTP/1.1\r\n\r\n' >&$fd; done
        echo sent; for fd in {10..29}; do head -c 12 <&$fd; done"#;
    std::fs::write(world.root.join("twenty"), twenty).unwrap();
    let mut run =
        Live::start(&world, "kule exec -qc --wait 600 -- bash -c \"$(cat ../twenty)\" 2> ../told");
    assert_eq!(run.line(), "sent");
    let id = question(&world);
    assert_eq!(world.internet.connections(), NOTHING);
    world.sh(&format!("kule answer {id} allow"));
    assert_eq!(run.finish(), ("HTTP/1.1 200".repeat(20), Some(0)));
    world.run(&format!("kule answer {id} allow")).failed(2, "no question");
}

#[test]
fn an_answer_lasts_once_for_the_task_or_for_the_folder() {
    for (answer, reach) in [
        ("allow --once", [true, false, false]),
        ("allow", [true, true, false]),
        ("allow --remember", [true; 3]),
        ("deny", [false; 3]),
    ] {
        let world = with_docs("");
        let run =
            Live::start(&world, &format!("kule exec -q t --wait 600 -- {FETCH} 2> /dev/null"));
        world.sh(&format!("kule answer {} {answer}", question(&world)));
        let later = |task: &str| world.run(&format!("kule exec -q {task} -- {FETCH}")).code == 0;
        assert_eq!([run.finish().0 == "hello\n", later("t"), later("")], reach, "{answer}");
    }
}

#[test]
fn a_question_that_times_out_is_not_logged_as_a_no() {
    let world = with_docs("");
    assert!(
        world.run(&format!("kule exec -qc --wait 1 -- {FETCH}")).stderr.contains("kule answer")
    );
    let run = Live::start(&world, &format!("kule exec -qc --wait 600 -- {FETCH} 2> /dev/null"));
    world.sh(&format!("kule answer {} deny --once", question(&world)));
    run.finish();
    assert_eq!(logged(&world, "rule"), ["question-timed-out", "you-refused-it"]);
}

#[test]
fn the_terminal_asks_and_the_desktop_is_told() {
    let mut world = with_docs(
        r#"printf '#!/bin/sh\necho "$@" > ~/notified\n' > ../bin/notify-send; chmod +x ../bin/notify-send"#,
    );
    world.set("DISPLAY", ":none");
    let mut terminal = Terminal::open(
        &world,
        &format!("kule exec -c -- sh -c '{FETCH}; read line; echo got $line'"),
    );
    terminal.expect("wants to connect to docs.example.test:443");
    terminal.expect("for later:");
    terminal.press("y\r");
    terminal.expect("hello");
    terminal.press("mine\r");
    terminal.expect("got mine");
    until("the desktop is told", || {
        world.run("cat ~/notified").stdout.contains("docs.example.test:443")
    });
}

#[test]
fn a_command_that_has_the_whole_screen_is_not_written_over() {
    let world = with_docs("");
    let mut terminal = Terminal::open(
        &world,
        &format!(
            r#"kule exec -c -- sh -c 'stty raw -echo; printf "\033[?1049hfull"; read go; {FETCH}'"#
        ),
    );
    terminal.expect("full");
    terminal.press("\n");
    let title = terminal.expect("allow\x07\x07");
    assert!(title.starts_with("\x1b[22;2t\x1b]2;"), "{title:?}");
    world.sh(&format!("kule answer {} allow", question(&world)));
    assert_eq!(terminal.expect("hello").replace("\x1b[23;2t", ""), "hello");
}
