use kule_engine::Result;

use super::exec::{self, Setting};
use crate::context::Context;

pub fn run(setting: Setting, context: &mut Context) -> Result<u8> {
    exec::run_command(setting, Vec::new(), context)
}
