//! What vLLM refuses of an XPress draft.

use crate::checkpoint::block::{Dflash, Variant};
use crate::engine::vllm::releases::v;
use crate::engine::{Case, Defect, Span};
use crate::finding::Code;
use crate::pair::TreeTable;

const XPRESS: Span = Span::from(v(33));

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: XPRESS,
        when: |case| {
            let tokens = case.effective.tree.map(|tree| tree.draft_tokens);
            of(case).is_some_and(|draft| tokens.is_some_and(|n| n != draft.refined_block()))
        },
        code: Code::EngineTree,
        what: "crashes unless an XPress draft fills its whole block, whose size its mixer fixes",
        help: "set `num_speculative_tokens` to 1 less than `xpress_block_size`",
        fixes: |case| {
            Vec::from_iter(of(case).map(|own| TreeTable::block(own.refined_block()).into()))
        },
        at: |case| case.draft_key("xpress_block_size"),
        source: "vllm/v1/worker/gpu/spec_decode/xpress/speculator.py",
    },
    Defect {
        releases: XPRESS,
        when: |case| {
            let vocab = case.models.target.vocab;
            of(case).is_some_and(|draft| draft.anchor.predicts || draft.head.draft_vocab != vocab)
        },
        code: Code::EnginePackaging,
        what: "refuses an XPress draft with `sample_from_anchor` or a reduced vocabulary",
        help: "use a draft that was trained with neither",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/model_executor/models/qwen3_xpress.py",
    },
];

pub fn of<'a>(case: &Case<'a>) -> Option<&'a Dflash> {
    let draft = case.models.draft.dflash();
    draft.filter(|draft| draft.variant == Variant::Xpress)
}
