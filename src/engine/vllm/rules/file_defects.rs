//! vLLM's known defects that the models' files meet.

use crate::checkpoint::{ConfigClass, D2T, Kind, MtpStyle, Names, TokenMap};
use crate::engine::vllm::releases::v;
use crate::engine::{Case, Defect, Span, Version};
use crate::finding::{Code, Fix};

const DROPS_UNEXPECTED_BIASES: Version = v(25);

const MTP_LAYERS: &str = "num_nextn_predict_layers";

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: Span::before(DROPS_UNEXPECTED_BIASES),
        when: |case| has_fc_bias(case),
        code: Code::EnginePackaging,
        what: "builds `fc` with no bias, and crashes on `fc.bias`",
        help: "serve this head with SGLang",
        fixes: |_| Vec::new(),
        at: |case| case.draft_tensor(&case.models.draft.names.top("fc.bias")),
        source: "vllm/model_executor/models/utils.py",
    },
    Defect {
        releases: Span::from(DROPS_UNEXPECTED_BIASES),
        when: |case| has_fc_bias(case),
        code: Code::EngineOverrides,
        what: "builds `fc` with no bias, so the trained `fc.bias` is dropped without a word",
        help: "a small bias costs little; measure the pair on vLLM, or serve this head with SGLang",
        fixes: |_| Vec::new(),
        at: |case| case.draft_tensor(&case.models.draft.names.top("fc.bias")),
        source: "vllm/model_executor/models/utils.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| has_more_than_an_eagle_head(case),
        code: Code::EnginePackaging,
        what: "refuses an EAGLE head with a first norm, a final norm or an `lm_head`",
        help: "use a head in the EAGLE authors' layout",
        fixes: |case| {
            let head = case
                .models
                .eagle()
                .filter(|head| !head.first_norm && !head.last_norm);
            Vec::from_iter(head.map(|_| Fix::remove_tensor(Names::HEAD)))
        },
        at: |_| None,
        source: "vllm/model_executor/models/llama_eagle.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| types_its_eagle_layers(case),
        code: Code::EngineConfig,
        what: "numbers an EAGLE head's layer on from the target's last, and crashes on looking it \
               up in `layer_types`, which this config has or its `model_type` implies",
        help: "set `model_type` to `llama`, and remove `layer_types`",
        fixes: |_| Vec::new(),
        at: |case| {
            case.draft_key("layer_types")
                .or(case.draft_key("model_type"))
        },
        source: "vllm/model_executor/models/llama_eagle.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| misnamed_d2t(case).is_some(),
        code: Code::EnginePackaging,
        what: "takes a head's token map only under the name `d2t`",
        help: "rename that tensor",
        fixes: |case| {
            Vec::from_iter(misnamed_d2t(case).and_then(|at| case.rename_tensors(at, D2T)))
        },
        at: |case| case.draft_tensor(misnamed_d2t(case)?),
        source: "vllm/model_executor/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::from(v(30)),
        when: |case| has_the_whole_vocabulary(case) && case.models.draft_ships(D2T),
        code: Code::EnginePackaging,
        what: "refuses a `d2t` in a head that has the whole vocabulary",
        help: "remove `d2t` from a copy of the draft",
        fixes: |case| {
            Vec::from_iter(maps_each_token_to_itself(case).then(|| Fix::remove_tensor(D2T)))
        },
        at: |case| case.draft_tensor(D2T),
        source: "vllm/model_executor/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            case.models.draft.eagle3().is_some()
                && !case.models.is_speculators()
                && case.draft_has_null("target_hidden_size")
        },
        code: Code::EnginePackaging,
        what: "crashes on a config in which `target_hidden_size` is null",
        help: "remove the key",
        fixes: |case| vec![case.draft_config().unset("target_hidden_size")],
        at: |case| case.draft_key("target_hidden_size"),
        source: "vllm/model_executor/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| is_tied_unlike_its_target(case),
        code: Code::EngineAmbiguous,
        what: "gives the draft the target's output head, and its config ties it to the embedding",
        help: "check which it was trained with; SGLang uses the embedding",
        fixes: |_| Vec::new(),
        at: |case| case.draft_key("tie_word_embeddings"),
        source: "vllm/model_executor/models/llama_eagle3.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            case.models.draft.eagle3().is_some()
                && case.models.is_speculators()
                && !case.models.draft.is_parallel()
                && case.draft_config().get("norm_before_residual").is_none()
        },
        code: Code::EngineAmbiguous,
        what: "takes an absent `norm_before_residual` for true, where the speculators format \
               takes it for false",
        help: "state the value that the head was trained with",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/transformers_utils/configs/speculators/algos.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| switches_off(case, "is_causal"),
        code: Code::EngineWeakens,
        what: "builds an encoder's attention, which keeps no context, since the draft's \
               `is_causal` is false",
        help: "remove that key",
        fixes: |case| vec![case.models.draft.sizes.unset("is_causal")],
        at: |case| case.models.draft.sizes.label("is_causal", "here"),
        source: "vllm/model_executor/models/llama.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| switches_off(case, "rope_is_neox_style"),
        code: Code::EngineIgnores,
        what: "does not read `rope_is_neox_style`, so it rotates other pairs of values than the \
               head was trained on",
        help: "serve this head with SGLang",
        fixes: |_| Vec::new(),
        at: |case| case.models.draft.sizes.label("rope_is_neox_style", "here"),
        source: "vllm/model_executor/models/llama.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            let value = case.models.draft.sizes.get("rope_interleave");
            case.models.is_latent() && value.is_some_and(|on| on == false)
        },
        code: Code::EngineIgnores,
        what: "does not read `rope_interleave`, so it rotates other pairs of values than the \
               draft was trained on",
        help: "serve this pair with SGLang",
        fixes: |_| Vec::new(),
        at: |case| case.models.draft.sizes.label("rope_interleave", "here"),
        source: "vllm/model_executor/models/deepseek_v2.py",
    },
    Defect {
        releases: Span::before(v(25)),
        when: |case| case.models.has_mask_embedding(),
        code: Code::EngineIgnores,
        what: "does not load the draft's mask_embedding.pt, so its masked slots get the target's \
               untrained row",
        help: "use a draft that needs none",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/model_executor/models/qwen3_dflash.py",
    },
    // https://github.com/vllm-project/vllm/issues/38339
    Defect {
        releases: Span::before(v(23)),
        when: |case| has_an_mtp_head_of_its_own(case),
        code: Code::EnginePackaging,
        what: "replaces the output head that this MTP layer was trained with by the target's, so \
               few drafted tokens are accepted",
        help: "serve this model with SGLang",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/spec_decode/llm_base_proposer.py",
    },
    Defect {
        releases: Span::between(v(23), v(32)),
        when: |case| has_an_mtp_head_of_its_own(case) && case.effective.worker != "V1",
        code: Code::EngineOverrides,
        what: "keeps this MTP layer's own output head only with model runner V1",
        help: "set VLLM_USE_V2_MODEL_RUNNER=0",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "vllm/v1/worker/gpu/spec_decode/eagle/utils.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            case.models.target_class() == "MiMoForCausalLM"
                && case.models.draft_files.is_inside_a_model
                && case.models.target.sizes.get(MTP_LAYERS).is_none()
        },
        code: Code::EngineConfig,
        what: "builds no MTP layer for a MiMo whose config does not count it",
        help: "set `num_nextn_predict_layers` to 1",
        fixes: |case| vec![case.models.target.sizes.set(MTP_LAYERS, 1)],
        at: |_| None,
        source: "vllm/model_executor/models/mimo_mtp.py",
    },
];

