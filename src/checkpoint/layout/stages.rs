//! The DSpark draft inside a DeepSeek V4. Its stages are layers of that family. The first also
//! holds the projection, and the last the heads.

use super::stack::Stack;
use crate::checkpoint::block::Dflash;
use crate::checkpoint::family::parts::{Layer, Role};
use crate::checkpoint::spec::{
    BlockSpec, CorrectionSpec, Expected, InputSpec, LinearSpec, ModelSpec, axis,
};
use crate::finding::Finding;

/// Of the Markov head's two matrices, as V4 and V4.1 call them.
const MARKOV_NAMES: [[&str; 2]; 2] = [["markov_w1", "embed"], ["markov_w2", "head"]];
const USUAL_STAGES: usize = 3;

pub fn describe(stack: &Stack, draft: &Dflash) -> Result<ModelSpec, Finding> {
    let config = stack.config;
    let taps = draft.head.tap_count();
    let stages = config.sizes.count("n_mtp_layers")?.unwrap_or(taps);
    let stages = stages.min(stack.model.layers.max(USUAL_STAGES));
    let prefix = |stage: usize| format!("{}{stage}.", Dflash::STAGES);
    let last = prefix(stages - 1);

    let mut layers = Vec::new();
    let mut extra = Vec::new();
    for stage in 0..stages {
        if stack.model.has_its_familys_layers() {
            layers.push((stack.describe)(&Layer {
                prefix: prefix(stage),
                ..stack.layer(Role::Dflash, stage)
            })?);
        } else {
            config.cannot_run(format!("layers of `model_type` {}", stack.model.family));
            for norm in ["attn_norm", "ffn_norm"] {
                extra.push(stack.norm(prefix(stage) + norm)?.tensor());
            }
        }
    }
    let fc = Dflash::STAGES_FC.to_owned();
    Ok(ModelSpec {
        embed_tokens: stack.embed_tokens(),
        input: InputSpec::Block(Box::new(BlockSpec {
            fc: LinearSpec::new(fc, config.hidden, config.hidden.times(taps)),
            hidden_norm: stack.norm(prefix(0) + "main_norm")?,
            embedding_scale: 1.0,
            correction: Some(markov_head(stack, draft, &last)?),
        })),
        hyper_head: stack.hyper_head(&layers, &last)?,
        layers,
        norm: Some(stack.norm(last + "norm")?),
        lm_head: stack.lm_head(),
        logit_cap: None,
        extra,
        spare: Vec::new(),
    })
}

fn markov_head(stack: &Stack, draft: &Dflash, prefix: &str) -> Result<CorrectionSpec, Finding> {
    let config = stack.config;
    let rank = draft.keys.size(Dflash::MARKOV_RANK)?;
    let rank = rank.map_or_else(|| config.sizes.required_count("dspark_markov_rank"), Ok)?;
    let table = [
        axis(stack.model.vocab, &["vocab_size"]),
        axis(rank, &["dspark_markov_rank"]),
    ];
    let [predecessors, successors] = MARKOV_NAMES.map(|names| {
        let [usual, other] = names.map(|own| format!("{prefix}markov_head.{own}.weight"));
        Expected::new(if stack.has(&other) { other } else { usual }, &table)
    });
    Ok(CorrectionSpec {
        predecessors,
        mix: None,
        successors,
        candidates: None,
    })
}
