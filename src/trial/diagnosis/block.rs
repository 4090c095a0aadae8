//! What exports and launches get wrong in a block draft, apart from its taps.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::change::{Cause, Change};
use crate::checkpoint::block::{Dflash, Place, Stated};
use crate::checkpoint::{MASK_EMBEDDING, Model, Vocabulary};
use crate::finding::Fix;
use crate::pair::TreeTable;
use crate::runtime::{BlockLaunch, BlockVariation, Runnable, Variation};

/// The usual ones first.
const SIZES: [usize; 10] = [16, 8, 4, 12, 10, 7, 6, 5, 3, 2];
/// Each costs a pass of the draft. A vocabulary no larger than that of bytes is tried whole.
const MOST_MASK_TOKENS: usize = 24;
const SMALL_VOCABULARY: u32 = 256;

struct Faults<'a> {
    target: &'a Runnable<'a>,
    model: &'a Model,
    dflash: &'a Dflash,
    launch: &'a BlockLaunch,
}

/// None for another kind of draft.
pub fn in_the_block(target: &Runnable, draft: &Runnable) -> Vec<Cause> {
    let Some((dflash, launch)) = draft.model.dflash().zip(draft.block.as_ref()) else {
        return Vec::new();
    };
    let faults = Faults {
        target,
        model: draft.model,
        dflash,
        launch,
    };
    let mut all = vec![faults.other_anchor(), faults.other_mask_embedding()];
    let sizes = distinct([dflash.block_size].into_iter().chain(SIZES));
    all.extend(sizes.map(|size| faults.sized(size)));
    let windows = launch.wiring.masks.iter().map(|mask| mask.window.is_some());
    let is_mixed = distinct(windows).count() > 1;
    all.extend(is_mixed.then(|| faults.causal(None)));
    all.extend([false, true].map(|causal| faults.causal(Some(causal))));
    let scales = [
        1.0,
        target.spec.embedding_scale(),
        draft.spec.embedding_scale(),
    ];
    all.extend(
        distinct(scales.map(f32::to_bits).into_iter()).map(|bits| scaled_by(f32::from_bits(bits))),
    );
    all.extend(faults.likely_masks().map(|id| faults.masked_by(id)));
    let cause = |(change, variation): (Change, _)| change.by(Variation::Block(variation));
    let mut causes: Vec<Cause> = all.into_iter().map(cause).collect();
    causes.extend(faults.whole_rope());
    causes
}

fn distinct<T: Copy + Eq + std::hash::Hash>(
    all: impl Iterator<Item = T>,
) -> impl Iterator<Item = T> {
    let mut seen = HashSet::new();
    all.filter(move |value| seen.insert(*value))
}