fn has_an_mtp_head_of_its_own(case: &Case) -> bool {
    let is_loaded = case.models.pair.draft.is_some() || case.target_can("mtp");
    is_loaded && matches!(&case.models.draft.kind, Kind::Mtp(mtp) if mtp.style == MtpStyle::Step)
}

fn has_fc_bias(case: &Case) -> bool {
    let eagle3 = case.models.draft.eagle3();
    case.models.eagle().is_some_and(|head| head.fc_bias) || eagle3.is_some_and(|head| head.fc_bias)
}

fn has_more_than_an_eagle_head(case: &Case) -> bool {
    let has_a_head = case.models.draft_ships(Names::HEAD);
    case.models
        .eagle()
        .is_some_and(|head| head.first_norm || head.last_norm || has_a_head)
}

/// Another rule refuses a class other than Llama's.
fn types_its_eagle_layers(case: &Case) -> bool {
    let draft = case.models.draft;
    let is_implied = ConfigClass::of(&draft.family)
        .is_some_and(|class| class.keys().any(|key| key.name == "layer_types"));
    case.models.eagle().is_some()
        && case.models.draft_files.architecture() == Some("LlamaForCausalLM")
        && (is_implied || draft.sizes.get("layer_types").is_some())
}

/// Another rule refuses a prefix that every tensor has.
fn misnamed_d2t<'a>(case: &Case<'a>) -> Option<&'a str> {
    let name = TokenMap::d2t_name(case.models.draft_files.tensors.as_ref()?);
    (name != D2T && case.models.draft.names.root.is_empty()).then_some(name)
}

fn has_the_whole_vocabulary(case: &Case) -> bool {
    let head = case.models.draft.eagle3();
    head.is_some_and(|head| head.draft_vocab == case.models.target.vocab)
}

/// vLLM reads no `tie_word_embeddings` for a head.
fn is_tied_unlike_its_target(case: &Case) -> bool {
    let draft = case.models.draft;
    draft.tied && !case.models.target.tied && draft.eagle3().is_some_and(|head| !head.own_head)
}

/// Whether a head that is built as Llama's layer has false for `key`.
fn switches_off(case: &Case, key: &str) -> bool {
    let value = case.models.draft.sizes.get(key);
    case.models.has_a_llama_layer() && value.is_some_and(|on| on == false)
}

fn maps_each_token_to_itself(case: &Case) -> bool {
    let offsets = case.models.draft_files.token_map.d2t.as_ref();
    offsets.is_some_and(|all| all.iter().all(|offset| *offset == 0))
}
