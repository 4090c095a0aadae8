//! The families that are audited and not run, as targets and with their own MTP layers.

use safetensors::Dtype;
use serde_json::json;

use crate::support::dialects::dflash;
use crate::support::model::{Model, Tensor};
use crate::support::targets::*;
use crate::support::tiny::{TARGET, WIDTH, eagle3, target};
use crate::support::{Project, Run};

fn check(target: &Model, draft: &Model, flags: &str) -> Run {
    Project::with_pair(target, draft).json(&format!("check {flags}"))
}

fn check_mtp(target: &Model, flags: &str) -> Run {
    check(
        target,
        &eagle3(),
        &format!("--target {TARGET} --method MTP {flags}"),
    )
}

/// Each, with what the names of its MTP tensors begin with.
fn families() -> [(Model, &'static [&'static str]); 6] {
    const STEP: &[&str] = &["model.layers.8.", "model.layers.9.", "model.layers.10."];
    [
        (deepseek_v4(), &["mtp."]),
        (step3p5(), STEP),
        (step3p7(), STEP),
        (nemotron_3(), &["mtp."]),
        (minimax_m3(), &["language_model.model.mtp."]),
        (kimi_k3(), &["language_model.model.layers.8."]),
    ]
}

fn dropping(model: Model, prefixes: &[&str]) -> Model {
    prefixes
        .iter()
        .fold(model, |model, prefix| model.without_all(prefix))
}

#[test]
fn each_is_a_target_for_heads_whether_or_not_it_kept_its_mtp_layers() {
    for (target, mtp) in families() {
        check(&target, &dflash(), "").finds(&[]).exits(0);
        let dropped = dropping(target, mtp);
        check(&dropped, &eagle3(), "").finds(&[]).exits(0);
        check_mtp(&dropped, "").fails_with("method::no-mtp", &[mtp[0], "quantisation"]);
    }
}

#[test]
fn an_mtp_layer_passes_whole_and_with_no_tensor_less() {
    for (target, mtp) in families() {
        check_mtp(&target, "").finds(&[]).exits(0);
        // The last module stands for all, and the last expert.
        let last = mtp.last().unwrap();
        let is_tried = |name: &&String| {
            name.starts_with(last)
                && !name.contains("experts.0")
                && !name.contains("mtp.layers.0.tr")
                && !name.contains("index")
        };
        for name in target.tensors.keys().filter(is_tried) {
            let run = check_mtp(&target.clone().without(name), "");
            run.fails_with("tensors::missing", &[name.trim_end_matches(".weight")]);
        }
    }
}

#[test]
fn an_mtp_layer_is_held_to_its_configs_sizes() {
    for (target, key, value) in [
        (deepseek_v4(), "hc_mult", 2),
        (deepseek_v4(), "o_groups", 4),
        (step3p5(), "num_attention_groups", 1),
        (nemotron_3(), "moe_latent_size", 16),
    ] {
        check_mtp(&target.set(key, value), "").fails_with("tensors::shape", &["draft"]);
    }
    let other = nemotron_3().set("mtp_hybrid_override_pattern", "M*E");
    check_mtp(&other, "")
        .says("attention and then experts")
        .exits(3);
}

#[test]
fn an_mtp_layer_unlike_the_targets_own_layers_is_unproven() {
    let prefix = "language_model.model.layers.8.self_attn.";
    let wider = kimi_k3().with_shapes(prefix, &[("k_proj.weight", &[WIDTH, WIDTH])]);
    let richer = kimi_k3().with_shapes(prefix, &[("q_norm.weight", &[16])]);
    let unindexed = kimi_k3().without_all(&format!("{prefix}index"));
    check_mtp(&unindexed, "")
        .says("lacks self_attn.index")
        .exits(3);
    for target in [wider, richer] {
        check_mtp(&target, "")
            .says("other tensors or shapes")
            .exits(3);
    }
}

#[test]
fn other_styles_of_mtp_layer_are_found() {
    let (norm, both): (&[usize], &[usize]) = (&[WIDTH], &[WIDTH, 2 * WIDTH]);
    let usual = |model_type, prefix: &str| {
        let names =
            ["enorm", "hnorm", "final_layernorm", "eh_proj"].map(|name| format!("{prefix}{name}"));
        let own = [
            (&*names[0], norm),
            (&names[1], norm),
            (&names[2], norm),
            (&names[3], both),
        ];
        with_one_more_layer(model_type, prefix, &own)
    };
    let mimo = usual("mimo_v2_flash", "model.mtp.layers.0.")
        .unset("num_nextn_predict_layers")
        .renaming(|name| name.replace("mtp.layers.0.post_attention", "mtp.layers.0.pre_mlp"));
    let ernie = [
        ("model.mtp_emb_norm.0", norm),
        ("model.mtp_hidden_norm.0", norm),
        ("model.mtp_linear_proj.0", both),
    ];
    for (target, layer) in [
        (usual("hy_v3", "model.layers.8."), "model.layers.8."),
        (usual("hy_v4", "model.mtp_layers.0."), "model.mtp_layers.0."),
        (mimo, "model.mtp.layers.0."),
        (
            with_one_more_layer("ernie4_5_moe", "model.mtp_block.0.", &ernie),
            "model.mtp_block.0.",
        ),
    ] {
        check_mtp(&target, "").finds(&[]).exits(0);
        let lost = format!("{layer}mlp");
        check_mtp(&target.without_all(&lost), "").fails_with("tensors::missing", &[&lost]);
    }
}

