//! A socket by which one run, and no other, asks things of the process that started it.

use std::os::unix::net::UnixListener;

use kule_sandbox::{AbsPath, Mount, Source};

use super::own_folder;
use crate::task::at_socket;
use crate::{Agent, Engine, Result, Server, Task};

/// Where a run finds Kule's own program, if it is given that.
pub(crate) const PROGRAM: &str = "/run/kule/kule";
const FOLDER: &str = "/run/kule/hatch";
const SOCKET: &str = "socket";

pub(crate) fn own_program() -> Result<Mount> {
    let replaced =
        |_| crate::Error::new("Kule's own program was replaced while it ran", "start Kule again");
    Ok(Mount::new(PROGRAM, Source::ReadOnly(AbsPath::real("/proc/self/exe").map_err(replaced)?)))
}

impl Engine {
    /// Gives an agent an MCP server: Kule's own program, started with `word` and the path of the socket.
    ///
    /// Only the owner of the task's transcript may call this.
    pub fn open_hatch(&self, task: &Task, agent: &mut Agent, word: &str) -> Result<UnixListener> {
        let folder = self.home.task(&task.id).join("hatch");
        // An earlier run could write in it.
        if folder.exists() {
            self.home.discard(&folder)?;
        }
        let source = own_folder(folder.clone())?;
        let listener = at_socket(&folder, SOCKET, UnixListener::bind)?;
        agent.mounts.extend([own_program()?, Mount::new(FOLDER, source)]);
        let command = vec![PROGRAM.into(), word.into(), format!("{FOLDER}/{SOCKET}")];
        agent.servers.insert(0, Server { name: "kule".into(), command, env: Default::default() });
        Ok(listener)
    }
}
