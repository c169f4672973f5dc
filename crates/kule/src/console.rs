//! The user's terminal: printing, asking, and the progress bar.

use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use kule_engine::{Beside, Error, Front, Progress, Result, TreePath, Work, escape};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};

use crate::show::style::{DIM, RED, size};

static PROGRESS: LazyLock<Progress> = LazyLock::new(Progress::default);
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Held by whichever thread is putting a question during a run.
pub static FLOOR: Mutex<()> = Mutex::new(());
/// Keys that come sooner after a question were meant for something else.
pub const GRACE: Duration = Duration::from_millis(400);

const MAX_DETAILS: usize = 40;

/// Writes lines to stdout, in one piece. A reader that has left is no error.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    Ok(unless_unread(write_lines(io::stdout().lock(), &coloured(text.as_ref().into())))?)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let text = serde_json::to_string(value).map_err(io::Error::from)?;
    Ok(unless_unread(write_lines(io::stdout().lock(), &text))?)
}

/// Writes lines to stderr.
pub fn tell(text: impl AsRef<str>) {
    aside(|| drop(write_lines(anstream::stderr().lock(), text.as_ref())));
}

pub fn tell_json(value: &serde_json::Value) {
    let _ = write_lines(io::stderr().lock(), &value.to_string());
}

fn write_lines(mut out: impl Write, text: &str) -> io::Result<()> {
    if text.is_empty() {
        Ok(())
    } else {
        out.write_all(format!("{}\n", text.trim_end_matches('\n')).as_bytes())
    }
}

pub fn unless_unread(written: io::Result<()>) -> io::Result<()> {
    written.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

pub fn complain(error: &Error) {
    tell(complaint(error));
}

pub fn complaint(error: &Error) -> String {
    let mut lines = vec![format!("{RED}kule:{RED:#} {}", escape(&error.message))];
    lines.extend(error.details.iter().take(MAX_DETAILS).map(|line| format!("  {}", escape(line))));
    lines.extend(
        (error.details.len() > MAX_DETAILS)
            .then(|| format!("  and {} more", error.details.len() - MAX_DETAILS)),
    );
    lines.push(format!("{DIM}hint:{DIM:#} {}", escape(&error.hint)));
    lines.join("\n")
}

pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// A text as stdout should show it.
pub fn coloured(text: String) -> String {
    if has_colour() { text } else { anstream::adapter::strip_str(&text).to_string() }
}

/// On a terminal, as much of a plain text as fits on the line after `before`.
pub fn fitted(text: &str, before: &str) -> String {
    /// Less says nothing, and is not worth keeping to one line for.
    const LEAST: usize = 12;
    let columns = tcgetwinsize(io::stdout()).ok().map(|size| usize::from(size.ws_col));
    let used = anstream::adapter::strip_str(before).to_string().chars().count();
    match columns
        .filter(|&columns| columns > 0)
        .map(|columns| columns.saturating_sub(used).max(LEAST))
    {
        Some(room) if text.chars().count() > room => format!("{text:.*}…", room - 1),
        _ => text.into(),
    }
}

/// Whether there is a person to ask.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Returns the answer in lower case, or `None` at the end of input.
pub fn ask(question: &str) -> Option<String> {
    aside(|| {
        // What was typed before the question showed is no answer to it.
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        prompt(question);
        let answer = io::stdin().lock().lines().next().and_then(io::Result::ok);
        if answer.is_none() || !io::stdin().is_terminal() {
            let _ = writeln!(io::stderr());
        }
        answer.map(|answer| answer.trim().to_lowercase())
    })
}

/// Like [`ask`], but gives up once the question no longer stands.
pub fn ask_while(question: &str, mut stands: impl FnMut() -> bool) -> Option<String> {
    let (stdin, tick, mut line) =
        (io::stdin(), Timespec { tv_sec: 0, tv_nsec: 50_000_000 }, [0; 256]);
    let _ = tcflush(&stdin, QueueSelector::IFlush);
    prompt(question);
    while stands() {
        if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&tick)).is_ok_and(|ready| ready > 0)
        {
            let length = rustix::io::read(&stdin, &mut line).ok().filter(|&length| length > 0)?;
            return Some(String::from_utf8_lossy(&line[..length]).trim().to_lowercase());
        }
    }
    tell("(it waits no longer)");
    None
}

/// Writes a question, and leaves the cursor after it.
fn prompt(question: &str) {
    let _ = write!(anstream::stderr(), "{question} ");
}

fn aside<T>(work: impl FnOnce() -> T) -> T {
    match &*BAR.lock() {
        Some(bar) => bar.suspend(work),
        None => work(),
    }
}

/// Does `work`, with a progress bar on a terminal if it takes over a second.
pub fn busy<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let show = move |work: Work| {
        let mut wait = Duration::from_secs(1);
        while work.outlasts(wait) {
            draw(doing);
            wait = Duration::from_millis(100);
        }
        BAR.lock().take().inspect(|bar| bar.finish_and_clear());
    };
    Beside::during(show, work)
}

fn draw(doing: &'static str) {
    let (done, total) = PROGRESS.read();
    let mut bar = BAR.lock();
    let bar = bar.get_or_insert_with(|| ProgressBar::no_length().with_message(doing));
    let template =
        if done < total { "{msg} {wide_bar} {human_pos}/{human_len}" } else { "{spinner} {msg}" };
    ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style));
    bar.update(|state| {
        state.set_len(total);
        state.set_pos(done);
    });
    bar.tick();
}

/// The engine's way to the user.
pub struct Console;

impl Front for Console {
    fn notice(&self, text: &str) {
        tell(format!("kule: {}", escape(text)));
    }

    fn keep_cache(&self, path: &TreePath, bytes: u64) -> Option<bool> {
        let question = format!(
            "{path}/ is a build cache of {}. Copy it once, so that builds in tasks start warm? [y/n]",
            size(bytes)
        );
        is_attended().then(|| ask(&question))?.map(|answer| answer.starts_with('y'))
    }

    fn agrees(&self, notice: &str) -> bool {
        self.notice(notice);
        !is_attended()
            || ask("Go on? [Y/n]")
                .is_some_and(|answer| answer.is_empty() || answer.starts_with('y'))
    }

    fn progress(&self) -> &Progress {
        &PROGRESS
    }
}
