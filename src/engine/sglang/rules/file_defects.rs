//! SGLang's known defects that the models' files meet.

use serde_json::Value;

use super::class;
use crate::checkpoint::Model;
use crate::engine::sglang::effective::begins_with_any;
use crate::engine::sglang::releases::{GENERAL_EAGLE3, HEAD_WITHOUT_TAPS, v};
use crate::engine::{Case, Defect, Span, Version};
use crate::finding::{Code, Fix};
use crate::pair::{Method, Reference};

const DRAFT_VOCAB: &str = "draft_vocab_size";
/// The first release that loads one: from a folder, and never from the hub.
const MASK_EMBEDDING: Version = v(20);

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: Span::before(v(2)),
        when: |case| case.models.draft.method() == Method::Standalone,
        code: Code::EngineMethod,
        what: "has no STANDALONE",
        help: "use another method",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/speculative/spec_info.py",
    },
    Defect {
        releases: Span::before(v(11)),
        when: |case| case.models.draft.method() == Method::Dflash,
        code: Code::EngineMethod,
        what: "has no DFLASH",
        help: "use another method",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/speculative/spec_info.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| case.models.eagle().is_some() && case.models.draft.tied,
        code: Code::EnginePackaging,
        what: "crashes on an EAGLE head with `tie_word_embeddings`",
        help: "set it to false; the target's embedding and head are used either way",
        fixes: |case| vec![case.models.draft.sizes.set("tie_word_embeddings", false)],
        at: |case| case.draft_key("tie_word_embeddings"),
        source: "sglang/srt/models/llama_eagle.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            case.models
                .eagle()
                .is_some_and(|head| head.first_norm || head.last_norm)
        },
        code: Code::EngineIgnores,
        what: "builds an EAGLE head with no first or final norm, so this head's trained one is \
               dropped",
        help: "use a head in the EAGLE authors' layout",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/models/llama_eagle.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| case.models.eagle().is_some_and(|head| !head.fc_bias),
        code: Code::EngineOverrides,
        what: "always gives `fc` a bias, and this head has none, so it keeps small random values",
        help: "add an `fc.bias` of zeros to a copy of the draft",
        fixes: |case| {
            let draft = case.models.draft;
            vec![Fix::add_tensor(
                draft.names.top("fc.bias"),
                draft.hidden,
                0.0,
            )]
        },
        at: |_| None,
        source: "sglang/srt/models/llama_eagle.py",
    },
    Defect {
        releases: Span::before(GENERAL_EAGLE3.from),
        when: |case| case.models.is_llama_eagle3() && !case.models.draft.names.midlayer,
        code: Code::EnginePackaging,
        what: "looks for the head's layer under `midlayer`, and drops `layers.0` without a word",
        help: "rename those tensors",
        fixes: |case| {
            let names = &case.models.draft.names;
            Vec::from_iter(case.rename_tensors(&names.top("layers.0."), &names.top("midlayer.")))
        },
        at: |case| case.draft_tensor(&case.models.draft.names.in_layer(0, "hidden_norm.weight")),
        source: "sglang/srt/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| builds_llama_eagle3(case) && case.draft_config().raw(DRAFT_VOCAB).is_none(),
        code: Code::EnginePackaging,
        what: "crashes on a config in which `draft_vocab_size` is absent",
        help: "set it to the head's rows, or to null for the target's head",
        fixes: |case| {
            vec![
                case.draft_config()
                    .set(DRAFT_VOCAB, case.models.head_rows()),
            ]
        },
        at: |case| case.draft_key(DRAFT_VOCAB),
        source: "sglang/srt/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::before(v(2)),
        when: |case| builds_llama_eagle3(case) && case.draft_has_null(DRAFT_VOCAB),
        code: Code::EnginePackaging,
        what: "crashes on a config in which `draft_vocab_size` is null",
        help: "give the draft an output head, and set it to that head's rows",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key(DRAFT_VOCAB),
        source: "sglang/srt/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| builds_llama_eagle3(case) && case.draft_has_null("target_hidden_size"),
        code: Code::EnginePackaging,
        what: "crashes on a config in which `target_hidden_size` is null",
        help: "remove the key",
        fixes: |case| vec![case.draft_config().unset("target_hidden_size")],
        at: |case| case.draft_key("target_hidden_size"),
        source: "sglang/srt/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::between(v(8), v(15)),
        when: |case| builds_llama_eagle3(case) && case.draft_has_null("eagle_config"),
        code: Code::EnginePackaging,
        what: "crashes on a config in which `eagle_config` is null",
        help: "remove the key",
        fixes: |case| vec![case.draft_config().unset("eagle_config")],
        at: |case| case.draft_key("eagle_config"),
        source: "sglang/srt/model_executor/model_runner.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| taps_add_up_to_the_hidden_size(case),
        code: Code::EngineIgnores,
        what: "skips `fc` where the taps together have the head's hidden size, as they do here",
        help: "serve this head with vLLM",
        fixes: |_| Vec::new(),
        at: |case| case.draft_tensor(&case.models.draft.names.fc()),
        source: "sglang/srt/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::before(HEAD_WITHOUT_TAPS.from),
        when: |case| {
            case.models
                .draft
                .tap_head()
                .is_some_and(|head| head.tap_count() == 0)
                && !case.models.is_speculators()
        },
        code: Code::EngineTaps,
        what: "does not read `use_aux_hidden_state`, and feeds three states to a head that takes \
               one",
        help: "use a head that takes three",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/model_executor/model_runner.py",
    },
    Defect {
        releases: Span::before(MASK_EMBEDDING),
        when: |case| case.models.has_mask_embedding(),
        code: Code::EngineIgnores,
        what: "does not load the draft's mask_embedding.pt, so its masked slots get the target's \
               untrained row",
        help: "serve this draft with vLLM",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/speculative/dflash_worker_v2.py",
    },
    Defect {
        releases: Span::from(MASK_EMBEDDING),
        when: |case| {
            case.models.has_mask_embedding()
                && matches!(case.models.draft_reference(), Reference::Hub { .. })
        },
        code: Code::EngineIgnores,
        what: "does not load the draft's mask_embedding.pt from the hub, so its masked slots get \
               the target's untrained row",
        help: "download the draft, and name its folder",
        fixes: |_| vec![Fix::DownloadDraft],
        at: |_| None,
        source: "sglang/srt/speculative/dflash_worker_v2.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            case.models
                .draft
                .dflash()
                .is_some_and(|dflash| dflash.head.draft_vocab < case.models.draft.vocab)
        },
        code: Code::EngineWrongSide,
        what: "gives a block draft the target's head, so its own reduced `lm_head.weight` is not \
               used",
        help: "serve this draft with vLLM",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/speculative/dflash_worker_v2.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| contradicts_the_interval(case.models.target),
        code: Code::EngineConfig,
        what: "places the target's attention layers by `full_attention_interval` alone, which is \
               absent or disagrees with `layer_types`",
        help: "set it to N, where every Nth layer has full attention; or serve the pair with vLLM",
        fixes: |_| Vec::new(),
        at: |case| case.models.target.sizes.label("layer_types", "not read"),
        source: "sglang/srt/configs/qwen3_next.py",
    },
];

/// That class reads its keys with no default.
fn builds_llama_eagle3(case: &Case) -> bool {
    case.models.is_llama_eagle3() && class::fault(case, class::LLAMA_EAGLE3).is_none()
}

fn taps_add_up_to_the_hidden_size(case: &Case) -> bool {
    let draft = case.models.draft;
    draft
        .eagle3()
        .is_some_and(|head| head.tap_count() * head.target_hidden_size == draft.hidden)
}

/// transformers saves a Qwen hybrid's config with the list of layers and no interval.
fn contradicts_the_interval(target: &Model) -> bool {
    let listed = target.sizes.get("layer_types").and_then(Value::as_array);
    let interval = target.sizes.index("full_attention_interval").unwrap_or(0);
    let is_misplaced = |(number, kind): (usize, &Value)| {
        interval == 0 || number.is_multiple_of(interval) != (kind == "full_attention")
    };
    begins_with_any(&target.family, &["qwen3_next", "qwen3_5"])
        && (1..).zip(listed.into_iter().flatten()).any(is_misplaced)
}
