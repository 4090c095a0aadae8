//! The one description of a model that the rules and the runtime share.

use super::json::Section;
use crate::finding::Label;
use crate::pair::Method;

#[derive(Clone, Debug)]
pub struct Model {
    /// The part of the config that holds the sizes.
    pub sizes: Section,
    pub kind: Kind,
    pub hidden: usize,
    pub layers: usize,
    pub vocab: usize,
    pub max_positions: Option<usize>,
    pub tied: bool,
    pub quantised: bool,
    /// Absent for a family whose layers we do not know.
    pub block: Option<Block>,
    pub names: Names,
    /// What the model does that the embedded runtime does not.
    pub unsupported: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Language,
    Eagle { fc_bias: bool },
    Eagle3(Eagle3),
}

#[derive(Clone, Debug)]
pub struct Eagle3 {
    /// Rows of the output head.
    pub draft_vocab: usize,
    /// False where the head borrows the target's.
    pub own_head: bool,
    /// The width of one tap, by the config.
    pub tap_width: usize,
    /// Each list of taps in the config, the one in force first.
    pub tap_lists: Vec<TapList>,
    pub fc_bias: bool,
    pub norm_per_tap: bool,
    pub norm_before_fc: bool,
}

#[derive(Clone, Debug)]
pub struct TapList {
    pub key: &'static str,
    pub written: Vec<i64>,
    /// What is added to a written id to get a tap.
    pub offset: i64,
    pub label: Option<Label>,
}

/// A Llama-style decoder layer.
#[derive(Clone, Debug)]
pub struct Block {
    pub intermediate: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
    pub norm_epsilon: f32,
    pub rope_theta: f64,
    pub qkv_bias: bool,
    pub output_bias: bool,
    pub mlp_bias: bool,
    pub qk_norm: bool,
}

/// How this checkpoint spells its tensors.
#[derive(Clone, Debug)]
pub struct Names {
    /// `model.` or nothing.
    pub root: &'static str,
    /// Whether layer 0 is called `midlayer`.
    pub midlayer: bool,
}

impl Names {
    pub const HEAD: &str = "lm_head.weight";

    pub fn top(&self, name: &str) -> String {
        format!("{}{name}", self.root)
    }

    pub fn embedding(&self) -> String {
        self.top("embed_tokens.weight")
    }

    pub fn fc(&self) -> String {
        self.top("fc.weight")
    }

    pub fn in_layer(&self, layer: usize, name: &str) -> String {
        match layer {
            0 if self.midlayer => self.top(&format!("midlayer.{name}")),
            _ => self.top(&format!("layers.{layer}.{name}")),
        }
    }
}

impl Model {
    /// The method that the tensors are made for.
    pub fn method(&self) -> Method {
        match self.kind {
            Kind::Language => Method::Standalone,
            Kind::Eagle { .. } => Method::Eagle,
            Kind::Eagle3(_) => Method::Eagle3,
        }
    }

    pub fn is_head(&self) -> bool {
        !matches!(self.kind, Kind::Language)
    }

    pub fn eagle3(&self) -> Option<&Eagle3> {
        match &self.kind {
            Kind::Eagle3(head) => Some(head),
            _ => None,
        }
    }

    /// How many tokens it can propose.
    pub fn output_vocab(&self) -> usize {
        self.eagle3().map_or(self.vocab, |head| head.draft_vocab)
    }
}

impl TapList {
    pub fn taps(&self) -> Vec<i64> {
        self.written.iter().map(|id| id + self.offset).collect()
    }
}

impl Eagle3 {
    pub fn default_taps(target_layers: usize) -> Vec<i64> {
        let layers = target_layers as i64;
        vec![2, layers / 2, layers - 3]
    }

    /// The target layers whose inputs the head reads. They may be out of range.
    pub fn taps(&self, target_layers: usize) -> Vec<i64> {
        (self.tap_lists.first()).map_or_else(|| Self::default_taps(target_layers), TapList::taps)
    }

    pub fn tap_count(&self) -> usize {
        self.tap_lists.first().map_or(3, |list| list.written.len())
    }
}
