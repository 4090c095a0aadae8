//! Each scheme's lists, on a Qwen MTP layer, which both engines build under its stored names.

use serde_json::{Value, json};

use super::pairs::*;
use crate::engines::{SGLANG, VLLM, args};
use crate::support::dialects::qwen3_5;

#[test]
fn a_plain_mtp_layer_must_be_on_each_schemes_skip_list() {
    let round = |extra| json!({"quant_method": "auto-round", "extra_config": extra});
    for (missing, listing) in [
        (quark(&["lm_head"]), quark(&["re:mtp.*"])),
        (awq(&["visual"]), awq(&["mtp"])),
        (
            round(json!({"mtp.*": {"bits": 8}})),
            round(json!({"mtp.*": {"bits": 16}})),
        ),
        (mixed(&["mtp.fc"]), mixed(&["lm_head"])),
        (compressed("Linear", &[]), compressed("Linear", &["re:mtp"])),
    ] {
        says(
            &alone(declaring(qwen3_5(), missing)),
            &[(SGLANG, MISSED), (VLLM, MISSED)],
        );
        says(
            &alone(declaring(qwen3_5(), listing)),
            &[(SGLANG, SOUND), (VLLM, SOUND)],
        );
    }
}

#[test]
fn a_quantised_module_must_be_among_the_targets_and_off_the_skip_list() {
    let packed = |settings| alone(quantised(qwen3_5(), settings, PACKED, "mtp.*"));
    let blocks = |names| json!({"quant_method": "auto-round", "block_name_to_quantize": names});
    says(
        &packed(blocks("model.language_model.layers")),
        &[(SGLANG, FLOAT), (VLLM, FLOAT)],
    );
    says(
        &packed(blocks("model.language_model.layers,mtp")),
        &[(SGLANG, SOUND), (VLLM, SOUND)],
    );
    says(
        &packed(compressed("re:mtp.*", &[])),
        &[(SGLANG, SOUND), (VLLM, SOUND)],
    );
    says(
        &packed(compressed("Linear", &["mtp.fc"])),
        &[(VLLM, "says to leave them")],
    );
    says(
        &packed(compressed("Linear", &["re:.*k_proj"])),
        &[(VLLM, "covers only some")],
    );
    says(&packed(json!({"quant_method": "mxfp4"})), &[(VLLM, FLOAT)]);
    says(
        &alone(quantised(qwen3_5(), awq(&["visual"]), FP8, "mtp.*")),
        &[(VLLM, "packed weights")],
    );
}

#[test]
fn a_module_that_is_no_target_may_be_refused() {
    says(
        &alone(declaring(qwen3_5(), compressed("re:model.*", &[]))),
        &[
            (SGLANG, "refuses"),
            ("vllm@0.20.0", "refuses"),
            ("vllm@0.21.0", SOUND),
        ],
    );
}

#[test]
fn awq_and_gptq_may_go_by_the_tensors() {
    says(
        &alone(declaring(qwen3_5(), awq(&[]))),
        &[(VLLM, SOUND), (SGLANG, MISSED)],
    );
    says(&alone(declaring(qwen_moe(), awq(&[]))), &[(VLLM, FORCED)]);
    says(
        &alone(declaring(qwen3_5(), gptq(json!({})))),
        &[(VLLM, SOUND), ("sglang@0.5.23", MISSED), (SGLANG, SOUND)],
    );
    says(
        &alone(declaring(qwen_moe(), gptq(json!({})))),
        &[("vllm@0.34.0", MISSED), ("vllm@0.35.0", SOUND)],
    );
    let listed = json!({"quant_method": "gptq", "modules_in_block_to_quantize": [["linear_attn"]]});
    says(
        &alone(declaring(qwen3_5(), listed)),
        &[(VLLM, SOUND), ("sglang@0.5.23", MISSED)],
    );
}

#[test]
fn routed_experts_are_spared_only_from_some_release() {
    let plain = |settings| alone(declaring(qwen_moe(), settings));
    says(
        &plain(fp8(&["mtp"])),
        &[("sglang@0.5.9", FORCED), ("sglang@0.5.10", SOUND)],
    );
    says(
        &plain(awq(&["mtp"])),
        &[("sglang@0.5.12", FORCED), ("sglang@0.5.13", SOUND)],
    );
    says(
        &plain(gptq(json!({"-:mtp.*": {}}))),
        &[(SGLANG, FORCED), (VLLM, SOUND)],
    );
    let official = plain(gptq(json!({"-:.*mtp.*": {}})));
    let kernel = "--quantization moe_wna16";
    says_with(
        &official,
        &args(kernel),
        &[("vllm@0.26.0", FORCED), ("vllm@0.27.0", SOUND)],
    );
    let unquant = format!("{kernel} --speculative-draft-model-quantization unquant");
    says_with(&official, &args(&unquant), &[(SGLANG, FORCED)]);
    let singly = [
        "re:mtp.*(_proj|fc)$",
        "mtp.layers.0.mlp.experts.0.down_proj",
    ];
    says(
        &plain(quark(&singly)),
        &[("vllm@0.25.0", "experts.0"), ("vllm@0.26.0", SOUND)],
    );
}

