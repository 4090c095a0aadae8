//! All that sets one family apart from another.

use super::parts::{Config, Layer};
use crate::checkpoint::json::Section;
use crate::checkpoint::mtp_style::MtpStyle;
use crate::checkpoint::spec::{EmbeddingSpec, Sublayer};
use crate::finding::Finding;

pub type Describe = fn(&Layer) -> Result<Vec<Sublayer>, Finding>;

pub struct Family {
    pub model_types: &'static [&'static str],
    /// Multimodal models of another `model_type` that leave text to it, unchanged.
    pub wrappers: &'static [&'static str],
    /// One layer of a whole model, of a head or of an MTP module.
    pub describe: Option<Describe>,
    /// Of a whole model, given what its tensors' names begin with and the size of its vocabulary.
    pub embedding: fn(&Config, &str, usize) -> Result<EmbeddingSpec, Finding>,
    /// It is apart from `runs`, so that learning to run a family raises no new errors.
    pub audit: Depth,
    pub runs: Runs,
    pub mtp: Option<MtpStyle>,
    /// Whether EAGLE and DFlash heads are built from its layers.
    pub makes_heads: bool,
    pub has_zero_centred_norms: bool,
    /// The config key of its norms' epsilon.
    pub epsilon_key: &'static str,
    /// Whether its layers differ among themselves in the number or size of their heads.
    pub has_uneven_heads: bool,
    /// Where its config has no `tie_word_embeddings`.
    pub ties_by_default: bool,
    /// The number of layers, where it is given in another way than by `num_hidden_layers`.
    pub layers: fn(&Section) -> Option<usize>,
    /// For absent keys, where `config_classes.tsv` does not give them.
    pub defaults: &'static [(&'static str, f64)],
}

/// How closely `check` reads a whole model. Heads and MTP layers are read tensor by tensor.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// The embedding, the head, the hidden size, and that every layer is there.
    Outline,
    /// Quantisers store experts in more ways than we can list, so their output is read in outline.
    UnquantisedTensors,
    Tensors,
}

#[derive(Clone, Copy)]
pub enum Runs {
    Never,
    /// Fine-tunes of the older families carry all manner of keys, so only some are refused.
    UnlessAKeyIsForeign,
    /// If every key is common to all families or in this list, as one that is read or harmless.
    IfEveryKeyIsKnown(&'static str),
}

impl Runs {
    /// The keys that the family lists.
    pub fn own_keys(self) -> &'static str {
        match self {
            Self::IfEveryKeyIsKnown(own) => own,
            _ => "",
        }
    }
}

impl Family {
    /// A decoder with one residual between an embedding and a head, which is all that a draft
    /// relies on.
    pub const OUTLINED: Self = Self {
        model_types: &[],
        wrappers: &[],
        describe: None,
        embedding: |_, _, _| Ok(EmbeddingSpec::PLAIN),
        audit: Depth::Outline,
        runs: Runs::Never,
        mtp: None,
        makes_heads: false,
        has_zero_centred_norms: false,
        epsilon_key: "rms_norm_eps",
        has_uneven_heads: false,
        ties_by_default: false,
        layers: |_| None,
        defaults: &[],
    };

    /// Llama, and those whose layers differ from its by biases and norms.
    pub const DENSE: Self = Self {
        audit: Depth::Tensors,
        runs: Runs::UnlessAKeyIsForeign,
        makes_heads: true,
        ..Self::OUTLINED
    };
}
