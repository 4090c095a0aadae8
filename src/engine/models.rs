//! The two models of a pair, as an engine's rules look at them.

use super::effective::stated_dtype;
use crate::checkpoint::{Checkpoint, Dtype, Eagle, Kind, Model, Names};
use crate::pair::{Pair, Reference};

/// A pair whose two sides could both be described.
#[derive(Clone, Copy)]
pub struct Models<'a> {
    pub pair: &'a Pair,
    pub target_files: &'a Checkpoint,
    pub draft_files: &'a Checkpoint,
    pub target: &'a Model,
    pub draft: &'a Model,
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
        self.draft_files
            .tensors
            .as_ref()
            .is_some_and(|tensors| tensors.has_weight(tensor))
    }

    /// Of the output head that the draft ships.
    pub fn head_rows(&self) -> Option<usize> {
        let head = self.draft_files.formats()?.shape(Names::HEAD, &[])?;
        head.first().copied()
    }

    pub fn is_speculators(&self) -> bool {
        self.draft_files
            .config
            .as_ref()
            .is_some_and(|c| c.get("speculators_config").is_some())
    }

    /// Whether the draft was trained in bfloat16, and is of a kind whose values outgrow float16:
    /// a block draft (https://github.com/vllm-project/vllm/issues/55250), or any of Gemma's.
    pub fn overflows_in_float16(&self) -> bool {
        let tensors = self.draft_files.tensors.as_ref();
        let norm = tensors.and_then(|all| all.get(&self.draft.names.top("norm.weight")));
        let is_bfloat16 = match stated_dtype(self.draft_files) {
            Some(dtype) => dtype == "bfloat16",
            None => norm.is_some_and(|norm| norm.dtype == Dtype::BF16),
        };
        is_bfloat16 && (self.draft.dflash().is_some() || self.draft.family.starts_with("gemma"))
    }

    pub fn is_latent(&self) -> bool {
        self.draft
            .audited_spec()
            .is_some_and(|spec| spec.has_latent_attention())
    }

    pub fn eagle(&self) -> Option<Eagle> {
        match self.draft.kind {
            Kind::Eagle(head) => Some(head),
            _ => None,
        }
    }

    /// Whether the draft is an EAGLE or EAGLE3 head that engines build from Llama's layer.
    pub fn has_a_llama_layer(&self) -> bool {
        matches!(self.draft.kind, Kind::Eagle(_) | Kind::Eagle3(_)) && !self.is_latent()
    }

    pub fn is_llama_eagle3(&self) -> bool {
        self.draft.eagle3().is_some() && !self.is_latent()
    }

    pub fn has_mask_embedding(&self) -> bool {
        self.draft.dflash().is_some() && self.draft_files.has_mask_embedding
    }

    /// The model that the draft is loaded from.
    pub fn draft_reference(&self) -> &'a Reference {
        self.pair
            .served_draft()
            .unwrap_or(self.pair.served_target())
    }
}

pub fn revision_of(reference: &Reference) -> Option<String> {
    match reference {
        Reference::Hub { revision, .. } => Some(revision.as_deref().unwrap_or("main").to_owned()),
        Reference::Folder { .. } => None,
    }
}

pub fn scheme_of(checkpoint: &Checkpoint) -> Option<String> {
    Some(checkpoint.quantisation.as_ref()?.scheme.clone())
}
