//! One engine's routes and fields.

use serde::Deserialize;
use serde_json::Value;

use super::completion::{Completion, Request};
use super::counters::Snapshot;
use super::description::Description;
use super::http::Http;
use crate::error::Result;

/// How many of the likeliest tokens are asked for. vLLM gives up to 20.
pub const LIKELIEST_TOKENS: usize = 10;

/// The likeliest tokens at one place with their log probabilities, the best first. Empty if the
/// server gives none.
pub type Likeliest = Vec<(u32, f64)>;

pub trait Client: Send + Sync {
    fn describe(&self, http: &Http, card: &ModelCard) -> Result<Description>;
    fn tokenize(&self, http: &Http, text: &str) -> Result<Option<Vec<u32>>>;
    fn generate(&self, http: &Http, request: Request) -> Result<Completion>;
    /// After each of the last `places` tokens of `prompt`, in any order within a place. Empty if the
    /// engine does not give them all.
    fn likeliest(&self, http: &Http, prompt: &[u32], places: usize) -> Result<Vec<Likeliest>>;
    fn snapshot(&self, http: &Http) -> Result<Snapshot>;
}

/// An entry of `/v1/models`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelCard {
    pub id: String,
    pub owned_by: Option<String>,
    pub root: Option<String>,
    /// Present for an adapter.
    pub parent: Option<String>,
    pub max_model_len: Option<usize>,
    /// Each engine has its own keys here.
    pub meta: Value,
}

/// Absent if the server has no `/tokenize`.
pub fn tokenize(http: &Http, body: &Value) -> Result<Option<Vec<u32>>> {
    #[derive(Deserialize)]
    struct Reply {
        tokens: Vec<u32>,
    }
    let reply: Option<Reply> = http.optional("/tokenize", Some(body))?;
    Ok(reply.map(|reply| reply.tokens))
}

/// Absent if the server has no `/version`.
pub fn release(http: &Http) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Reply {
        version: String,
    }
    let reply: Option<Reply> = http.optional("/version", None)?;
    Ok(reply.map(|reply| reply.version))
}

/// The last `places` of what an engine gave for a prompt's own tokens and then for its output.
pub fn last_places(mut all: Vec<Likeliest>, places: usize) -> Vec<Likeliest> {
    all.len()
        .checked_sub(places)
        .map_or_else(Vec::new, |first| all.split_off(first))
}
