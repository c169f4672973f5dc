//! The name stub, for programs that ignore proxy variables.
//!
//! Each name that is looked up gets a local address of its own, with listeners on it. The address
//! that a client dials then tells the name. No query leaves the machine, and none is judged: the
//! connection is.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::sync::Arc;

use kule_policy::HostName;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use tokio::net::UdpSocket;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Record;
use crate::gate::Gate;
use crate::target::{HTTP_PORT, HTTPS_PORT, Target};

/// The sandbox's loopback.
pub trait Loopback: Send + Sync + 'static {
    /// An address that nothing else has been given.
    fn new_address(&self) -> Ipv4Addr;

    fn listen(&self, address: SocketAddrV4) -> io::Result<TcpListener>;
}

pub struct Stub {
    /// Where the sandbox sends its queries.
    pub socket: std::net::UdpSocket,
    pub loopback: Arc<dyn Loopback>,
}

const USUAL_PORTS: [u16; 3] = [22, HTTP_PORT, HTTPS_PORT];
/// Past this, the oldest name loses its listeners, and gets new ones when it is next looked up.
const MAX_NAMES: usize = 512;
/// Short, so that a new rule's port soon gets its listener.
const TTL_SECONDS: u32 = 5;

struct Names {
    gate: Arc<Gate>,
    loopback: Arc<dyn Loopback>,
    known: HashMap<HostName, Name>,
    oldest_first: VecDeque<HostName>,
}

struct Name {
    address: Ipv4Addr,
    /// Each port that has been tried. Dropping its guard closes the listener.
    ports: HashMap<u16, DropGuard>,
}

pub(crate) async fn serve(gate: Arc<Gate>, Stub { socket, loopback }: Stub) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let socket = UdpSocket::from_std(socket)?;
    let mut names = Names { gate, loopback, known: HashMap::new(), oldest_first: VecDeque::new() };
    let mut query = [0; 1500];
    loop {
        if let Ok((length, client)) = socket.recv_from(&mut query).await
            && let Some(reply) = reply(&query[..length], |host| names.address_of(host))
        {
            let _ = socket.send_to(&reply, client).await;
        }
    }
}

/// A name has one IPv4 address, and no other record.
fn reply(query: &[u8], mut address_of: impl FnMut(HostName) -> Ipv4Addr) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok().filter(|query| !query.has_flags(PacketFlag::RESPONSE))?;
    let [question] = &query.questions[..] else { return None };
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());
    let host =
        question.qname.to_string().parse::<HostName>().ok().filter(|host| host.ip().is_none());
    match host.as_ref().and_then(|host| Some((host, host.as_str().rsplit('.').next()?))) {
        None | Some((_, "invalid")) => *reply.rcode_mut() = RCODE::NameError,
        Some(_) if question.qtype != QTYPE::TYPE(TYPE::A) => {}
        Some((host, top)) => {
            let address =
                if top == "localhost" { Ipv4Addr::LOCALHOST } else { address_of(host.clone()) };
            reply.answers.push(ResourceRecord::new(
                question.qname.clone(),
                CLASS::IN,
                TTL_SECONDS,
                RData::A(address.into()),
            ));
        }
    }
    reply.build_bytes_vec_compressed().ok()
}

impl Names {
    fn address_of(&mut self, host: HostName) -> Ipv4Addr {
        if !self.known.contains_key(&host) {
            self.oldest_first.push_back(host.clone());
            let oldest = (self.oldest_first.len() > MAX_NAMES)
                .then(|| self.oldest_first.pop_front())
                .flatten();
            oldest.and_then(|oldest| self.known.remove(&oldest));
        }
        let name = self.known.entry(host.clone()).or_insert_with(|| Name {
            address: self.loopback.new_address(),
            ports: HashMap::new(),
        });
        for port in USUAL_PORTS.into_iter().chain(self.gate.judge.ports_of(&host)) {
            name.ports.entry(port).or_insert_with(|| {
                let closed = CancellationToken::new();
                match self.loopback.listen(SocketAddrV4::new(name.address, port)) {
                    Ok(listener) => {
                        let accept = crate::proxy::accept(
                            self.gate.clone(),
                            listener,
                            Some(Target { host: host.clone(), port }),
                        );
                        self.gate.spawn(closed.clone().run_until_cancelled_owned(accept));
                    }
                    Err(error) => self.gate.judge.record(clash(&host, port, &error)),
                }
                closed.drop_guard()
            });
        }
        name.address
    }
}

/// The record of a port on which Kule cannot listen for a host.
pub fn clash(host: &HostName, port: u16, error: &io::Error) -> Record {
    let detail = match error.kind() {
        io::ErrorKind::AddrInUse => {
            format!("the task's own server has port {port}, so connections to it go there")
        }
        _ => format!("cannot listen for it in the task: {error}"),
    };
    Record::failed(host.as_str(), port, detail)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_reply_is_small_and_answers_its_query(name in prop::collection::vec(prop_oneof![0..8_u8, 97..100_u8, any::<u8>()], 0..300)) {
            let query = [&[7, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0], &name[..], &[0, 0, 1, 0, 1]].concat();
            if let Some(reply) = super::reply(&query, |_| [127, 64, 0, 1].into()) {
                prop_assert!(reply.starts_with(&[7, 7]) && reply.len() <= 512);
            }
        }
    }
}
