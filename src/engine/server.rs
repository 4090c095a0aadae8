//! A running server, of any engine in the list. We read and generate, and change nothing.

use std::time::{Duration, Instant};

use serde::Deserialize;

use super::list::ENGINES;
use super::live::{
    Address, Client, Completion, Description, Http, Likeliest, ModelCard, Request, Snapshot, Window,
};
use crate::error::{Error, ErrorKind, Result};
use crate::support::secrets::publishable;
use crate::support::text::join;

/// An engine updates its counters a moment after it ends a reply.
const COUNTERS_SETTLE_WITHIN: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// To score a prompt an engine may hold the logits of all its tokens, which a full GPU has little room for.
const MOST_SCORED_TOKENS: usize = 512;
/// Of an output whose tokens take a request each.
const MOST_TOKENS_SCORED_SINGLY: usize = 16;

pub struct Server {
    pub description: Description,
    http: Http,
    client: Box<dyn Client>,
}

#[derive(Deserialize)]
struct ModelList {
    data: Vec<ModelCard>,
}

impl Server {
    /// Every request, now and later, must be answered in full within `timeout`.
    pub fn connect(address: &Address, timeout: Duration) -> Result<Self> {
        let http = Http::new(address, timeout)?;
        let mut cards = http.get::<ModelList>("/v1/models")?.data.into_iter();
        let card = cards.find(|card| card.parent.is_none()).unwrap_or_default();
        let client = ENGINES.iter().find_map(|engine| engine.client()?(&card));
        let client = client.ok_or_else(|| unknown_engine(address))?;
        Ok(Self {
            description: client.describe(&http, &card)?,
            http,
            client,
        })
    }

    /// Words of the server's, fit for a finding or a record.
    pub fn quoted(&self, words: &str) -> String {
        publishable(&self.http.quoted(words))
    }

    /// With no special tokens added. Absent if the server has no route for it.
    pub fn tokenize(&self, text: &str) -> Result<Option<Vec<u32>>> {
        self.client.tokenize(&self.http, text)
    }

    /// A request that the server refuses, such as a prompt that is too long, is `ErrorKind::Input`.
    pub fn generate(&self, request: Request) -> Result<Completion> {
        self.client.generate(&self.http, request)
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
        let mut all = match self.client.likeliest(&self.http, prompt, places) {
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
        self.client.snapshot(&self.http)
    }

    /// What the server has done since `before`, where `ours` is all that we have asked of it since.
    pub fn since(&self, before: &Snapshot, ours: &[Completion]) -> Result<Window> {
        let start = Instant::now();
        let mut after = self.snapshot()?;
        while after.lags(before, ours) && start.elapsed() < COUNTERS_SETTLE_WITHIN {
            std::thread::sleep(POLL_INTERVAL);
            after = self.snapshot()?;
        }
        Ok(Window::between(before, &after, ours))
    }
}

fn unknown_engine(address: &Address) -> Error {
    let served = ENGINES.iter().filter(|engine| engine.client().is_some());
    let mut others = Vec::from_iter(served.map(|engine| engine.id()));
    let last = others.pop().expect("the list has one");
    let message = format!("{address} is not {} or {last}", join(others));
    Error::environment(message).help("give the engine's own address, not a router's")
}
