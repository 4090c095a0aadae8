//! SGLang's known defects that a flag or a variable meets.

use crate::engine::sglang::effective::begins_with_any;
use crate::engine::sglang::flags::{self, ALGORITHM, LOAD_FORMATS, MULTI_LAYER, SPEC_V2};
use crate::engine::sglang::releases::{V1_0_1, V2_ONLY, v};
use crate::engine::{Case, Defect, Span};
use crate::finding::{Code, Fix};
use crate::pair::{Method, Reference};

pub const DEFECTS: &[Defect] = &[
    Defect {
        releases: Span::from(v(7)),
        when: |case| spells_multi_layer_mtp_as_nextn(case),
        code: Code::EngineOverrides,
        what: "uses this target's further MTP layers only when the algorithm is spelled EAGLE",
        help: "use `--speculative-algorithm EAGLE`",
        fixes: |_| vec![Fix::set_method(Method::Eagle)],
        at: |_| None,
        source: "sglang/srt/arg_groups/model_overrides/mimo_v2.py",
    },
    Defect {
        releases: V2_ONLY,
        when: |case| case.flags.switch(SPEC_V2) == Some(false),
        code: Code::EngineOverrides,
        what: "has no Spec V1 worker, so SGLANG_ENABLE_SPEC_V2=0 does not bring it back",
        help: "remove the variable; V1 exists only before 0.5.13",
        fixes: |_| vec![Fix::remove_env(SPEC_V2)],
        at: |_| None,
        source: "sglang/srt/arg_groups/speculative_hook.py",
    },
    Defect {
        releases: Span::from(v(16)),
        when: |case| {
            case.models.draft.dflash().is_some() && case.flags.text("--device") == Some("cpu")
        },
        code: Code::EngineFlags,
        what: "refuses `--device cpu` with a block draft",
        help: "use a GPU, or another method",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/arg_groups/speculative_hook.py",
    },
    Defect {
        releases: Span::between(v(12), V1_0_1),
        when: |case| is_offline_with_a_pinned_draft(case),
        code: Code::EngineAmbiguous,
        what: "reads the draft's config at `main` once, which fails offline if only the pinned \
               commit is cached",
        help: "cache `main` too, or name the draft's folder",
        fixes: |_| vec![Fix::DownloadDraft],
        at: |_| None,
        source: "sglang/srt/arg_groups/speculative_hook.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| flags::draft_load_format(case.flags) == Some("dummy"),
        code: Code::EngineSimulated,
        what: "gives the draft random weights with the load format `dummy`",
        help: "remove that flag",
        fixes: |case| {
            LOAD_FORMATS
                .into_iter()
                .filter(|flag| case.flags.text(flag) == Some("dummy"))
                .map(Fix::remove_flag)
                .collect()
        },
        at: |_| None,
        source: "sglang/srt/model_loader/loader.py",
    },
    Defect {
        releases: Span::ALWAYS,
        when: |case| {
            case.flags
                .variable("SGLANG_EXTERNAL_MODEL_PACKAGE")
                .is_some()
        },
        code: Code::EngineNotAudited,
        what: "may build the models with other classes than its own, since \
               SGLANG_EXTERNAL_MODEL_PACKAGE is set",
        help: "unset it, or try the pair on that engine and accept this code with `[[allow]]`",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/models/registry.py",
    },
    // https://github.com/sgl-project/sglang/issues/16964
    Defect {
        releases: Span::before(v(11)),
        when: |case| case.flags.has(flags::HIERARCHICAL),
        code: Code::EngineOverrides,
        what: "keeps no draft's KV cache in the hierarchical cache, so acceptance falls for a \
               prefix that is loaded back",
        help: "measure acceptance once the GPU's cache is full",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/managers/cache_controller.py",
    },
    // https://github.com/sgl-project/sglang/issues/32176
    Defect {
        releases: Span::between(v(11), v(18)),
        when: |case| {
            case.flags.has(flags::HIERARCHICAL)
                && case.models.draft.sizes.get("index_topk").is_some()
        },
        code: Code::EngineOverrides,
        what: "leaves the index of a draft's sparse attention out of the hierarchical cache, so \
               acceptance falls for a prefix that is loaded back",
        help: "measure acceptance once the GPU's cache is full",
        fixes: |_| Vec::new(),
        at: |_| None,
        source: "sglang/srt/mem_cache/kv_cache_builder.py",
    },
];

fn spells_multi_layer_mtp_as_nextn(case: &Case) -> bool {
    let typed = case.flags.text(ALGORITHM);
    typed.is_some_and(|name| name.eq_ignore_ascii_case("NEXTN"))
        && begins_with_any(case.models.target_class(), &["MiMoV2", "Step3p5"])
        && !case.flags.has(MULTI_LAYER)
}

fn is_offline_with_a_pinned_draft(case: &Case) -> bool {
    let draft = case.models.pair.served_draft();
    matches!(draft, Some(Reference::Hub { revision, .. }) if revision.is_some())
        && !case.lets_the_draft_float()
        && case.flags.switch("HF_HUB_OFFLINE") == Some(true)
}
