//! `kule shell`, full-screen programs, and the offer when they end.

use kule_testkit::{Terminal, World, until};

use crate::fixture::*;

const OFFER: &str = "[x] discard? ";

/// Makes a file in a new task's shell, and leaves it.
fn leave_shell(world: &World) -> Terminal {
    let mut terminal =
        Terminal::open(world, "export NO_COLOR=1 SHELL=/bin/bash; kule shell; echo code $?");
    terminal.expect("mine> ");
    terminal.press("greet > a.txt; exit 7\r");
    terminal.expect("created   a.txt");
    terminal.expect(OFFER);
    terminal
}

#[test]
fn the_users_shell_starts_with_their_settings_and_ends_in_an_offer() {
    let world = world(
        "echo \"PS1='mine> '; . ~/.aliases\" > ~/.bashrc; echo \"alias greet='echo hello'\" > ~/.aliases",
    );
    let tasks = || world.json("list").as_array().unwrap().len();

    let mut terminal = leave_shell(&world);
    for (keys, then) in [
        ("d\r", "+hello"),
        ("", OFFER),
        ("x\r", "[y/n] "),
        ("n\r", OFFER),
        ("x\r", "[y/n] "),
        ("y\r", "removed task"),
        ("", "code 7"),
    ] {
        terminal.press(keys);
        terminal.expect(then);
    }
    assert_eq!((tasks(), world.tree(false).len()), (0, 0));

    let mut terminal = leave_shell(&world);
    terminal.press("\r");
    terminal.expect("Kept.");
    terminal.expect("code 7");
    assert_eq!(world.effects(""), ["pass created a.txt"]);

    let mut terminal = leave_shell(&world);
    terminal.press("c\r");
    terminal.expect("committed 1 file");
    assert_eq!(world.sh("cat a.txt"), "hello\n");
}

#[test]
fn there_is_no_offer_after_a_command_that_nobody_typed_to_or_in_an_old_task() {
    let world = world("");
    let mut terminal = Terminal::open(
        &world,
        "kule exec -- touch a.txt; kule exec -c -- sh -c 'echo listening; read x; touch b.txt'; echo finished",
    );
    terminal.expect("listening");
    terminal.press("typed\r");
    assert!(!terminal.expect("finished").contains("discard"));
    assert_eq!(world.sh("echo 'echo $((6 * 7))' | kule shell -qc"), "42\n");
}

#[test]
fn a_full_screen_editor_under_tmux() {
    let world = world("echo first > notes.txt");
    let screen = Tmux::start(&world);
    let (tmux, shows) = (|words| screen.run(words), |text| screen.shows(text));
    tmux("send-keys 'kule exec -- vim -N notes.txt' Enter");
    shows("first");
    tmux("resize-window -x 100 -y 30");
    until("vim has the new size", || {
        tmux("send-keys ':echo &columns.\"x\".&lines' Enter");
        tmux("capture-pane -p").contains("100x30")
    });
    tmux("send-keys C-z");
    shows("Stopped");
    tmux("send-keys fg Enter");
    shows("first");
    tmux("send-keys osecond Escape :wq Enter");
    shows("[x] discard?");
    tmux("send-keys c Enter");
    shows("committed 1 file");
    assert_eq!(world.sh("cat notes.txt"), "first\nsecond\n");
}
