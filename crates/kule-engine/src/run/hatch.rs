//! A socket by which one run, and no other, asks things of the process that started it.

use std::os::unix::net::UnixListener;

use kule_sandbox::host::{self, at_socket};
use kule_sandbox::{AbsPath, Mount, Source};

use super::own_folder;
use crate::{Agent, Engine, Result, Server, Task, path_text};

/// Where a run finds Kule's own program, if it is given that.
pub(crate) const PROGRAM: &str = "/run/kule/kule";
const FOLDER: &str = "/run/kule/hatch";
const SOCKET: &str = "socket";

/// The socket's folder, which goes with this.
pub struct Hatch(AbsPath);

pub(crate) fn own_program() -> Result<Mount> {
    let replaced =
        |_| crate::Error::new("Kule's own program was replaced while it ran", "start Kule again");
    Ok(Mount::new(PROGRAM, Source::ReadOnly(AbsPath::real(host::own_program()).map_err(replaced)?)))
}

impl Engine {
    /// Gives an agent an MCP server: Kule's own program, started with `word` and the path of the socket.
    pub fn open_hatch(
        &self,
        task: &Task,
        agent: &mut Agent,
        word: &str,
    ) -> Result<(UnixListener, Hatch)> {
        let folder = self.home.task(&task.id).join("hatches").join(kule_tree::random_hex(4)?);
        let (source, hatch) = (own_folder(folder.clone())?, Hatch(folder));
        let listener = at_socket(&hatch.0, SOCKET, UnixListener::bind)?;
        let (program, folder) = (own_program()?, Mount::new(FOLDER, source));
        let command = vec![
            path_text(program.seen_at()),
            word.into(),
            path_text(folder.seen_at().join(SOCKET)),
        ];
        agent.mounts.extend([program, folder]);
        agent.servers.insert(0, Server { name: "kule".into(), command, env: Default::default() });
        if let Some(option) = agent.terminal.and_then(|terminal| terminal.servers_option.as_ref()) {
            let json = serde_json::json!({"mcpServers": Server::table(&agent.servers)});
            agent.argv.insert(agent.own_words, format!("{option}={json}").into());
        }
        Ok((listener, hatch))
    }
}

impl Drop for Hatch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}
