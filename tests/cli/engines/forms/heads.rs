//! What the classes of EAGLE heads, block drafts and assistants do beyond their schemes.

use serde_json::json;

use super::pairs::*;
use crate::engines::{SGLANG, VLLM};
use crate::support::Project;
use crate::support::blocks::{dflash2, dspark};
use crate::support::dialects::{dflash, latent_head};
use crate::support::gemma::{assistant, gemma4};
use crate::support::tiny::{eagle, eagle3};

#[test]
fn only_vllm_quantises_a_heads_fc() {
    for draft in [eagle(), eagle3(), dflash()] {
        let packed = |pattern: &str| head(quantised(draft.clone(), fp8(&[]), FP8, pattern));
        says(
            &packed(&format!("{LAYERS}|fc")),
            &[(SGLANG, "weights of fc "), (VLLM, SOUND)],
        );
        says(&packed(LAYERS), &[(SGLANG, SOUND), (VLLM, "model.fc")]);
    }
    says(
        &head(quantised(
            latent_head(),
            fp8(&[]),
            FP8,
            &format!("{LAYERS}|fc"),
        )),
        &[("sglang@0.5.14", FLOAT), ("sglang@0.5.15", SOUND)],
    );
}

#[test]
fn a_heads_own_output_head_is_quantised_by_few_schemes() {
    let whole = |draft, settings, dtype| head(quantised(draft, settings, dtype, ".*"));
    says(
        &whole(eagle3(), fp8(&[]), FP8),
        &[(SGLANG, "lm_head"), (VLLM, "lm_head")],
    );
    says(
        &whole(eagle3(), modelopt("FP8", &[]), FP8),
        &[("vllm@0.22.0", "lm_head"), ("vllm@0.23.0", SOUND)],
    );
    says(
        &whole(latent_head(), modelopt("FP8", &[]), FP8),
        &[(VLLM, "lm_head")],
    );
    let but_fc = |settings, dtype| head(quantised(eagle3(), settings, dtype, ".*_proj|lm_head"));
    says(
        &but_fc(modelopt("FP8", &[]), FP8),
        &[("sglang@0.5.14", "lm_head"), ("sglang@0.5.15", SOUND)],
    );
    says(
        &but_fc(compressed("re:.*", &[]), PACKED),
        &[("sglang@0.5.18", "lm_head"), ("sglang@0.5.19", SOUND)],
    );
}

#[test]
fn each_engine_has_its_own_names_for_a_heads_layers() {
    let sparing = |draft, entry| {
        head(quantised(
            draft,
            compressed("Linear", &["re:.*fc", entry]),
            PACKED,
            r".*mlp.*",
        ))
    };
    says(
        &sparing(eagle3(), "re:.*self_attn.*"),
        &[
            (SGLANG, "model.qkv_proj"),
            ("vllm@0.25.0", "model.layers.8.qkv_proj"),
            ("vllm@0.26.0", SOUND),
        ],
    );
    says(
        &sparing(eagle3(), "re:.*(qkv|self_attn.o)_proj"),
        &[(SGLANG, SOUND), ("vllm@0.25.0", SOUND)],
    );
    says(
        &sparing(eagle(), "re:model.layers.0.self_attn"),
        &[(SGLANG, SOUND), (VLLM, "model.layers.8")],
    );
    says(
        &sparing(dflash(), r"re:.*\.[qkvo]_proj"),
        &[(VLLM, "qkv_proj")],
    );
    says(
        &sparing(dflash(), "re:.*self_attn.*"),
        &[(SGLANG, "`qkv_proj`"), (VLLM, SOUND)],
    );
    let stored = modelopt("FP8", &["fc", "layers.0.self_attn*", "layers.1.self_attn*"]);
    says(
        &head(quantised(dflash(), stored, FP8, ".*mlp.*")),
        &[
            ("vllm@0.30.0", MISSED),
            ("vllm@0.31.0", SOUND),
            ("vllm@0.33.0", SOUND),
        ],
    );
}

#[test]
fn vllm_cannot_go_by_the_tensors_of_layers_that_it_renumbers() {
    says(
        &head(quantised(eagle3(), gptq(json!({})), PACKED, LAYERS)),
        &[(VLLM, FLOAT), (SGLANG, SOUND)],
    );
    says(
        &head(quantised(eagle3(), awq(&[]), PACKED, LAYERS)),
        &[(VLLM, SOUND)],
    );
    says(
        &head(quantised(eagle3(), awq(&[]), PACKED, ".*mlp.*")),
        &[(VLLM, FORCED)],
    );
}

#[test]
fn a_block_drafts_layers_are_quantised_from_some_release() {
    let settings = compressed("Linear", &["re:.*(fc|qkv_proj|o_proj)"]);
    says(
        &head(quantised(dflash(), settings, PACKED, ".*mlp.*")),
        &[
            ("sglang@0.5.14", FLOAT),
            ("sglang@0.5.15", SOUND),
            ("vllm@0.21.0", FLOAT),
            ("vllm@0.22.0", SOUND),
        ],
    );
    says(
        &head(quantised(dflash(), fp8(&[]), FP8, ".*")),
        &[
            ("vllm@0.30.0", "as if they were not"),
            ("vllm@0.31.0", SOUND),
        ],
    );
    let nemotron = dflash().set("has_embed_tokens", true);
    says(
        &head(quantised(
            nemotron,
            modelopt("W4A16_NVFP4", &[]),
            PACKED,
            ".*_proj|fc",
        )),
        &[
            ("sglang@0.5.18", "weights of fc "),
            ("sglang@0.5.19", SOUND),
        ],
    );
}

#[test]
fn the_extra_modules_of_block_drafts_mostly_stay_in_floating_point() {
    let packed = |draft, more| {
        head(quantised(
            draft,
            fp8(&[]),
            FP8,
            &format!("{LAYERS}|fc|{more}"),
        ))
    };
    says(
        &packed(dflash2(), ".*kernel_projection"),
        &[
            (SGLANG, "kernel_projection"),
            ("vllm@0.30.0", FLOAT),
            ("vllm@0.31.0", SOUND),
        ],
    );
    says(
        &packed(dflash2(), "nothing"),
        &[(VLLM, "kernel_projection")],
    );
    says(
        &packed(dflash2(), ".*_projection"),
        &[(VLLM, "hidden_projection")],
    );
    says(&packed(dspark("gated"), "nothing"), &[(VLLM, SOUND)]);
    says(
        &packed(dspark("gated"), ".*markov_w2"),
        &[
            (SGLANG, "markov_w2"),
            ("vllm@0.26.0", FLOAT),
            ("vllm@0.31.0", SOUND),
        ],
    );
    says(
        &packed(dspark("gated"), "confidence_head.proj"),
        &[(SGLANG, "confidence_head"), (VLLM, FLOAT)],
    );
}

#[test]
fn an_assistant_is_quantised_from_some_release() {
    let draft = quantised(assistant(), fp8(&[]), FP8, ".*_proj.*");
    says(
        &Project::with_pair(&gemma4(), &draft),
        &[
            ("sglang@0.5.18", "pre_projection"),
            ("sglang@0.5.19", SOUND),
            ("vllm@0.24.0", FLOAT),
            ("vllm@0.25.0", SOUND),
        ],
    );
}
