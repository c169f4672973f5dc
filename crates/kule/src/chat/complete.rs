//! Completing commands, their values and the names of files.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kule_conversation::Prompt;
use kule_engine::{Engine, Result, Task, TreePath, best_matches, escape};
use reedline::{Completer, CompletionResult, Span, Suggestion};

use super::board::Board;

pub struct Words {
    board: Arc<Board>,
    list_files: Box<dyn Fn() -> Result<Vec<TreePath>> + Send>,
    /// A menu asks again at each key.
    files: Option<(Instant, Vec<TreePath>)>,
}

const FRESH: Duration = Duration::from_secs(5);
const MOST: usize = 50;

impl Words {
    pub fn new(engine: &Engine, task: &Task, board: Arc<Board>) -> Self {
        let (open_engine, task) = (engine.opener(), task.clone());
        Self { board, list_files: Box::new(move || open_engine()?.file_names(&task)), files: None }
    }

    /// Each with what it is.
    fn candidates(&mut self, before: &str, word: &str) -> Vec<(String, Option<String>)> {
        if let Some(part) = word.strip_prefix('@') {
            self.files.take_if(|(listed, _)| listed.elapsed() > FRESH);
            let (_, files) = self
                .files
                .get_or_insert_with(|| (Instant::now(), (self.list_files)().unwrap_or_default()));
            return best_matches(files, part.trim_start_matches('"'), MOST)
                .iter()
                .map(|path| (Prompt::mention(path), None))
                .collect();
        }
        let menu = self.board.menu();
        let all: Vec<(String, String)> = match before.trim_end().strip_prefix('/') {
            Some(name) => menu
                .setting(name)
                .into_iter()
                .flat_map(|setting| setting.options.clone())
                .map(|option| (option.id, option.name))
                .collect(),
            None if before.is_empty() => menu
                .all_commands()
                .into_iter()
                .map(|command| (format!("/{}", command.name), command.description))
                .collect(),
            None => Vec::new(),
        };
        all.into_iter()
            .filter(|(value, _)| value.starts_with(word))
            .map(|(value, about)| (value, Some(about)))
            .collect()
    }
}

impl Completer for Words {
    fn complete(&mut self, line: &str, cursor: usize) -> CompletionResult {
        let line = line.get(..cursor).unwrap_or(line);
        let start = line.rfind([' ', '\n']).map_or(0, |at| at + 1);
        let suggestion = |(value, about): (String, Option<String>)| Suggestion {
            value: escape(value),
            description: about.map(escape),
            span: Span::new(start, line.len()),
            append_whitespace: true,
            ..Suggestion::default()
        };
        CompletionResult::fresh(Vec::from_iter(
            self.candidates(&line[..start], &line[start..]).into_iter().map(suggestion),
        ))
    }
}
