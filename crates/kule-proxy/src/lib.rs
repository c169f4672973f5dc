//! The proxy that all of a run's connections go through. It knows nothing of tasks: it is handed
//! a [`Judge`].
//!
//! Every connection takes one path: `client` parses a `Target` or has it from the `stub`, the `Gate`
//! judges it and gives a `Passage`, and `route` dials a passage and nothing else. Then `tunnel` or
//! `http` carries it.

mod client;
mod error;
mod gate;
mod http;
mod judge;
mod keys;
mod proxy;
mod refusal;
mod route;
mod stub;
mod target;
mod trust;
mod tunnel;

pub use error::ProxyError;
pub use judge::{Answer, Judge, Outcome, Record, checks};
pub use keys::{Key, Secret};
pub use proxy::Proxy;
pub use route::Upstream;
pub use stub::{Loopback, Stub, clash};
pub use trust::{Trusted, provider as crypto_provider, system_bundle};
