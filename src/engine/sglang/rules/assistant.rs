//! SGLang runs a Gemma 4 assistant on a worker of its own, as FROZEN_KV_MTP, which lacks some of
//! what EAGLE's has.

use crate::engine::sglang::flags::{ADAPTIVE, ALGORITHM, FROZEN_KV};
use crate::engine::sglang::releases::v;
use crate::engine::{Case, Defect, Span, Version};
use crate::finding::{Code, Fix};

const FIRST: Version = v(12);
const TIED: &str = "tie_word_embeddings";
/// The first that is given counts.
const BACKENDS: [&str; 3] = [
    "--speculative-draft-attention-backend",
    "--decode-attention-backend",
    "--attention-backend",
];
/// The back ends on which it drafts a tree.
const TREE_BACKENDS: [(&str, Version); 2] = [("triton", FIRST), ("trtllm_mha", v(17))];

pub const DEFECTS: &[Defect] = &[
    // https://github.com/sgl-project/sglang/issues/26640
    Defect {
        releases: Span::between(FIRST, v(13)),
        when: |case| is_an_assistant(case),
        code: Code::EngineAmbiguous,
        what: "pins transformers 5.6.0, which does not know `gemma4_assistant`, so it starts only \
               where a later one was installed",
        help: "install transformers 5.8",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key("model_type"),
        source: "sglang/srt/server_args.py",
    },
    Defect {
        releases: Span::from(FIRST),
        when: |case| is_an_assistant(case) && leaves_the_tree_open(case),
        code: Code::EngineTree,
        what: "chooses no tree for a Gemma 4 assistant, and crashes without all three of its flags",
        help: "give the steps, the topk and the draft tokens",
        fixes: |case| Vec::from_iter(case.effective.tree.map(Fix::from)),
        at: |_| None,
        source: "sglang/srt/arg_groups/speculative_hook.py",
    },
    Defect {
        releases: Span::from(FIRST),
        when: |case| is_an_assistant(case) && branches_on_another_backend(case),
        code: Code::EngineTree,
        what: "drafts no tree with a Gemma 4 assistant on this attention back end",
        help: "use a chain, or pass `--attention-backend triton`",
        fixes: |case| Vec::from_iter(case.effective.tree.map(|tree| tree.as_a_chain().into())),
        at: |case| case.tree_key("topk"),
        source: "sglang/srt/speculative/frozen_kv_mtp_worker_v2.py",
    },
    Defect {
        releases: Span::from(v(14)),
        when: |case| is_an_assistant(case) && case.flags.has(ADAPTIVE),
        code: Code::EngineFlags,
        what: "has no adaptive steps for a Gemma 4 assistant",
        help: "remove `--speculative-adaptive`",
        fixes: |_| vec![Fix::remove_flag(ADAPTIVE)],
        at: |_| None,
        source: "sglang/srt/speculative/frozen_kv_mtp_worker_v2.py",
    },
    Defect {
        releases: Span::between(FIRST, v(19)),
        when: |case| has_quantised_projections(case),
        code: Code::EngineQuantisation,
        what: "builds an assistant's `pre_projection` and `post_projection` in floating point, and \
               this one has them quantised",
        help: "use an assistant that leaves them unquantised",
        fixes: |_| Vec::new(),
        at: |case| case.draft_tensor(&case.models.draft.input_projection()),
        source: "sglang/srt/models/gemma4_mtp.py",
    },
    Defect {
        releases: Span::from(FIRST),
        when: |case| is_an_assistant(case) && ties_otherwise(case),
        code: Code::EngineWrongSide,
        what: "ties an assistant's output head by `text_config`, which disagrees with the top level",
        help: "give `tie_word_embeddings` the top level's value in `text_config`",
        fixes: |case| vec![case.models.draft.sizes.set(TIED, case.models.draft.tied)],
        at: |case| case.models.draft.sizes.label(TIED, "here"),
        source: "sglang/srt/models/gemma4_mtp.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            let typed = case.flags.text(ALGORITHM);
            typed.is_some_and(|name| name.eq_ignore_ascii_case(FROZEN_KV)) && !is_an_assistant(case)
        },
        code: Code::EngineMethod,
        what: "runs only a Gemma 4 assistant as FROZEN_KV_MTP",
        help: "name the draft's own method",
        fixes: |case| vec![Fix::set_method(case.models.draft.method())],
        at: |_| None,
        source: "sglang/srt/speculative/frozen_kv_mtp_worker_v2.py",
    },
];

pub fn check(case: &mut Case) {
    let class = case.models.draft_files.architecture().unwrap_or("none");
    case.require_an_assistant_class("known", "architectures", class);
}

fn is_an_assistant(case: &Case) -> bool {
    case.models.draft.assistant().is_some()
}

/// A pair file's launch line is written with all three. Another rule has the trees that no method
/// completes.
fn leaves_the_tree_open(case: &Case) -> bool {
    let pair = case.models.pair;
    pair.is_launch_line && pair.intent.tree.draft_tokens.is_none() && case.effective.tree.is_some()
}

fn branches_on_another_backend(case: &Case) -> bool {
    let is_able = |name: &str| {
        (TREE_BACKENDS.iter()).any(|(able, from)| *able == name && case.release.version >= *from)
    };
    let backend = BACKENDS.iter().find_map(|flag| case.flags.text(flag));
    case.effective.tree.is_some_and(|tree| tree.topk > 1) && !backend.is_none_or(is_able)
}

fn has_quantised_projections(case: &Case) -> bool {
    let name = case.models.draft.input_projection();
    let tensors = case.models.draft_files.tensors.as_ref();
    is_an_assistant(case) && tensors.is_some_and(|all| all.has_scale(&name))
}

fn ties_otherwise(case: &Case) -> bool {
    let draft = case.models.draft;
    draft.sizes.get(TIED).is_none_or(|on| on == true) != draft.tied
}
