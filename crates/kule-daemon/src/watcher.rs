//! The daemon's own round: telling windows of tasks, telling the desktop of what waits, and leaving when idle.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use kule_engine::{Engine, Result, escape};

use crate::Daemon;
use crate::survey::Survey;

const TICK: Duration = Duration::from_millis(100);
/// With nobody to tell. A window that opens is told at once, by its own socket.
const SLOW_TICK: Duration = Duration::from_millis(500);

pub fn watch(
    daemon: &Daemon,
    engine: &Engine,
    idle: Duration,
    notify: fn(&str, &str),
) -> Result<()> {
    let (mut survey, mut told) = (Survey::default(), HashSet::new());
    loop {
        daemon.reviews.expire();
        daemon.names.expire();
        let is_working = daemon.conversations.tend();
        let has_audience = daemon.tasks.receiver_count() > 0 || is_working;
        if has_audience
            || daemon.terminals.any_live()
            || std::sync::Arc::strong_count(&daemon.requests) > 1
        {
            *daemon.last_used.lock() = Instant::now();
        } else if daemon.last_used.lock().elapsed() > idle {
            daemon.conversations.close_all();
            return Ok(());
        }
        // A store that cannot be read now is tried again in the next round.
        if has_audience && survey.refresh(engine).unwrap_or(false) {
            let json = survey.json()?;
            if *daemon.tasks.borrow() != json {
                daemon.tasks.send_replace(json);
            }
            told = tell_desktop(daemon, &survey, &told, notify);
        }
        std::thread::sleep(if has_audience { TICK } else { SLOW_TICK });
    }
}

/// Returns all that waits. A command tells of its own connections.
fn tell_desktop(
    daemon: &Daemon,
    survey: &Survey,
    told: &HashSet<String>,
    notify: fn(&str, &str),
) -> HashSet<String> {
    let mut waiting = HashSet::new();
    for row in survey.rows().filter(|row| row.is_live) {
        let questions = row
            .questions
            .iter()
            .map(|(_, asked)| asked)
            .filter(|_| daemon.conversations.mailbox(&row.id).is_some());
        for asked in questions.chain(&row.permissions) {
            let key = format!("{} {} {}", row.id, asked.request, asked.id);
            if !told.contains(&key) {
                // A notification's body is markup, and its headline is not.
                notify(
                    &format!(
                        "Task {} needs you: {:.80}",
                        row.name.as_ref().unwrap_or(&row.id),
                        escape(&asked.title)
                    ),
                    "Answer it in Kule's app.",
                );
            }
            waiting.insert(key);
        }
    }
    waiting
}
