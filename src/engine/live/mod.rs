//! What the engines' clients share: requests, replies, counters, and a server's account of itself.

mod address;
mod client;
mod completion;
mod counters;
mod description;
mod http;
mod speculation;

pub use address::Address;
pub use client::{Client, Likeliest, ModelCard};
pub(super) use client::{LIKELIEST_TOKENS, last_places, release, tokenize};
pub(super) use completion::Arrival;
pub use completion::{Completion, Request, Sampling};
pub(super) use counters::{Drafting, Metrics};
pub use counters::{Snapshot, Window};
pub use description::{Advice, Description, Served, Sizes, Terms};
pub(super) use http::Http;
pub use speculation::Speculation;
pub(super) use speculation::{Counters, reached};
