use std::time::Duration;

use kule_engine::Result;
use serde_json::json;

use crate::context::Context;
use crate::{console, desktop};

#[derive(clap::Args)]
pub struct Args {
    /// Exit after this long with no window, run or terminal
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    idle_secs: u64,
    /// End the daemon that is running, with its runs; their work is kept
    #[arg(long, conflicts_with = "idle_secs")]
    stop: bool,
}

pub fn run(args: Args, context: &mut Context) -> Result<u8> {
    if args.stop {
        let was_running = kule_daemon::stop(&mut context.engine)?;
        return context.report(
            || json!({"stopped": was_running}),
            || if was_running { "stopped the daemon" } else { "no daemon is running" }.into(),
        );
    }
    let announce = |port| {
        console::tell(format!("kule: the daemon listens on 127.0.0.1:{port}; `kule app` opens it"))
    };
    kule_daemon::serve(
        &mut context.engine,
        Duration::from_secs(args.idle_secs),
        context.open_files,
        desktop::notify,
        announce,
    )
    .map(|()| 0)
}
