//! The build drafts a chain, and its limits on a draft leave some to be verified.

use crate::engine::FlagCase;
use crate::engine::ggufs::Ggufs;
use crate::engine::llama_cpp::effective::length;
use crate::engine::llama_cpp::flags::{BATCH, LEAST_LENGTH, LEAST_PROBABILITY};
use crate::finding::Code;
use crate::pair::TreeShape;

pub fn check(case: &mut FlagCase, ggufs: Ggufs) {
    let (flags, pair) = (case.flags, ggufs.pair);
    let most = length(case.release, pair);
    let is_a_block = ggufs.draft.architecture == "dflash";
    if pair.intent.tree.topk > Some(1) && !is_a_block {
        let chain = TreeShape {
            steps: most,
            topk: 1,
            draft_tokens: most.saturating_add(1),
        };
        case.report(
            Code::EngineTree,
            "drafts one chain, and no tree",
            "set `topk = 1`",
        )
        .at(pair.label(&["tree", "topk"], "declared here"))
        .fixed_by([chain.into()]);
    }
    let least = LEAST_LENGTH
        .number::<usize>(flags)
        .filter(|least| *least > most);
    if let Some((name, least)) = LEAST_LENGTH.name_in(flags).zip(least) {
        let what = format!(
            "drafts at most {most} tokens, and with `{name}` discards a draft of fewer than {least}, \
             so it never speculates"
        );
        case.report(
            Code::EngineTree,
            what,
            format!("lower `{name}`, or give a greater draft length"),
        );
    }
    let is_too_small = BATCH.number::<usize>(flags).is_some_and(|own| own <= most);
    if let Some(name) = BATCH.name_in(flags).filter(|_| is_too_small && !is_a_block) {
        let what =
            format!("crashes, since a draft of {most} tokens and its root do not fit in `{name}`");
        case.report(
            Code::EngineTree,
            what,
            "give a greater batch, or a shorter draft",
        );
    }
    let is_beyond_one = LEAST_PROBABILITY
        .number::<f64>(flags)
        .is_some_and(|own| own >= 1.0);
    if let Some(name) = LEAST_PROBABILITY.name_in(flags).filter(|_| is_beyond_one) {
        let what = format!(
            "hardly ever drafts a token, since `{name}` asks for a probability of 1 or more"
        );
        case.report(Code::EngineFlags, what, "give a number below 1");
    }
}
