//! SGLang takes the length that a launch gives a block. The source is
//! sglang/srt/arg_groups/speculative_hook.py.

use crate::checkpoint::block::{Dflash, Variant};
use crate::engine::Case;
use crate::engine::sglang::flags::{BLOCK_SIZE, DRAFT_TOKENS, DSPARK_BLOCK_SIZE};
use crate::engine::sglang::releases;
use crate::finding::{Code, Fix};
use crate::pair::TreeTable;

pub fn check(case: &mut Case, draft: &Dflash, tokens: usize) {
    if draft.variant == Variant::Dspark {
        dspark(case, draft, tokens);
    } else {
        dflash(case, tokens);
    }
    let declared = case.models.pair.intent.tree;
    if let Some(steps) = declared.steps.filter(|steps| *steps != 1) {
        let code = if case.has(releases::DFLASH_REFUSES_STEPS) {
            Code::EngineTree
        } else {
            Code::EngineOverrides
        };
        let what = format!("runs {} in 1 step, not {steps}", draft.method());
        let label = case.tree_key("steps");
        case.report(code, what, format!("give only `{DRAFT_TOKENS}`"))
            .at(label)
            .fixed_by([TreeTable::block(tokens).into()]);
    }
}

fn dflash(case: &mut Case, tokens: usize) {
    let size = |flag| case.flags.number::<usize>(flag);
    let window = size("--speculative-draft-window-size");
    if size(BLOCK_SIZE).is_some_and(|block| block != tokens) || window.is_some_and(|w| w < tokens) {
        let what = format!(
            "needs the block size to equal, and the draft window to hold, the {tokens} draft tokens"
        );
        case.report(
            Code::EngineTree,
            what,
            format!("give only `{DRAFT_TOKENS}`"),
        );
    }
}

/// Its block size counts the drafted tokens alone, whatever the anchor does.
fn dspark(case: &mut Case, draft: &Dflash, tokens: usize) {
    let in_config = draft
        .keys
        .first("block_size dspark_block_size")
        .map(|_| draft.block_size);
    let block = case.flags.number::<usize>(DSPARK_BLOCK_SIZE).or(in_config);
    let is_its_own_choice = case.models.pair.intent.tree.draft_tokens.is_none();
    let (code, what, wanted) = match block {
        Some(block) if block.saturating_add(1) != tokens => {
            let what = format!(
                "refuses {tokens} draft tokens, the root included, for a DSpark block size of {block}"
            );
            (Code::EngineTree, what, tokens.saturating_sub(1))
        }
        _ if is_its_own_choice && tokens > draft.longest() => {
            let trained = draft.longest() - 1;
            let what = format!(
                "drafts {} tokens, and the draft was trained for {trained}",
                tokens - 1
            );
            (Code::BlockSize, what, trained)
        }
        _ => return,
    };
    case.report(code, what, format!("pass `{DSPARK_BLOCK_SIZE} {wanted}`"))
        .fixed_by([Fix::set_flag(DSPARK_BLOCK_SIZE, wanted)]);
}