#[test]
fn deepseek_v4_has_fp8_scales_and_four_bit_experts_of_its_own() {
    let scheme = json!({"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]});
    let mut model = deepseek_v4()
        .set("quantization_config", scheme)
        .set("expert_dtype", "fp4");
    for (name, tensor) in deepseek_v4().tensors {
        let stored = match tensor.shape[..] {
            [rows, columns] if name.contains(".experts.") => {
                Tensor::filled(&[rows, columns / 2], 1.0).stored_as(Dtype::I8)
            }
            [_, _]
                if name.contains("attn.w") || name.contains("_proj") || name.contains("shared") =>
            {
                Tensor::filled(&tensor.shape, 56.0).stored_as(Dtype::F8_E4M3)
            }
            _ => continue,
        };
        let [down, across] = if stored.dtype == Dtype::I8 {
            [1, 32]
        } else {
            [128, 128]
        };
        let blocks = [
            tensor.shape[0].div_ceil(down),
            tensor.shape[1].div_ceil(across),
        ];
        let scale = Tensor::filled(&blocks, 127.0).stored_as(Dtype::F8_E8M0);
        model = model
            .with_tensor(&name.replace(".weight", ".scale"), scale)
            .with_tensor(&name, stored);
    }
    check_mtp(&model, "").finds(&[]).exits(0);
    check_mtp(&model.without("mtp.0.e_proj.scale"), "").fails_with("tensors::dtype", &["e_proj"]);
}

#[test]
fn a_dspark_draft_inside_deepseek_v4_is_no_mtp_layer() {
    let target = dropping(deepseek_v4(), &["mtp.0.e", "mtp.0.h_proj", "mtp.0.hnorm"])
        .with_shapes("mtp.0.", &[("markov_head.markov_w1.weight", &[320, 8])]);
    check(&target, &eagle3(), "").finds(&[]).exits(0);
    check_mtp(&target, "").fails_with("method::no-mtp", &["DSPARK"]);
}

#[test]
fn a_tap_of_deepseek_v4_is_the_mean_of_its_streams() {
    let of_streams = eagle3().with_shapes("", &[("fc.weight", &[WIDTH, 3 * 4 * WIDTH])]);
    check(&deepseek_v4(), &of_streams, "")
        .fails_with("interface::hidden-width", &["4 streams", "mean"]);
}

#[test]
fn a_layer_may_lack_only_what_its_kind_lacks() {
    let damaged = deepseek_v4().without("layers.3.attn.compressor.wkv.weight");
    check(&damaged, &eagle3(), "")
        .says("attn.compressor.wkv")
        .exits(3);
}

#[test]
fn a_quantiser_may_move_steps_decoder_but_not_cut_its_list_of_layers() {
    let is_mtp = |name: &str| {
        ["8.", "9.", "10."]
            .iter()
            .any(|n| name.contains(&format!("layers.{n}")))
    };
    let moved = step3p7().renaming(|name| match name.strip_prefix("model.") {
        Some(within) if !is_mtp(name) => format!("model.language_model.{within}"),
        _ => name.to_owned(),
    });
    check_mtp(&moved, "").finds(&[]).exits(0);

    let mut cut = step3p5();
    let rest = cut.config["layer_types"]
        .as_array_mut()
        .unwrap()
        .split_off(8);
    check_mtp(&cut, "").fails_with("checkpoint::bad-config", &["`layer_types`", "layer 8"]);
    check_mtp(&cut.set("mtp_layer_types", rest), "")
        .finds(&[])
        .exits(0);
}

#[test]
fn an_exported_mtp_layer_is_a_draft_for_a_copy_that_dropped_its_own() {
    for (target, mtp) in families().into_iter().skip(3).take(2) {
        let mut export = target.clone().with_card(TARGET);
        export.tensors.retain(|name, _| name.starts_with(mtp[0]));
        let run = check(&dropping(target, mtp), &export, "")
            .finds(&[])
            .exits(0);
        assert_eq!(run.pair()["method"], "NEXTN");
    }
}

#[test]
fn a_release_serves_only_the_methods_that_it_has_for_a_family() {
    check_mtp(&step3p7(), "--engine vllm@0.22.1").fails_with("engine::target", &["Step3p7"]);
    check_mtp(&deepseek_v4(), "--engine vllm@0.19.1").fails_with("engine::target", &["MTP"]);
    check_mtp(&minimax_m3(), "--engine sglang@1.0.1").fails_with("engine::target", &["MTP"]);
    check(&step3p7(), &eagle3(), "--engine sglang@1.0.1")
        .fails_with("engine::target", &["Step3p7"]);
    for target in [
        deepseek_v4(),
        step3p7(),
        nemotron_3(),
        minimax_m3(),
        kimi_k3(),
    ] {
        check_mtp(
            &target,
            "--engine vllm@0.36.0 --steps 6 --topk 1 --draft-tokens 7",
        )
        .exits(0);
    }
}

#[test]
fn trainers_have_their_own_words_for_a_targets_family_and_depth() {
    let multimodal = target().set("model_type", "qwen3_vl_moe_text");
    for (family, is_other) in [("qwen3_vl", false), ("qwen3_moe", false), ("qwen2", true)] {
        let draft = eagle3()
            .set("target_model_type", family)
            .without("README.md");
        let run = check(&multimodal, &draft, "");
        assert_eq!(run.stdout.contains("provenance::other-family"), is_other);
    }
    let counting_taps = dflash()
        .set("num_target_layers", 2)
        .set("target_num_hidden_layers", 8);
    check(&target(), &counting_taps, "").finds(&[]).exits(0);
}
