//! Where each family keeps its multi-token-prediction layers, and what it calls their parts.

use std::iter::successors;

use super::json::Section;
use super::spec::{Axis, Expected};
use crate::support::limits::LAYERS;

/// MiniMax M3 has the first two, and engines read the first.
const COUNT_KEYS: [&str; 3] = [
    "num_mtp_modules",
    "num_nextn_predict_layers",
    "mtp_num_hidden_layers",
];

/// A multi-token-prediction layer, inside its target or exported.
#[derive(Clone, Debug)]
pub struct Mtp {
    pub style: MtpStyle,
    /// What the names of its own tensors begin with.
    pub prefix: String,
}

/// Each is named for one of the families that have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MtpStyle {
    DeepSeek,
    Qwen,
    Mimo,
    DeepSeekV4,
    Ernie,
    Hunyuan,
    MimoV2,
    MiniMax,
    Nemotron,
    Step,
}

/// What an MTP layer's files do not say of how it is run, and engines do not all agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MtpWiring {
    /// Whether the target's hidden state is taken after its final norm.
    pub reads_normed_state: bool,
    /// Whether the layer's own state has been through its last norm when the next step reads it.
    pub passes_on_normed_state: bool,
    /// Whether the embedding at position 0 is replaced by zeros.
    pub masks_first_embedding: bool,
}

