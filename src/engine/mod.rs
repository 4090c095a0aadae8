//! A module per serving engine: from flags and files to the settings that a release will use.
//! What changed when is in each engine's `releases.rs` and its tables, and nowhere else.

pub mod chat;
mod effective;
mod flags;
mod known_flags;
pub mod launch;
pub mod live;
mod release;
pub mod sglang;
mod skip_lists;
pub mod vllm;

use std::fmt;

pub use effective::{Effective, dtype_in_full};
pub use flags::Flags;
pub use release::{Span, Version};

use self::effective::stated_dtype;
use self::flags::Spellings;
use self::release::Capabilities;
use crate::checkpoint::{Checkpoint, Model};
use crate::pair::{EngineTable, Pair, Reference};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineId {
    Sglang,
    Vllm,
}

/// One release of an engine, started with these flags.
#[derive(Clone, Debug)]
pub struct Release {
    pub product: EngineId,
    /// As named; it may be newer than any that we know.
    pub version: Version,
    pub flags: Flags,
}

/// A pair whose two sides could both be described.
#[derive(Clone, Copy)]
pub struct Models<'a> {
    pub pair: &'a Pair,
    pub target_files: &'a Checkpoint,
    pub draft_files: &'a Checkpoint,
    pub target: &'a Model,
    pub draft: &'a Model,
}

impl EngineId {
    pub const ALL: [Self; 2] = [Self::Sglang, Self::Vllm];

    pub fn named(name: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|product| product.to_string().eq_ignore_ascii_case(name.trim()))
    }

    /// The oldest and the newest.
    pub fn known_releases(self) -> (Version, Version) {
        match self {
            Self::Sglang => sglang::releases::KNOWN,
            Self::Vllm => vllm::releases::KNOWN,
        }
    }

    /// Each known release in which a rule may differ from the one before, oldest first.
    pub fn releases(self) -> Vec<Version> {
        match self {
            Self::Sglang => sglang::releases::all(),
            Self::Vllm => vllm::releases::all(),
        }
    }

    /// Started with no flags.
    pub fn newest(self) -> Release {
        Release {
            product: self,
            version: self.known_releases().1,
            flags: Flags::default(),
        }
    }

    fn capabilities(self) -> Capabilities {
        Capabilities(match self {
            Self::Sglang => include_str!("sglang/capabilities.tsv"),
            Self::Vllm => include_str!("vllm/capabilities.tsv"),
        })
    }

    fn spellings(self) -> Spellings {
        match self {
            Self::Sglang => sglang::flags::SPELLINGS,
            Self::Vllm => vllm::flags::SPELLINGS,
        }
    }
}

impl fmt::Display for EngineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sglang => "SGLang",
            Self::Vllm => "vLLM",
        })
    }
}

impl Release {
    /// The error says why there are no rules for this engine.
    pub fn of(engine: &EngineTable) -> Result<Self, String> {
        let product = EngineId::named(&engine.name).ok_or("it knows SGLang and vLLM")?;
        let (oldest, newest) = product.known_releases();
        let version = match Self::stated(engine) {
            None => newest,
            Some(text) => Version::parse(text).ok_or(format!("`{text}` is no release's number"))?,
        };
        if version < oldest {
            return Err(format!("it knows {product} from {oldest} to {newest}"));
        }
        Ok(Self {
            product,
            version,
            flags: Flags::parse(product, &engine.args, &engine.env),
        })
    }

    /// That of the pair's engine, if there are rules for it.
    pub fn named_by(pair: &Pair) -> Option<Self> {
        Self::of(pair.intent.engine.as_ref()?).ok()
    }

    /// Absent where the newest is only assumed.
    pub fn stated(engine: &EngineTable) -> Option<&str> {
        engine.version.as_deref().filter(|text| *text != "latest")
    }

    pub fn is_newer_than_the_tables(&self) -> bool {
        self.version > self.product.known_releases().1
    }

    /// Whether its transformers holds each key of a config to a type.
    pub fn checks_config_types(&self) -> bool {
        self.has(match self.product {
            EngineId::Sglang => sglang::releases::STRICT_CONFIGS,
            EngineId::Vllm => vllm::releases::STRICT_CONFIGS,
        })
    }

    pub fn has(&self, span: Span) -> bool {
        span.holds(self.version)
    }

    /// The releases in which `name` has this capability, if any do.
    pub fn span(&self, capability: &str, name: &str) -> Option<Span> {
        self.product.capabilities().span(capability, name)
    }

    pub fn can(&self, capability: &str, name: &str) -> bool {
        self.span(capability, name)
            .is_some_and(|span| self.has(span))
    }

    pub fn effective(&self, models: Models) -> Effective {
        match self.product {
            EngineId::Sglang => sglang::effective(self, models),
            EngineId::Vllm => vllm::effective(self, models),
        }
    }

    /// Which workers the release has, and which of them it prefers.
    pub fn workers(&self) -> &'static str {
        let table: &[(Span, &str)] = match self.product {
            EngineId::Sglang => &sglang::releases::WORKERS,
            EngineId::Vllm => &vllm::releases::RUNNERS,
        };
        let mut current = table.iter().filter(|(span, _)| self.has(*span));
        current
            .next_back()
            .map_or("V1 alone", |(_, workers)| workers)
    }

    fn applied(&self) -> String {
        self.version
            .min(self.product.known_releases().1)
            .to_string()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.product, self.version)
    }
}

impl<'a> Models<'a> {
    pub fn new(pair: &'a Pair, target: &'a Checkpoint, draft: &'a Checkpoint) -> Option<Self> {
        Some(Self {
            pair,
            target_files: target,
            draft_files: draft,
            target: target.model.as_ref()?,
            draft: draft.model.as_ref()?,
        })
    }

    pub fn target_class(&self) -> &'a str {
        self.target_files.architecture().unwrap_or("none")
    }

    pub fn draft_ships(&self, tensor: &str) -> bool {
        (self.draft_files.tensors.as_ref()).is_some_and(|tensors| tensors.get(tensor).is_some())
    }

    pub fn is_speculators(&self) -> bool {
        (self.draft_files.config.as_ref()).is_some_and(|c| c.get("speculators_config").is_some())
    }

    /// Such a draft overflows in float16.
    pub fn is_bfloat16_dflash(&self) -> bool {
        self.draft.dflash().is_some()
            && stated_dtype(self.draft_files, self.draft).is_some_and(|dtype| dtype == "bfloat16")
    }

    pub fn is_latent(&self) -> bool {
        (self.draft.block.as_ref()).is_some_and(|block| block.latent.is_some())
    }

    /// The model that the draft is loaded from.
    pub fn draft_reference(&self) -> &'a Reference {
        self.pair.draft.as_ref().unwrap_or(&self.pair.target)
    }
}

fn revision_of(reference: &Reference) -> Option<String> {
    match reference {
        Reference::Hub { revision, .. } => Some(revision.as_deref().unwrap_or("main").to_owned()),
        Reference::Folder { .. } => None,
    }
}

fn scheme_of(checkpoint: &Checkpoint) -> Option<String> {
    Some(checkpoint.quantisation.as_ref()?.scheme.clone())
}
