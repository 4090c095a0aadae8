//! What the class of each MTP layer does beyond its scheme.

use serde_json::json;

use super::pairs::*;
use crate::engines::{SGLANG, VLLM};
use crate::support::dialects::{deepseek, qwen3_5};
use crate::support::model::Model;
use crate::support::targets::{deepseek_v4, minimax_m3, nemotron_3, step3p5};
use crate::support::{PAIR_FILE, Project};

/// DeepSeek's layers under another name.
fn of_type(model_type: &str) -> Model {
    deepseek().set("model_type", model_type)
}

#[test]
fn sglang_builds_most_mtp_layers_unquantised_under_nvfp4() {
    let settings = || modelopt("NVFP4", &["*self_attn*", "*shared_experts*"]);
    says(
        &alone(quantised(
            deepseek(),
            settings(),
            PACKED,
            r".*\.experts\..*",
        )),
        &[("sglang@0.5.1", FLOAT), (SGLANG, FLOAT), (VLLM, SOUND)],
    );
    says(
        &alone(declaring(deepseek(), settings())),
        &[(SGLANG, SOUND), (VLLM, MISSED)],
    );
    says(
        &alone(declaring(qwen3_next(), settings())),
        &[(SGLANG, MISSED)],
    );
}

#[test]
fn the_projection_and_the_router_stay_in_floating_point() {
    let packed = |model, more| alone(quantised(model, fp8(&[]), FP8, &format!("{LAYERS}|{more}")));
    says(
        &packed(deepseek(), "nothing"),
        &[(SGLANG, SOUND), (VLLM, SOUND)],
    );
    says(
        &packed(deepseek(), ".*eh_proj"),
        &[(SGLANG, FLOAT), (VLLM, FLOAT)],
    );
    says(
        &packed(deepseek(), ".*mlp.gate"),
        &[(SGLANG, FLOAT), (VLLM, FLOAT)],
    );
    says(
        &packed(qwen_moe(), "mtp.fc|.*mlp.gate"),
        &[(SGLANG, FLOAT), (VLLM, FLOAT)],
    );
    says(
        &packed(qwen3_5(), "mtp.fc"),
        &[("sglang@0.5.23", FLOAT), (SGLANG, SOUND), (VLLM, SOUND)],
    );
    says(
        &packed(qwen3_5(), "nothing"),
        &[
            ("sglang@0.5.23", SOUND),
            (SGLANG, "mtp.fc"),
            (VLLM, "mtp.fc"),
        ],
    );
    says(&packed(qwen3_next(), "mtp.fc"), &[(SGLANG, FLOAT)]);
    let round = json!({"quant_method": "auto-round"});
    says(
        &alone(quantised(qwen_moe(), round, PACKED, "mtp.*")),
        &[("vllm@0.34.0", FLOAT), ("vllm@0.35.0", SOUND)],
    );
}

#[test]
fn vllm_spares_qwens_projection_under_nvfp4() {
    let settings = || modelopt("NVFP4", &["mtp.layers.0*"]);
    says(
        &alone(declaring(qwen3_5(), settings())),
        &[("vllm@0.19.1", "mtp.fc"), ("vllm@0.20.0", SOUND)],
    );
    says(
        &alone(declaring(qwen3_next(), settings())),
        &[("vllm@0.24.0", "mtp.fc"), ("vllm@0.25.0", SOUND)],
    );
}

#[test]
fn one_entry_may_spare_the_whole_of_a_qwen_layer() {
    let others = gptq(json!({"-:mtp.fc": {}}));
    says(
        &alone(quantised(qwen3_5(), others, PACKED, LAYERS)),
        &[
            ("vllm@0.26.0", SOUND),
            ("vllm@0.27.0", FLOAT),
            ("vllm@0.34.0", FLOAT),
            ("vllm@0.35.0", SOUND),
        ],
    );
    says(
        &alone(declaring(qwen3_5(), quark(&["mtp.fc"]))),
        &[
            ("sglang@0.5.11", MISSED),
            ("sglang@0.5.12", SOUND),
            ("sglang@0.5.20", SOUND),
            ("sglang@0.5.21", MISSED),
        ],
    );
    says(
        &alone(declaring(
            qwen_moe(),
            quark(&["mtp.layers.0.mlp.experts.0.down_proj"]),
        )),
        &[("sglang@0.5.21", SOUND)],
    );
    let down = "mtp.layers.0.mlp.down_proj";
    says(
        &alone(quantised(qwen3_5(), mixed(&[down]), PACKED, down)),
        &[
            ("sglang@0.5.14", SOUND),
            ("sglang@0.5.15", FLOAT),
            ("sglang@0.5.19", FLOAT),
            ("sglang@0.5.20", SOUND),
        ],
    );
}

