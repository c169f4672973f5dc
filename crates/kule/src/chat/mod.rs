//! A conversation in the terminal.

mod board;
mod complete;
mod input;
mod lines;
mod menu;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use kule_conversation::{
    Conversation, Mailbox, Numbered, Preference, Prompt, Setup, Wish, answer_question,
};
use kule_engine::{Errand, Error, Openings, Ran, Result, Task};
use signal_hook::consts::{SIGINT, SIGTERM};

use self::board::{Board, Subject};
use self::input::{Input, Typed};
pub use self::lines::by_lines;
use crate::console;
use crate::context::Context;
use crate::relay::signals;
use crate::show::style::DIM;
use crate::slash::{self, Slash};

pub struct Ending {
    pub ran: Ran,
    pub unanswered: Vec<String>,
    pub outcome: Result<u8>,
}

struct Chat<'a> {
    context: &'a mut Context,
    task: Task,
    openings: Openings,
    mailbox: Mailbox,
    board: Arc<Board>,
    slash: Slash,
    /// By Ctrl-C, while one of Kule's commands runs.
    is_interrupted: Arc<AtomicBool>,
}

const HELP: &str = "\
Enter sends, and queues while the agent works. Tab completes a /command or an
@file. Alt+Enter, Ctrl-J or a final \\ adds a line. Esc or Ctrl-C cancels the
turn, and Ctrl-D leaves.";

pub fn on_terminal(context: &mut Context, mut setup: Setup) -> Result<Ending> {
    let (task, agent) = (setup.task.clone(), setup.agent.profile.name.clone());
    let (board, (sender, notices)) = (Arc::new(Board::new(agent.clone())), mpsc::channel());
    setup.openings.notices = Some(sender);
    let (openings, heard, noticed) = (setup.openings.clone(), board.clone(), board.clone());
    let conversation = Conversation::start(
        &context.engine,
        Setup { asks: true, ..setup },
        move |Numbered { event, .. }| heard.hear(event),
    )?;
    std::thread::Builder::new()
        .spawn(move || notices.into_iter().for_each(|notice| noticed.notice(notice)))?;
    board.recall(&context.engine, &task)?;
    console::print(format!(
        "{DIM}{agent} works in task {task}. /help lists the keys and commands.{DIM:#}"
    ))?;

    let mailbox = conversation.mailbox().clone();
    let mut input = Input::new(
        board.clone(),
        mailbox.clone(),
        complete::Words::new(&context.engine, &task, board.clone()),
    );
    input::end_with_terminal()?;
    let is_interrupted = Arc::new(AtomicBool::new(false));
    let (interrupted, leave) = (is_interrupted.clone(), input.way_out());
    let catching = signals::catch(&[SIGINT, SIGTERM], move |signal| {
        interrupted.store(true, SeqCst);
        (signal != SIGINT).then(&leave);
    })?;
    let mut chat = Chat {
        context,
        slash: Slash::new(task.clone()),
        task,
        openings,
        mailbox,
        board: board.clone(),
        is_interrupted,
    };
    chat.send(Wish::Open);
    let outcome = loop {
        match input.read() {
            Ok(Typed::Line(line)) if matches!(slash::split(&line), Some(("quit" | "exit", ""))) => {
                break Ok(0);
            }
            Ok(Typed::Line(line)) => {
                chat.take(&line).unwrap_or_else(|error| console::complain(&error))
            }
            Ok(Typed::Stop) => chat.mailbox.cancel(),
            Ok(Typed::End) => break Ok(0),
            Err(error) => {
                break Err(Error::new(
                    format!("cannot use the terminal: {error}"),
                    "`kule run` needs less of it",
                ));
            }
        }
    };
    board.let_go();
    chat.mailbox.quit();
    let ran = conversation.finish();
    drop(catching);
    Ok(Ending { ran, unanswered: board.finish(), outcome })
}

impl Chat<'_> {
    fn take(&mut self, line: &str) -> Result<()> {
        let menu = self.board.menu();
        match self.board.answer(line)? {
            Some((Subject::Request(request), option)) => self.mailbox.answer(request, Some(option)),
            Some((Subject::Connection(id), option)) => {
                answer_question(&mut self.context.engine, &id, Some(&option))?
            }
            None if line.trim().is_empty() => {}
            None => match slash::split(line) {
                Some(("help", "")) => console::print(format!("{HELP}\n{}", menu.help()))?,
                Some((name, "")) if let Some(setting) = menu.setting(name) => {
                    console::print(menu::options(setting))?
                }
                Some((setting, value)) if menu.setting(setting).is_some() => {
                    self.send(Wish::Choose(Preference {
                        setting: setting.into(),
                        value: value.into(),
                    }))
                }
                Some(command) if slash::is_own(command.0) => self.command(command)?,
                _ => self.send(Wish::Prompt(Prompt::typed(line)?)),
            },
        }
        Ok(())
    }

    fn command(&mut self, command: (&str, &str)) -> Result<()> {
        // The line editor is not reading, so questions are put the plain way.
        let (notices, stage) = crate::asker::start(self.context, &self.task.id)?;
        let openings = &Openings { notices: Some(notices), ..self.openings.clone() };
        self.is_interrupted.store(false, SeqCst);
        let said = self.slash.run(
            &self.context.engine,
            command,
            Errand { openings, is_cancelled: &|| self.is_interrupted.load(SeqCst) },
        );
        stage.is_over.store(true, SeqCst);
        console::print(said?)
    }

    fn send(&self, wish: Wish) {
        let board = self.board.clone();
        self.mailbox.send(wish, move |outcome| board.served(outcome.err()));
    }
}