#[test]
fn a_fused_module_is_found_by_its_parts_or_its_name_from_some_release() {
    let listing = |parts: &[&str]| {
        let all = [parts, &["self_attn.o", "mlp.down"]].concat().into_iter();
        Vec::from_iter(
            all.map(|part| format!("mtp.layers.0.{part}_proj"))
                .chain(["mtp.fc".into()]),
        )
    };
    let parts = listing(&[
        "self_attn.q",
        "self_attn.k",
        "self_attn.v",
        "mlp.gate",
        "mlp.up",
    ]);
    let fused = listing(&["self_attn.qkv", "mlp.gate_up"]);
    let plain = |scheme, key: &str, list: &[String]| {
        alone(declaring(
            qwen3_5(),
            json!({"quant_method": scheme, key: list}),
        ))
    };
    says(
        &plain("fp8", "ignored_layers", &parts),
        &[
            ("sglang@0.5.10", "qkv_proj"),
            ("sglang@0.5.11", SOUND),
            ("vllm@0.23.0", SOUND),
        ],
    );
    says(
        &plain("fp8", "ignored_layers", &fused),
        &[("vllm@0.23.0", MISSED), ("vllm@0.24.0", SOUND)],
    );
    says(
        &plain("compressed-tensors", "ignore", &parts),
        &[("sglang@0.5.20", "qkv_proj"), ("sglang@0.5.21", SOUND)],
    );
    says(
        &plain("awq", "modules_to_not_convert", &parts),
        &[("sglang@0.5.23", "qkv_proj"), (SGLANG, SOUND)],
    );
}

#[test]
fn what_is_not_known_is_unproven() {
    says(
        &alone(declaring(qwen3_5(), json!({"quant_method": "torchao"}))),
        &[(SGLANG, DOUBT), (VLLM, DOUBT)],
    );
    says_with(
        &alone(declaring(qwen3_5(), awq(&["visual"]))),
        &args("--speculative-draft-model-quantization quark_mxfp4"),
        &[(SGLANG, DOUBT)],
    );
    says_with(
        &alone(declaring(qwen3_5(), awq(&["visual"]))),
        &args("--quantization awq_marlin"),
        &[(SGLANG, MISSED)],
    );
    says(
        &alone(declaring(qwen3_5(), mixed(&["mtp.layers.0.mlp.down_proj"]))),
        &[("sglang@0.5.9", DOUBT), ("sglang@0.5.10", MISSED)],
    );
    let cache_only = json!({"quant_algo": null, "kv_cache_quant_algo": "FP8"});
    says(
        &alone(declaring(qwen3_5(), cache_only)),
        &[(SGLANG, SOUND), (VLLM, SOUND)],
    );
}

#[test]
fn modelopts_own_file_is_read() {
    let beside = |skipped| {
        let settings = json!({"quantization": {"quant_algo": "FP8", "exclude_modules": [skipped]}});
        alone(qwen3_5().with_file("hf_quant_config.json", settings.to_string()))
    };
    says(&beside("lm_head"), &[(SGLANG, MISSED), (VLLM, MISSED)]);
    says(&beside("mtp*"), &[(SGLANG, SOUND), (VLLM, SOUND)]);
}

#[test]
fn bitsandbytes_is_judged_on_the_releases_that_have_it() {
    let skipping = |entry| {
        let settings = json!({"quant_method": "bitsandbytes", "llm_int8_skip_modules": [entry]});
        alone(declaring(qwen3_5(), settings))
    };
    says(
        &skipping("tp"),
        &[(SGLANG, MISSED), ("vllm@0.27.0", MISSED)],
    );
    says(
        &skipping("mtp"),
        &[
            (SGLANG, SOUND),
            ("vllm@0.27.0", SOUND),
            ("vllm@0.28.0", DOUBT),
        ],
    );
}

#[test]
fn an_unknown_format_of_a_known_scheme_is_named_and_unproven() {
    type Settings = fn(&str) -> Value;
    let schemes: [(Settings, _); 3] = [
        (|name| modelopt(name, &[]), "nvfp4"),
        (
            |name| {
                let mut settings = compressed("Linear", &[]);
                settings["config_groups"]["0"]["format"] = name.into();
                settings
            },
            "pack-quantized",
        ),
        (
            |name| json!({"quant_method": "quark", "global_quant_config": {"weight": [{"dtype": name}]}}),
            "fp4",
        ),
    ];
    for (settings, known) in schemes {
        let unknown = alone(declaring(qwen3_5(), settings("fp3")));
        says(&unknown, &[(SGLANG, DOUBT), (VLLM, DOUBT)]);
        unknown.json("check").says("as `fp3`");
        says(
            &alone(declaring(qwen3_5(), settings(known))),
            &[(VLLM, MISSED)],
        );
    }
}

#[test]
fn a_finding_names_the_configs_own_key_and_the_experts() {
    let settings = json!({"quant_method": "modelopt", "quant_algo": "FP8", "ignore": []});
    says(
        &alone(declaring(qwen3_5(), settings)),
        &[(VLLM, "`ignore` does not cover")],
    );
    says(
        &alone(declaring(qwen_moe(), awq(&[]))),
        &[(VLLM, "the experts such as mtp.")],
    );
}
