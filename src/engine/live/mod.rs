//! A client for a running SGLang, vLLM or llama.cpp. It reads and generates, and changes nothing.

mod address;
mod completion;
mod counters;
mod description;
mod http;
mod llama_cpp;
mod sglang;
mod speculation;
mod vllm;

use std::time::{Duration, Instant};

use serde::Deserialize;

pub use address::Address;
pub use completion::{Completion, Request, Sampling};
pub use counters::{Snapshot, Window};
pub use description::{Description, Family, Served, Sizes};
pub use speculation::Speculation;

use self::http::Http;
use crate::error::{Error, ErrorKind, Result};
use crate::support::secrets::publishable;

/// An engine updates its counters a moment after it ends a reply.
const COUNTERS_SETTLE_WITHIN: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How many of the likeliest tokens are asked for. vLLM gives up to 20.
const LIKELIEST_TOKENS: usize = 10;
/// To score a prompt vLLM holds the logits of all its tokens, which a full GPU has little room for.
const MOST_SCORED_TOKENS: usize = 512;
/// Of an output whose tokens take a request each.
const MOST_TOKENS_SCORED_SINGLY: usize = 16;

/// The likeliest tokens at one place with their log probabilities, the best first. Empty if the
/// server gives none.
pub type Likeliest = Vec<(u32, f64)>;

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
    /// After each of the last `places` tokens of `prompt`, in any order within a place. Empty if the
    /// engine does not give them all.
    fn likeliest(&self, http: &Http, prompt: &[u32], places: usize) -> Result<Vec<Likeliest>>;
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
    pub fn generate(&self, request: Request) -> Result<Completion> {
        self.dialect.generate(&self.http, request)
    }

    pub fn likeliest(&self, prompt: &[u32]) -> Result<Likeliest> {
        Ok(self.likeliest_at(prompt, 1)?.pop().unwrap_or_default())
    }

    /// At the places of the first tokens of `output`: as many as can be had cheaply.
    pub fn likeliest_along(&self, prompt: &[u32], output: &[u32]) -> Result<Vec<Likeliest>> {
        let before = |place: usize| [prompt, &output[..place]].concat();
        let singly = output.len().min(MOST_TOKENS_SCORED_SINGLY);
        let places = output
            .len()
            .min(MOST_SCORED_TOKENS.saturating_sub(prompt.len()));
        if places >= singly.max(1) {
            let all = self.likeliest_at(&before(places - 1), places)?;
            if !all.is_empty() {
                return Ok(all);
            }
        }
        (0..singly)
            .map(|place| self.likeliest(&before(place)))
            .collect()
    }

    fn likeliest_at(&self, prompt: &[u32], places: usize) -> Result<Vec<Likeliest>> {
        let mut all = match self.dialect.likeliest(&self.http, prompt, places) {
            // Some launch flags and methods rule log probabilities out.
            Err(refusal) if refusal.kind == ErrorKind::Input => Vec::new(),
            other => other?,
        };
        for likeliest in &mut all {
            likeliest.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        Ok(all)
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

/// The last `places` of what an engine gave for a prompt's own tokens and then for its output.
fn last_places(mut all: Vec<Likeliest>, places: usize) -> Vec<Likeliest> {
    (all.len().checked_sub(places)).map_or_else(Vec::new, |first| all.split_off(first))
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
