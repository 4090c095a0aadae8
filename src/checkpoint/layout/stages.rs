//! The DSpark draft inside a DeepSeek V4. Its stages are layers of that family, and are read in
//! outline as the target's own are. The first holds the projection, and the last the heads.

use super::stack::Stack;
use crate::checkpoint::block::Dflash;
use crate::checkpoint::spec::{Expected, InputSpec, LinearSpec, ModelSpec, TapsSpec, axis};
use crate::finding::Finding;

/// Of the Markov head's two matrices, as V4 and V4.1 call them.
const MARKOV_NAMES: [[&str; 2]; 2] = [["markov_w1", "embed"], ["markov_w2", "head"]];

pub fn describe(stack: &Stack, draft: &Dflash) -> Result<ModelSpec, Finding> {
    let config = stack.config;
    config.cannot_run("DSpark layers");
    let taps = draft.head.tap_count();
    let stages = config
        .sizes
        .count("n_mtp_layers")?
        .unwrap_or(taps)
        .min(stack.model.layers);
    let name = |stage: usize, name: &str| format!("{}{stage}.{name}", Dflash::STAGES);
    let mut extra = Vec::new();
    for stage in 0..stages {
        for norm in ["attn_norm", "ffn_norm"] {
            extra.push(stack.norm(name(stage, norm))?.tensor());
        }
    }
    let rank = draft.keys.size(Dflash::MARKOV_RANK)?;
    let rank = rank.map_or_else(|| config.sizes.required_count("dspark_markov_rank"), Ok)?;
    let table = [
        axis(stack.model.vocab, &["vocab_size"]),
        axis(rank, &["dspark_markov_rank"]),
    ];
    for names in MARKOV_NAMES {
        let [usual, other] =
            names.map(|own| name(stages - 1, &format!("markov_head.{own}.weight")));
        let is_other = config.tensors.is_some_and(|all| all.get(&other).is_some());
        extra.push(Expected::new(if is_other { other } else { usual }, &table));
    }
    let fc = LinearSpec::new(
        Dflash::STAGES_FC.to_owned(),
        config.hidden,
        config.hidden.times(taps),
    );
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens(),
        input: InputSpec::Taps(TapsSpec {
            norm_before_fc: None,
            tap_norms: Vec::new(),
            fc: Some(fc),
            hidden_norm: stack.norm(name(0, "main_norm"))?,
        }),
        layers: Vec::new(),
        norm: Some(stack.norm(name(stages - 1, "norm"))?),
        hyper_head: None,
        lm_head: stack.lm_head(),
        logit_cap: None,
        extra,
        spare: Vec::new(),
    })
}
