//! XPress's refiner, which corrects the logits of a whole block in a few passes.

use super::stack::Stack;
use crate::checkpoint::block::Dflash;
use crate::checkpoint::spec::{Axis, Expected, axis};
use crate::finding::Finding;

/// `outputs` is the rows of the output head.
pub fn refiner(stack: &Stack, draft: &Dflash, outputs: Axis) -> Result<Vec<Expected>, Finding> {
    let size = |key, usual| Ok::<_, Finding>(draft.keys.size(key)?.unwrap_or(usual));
    let is_speculators = draft.keys.is_speculators();
    let rank = axis(size("xpress_rank", 256)?, &["xpress_rank"]);
    let inner = if is_speculators {
        axis(
            rank.size * size("xpress_mlp_ratio", 2)?,
            &["xpress_mlp_ratio"],
        )
    } else {
        axis(size("xpress_mlp_hidden", 512)?, &["xpress_mlp_hidden"])
    };
    let block = axis(draft.refined_block(), &["xpress_block_size"]);
    let vocab = axis(stack.model.vocab, &["vocab_size"]);
    let hidden = stack.config.hidden;
    // As its authors name each tensor, and as speculators does.
    let tensors: [(&str, &str, &[Axis]); 9] = [
        ("w1.weight", "token_embed.weight", &[vocab, rank]),
        ("down_h.weight", "down_h.weight", &[rank, hidden]),
        ("down_g.weight", "down_g.weight", &[rank, hidden]),
        ("in_proj.weight", "in_proj.weight", &[rank, rank.times(3)]),
        ("mix.L", "mix_l", &[rank, block, block]),
        ("mlp.gate_proj.weight", "mlp_gate.weight", &[inner, rank]),
        ("mlp.up_proj.weight", "mlp_up.weight", &[inner, rank]),
        ("mlp.down_proj.weight", "mlp_down.weight", &[rank, inner]),
        ("w2.weight", "readout.weight", &[outputs, rank]),
    ];
    let expected = |(authors, speculators, axes)| {
        let name = if is_speculators {
            format!("refiner_head.{speculators}")
        } else {
            format!("xpress_head.{authors}")
        };
        Expected::new(name, axes)
    };
    Ok(tensors.map(expected).into())
}
