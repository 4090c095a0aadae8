//! What SGLang is known to do wrong with a block draft.

use crate::checkpoint::block::{Dflash, Variant};
use crate::engine::sglang::releases::v;
use crate::engine::{Case, Defect, Span};
use crate::finding::Code;
use crate::pair::Method;

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: Span::before(v(16)),
        when: |case| case.models.draft.method() == Method::Dspark,
        code: Code::EngineMethod,
        what: "has no DSPARK",
        help: "use another method",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/speculative/spec_info.py",
    },
    Defect {
        releases: Span::from(v(16)),
        when: |case| case.is_block_draft_that(is_an_incomplete_dspark),
        code: Code::EnginePackaging,
        what: "refuses a DSpark draft without a `markov_rank` over 0, a `markov_head_type` and a \
               `mask_token_id`",
        help: "set them as the draft was trained; vLLM serves one that has no Markov head",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key("markov_rank"),
        source: "sglang/srt/speculative/dspark_components/dspark_config.py",
    },
    Defect {
        releases: Span::from(v(20)),
        when: |case| case.is_block_draft_that(is_another_domino),
        code: Code::EnginePackaging,
        what: "runs a Domino head only with a `projector_type` of domino, a `shift_label` and a \
               `pure_draft_prefix_len` of 1",
        help: "set them in `dflash_config`, if the draft was trained so",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key("dflash_config"),
        source: "sglang/srt/speculative/dflash_utils.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            case.is_block_draft_that(|draft| {
                draft.head.target_hidden_size != case.models.draft.hidden
            })
        },
        code: Code::EnginePackaging,
        what: "builds a block draft's `fc` for states of the draft's own hidden size, and does not \
               read `target_hidden_size`",
        help: "serve this draft with vLLM",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key("target_hidden_size"),
        source: "sglang/srt/models/dflash.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| case.is_block_draft_that(|draft| taps_beyond_the_count(case, draft)),
        code: Code::EngineTaps,
        what: "refuses a draft that reads a layer beyond its own `num_target_layers`",
        help: "set that key to the target's number of layers",
        fixes: |case| {
            let stated = case
                .models
                .draft
                .dflash()
                .and_then(|draft| draft.keys.first("num_target_layers"));
            Vec::from_iter(stated.map(|key| key.section.set(key.key, case.models.target.layers)))
        },
        at: |case| case.draft_key("num_target_layers"),
        source: "sglang/srt/speculative/dflash_utils.py",
    },
];

fn is_an_incomplete_dspark(draft: &Dflash) -> bool {
    let has_a_rank = matches!(draft.keys.size(Dflash::MARKOV_RANK), Ok(Some(_)));
    let has_a_type = draft
        .keys
        .first("markov_head_type dspark_markov_rank")
        .is_some();
    draft.variant == Variant::Dspark && !(has_a_rank && has_a_type && draft.mask_token_id.is_some())
}

fn is_another_domino(draft: &Dflash) -> bool {
    let keys = &draft.keys;
    let is_usual = keys.text("projector_type") == Some("domino")
        && keys.first("shift_label").is_some()
        && keys
            .first("pure_draft_prefix_len")
            .is_some_and(|key| *key.value == 1);
    draft.variant == Variant::Domino && keys.first("corrector").is_none() && !is_usual
}

fn taps_beyond_the_count(case: &Case, draft: &Dflash) -> bool {
    let layers = case.models.target.layers;
    let counted = draft
        .keys
        .first("num_target_layers")
        .and_then(|key| key.index());
    let last = draft.head.taps(layers).into_iter().max().unwrap_or(0);
    !draft.head.tap_lists.is_empty() && counted.is_some_and(|n| n < layers && last > n as i64)
}
