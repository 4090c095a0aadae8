//! What a server says of itself. Replies are read into these fields, and nothing else is kept.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::EngineId;
use crate::pair::{Method, TreeShape};

/// A serving engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Sglang,
    Vllm,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
}

/// A part is absent where the server does not report it.
#[derive(Clone, Debug)]
pub struct Description {
    pub family: Family,
    pub release: Option<String>,
    pub target: Option<Served>,
    pub draft: Option<Served>,
    pub sizes: Option<Sizes>,
    /// Whether it is set up to speculate. Only its counters prove that it does.
    pub speculates: Option<bool>,
    /// What it shows of the cause, if it does not.
    pub why_not_speculating: String,
    /// In the engine's own spelling.
    pub method: Option<String>,
    pub tree: Option<TreeShape>,
    /// A setting with which it accepts tokens that the target would not have chosen.
    pub lossy_setting: Option<String>,
    /// Whether it reports every setting that could do so.
    pub reports_verification: bool,
    /// Why it verifies greedily whatever a request asks for, if its settings show that.
    pub verifies_greedily: Option<String>,
    pub device: Option<String>,
    pub dtype: Option<String>,
    pub cache_dtype: Option<String>,
    pub quantisation: Option<String>,
    pub draft_quantisation: Option<String>,
    pub context_length: Option<usize>,
    /// Requests that it decodes together.
    pub most_requests: Option<usize>,
}

/// A model, as it was named to the server.
#[derive(Clone, Debug)]
pub struct Served {
    /// A repository, or a path on the server's machine.
    pub name: String,
    pub revision: Option<String>,
}

/// What llama.cpp reads from the target's file.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub hidden: usize,
    pub vocab: usize,
    pub parameters: u64,
    pub bytes: Option<u64>,
    pub end_token: Option<String>,
}

impl Family {
    /// Absent for an engine whose releases the audit has no rules for.
    pub fn product(self) -> Option<EngineId> {
        match self {
            Self::Sglang => Some(EngineId::Sglang),
            Self::Vllm => Some(EngineId::Vllm),
            Self::LlamaCpp => None,
        }
    }

    /// Whether `spelling` is what this engine reports when it runs `method`.
    pub fn spells(self, method: Method, spelling: &str) -> bool {
        match (self, method) {
            (Self::Sglang, Method::Nextn) if spelling == "EAGLE" => true,
            (Self::Vllm, Method::Nextn) => spelling.ends_with("mtp"),
            (Self::LlamaCpp, Method::Standalone) => spelling == "draft-simple",
            (Self::LlamaCpp, _) => spelling.trim_start_matches("draft-").parse() == Ok(method),
            _ => spelling.parse() == Ok(method),
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.product() {
            Some(product) => product.fmt(f),
            None => f.write_str("llama.cpp"),
        }
    }
}

impl Description {
    /// vLLM does so only where it reports its dtype.
    pub fn reports_quantisation(&self) -> bool {
        self.family == Family::Sglang || self.dtype.is_some()
    }

    /// How the two targets are stored or run, ours first, if they are seen to differ in that.
    pub fn other_precision(&self, other: &Self) -> Option<[String; 2]> {
        let differing = |part: fn(&Self) -> Option<String>| {
            Some([part(self)?, part(other)?]).filter(|[a, b]| a != b)
        };
        let scheme = |d: &Self| {
            d.reports_quantisation().then(|| {
                d.quantisation
                    .clone()
                    .unwrap_or("no quantisation".to_owned())
            })
        };
        differing(|d| d.dtype.clone())
            .or(differing(scheme))
            .or(differing(|d| {
                Some(format!("a KV cache dtype of {}", d.cache_dtype.as_ref()?))
            }))
            .or(differing(|d| {
                Some(format!("{} bytes of weights", d.sizes.as_ref()?.bytes?))
            }))
    }

    pub(super) fn blank(family: Family) -> Self {
        Self {
            family,
            release: None,
            target: None,
            draft: None,
            sizes: None,
            speculates: None,
            why_not_speculating: String::new(),
            method: None,
            tree: None,
            lossy_setting: None,
            reports_verification: false,
            verifies_greedily: None,
            device: None,
            dtype: None,
            cache_dtype: None,
            draft_quantisation: None,
            quantisation: None,
            context_length: None,
            most_requests: None,
        }
    }
}

impl Served {
    pub(super) fn new(name: Option<String>, revision: Option<String>) -> Option<Self> {
        name.map(|name| Self { name, revision })
    }
}
