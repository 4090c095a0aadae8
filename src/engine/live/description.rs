//! What a server says of itself. Replies are read into these fields, and nothing else is kept.

use crate::engine::id::EngineId;
use crate::pair::{Method, TreeShape};

/// What holds for every server of one engine.
#[derive(Debug)]
pub struct Terms {
    pub engine: EngineId,
    /// Whether this is the name that it reports when it runs the method.
    pub spells: fn(Method, &str) -> bool,
    /// The flag without which it reports no method, and never takes a draft for an EAGLE head.
    pub method_flag: Option<&'static str>,
    /// If not, it drafts only chains.
    pub drafts_trees: bool,
    pub context_length_flag: &'static str,
    pub draft_quantisation_flag: &'static str,
    /// Those that change what is drafted or written, in a way that the embedded runtime lacks.
    pub unfollowed_flags: &'static [&'static str],
    pub advice: Advice,
}

/// What a finding about one of its servers tells the operator to do.
#[derive(Debug)]
pub struct Advice {
    /// To get counters for each request.
    pub for_own_counters: &'static str,
    /// To get counters for the whole server.
    pub for_shared_counters: &'static str,
    /// The setting with which it reports its models and how it verifies, if it needs one.
    pub for_a_full_report: Option<&'static str>,
    /// The settings that could make it accept wrong tokens without reporting so.
    pub lossy_settings: &'static str,
    pub draft_length_flag: &'static str,
}

impl Advice {
    pub const GENERAL: Self = Self {
        for_own_counters: "make it count each request",
        for_shared_counters: "test it while it is idle",
        for_a_full_report: None,
        lossy_settings: "a setting that relaxes acceptance",
        draft_length_flag: "a draft length of",
    };
}

/// A part is absent where the server does not report it.
#[derive(Clone, Debug)]
pub struct Description {
    pub terms: &'static Terms,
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
    /// Whether it says that its drafts change in length as it runs.
    pub adapts_tree: bool,
    /// A setting with which it accepts tokens that the target would not have chosen.
    pub lossy_setting: Option<String>,
    /// Whether it reports every setting that could do so.
    pub reports_verification: bool,
    /// Why it verifies greedily whatever a request asks for, if its settings show that.
    pub verifies_greedily: Option<String>,
    pub device: Option<String>,
    /// Whether an absent dtype or quantisation means that it follows the files.
    pub reports_precision: bool,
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

/// What a server read from the target's file.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub hidden: usize,
    pub vocab: usize,
    pub parameters: u64,
    pub bytes: Option<u64>,
    pub end_token: Option<String>,
}

impl Description {
    pub fn engine(&self) -> EngineId {
        self.terms.engine
    }

    /// How the two targets are stored or run, ours first, if they are seen to differ in that.
    pub fn other_precision(&self, other: &Self) -> Option<[String; 2]> {
        let differing = |part: fn(&Self) -> Option<String>| {
            Some([part(self)?, part(other)?]).filter(|[a, b]| a != b)
        };
        let scheme = |d: &Self| {
            d.reports_precision.then(|| {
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

    pub fn blank(terms: &'static Terms) -> Self {
        Self {
            terms,
            release: None,
            target: None,
            draft: None,
            sizes: None,
            speculates: None,
            why_not_speculating: String::new(),
            method: None,
            tree: None,
            adapts_tree: false,
            lossy_setting: None,
            reports_verification: false,
            verifies_greedily: None,
            device: None,
            reports_precision: false,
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
    pub fn new(name: Option<String>, revision: Option<String>) -> Option<Self> {
        name.map(|name| Self { name, revision })
    }
}
