//! Kule on a terminal.

use insta::assert_snapshot;
use kule_testkit::Terminal;

use crate::fixture::*;

#[test]
fn a_command_gets_a_terminal_of_its_own() {
    let world = task("");
    // Blocked before the greeting, the signal of a resize cannot come too early to be seen.
    let await_resize = "python3 -c 'import signal as s, sys; s.signal(s.SIGWINCH, print); s.pthread_sigmask(s.SIG_BLOCK, [s.SIGWINCH]); print(*sys.argv[1:], flush=True); s.sigwait([s.SIGWINCH])'";
    // Without a trap, bash misses a Ctrl-C that comes as one of its commands ends.
    let script = format!(
        "trap 'trap - INT; kill -INT $$' INT; stty size; read -p name? name; {await_resize} hello $name; stty size; while :; do sleep 0.01; done"
    );
    let mut terminal = Terminal::open(
        &world,
        &format!(
            "modes=$(stty -g); kule exec -qc -- bash -c \"{}\"; echo code $?; test $modes = $(stty -g) && echo restored",
            script.replace('$', "\\$")
        ),
    );
    terminal.expect("24 80\r\nname?");
    terminal.press("you\r");
    terminal.expect("you\r\nhello you");
    terminal.resize(30, 100);
    terminal.expect("30 100");
    terminal.press("\x03");
    terminal.expect("code 130\r\nrestored");
}

#[test]
fn ctrl_z_suspends_and_fg_resumes() {
    let world = task("");
    let mut terminal = Terminal::open(&world, "PS1='ready> ' exec bash --norc -i");
    terminal.expect("ready> ");
    terminal.press("kule exec -qc -- sh -c 'echo $((6 * 7)); exec tr a-z A-Z'\r");
    terminal.expect("42");
    terminal.press("\x1a");
    terminal.expect("Stopped");
    terminal.expect("ready> ");
    terminal.press("fg\r");
    terminal.expect("A-Z'");
    terminal.press("back\r");
    terminal.expect("BACK");
    terminal.press("\x04");
    terminal.expect("ready> ");
}

#[test]
fn a_command_cannot_type_into_a_terminal() {
    let world = task("");
    let typist = "python3 -c 'import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b\"x\")'";
    let mut terminal = Terminal::open(
        &world,
        &format!("kule exec -qc -- {typist}; kule exec -qc -- ls /dev/pts | cat"),
    );
    terminal.expect("Operation not permitted");
    assert_eq!(terminal.expect("ptmx").trim(), "0\nptmx");
}

#[test]
fn commit_asks_and_can_show_the_diff_first() {
    let world = task("");
    world.inside("echo all: > Makefile; echo a > a.txt");
    let mut terminal =
        Terminal::open(&world, "export NO_COLOR=1; kule commit; echo code $?; kule commit");
    let mut screen = terminal.expect("[n]o: ");
    for (keys, then) in [("\r", "[n]o: "), ("d\r", "[n]o: "), ("y\r", "(commit")] {
        assert!(world.tree(false).is_empty());
        terminal.press(keys);
        screen += &terminal.expect(then);
    }
    let id = world.json("status")["task"].as_str().unwrap().to_owned();
    assert_snapshot!(screen.replace(&id, "ID"), @"
    Waiting for you: A build tool, test runner or shell runs it without being asked to.
      ask   created   Makefile  (run-unasked)
    Apply 2 changes? [y]es, [d]iff, [n]o: 
    kule: nothing was applied
    hint: commit some paths with `kule commit ID -- PATH…`, or choose hunks with -p
    code 3
    Waiting for you: A build tool, test runner or shell runs it without being asked to.
      ask   created   Makefile  (run-unasked)
    Apply 2 changes? [y]es, [d]iff, [n]o: d
    Passing

    pass  created   a.txt  (text-files)
    @@ -0,0 +1 @@
    +a

    Waiting for you: A build tool, test runner or shell runs it without being asked to.

    ask   created   Makefile  (run-unasked)
    @@ -0,0 +1 @@
    +all:

    Apply 2 changes? [y]es, [d]iff, [n]o: y
    committed 2 files (commit
    ");
}

#[test]
fn a_yes_covers_only_what_was_on_the_screen() {
    let world = task("");
    world.inside("echo seen: > Makefile");
    let mut terminal = Terminal::open(&world, "kule commit");
    terminal.expect("[n]o: ");
    world.inside("echo unseen: > Makefile");
    terminal.press("y\r");
    terminal.expect("committed");
    assert_eq!(world.sh("cat Makefile"), "seen:\n");
    assert_eq!(world.effects(""), ["ask modified Makefile"]);
}

#[test]
fn offers_a_picker_between_tasks() {
    let world =
        world("kule exec -q --name one -- touch one.txt; kule exec -q --name two -- touch two.txt");
    let mut terminal = Terminal::open(&world, "kule commit");
    terminal.expect("Which one? ");
    terminal.press("2\r");
    terminal.expect("committed");
    assert_eq!(world.sh("ls"), "two.txt\n");
}

#[test]
fn only_a_long_diff_goes_through_the_pager() {
    let world = task("");
    world.inside("echo short > short.txt; seq 100 > long.txt");
    let mut terminal = Terminal::open(
        &world,
        "export NO_COLOR=1 PAGER='sed s/^/paged:/'; kule diff -- short.txt; kule diff -- long.txt",
    );
    assert!(!terminal.expect("+short").contains("paged:"));
    terminal.expect("paged:+100");
}

#[test]
fn a_pager_that_cannot_start_shows_nothing_and_ctrl_c_is_the_pagers_own() {
    let world = task("");
    world.inside("seq 100 > Makefile");
    let mut terminal = Terminal::open(&world, "PAGER=no-such-pager kule diff; echo code $?");
    assert!(terminal.expect("code 2").contains("cannot run your pager"));
    world.run("kule commit --approve").failed(3, "you have not been shown");

    let pager = "trap \"\" INT; cat > /dev/null; echo paging; read key < /dev/tty";
    let script = format!("trap : INT; PAGER='{pager}' kule diff; echo code $?.");
    let mut terminal = Terminal::open(&world, &script);
    terminal.expect("paging");
    terminal.press("\x03");
    terminal.expect("^C");
    terminal.press("q\r");
    assert!(terminal.expect(".").ends_with("code 0."));
}
