//! The line editor, under the conversation.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use kule_conversation::Mailbox;
use reedline::{
    ColumnarMenu, EditCommand, Emacs, ExternalOutput, KeyCode, KeyModifiers, MenuBuilder, Prompt,
    PromptEditMode, PromptHistorySearch, Reedline, ReedlineEvent, ReedlineMenu, Signal,
    SimpleMatchHighlighter, ValidationResult, Validator, default_emacs_keybindings,
};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::board::Board;
use super::complete::Words;
use crate::console;
use crate::show::style::DIM;

pub struct Input {
    editor: Reedline,
    heading: Heading,
    is_ended: Arc<AtomicBool>,
}

pub enum Typed {
    Line(String),
    Stop,
    End,
}

/// With nothing, it is what stays of a line that was sent.
struct Heading(Option<(Arc<Board>, Mailbox)>);
struct Printer(Arc<Board>);
struct Backslash;

const MENU: &str = "completions";
/// The editor looks for new output this often.
const TICK: Duration = Duration::from_millis(4);

impl Input {
    pub fn new(board: Arc<Board>, mailbox: Mailbox, words: Words) -> Self {
        let mut keys = default_emacs_keybindings();
        let newline = ReedlineEvent::Edit(vec![EditCommand::InsertNewline]);
        keys.add_binding(KeyModifiers::ALT, KeyCode::Enter, newline.clone());
        keys.add_binding(KeyModifiers::SHIFT, KeyCode::Enter, newline.clone());
        keys.add_binding(KeyModifiers::CONTROL, KeyCode::Char('j'), newline);
        let complete = vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext];
        keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, ReedlineEvent::UntilFound(complete));
        let stop = vec![ReedlineEvent::Esc, ReedlineEvent::ExecuteHostCommand(String::new())];
        keys.add_binding(KeyModifiers::NONE, KeyCode::Esc, ReedlineEvent::UntilFound(stop));
        let is_ended = Arc::<AtomicBool>::default();
        let mut editor = Reedline::create()
            .with_edit_mode(Box::new(Emacs::new(keys)))
            .with_completer(Box::new(words))
            .with_menu(ReedlineMenu::EngineCompleter(Box::new(
                ColumnarMenu::default().with_name(MENU).with_marker("> "),
            )))
            .with_quick_completions(true)
            .with_partial_completions(true)
            .with_validator(Box::new(Backslash))
            .with_highlighter(Box::new(SimpleMatchHighlighter::default()))
            .with_ansi_colors(console::has_colour())
            .use_bracketed_paste(true)
            .use_kitty_keyboard_enhancement(true)
            .with_transient_prompt(Box::new(Heading(None)))
            .with_external_printer(Printer(board.clone()))
            .with_break_signal(is_ended.clone())
            .with_poll_interval(TICK);
        board.repaint.get_or_init(|| editor.repaint_signal());
        Self { editor, heading: Heading(Some((board, mailbox))), is_ended }
    }

    /// Makes [`Self::read`] return [`Typed::End`], from any thread.
    pub fn way_out(&self) -> impl Fn() + Send + Sync + use<> {
        let is_ended = self.is_ended.clone();
        move || is_ended.store(true, SeqCst)
    }

    pub fn read(&mut self) -> io::Result<Typed> {
        Ok(match (self.editor.read_line(&self.heading)?, &self.heading.0) {
            (Signal::Success(line), _) => Typed::Line(line.replace("\\\n", "\n")),
            (Signal::CtrlC(draft), Some((_, mailbox))) if mailbox.is_busy() => {
                self.editor.run_edit_commands(&[EditCommand::InsertString(draft)]);
                Typed::Stop
            }
            (Signal::CtrlC(draft), Some((board, _))) => {
                draft
                    .is_empty()
                    .then(|| board.say(&format!("{DIM}Ctrl-D or /quit leaves.{DIM:#}")));
                Typed::Line(String::new())
            }
            (Signal::HostCommand(_), _) => Typed::Stop,
            _ => Typed::End,
        })
    }
}

/// The line editor would spin for ever on a terminal that has closed. The agent ends with this process.
pub fn end_with_terminal() -> io::Result<()> {
    let watch = || {
        let stdin = io::stdin();
        if retry_on_intr(|| poll(&mut [PollFd::new(&stdin, PollFlags::empty())], None)).is_ok() {
            std::process::exit(128 + signal_hook::consts::SIGHUP);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

impl Prompt for Heading {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        let heading = |(board, mailbox): &(Arc<Board>, Mailbox)| {
            board.heading(mailbox.is_busy(), mailbox.queued())
        };
        self.0.as_ref().map(heading).unwrap_or_default().into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "> ".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!("(earlier: {}) ", search.term).into()
    }
}

impl ExternalOutput for Printer {
    fn drain(&mut self) -> io::Result<Vec<String>> {
        Ok(self.0.drain())
    }
}

impl Validator for Backslash {
    fn validate(&self, line: &str) -> ValidationResult {
        if line.ends_with('\\') { ValidationResult::Incomplete } else { ValidationResult::Complete }
    }
}