impl Faults<'_> {
    /// Sets every key of these `names` that the config has, and `usual` if it has none.
    fn set(&self, name: String, names: &'static str, usual: &str, value: &Value) -> Change {
        let mut keys = Vec::from_iter(self.dflash.keys.all(names).map(|key| key.path()));
        keys.extend(keys.is_empty().then(|| usual.to_owned()));
        let settings = Vec::from_iter(keys.iter().map(|key| (&**key, value.clone())));
        Change::in_config(self.model, name, &settings)
    }

    fn other_anchor(&self) -> (Change, BlockVariation) {
        const KEY: &str = "sample_from_anchor";
        let predicts = !self.launch.wiring.anchor_predicts;
        let name = format!(
            "{} token taken from the anchor",
            if predicts { "a" } else { "no" }
        );
        let older = self.dflash.keys.all("dspark_bonus_anchor");
        let change = self
            .set(name, KEY, KEY, &json!(predicts))
            .fixed_by(older.map(|key| key.section.set(key.key, !predicts)));
        // A tree that only follows the config will follow it again.
        let keeps_the_size = self.launch.drafted + 1 == self.dflash.longest();
        (change, BlockVariation::OtherAnchor { keeps_the_size })
    }

    fn other_mask_embedding(&self) -> (Change, BlockVariation) {
        let change = if self.dflash.is_given_its_mask_embedding() {
            let help =
                format!("remove {MASK_EMBEDDING}, which is not what the draft was trained with");
            let file = MASK_EMBEDDING.to_owned();
            Change::new("the mask token's own embedding", help).fixed_by([Fix::RemoveFile { file }])
        } else {
            let help = "no engine loads that file for DSpark; export the draft with an \
                        `embed_tokens` that has it in the mask token's row, and serve it with vLLM";
            Change::new(format!("the embedding in {MASK_EMBEDDING}"), help)
        };
        (change, BlockVariation::OtherMaskEmbedding)
    }

    fn causal(&self, causal: Option<bool>) -> (Change, BlockVariation) {
        const KEY: &str = "is_causal";
        let keys = &self.dflash.keys;
        let top = self.model.sizes.path_to(KEY);
        let stated = || keys.all("is_causal causal");
        let change = match causal {
            Some(causal) => {
                let name = if causal { "causal" } else { "non-causal" };
                // Both engines look at the top level, and only vLLM elsewhere.
                let others = stated().filter(|key| (key.place, key.key) != (Place::Top, KEY));
                let paths = Vec::from_iter([top].into_iter().chain(others.map(|key| key.path())));
                let settings = Vec::from_iter(paths.iter().map(|path| (&**path, json!(causal))));
                Change::in_config(self.model, format!("{name} attention"), &settings)
            }
            None => {
                let help =
                    "remove `is_causal` and `dflash_config.causal` from the draft's config.json";
                Change::new("causal attention in just the sliding layers", help)
                    .fixed_by(stated().map(removal))
            }
        };
        (change, BlockVariation::Causal(causal))
    }

    fn sized(&self, size: usize) -> (Change, BlockVariation) {
        let name = format!("a block of {size}");
        let tokens = size + usize::from(self.launch.wiring.anchor_predicts);
        let launch = format!("draft {tokens} tokens, the root included");
        let change = if size == self.dflash.block_size {
            Change::new(name, launch)
        } else {
            let mut change = self.set(
                name,
                "block_size dspark_block_size",
                "block_size",
                &json!(size),
            );
            change.help += &format!(", and {launch}");
            change
        };
        (
            change.fixed_by([TreeTable::block(tokens).into()]),
            BlockVariation::Size(size),
        )
    }

    fn vocabulary(&self) -> Option<&Vocabulary> {
        self.target.checkpoint.vocabulary.as_deref()
    }

    /// Trainers take a token that no text has: a special one, or a row past the tokenizer's last.
    fn likely_masks(&self) -> impl Iterator<Item = u32> {
        let rows = self.target.model.vocab as u32;
        let own = self.launch.mask_token;
        let mut likely = Vec::new();
        let mut special = Vec::new();
        if let Some(Vocabulary { tokens, added, .. }) = self.vocabulary() {
            let is_named = |word: &str, id: &u32| {
                tokens
                    .get(id)
                    .is_some_and(|token| token.to_lowercase().contains(word))
            };
            for word in ["mask", "noise", "pad"] {
                likely.extend(added.iter().filter(|id| is_named(word, id)).take(2));
            }
            likely.extend(tokens.keys().next_back().map(|last| last.saturating_add(1)));
            special.extend(added.iter().rev());
        }
        let stated = self
            .dflash
            .keys
            .all("mask_token_id dspark_noise_token_id pad_token_id");
        likely.extend(stated.filter_map(|key| u32::try_from(key.index()?).ok()));
        likely.extend([rows - 1, 0, own.saturating_add(1), own.saturating_sub(1)]);
        likely.extend(self.target.checkpoint.stop_ids.iter().chain(special));
        let is_a_row = move |id: &u32| *id < rows;
        let likely = distinct(likely.into_iter().filter(is_a_row)).take(MOST_MASK_TOKENS);
        distinct(likely.chain((0..rows).take_while(move |_| rows <= SMALL_VOCABULARY)))
    }

    fn masked_by(&self, id: u32) -> (Change, BlockVariation) {
        let usual = if self.dflash.keys.is_speculators() {
            "mask_token_id"
        } else {
            "dflash_config.mask_token_id"
        };
        let name = format!("the mask token {id}");
        let mut change = self.set(name, Dflash::MASK_TOKEN_KEYS, usual, &json!(id));
        if self.dflash.is_given_its_mask_embedding() {
            change.help += &format!(", unless it was trained with a {MASK_EMBEDDING} that is lost");
        }
        (change, BlockVariation::MaskToken(id))
    }

    /// Trainers copy the target's partial RoPE into the config, and may not use it.
    fn whole_rope(&self) -> Option<Cause> {
        let spec = self.model.spec.as_ref()?;
        let is_partial = spec.rope()?.size < spec.heads()?.size;
        let stated = self.dflash.keys.all("partial_rotary_factor rope_dim");
        let help = "remove `partial_rotary_factor` and `rope_dim` from the draft's config.json";
        let change = Change::new("RoPE on whole heads", help).fixed_by(stated.map(removal));
        (is_partial && !self.launch.wiring.ignores_partial_rope)
            .then(|| change.by(Variation::WholeRope))
    }
}

fn scaled_by(scale: f32) -> (Change, BlockVariation) {
    let help = "engines differ: vLLM takes the scale of a DFlash2 draft's \
                `dflash_config.input_embedding_scale`, and SGLang that of the target's class; serve \
                it with the engine that gives this one";
    let change = Change::new(format!("the embedding times {scale}"), help);
    (change, BlockVariation::EmbeddingScale(scale))
}

fn removal(key: Stated) -> Fix {
    key.section.unset(key.key)
}
