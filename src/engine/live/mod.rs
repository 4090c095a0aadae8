//! A client for a running SGLang, vLLM or llama.cpp. It reads and generates, and changes nothing.

mod address;
mod completion;
mod counters;
mod description;
mod http;
mod llama_cpp;
mod sglang;
mod vllm;

use std::time::{Duration, Instant};

use serde::Deserialize;

pub use address::Address;
pub use completion::{Completion, Sampling, Speculation};
pub use counters::{Snapshot, Window};
pub use description::{Description, Family, Served, Sizes};

use self::completion::Request;
use self::http::Http;
use crate::error::{Error, Result};
use crate::support::secrets::publishable;

/// An engine updates its counters a moment after it ends a reply.
const COUNTERS_SETTLE_WITHIN: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How many of the likeliest tokens are asked for. vLLM gives up to 20.
const LIKELIEST_TOKENS: usize = 10;

pub struct Server {
    pub description: Description,
    http: Http,
    dialect: Box<dyn Dialect>,
}

/// One engine's routes and fields.
trait Dialect: Send + Sync {
    fn describe(&self, http: &Http, card: &ModelCard) -> Result<Description>;
    fn tokenize(&self, http: &Http, text: &str) -> Result<Option<Vec<u32>>>;
    fn generate(&self, http: &Http, request: Request) -> Result<Completion>;
    fn likeliest(&self, http: &Http, prompt: &[u32]) -> Result<Vec<(u32, f64)>>;
    fn snapshot(&self, http: &Http) -> Result<Snapshot>;
}

#[derive(Deserialize)]
struct ModelList {
    data: Vec<ModelCard>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModelCard {
    id: String,
    owned_by: Option<String>,
    root: Option<String>,
    /// Present for an adapter.
    parent: Option<String>,
    max_model_len: Option<usize>,
    meta: Option<llama_cpp::Meta>,
}

#[derive(Deserialize)]
struct Tokens {
    tokens: Vec<u32>,
}

impl Server {
    /// Every request, now and later, must be answered in full within `timeout`.
    pub fn connect(address: &Address, timeout: Duration) -> Result<Self> {
        let http = Http::new(address, timeout)?;
        let mut cards = http.get::<ModelList>("/v1/models")?.data.into_iter();
        let card = cards.find(|card| card.parent.is_none()).unwrap_or_default();
        let dialect: Box<dyn Dialect> = match family(&http, &card)? {
            Family::Sglang => Box::new(sglang::Sglang),
            Family::Vllm => Box::new(vllm::Vllm {
                model: card.id.clone(),
            }),
            Family::LlamaCpp => Box::new(llama_cpp::LlamaCpp),
        };
        Ok(Self {
            description: dialect.describe(&http, &card)?,
            http,
            dialect,
        })
    }

    /// Words of the server's, fit for a finding or a record.
    pub fn quoted(&self, words: &str) -> String {
        publishable(&self.http.quoted(words))
    }

    /// With no special tokens added. Absent if the server has no route for it.
    pub fn tokenize(&self, text: &str) -> Result<Option<Vec<u32>>> {
        self.dialect.tokenize(&self.http, text)
    }

    /// A request that the server refuses, such as a prompt that is too long, is `ErrorKind::Input`.
    pub fn generate(
        &self,
        prompt: &[u32],
        max_new_tokens: usize,
        sampling: Sampling,
    ) -> Result<Completion> {
        let request = Request {
            prompt,
            max_new_tokens,
            sampling,
        };
        self.dialect.generate(&self.http, request)
    }

    /// The likeliest tokens after `prompt`, with their log probabilities.
    pub fn likeliest(&self, prompt: &[u32]) -> Result<Vec<(u32, f64)>> {
        self.dialect.likeliest(&self.http, prompt)
    }

    /// To be taken while none of our requests is running.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.dialect.snapshot(&self.http)
    }

    /// What the server has done since `before`, where `ours` is all that we have asked of it since.
    pub fn since(&self, before: &Snapshot, ours: &[Completion]) -> Result<Window> {
        let (start, mut after) = (Instant::now(), self.snapshot()?);
        while after.lags(before, ours) && start.elapsed() < COUNTERS_SETTLE_WITHIN {
            std::thread::sleep(POLL_INTERVAL);
            after = self.snapshot()?;
        }
        Ok(Window::between(before, &after, ours))
    }
}

fn family(http: &Http, card: &ModelCard) -> Result<Family> {
    match card.owned_by.as_deref() {
        Some("sglang") => Ok(Family::Sglang),
        Some("vllm") => Ok(Family::Vllm),
        Some("llamacpp") => Ok(Family::LlamaCpp),
        _ => {
            let message = format!("{} is not SGLang, vLLM or llama.cpp", http.address);
            Err(Error::environment(message).help("give the engine's own address, not a router's"))
        }
    }
}
