//! Whether the runtime can run a checkpoint, and how it is to be wired.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::rows::CHUNK_ROWS;
use crate::checkpoint::block::BlockWiring;
use crate::checkpoint::format::{Formats, Storage};
use crate::checkpoint::spec::{ModelSpec, RopeScaling};
use crate::checkpoint::{Checkpoint, Kind, Model, MtpWiring};
use crate::source::Source;
use crate::support::{disk, text};

/// A checkpoint that the runtime can run, once the rules have found no fault in it.
#[derive(Clone)]
pub struct Runnable<'a> {
    pub checkpoint: &'a Checkpoint,
    pub(super) source: &'a Source,
    pub model: &'a Model,
    pub spec: &'a ModelSpec,
    pub(super) formats: Formats<'a>,
    /// Those that are read, by name.
    pub(super) weights: Arc<BTreeMap<String, Storage>>,
    /// The layers of a target whose inputs its draft reads.
    pub taps: Vec<usize>,
    /// Whether a head gets its target's embedding, even if it ships one.
    pub borrows_embedding: bool,
    /// The same for the output head.
    pub borrows_head: bool,
    /// Whether a head's `fc` is built with no bias, even if it ships one.
    pub drops_fc_bias: bool,
    /// Whether a language model that ties its embeddings still uses an output head that it ships.
    pub unties_lm_head: bool,
    /// Of an MTP layer. To read the state before the final norm, its target taps the last output.
    pub mtp_wiring: Option<MtpWiring>,
    /// Whether an MTP layer's later steps attend to its first step's choice, if its config says so.
    pub shares_mtp_index: bool,
    /// A block draft needs it before it is loaded.
    pub block: Option<BlockLaunch>,
}

/// What the engine, the tree and the target decide of a block draft.
#[derive(Clone)]
pub struct BlockLaunch {
    pub wiring: BlockWiring,
    /// The tokens that a block gives.
    pub drafted: usize,
    pub mask_token: u32,
    pub embedding_scale: f32,
}

impl BlockLaunch {
    /// A block's rows must go through a layer together, and its anchor may be one more.
    pub const MOST_DRAFTED: usize = CHUNK_ROWS - 1;
}

impl<'a> Runnable<'a> {
    /// The error says what is unsupported.
    pub fn new(checkpoint: &'a Checkpoint, source: &'a Source) -> Result<Self, String> {
        let side = checkpoint.side;
        let (Some(model), Some(formats)) = (&checkpoint.model, checkpoint.formats()) else {
            return Err(format!("the {side}'s layout is not known"));
        };
        let (Some(spec), []) = (&model.spec, &model.unsupported[..]) else {
            return Err(format!("the {side} has {}", text::join(&model.unsupported)));
        };
        // Weights are used where they lie, so each has to lie in order.
        let mut tensors = formats.tensors.by_name.iter();
        if let Some((name, _)) = tensors.find(|(_, info)| info.is_scattered()) {
            return Err(format!(
                "the {side}'s `{name}` was saved as a view that is not contiguous"
            ));
        }
        // An audit that was in doubt has let these through.
        let mut weights = BTreeMap::new();
        for weight in spec.tensors() {
            let storage = formats.expected(&weight);
            let storage =
                storage.map_err(|obstacle| format!("the {side} has {}", obstacle.cause))?;
            weights.extend(storage.map(|storage| (weight.name, storage)));
        }
        // An engine would take these floats for codes. A head may be spared as a whole.
        let declared = checkpoint
            .quantisation
            .as_ref()
            .filter(|own| own.is_for_weights() && !model.is_head());
        if let Some(declared) =
            declared.filter(|_| weights.values().all(|own| own.scales.is_none()))
        {
            let scheme = &declared.scheme;
            return Err(format!(
                "the {side} declares {scheme}, and has no quantised weights"
            ));
        }
        Ok(Self {
            checkpoint,
            source,
            model,
            spec,
            formats,
            weights: Arc::new(weights),
            taps: Vec::new(),
            borrows_embedding: false,
            borrows_head: false,
            drops_fc_bias: false,
            unties_lm_head: false,
            block: None,
            shares_mtp_index: true,
            mtp_wiring: match &model.kind {
                Kind::Mtp(mtp) => Some(mtp.style.wiring()),
                _ => None,
            },
        })
    }

    /// The weight of a language model's output head.
    pub(super) fn output_head(&self) -> &str {
        let own = &self.spec.lm_head.name;
        let is_untied = !self.model.tied || (self.unties_lm_head && self.weights.contains_key(own));
        if is_untied {
            own
        } else {
            &self.spec.embed_tokens.name
        }
    }

    pub(super) fn head_storage(&self) -> &Storage {
        &self.weights[self.output_head()]
    }

    pub fn head_bytes(&self) -> u64 {
        self.head_storage().bytes()
    }

    /// Whether it is not on this machine, and the hub would serve it in parts.
    pub fn can_stream(&self) -> bool {
        self.source.can_stream() && !self.is_at_hand()
    }

    /// Whether there is room to download what is not yet on this machine.
    pub fn fits_on_disk(&self) -> bool {
        let files = self.formats.tensors.files();
        let missing = files.iter().filter(|name| !self.source.is_at_hand(name));
        let sizes = Vec::from_iter(missing.filter_map(|name| self.source.size(name)));
        (self.source.own_folder()).is_none_or(|folder| disk::has_room(&folder, &sizes))
    }

    /// Whether it can be opened with no download.
    pub fn is_at_hand(&self) -> bool {
        let mut shards = self.formats.tensors.shards.iter();
        shards.all(|shard| self.source.is_at_hand(&shard.file))
    }

    /// How the weights are stored, the narrowest first.
    pub fn dtypes(&self) -> Vec<String> {
        let mut by_name = BTreeMap::new();
        for storage in self.weights.values().filter(|own| !own.is_table()) {
            by_name.insert(
                storage.type_name(),
                (storage.values.bits, storage.values.dtype),
            );
        }
        let mut names = Vec::from_iter(by_name.keys().cloned());
        names.sort_by_key(|name| by_name[name]);
        names
    }

    /// The bytes of the weights that are read, each once: an MTP layer lies in its target's files.
    pub fn weight_bytes<'r>(models: impl Iterator<Item = &'r Runnable<'r>>) -> u64 {
        let mut sizes = BTreeMap::new();
        for runnable in models {
            for (name, storage) in runnable.weights.iter() {
                sizes.insert((runnable.source.origin.to_string(), name), storage.bytes());
            }
        }
        sizes.values().sum()
    }

    /// The longest sequence that it is made for. YaRN stretches the one that the config states.
    pub fn positions(&self) -> Option<usize> {
        let stretched = match self.spec.rope().and_then(|rope| rope.scaling) {
            Some(RopeScaling::Yarn(yarn)) => (yarn.original_positions * yarn.factor) as usize,
            _ => 0,
        };
        Some(self.model.max_positions?.max(stretched))
    }
}
