//! Saving steps for an agent that tells of no tool calls. Its screen goes still when a turn ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kule_engine::{Beside, Engine, Result, Task};

use crate::asker::Stage;
use crate::relay::Terminal;

const TICK: Duration = Duration::from_millis(400);
/// A long turn gets a step this often.
const LONGEST: Duration = Duration::from_secs(30);
/// Looking takes at most one part in this many of the time.
const SHARE: u32 = 10;

/// Dropping the result waits for a step that is being saved.
pub fn start(engine: &Engine, task: &Task, label: &str, stage: &Arc<Stage>) -> Result<Beside> {
    let (open, task, label, stage) =
        (engine.opener(), task.clone(), label.to_owned(), stage.clone());
    Ok(Beside::start(move |run| {
        let Ok(engine) = open() else { return };
        let (mut last, mut pause) = (Instant::now(), TICK);
        let (mut seen, mut seen_at_step) = (0, 0);
        while run.outlasts(std::mem::replace(&mut pause, TICK)) {
            let writes = stage.terminal.get().map_or(0, Terminal::writes);
            let is_still = std::mem::replace(&mut seen, writes) == writes;
            if (is_still && writes != seen_at_step) || last.elapsed() > LONGEST {
                let start = Instant::now();
                // The look at the end of the run tells of any trouble.
                let _ = engine.save_step(&task, &label);
                (last, seen_at_step) = (Instant::now(), writes);
                pause = TICK.max(start.elapsed() * SHARE);
            }
        }
    })?)
}