/// Where the first module is.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Numbered as one more decoder layer.
    AfterLayers,
    /// Beside the decoder's `layers`.
    UnderRoot(&'static str),
    At(&'static str),
}

struct Naming {
    places: &'static [Place],
    projection: &'static str,
    /// Of the embedding, of the hidden state, and before the output head.
    norms: [&'static str; 3],
    layer: &'static str,
}

const DEEPSEEK: Naming = Naming {
    places: &[Place::AfterLayers],
    projection: "eh_proj",
    norms: ["enorm", "hnorm", "shared_head.norm"],
    layer: "",
};

const MIMO_V2: Naming = Naming {
    places: &[Place::UnderRoot("mtp.layers.0.")],
    norms: ["enorm", "hnorm", "final_layernorm"],
    ..DEEPSEEK
};

impl MtpStyle {
    /// The styles in which layers are also trained for other families' models.
    pub const COMMON: [Self; 3] = [Self::DeepSeek, Self::Qwen, Self::Mimo];

    fn naming(self) -> Naming {
        match self {
            Self::DeepSeek => DEEPSEEK,
            Self::Qwen => Naming {
                places: &[Place::At("mtp.")],
                projection: "fc",
                norms: ["pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm"],
                layer: "layers.0.",
            },
            Self::Mimo => Naming {
                places: &[Place::UnderRoot("mtp_layers.0.")],
                projection: "input_proj",
                norms: ["token_layernorm", "hidden_layernorm", "final_layernorm"],
                layer: "",
            },
            Self::DeepSeekV4 => Naming {
                places: &[Place::At("mtp.0.")],
                projection: "h_proj",
                norms: ["enorm", "hnorm", "norm"],
                layer: "",
            },
            // Its last norm is the target's.
            Self::Ernie => Naming {
                places: &[Place::UnderRoot("")],
                projection: "mtp_linear_proj.0",
                norms: ["mtp_emb_norm.0", "mtp_hidden_norm.0", "norm"],
                layer: "mtp_block.0.",
            },
            Self::Hunyuan => Naming {
                places: &[Place::AfterLayers, Place::UnderRoot("mtp_layers.0.")],
                ..MIMO_V2
            },
            Self::MimoV2 => MIMO_V2,
            Self::MiniMax => Naming {
                layer: "transformer_layer.",
                ..MIMO_V2
            },
            // Attention and the experts are each a numbered layer.
            Self::Nemotron => Naming {
                places: &[Place::At("mtp."), Place::At("language_model.mtp.")],
                projection: "layers.0.eh_proj",
                norms: [
                    "layers.0.enorm",
                    "layers.0.hnorm",
                    "layers.1.final_layernorm",
                ],
                layer: "layers.",
            },
            Self::Step => Naming {
                norms: ["enorm", "hnorm", "transformer.shared_head.norm"],
                ..DEEPSEEK
            },
        }
    }

    pub fn places(self) -> &'static [Place] {
        self.naming().places
    }

    /// With no engine named.
    pub fn wiring(self) -> MtpWiring {
        MtpWiring {
            reads_normed_state: true,
            passes_on_normed_state: self != Self::DeepSeekV4,
            masks_first_embedding: self == Self::Mimo,
        }
    }

    /// Whether the projection reads the hidden state and then the embedding.
    pub fn puts_hidden_state_first(self) -> bool {
        self == Self::Mimo
    }

    /// How many vectors of the hidden size the projection reads. DeepSeek V4 projects the
    /// embedding apart, and each stream of the hidden state on its own.
    pub fn inputs(self) -> usize {
        if self == Self::DeepSeekV4 { 1 } else { 2 }
    }

    /// The key that counts the modules, and its value.
    pub(super) fn count(sizes: &Section) -> (Option<&'static str>, usize) {
        let key = COUNT_KEYS.into_iter().find(|key| sizes.get(key).is_some());
        (key, key.and_then(|key| sizes.index(key)).unwrap_or(0))
    }
}

impl Mtp {
    /// The layer that joins an embedding and a state.
    pub fn projection(&self) -> String {
        self.name(self.style.naming().projection)
    }

    pub fn embedding_projection(&self) -> Option<String> {
        (self.style == MtpStyle::DeepSeekV4).then(|| self.name("e_proj"))
    }

    /// Of the target's embedding and output head, which exports may carry.
    pub fn copies(&self) -> [String; 2] {
        let modules = match self.style {
            MtpStyle::DeepSeekV4 => ["emb.tok_emb", "head"],
            _ => ["embed_tokens", "shared_head.head"],
        };
        modules.map(|module| self.name(&format!("{module}.weight")))
    }

    /// The norms of the embedding, of the hidden state, and before the output head.
    pub fn norms(&self) -> [String; 3] {
        self.style.naming().norms.map(|norm| self.name(norm))
    }

    /// The weights of its norms and its projection.
    pub fn own_tensors(&self, hidden: Axis) -> Vec<Expected> {
        let weight = |module, axes: &[_]| Expected::new(format!("{module}.weight"), axes);
        let inputs = hidden.times(self.style.inputs());
        let norms = self
            .norms()
            .map(|norm| weight(norm, &[hidden]).allowing_zeros());
        [&norms[..], &[weight(self.projection(), &[hidden, inputs])]].concat()
    }

    /// What the names in its decoder layer begin with.
    pub fn layer_prefix(&self) -> String {
        self.name(self.style.naming().layer)
    }

    /// Whether a tensor is this module's, and not a further one's or the decoder's.
    pub fn holds(&self, tensor: &str) -> bool {
        let within = tensor.strip_prefix(&self.prefix);
        within.is_some_and(|name| {
            name.starts_with(self.style.naming().layer) || !name.starts_with("layers.")
        })
    }

    /// The modules that engines load, from this one. In most styles they run it alone.
    pub fn loaded(&self, sizes: &Section) -> Vec<Self> {
        let count = match self.style {
            MtpStyle::MiniMax | MtpStyle::Step => MtpStyle::count(sizes).1.clamp(1, LAYERS.most),
            _ => 1,
        };
        successors(Some(self.clone()), Self::next)
            .take(count)
            .collect()
    }

    fn next(&self) -> Option<Self> {
        let (before, number) = self.prefix.strip_suffix('.')?.rsplit_once('.')?;
        Some(Self {
            style: self.style,
            prefix: format!(
                "{before}.{}.",
                number.parse::<usize>().ok()?.checked_add(1)?
            ),
        })
    }

    fn name(&self, within: &str) -> String {
        format!("{}{within}", self.prefix)
    }
}