#[test]
fn sglang_looks_for_an_mtp_layer_under_its_own_name() {
    let plain = |model, entry| alone(declaring(model, compressed("Linear", &[entry])));
    says(
        &plain(deepseek(), "re:model.layers.8.*"),
        &[(SGLANG, "model.decoder"), (VLLM, SOUND)],
    );
    says(
        &plain(deepseek(), "re:model.decoder.*"),
        &[(SGLANG, SOUND), (VLLM, MISSED)],
    );
    let v3 = || {
        let model = deepseek().renaming(|name| name.replace("layers.8.", "layers.61."));
        model.set("num_hidden_layers", 61)
    };
    says(
        &plain(v3(), "re:model.layers.61.*"),
        &[("sglang@0.5.9", MISSED), ("sglang@0.5.10", SOUND)],
    );
    says(&plain(v3(), r"re:model\.layers\.61.*"), &[(SGLANG, MISSED)]);
    says(
        &plain(qwen3_next(), "re:mtp.*"),
        &[
            ("sglang@0.5.7", DOUBT),
            ("sglang@0.5.8", "model.layers.0"),
            (VLLM, SOUND),
        ],
    );
    says(
        &plain(
            Model::fixture("families/trained/mimo"),
            "re:model.mtp_layers.*",
        ),
        &[(SGLANG, MISSED), (VLLM, MISSED)],
    );
    says(
        &plain(Model::fixture("families/trained/mimo"), "re:.*_proj"),
        &[(SGLANG, SOUND), (VLLM, SOUND)],
    );
}

#[test]
fn quark_has_rules_of_its_own_for_deepseeks_layer() {
    says(
        &alone(declaring(deepseek(), quark(&["re:model.layers.8.*"]))),
        &[("sglang@0.5.10", MISSED), ("sglang@0.5.11", SOUND)],
    );
    says(
        &alone(quantised(deepseek(), quark(&[]), PACKED, ".*_proj.*")),
        &[("sglang@0.5.10", FLOAT), ("sglang@0.5.11", SOUND)],
    );
    let packed = r".*(self_attn|mlp)\..*_proj.*";
    let glm = quantised(
        of_type("glm_moe_dsa"),
        quark(&["model.layers.8.eh_proj"]),
        PACKED,
        packed,
    );
    says(
        &alone(glm),
        &[("sglang@0.5.15", "model.eh_proj"), ("sglang@0.5.16", SOUND)],
    );
}

#[test]
fn vllm_builds_another_checkpoints_mtp_layer_from_the_targets_scheme() {
    let target = quantised(deepseek(), fp8(&[]), FP8, LAYERS);
    let project = Project::with_pair(&target, &deepseek());
    project.edit(PAIR_FILE, "[target]", "method = 'NEXTN'\n[target]");
    says(&project, &[(VLLM, MISSED), (SGLANG, SOUND)]);
}

#[test]
fn step_nemotron_and_deepseek_v4_have_names_of_their_own() {
    let plain = |model, entry| alone(declaring(model, compressed("Linear", &[entry])));
    says(
        &plain(step3p5(), "re:.*[0-9].(self_attn|mlp)"),
        &[(VLLM, "mtp_block"), (SGLANG, SOUND)],
    );
    says(&plain(step3p5(), "re:.*mtp_block"), &[(VLLM, SOUND)]);
    says(
        &alone(quantised(step3p5(), fp8(&[]), FP8, LAYERS)),
        &[(SGLANG, FLOAT), (VLLM, SOUND)],
    );
    says(
        &plain(nemotron_3(), "re:mtp"),
        &[
            ("sglang@0.5.9", MISSED),
            ("sglang@0.5.10", SOUND),
            (VLLM, SOUND),
        ],
    );
    says(
        &plain(deepseek_v4(), "re:mtp"),
        &[(VLLM, MISSED), (SGLANG, DOUBT)],
    );
}

#[test]
fn vllm_quantises_minimaxs_layer_where_no_list_may_name_it() {
    let plain = |skipped| alone(declaring(minimax_m3(), fp8(&[skipped])));
    says(&plain("lm_head"), &[(VLLM, MISSED)]);
    says(&plain("model.layers.0"), &[(VLLM, DOUBT)]);
}
