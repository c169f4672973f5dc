//! What the server may ask of Kule: one word on a connection, and one reply.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// None has an argument, and none commits, approves, answers or reads a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The agent has started the server. The reply is the server's instructions, if it has any.
    Hello,
    Build,
    Test,
    Quality,
    Verify,
    Status,
}

/// Text for the model, either way.
pub type Reply = Result<String, String>;

const MAX_REQUEST: u64 = 32;

pub(crate) fn ask(socket: &Path, request: Request) -> Reply {
    let exchange = || {
        let mut stream = UnixStream::connect(socket)?;
        stream.write_all(&serde_json::to_vec(&request)?)?;
        stream.shutdown(Shutdown::Write)?;
        io::Result::Ok(serde_json::from_str(&io::read_to_string(stream)?)?)
    };
    exchange().unwrap_or_else(|error| Err(format!("Kule did not answer: {error}")))
}

/// Serves one connection, which any process of the run may have made.
pub fn answer(mut stream: &UnixStream, reply: impl FnOnce(Request) -> Reply) -> io::Result<()> {
    let request = serde_json::from_reader(stream.take(MAX_REQUEST))?;
    stream.write_all(&serde_json::to_vec(&reply(request))?)
}
