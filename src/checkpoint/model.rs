//! The one description of a model that the rules and the runtime share.

use super::head::{Bundle, Dflash, Mtp, TapHead};
use super::json::Section;
use crate::pair::Method;

#[derive(Clone, Debug)]
pub struct Model {
    /// The part of the config that holds the sizes.
    pub sizes: Section,
    pub kind: Kind,
    /// The `model_type` of the decoder, or nothing.
    pub family: String,
    pub hidden: usize,
    pub layers: usize,
    pub vocab: usize,
    pub max_positions: Option<usize>,
    pub tied: bool,
    pub quantised: bool,
    pub familiarity: Familiarity,
    /// Absent where we do not know what is inside a layer.
    pub block: Option<Block>,
    pub names: Names,
    /// What the model does that the embedded runtime does not.
    pub unsupported: Vec<String>,
    /// Config keys that seem to change the forward pass, and that we do not know.
    pub unknown_switches: Vec<(Section, String)>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Language,
    Eagle(Eagle),
    Eagle3(TapHead),
    Dflash(Dflash),
    Mtp(Mtp),
    Compiled(Bundle),
}

#[derive(Clone, Copy, Debug)]
pub struct Eagle {
    pub fc_bias: bool,
    /// The authors' heads have neither norm.
    pub first_norm: bool,
    pub last_norm: bool,
}

/// How far the config is one that we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Familiarity {
    Known,
    /// A known family under another class, which may have tensors of its own.
    OtherClass,
    Unknown,
}

/// A decoder layer: Llama's, but for what is set here.
#[derive(Clone, Debug)]
pub struct Block {
    pub intermediate: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
    pub norm_epsilon: f32,
    pub rope_theta: f64,
    pub rope_scaling: Option<RopeScaling>,
    /// For each layer, how many positions a row sees, where that is not all of them.
    pub windows: Vec<Option<usize>>,
    pub qkv_bias: bool,
    pub output_bias: bool,
    pub mlp_bias: bool,
    pub qk_norm: bool,
    /// `q_proj` also gives a gate for each value of the output.
    pub output_gate: bool,
    pub latent: Option<Latent>,
    pub experts: Option<Experts>,
}

/// How RoPE's frequencies are lowered for a longer context. Bounds are given in the turns that a
/// frequency makes over the original context: slower ones are divided by `factor`, faster ones kept.
#[derive(Clone, Copy, Debug)]
pub enum RopeScaling {
    Linear {
        factor: f64,
    },
    Llama3 {
        factor: f64,
        original_positions: f64,
        slow_turns: f64,
        fast_turns: f64,
    },
    Yarn(Yarn),
}

#[derive(Clone, Copy, Debug)]
pub struct Yarn {
    pub factor: f64,
    pub original_positions: f64,
    pub slow_turns: f64,
    pub fast_turns: f64,
    /// Whether the bounds are moved outwards to whole frequencies.
    pub whole_bounds: bool,
    /// What queries and keys are both multiplied by.
    pub gain: f64,
}

/// DeepSeek's multi-head latent attention.
#[derive(Clone, Copy, Debug)]
pub struct Latent {
    pub query_rank: Option<usize>,
    pub kv_rank: usize,
    pub plain_dim: usize,
    pub rope_dim: usize,
    pub value_dim: usize,
    /// The width of the keys of sparse attention's indexer.
    pub index_dim: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Experts {
    pub count: usize,
    /// How many a token goes through.
    pub active: usize,
    /// Whether their weights are made to add up to 1.
    pub renormalise: bool,
    /// The layers that have one MLP in place of experts.
    pub dense_layers: Vec<usize>,
    pub width: usize,
    /// DeepSeek's experts that every token goes through, as a number of them.
    pub shared: usize,
    /// Qwen's one such expert, which has a gate, by its width.
    pub gated_shared: Option<usize>,
    pub router_bias: bool,
    /// Stored as two tensors for all the experts.
    pub fused: bool,
}

/// How this checkpoint spells its tensors.
#[derive(Clone, Debug)]
pub struct Names {
    /// What comes before `layers.`, such as `model.`.
    pub root: String,
    /// What the embedding is called under the root.
    pub embedding: &'static str,
    /// Whether layer 0 is called `midlayer`.
    pub midlayer: bool,
}

impl Block {
    pub fn experts_in(&self, layer: usize) -> Option<&Experts> {
        (self.experts.as_ref()).filter(|experts| !experts.dense_layers.contains(&layer))
    }
}

impl Names {
    pub const HEAD: &str = "lm_head.weight";

    pub fn top(&self, name: &str) -> String {
        format!("{}{name}", self.root)
    }

    pub fn embedding(&self) -> String {
        self.top(self.embedding)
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

    /// The layer that a tensor is in, and its name there.
    pub fn layer_of<'a>(&self, tensor: &'a str) -> Option<(usize, &'a str)> {
        let within = tensor.strip_prefix(&self.root)?.strip_prefix("layers.")?;
        let (layer, name) = within.split_once('.')?;
        Some((layer.parse().ok()?, name))
    }
}

impl Model {
    /// The method that the tensors are made for.
    pub fn method(&self) -> Method {
        match self.kind {
            Kind::Language => Method::Standalone,
            Kind::Eagle(_) => Method::Eagle,
            Kind::Eagle3(_) | Kind::Compiled(_) => Method::Eagle3,
            Kind::Dflash(_) => Method::Dflash,
            Kind::Mtp(_) => Method::Nextn,
        }
    }

    pub fn is_head(&self) -> bool {
        !matches!(self.kind, Kind::Language)
    }

    pub fn eagle3(&self) -> Option<&TapHead> {
        match &self.kind {
            Kind::Eagle3(head) => Some(head),
            _ => None,
        }
    }

    pub fn dflash(&self) -> Option<&Dflash> {
        match &self.kind {
            Kind::Dflash(dflash) => Some(dflash),
            _ => None,
        }
    }

    pub fn bundle(&self) -> Option<&Bundle> {
        match &self.kind {
            Kind::Compiled(bundle) => Some(bundle),
            _ => None,
        }
    }

    /// What EAGLE3 and DFlash have in common.
    pub fn tap_head(&self) -> Option<&TapHead> {
        self.eagle3().or(self.dflash().map(|dflash| &dflash.head))
    }

    /// The rows of its output head, for a kind whose vocabulary may be reduced.
    pub fn draft_vocab(&self) -> Option<usize> {
        let of_head = self.tap_head().map(|head| head.draft_vocab);
        of_head.or(self.bundle().map(|bundle| bundle.draft_vocab))
    }

    /// How many tokens it can propose.
    pub fn output_vocab(&self) -> usize {
        self.draft_vocab().unwrap_or(self.vocab)
    }

    /// The weight of a language model's output head.
    pub fn output_head(&self) -> String {
        match self.tied {
            true => self.names.embedding(),
            false => Names::HEAD.to_owned(),
        }
    }

    /// The weight that takes in the target's states.
    pub fn intake(&self) -> String {
        match &self.kind {
            Kind::Mtp(mtp) => format!("{}.weight", mtp.projection()),
            _ => self.names.fc(),
        }
    }
}
