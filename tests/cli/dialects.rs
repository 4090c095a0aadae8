//! Each producer's layout is classified by its tensors, and every one of them is accounted for.

use serde_json::json;

use crate::support::dialects::*;
use crate::support::model::Model;
use crate::support::tiny::{TARGET, WIDTH, eagle3, target};
use crate::support::{Project, Run};

fn check(target: &Model, draft: &Model) -> Run {
    Project::with_pair(target, draft).json("check")
}

fn check_alone(target: &Model, flags: &str) -> Run {
    let project = Project::with_pair(target, &eagle3());
    project.json(&format!("check --target {TARGET} {flags}"))
}

#[test]
fn every_dialect_passes_and_misses_any_tensor_that_it_needs() {
    let prefixed = eagle3().renaming(|name| match name {
        "d2t" | "t2d" | "lm_head.weight" => name.to_owned(),
        _ => format!("model.{name}"),
    });
    for (method, target, draft) in [
        ("EAGLE3", target(), speculators()),
        ("EAGLE3", target(), modelopt()),
        ("EAGLE3", target(), eagle_3_1()),
        ("EAGLE3", target(), qwen3_head()),
        ("EAGLE3", target(), two_layers()),
        ("EAGLE3", target(), prefixed),
        ("EAGLE3", deepseek(), latent_head()),
        ("DFLASH", qwen3_5(), dflash()),
        ("NEXTN", deepseek(), exported_mtp()),
    ] {
        let project = Project::with_pair(&target, &draft);
        assert_eq!(
            project.json("check").finds(&[]).exits(0).pair()["method"],
            method
        );
        let optional = ["d2t", "t2d", "embed_tokens.weight"];
        for name in draft
            .tensors
            .keys()
            .filter(|name| !optional.contains(&name.as_str()))
        {
            project.save("draft", &draft.clone().without(name));
            if name == "lm_head.weight" && !draft.tensors.contains_key("d2t") {
                project
                    .json("check")
                    .finds(&["interface::borrowed-head"])
                    .exits(3)
            } else {
                project
                    .json("check")
                    .fails_with("tensors::missing", &[name])
            };
        }
    }
}

#[test]
fn a_head_may_borrow_the_targets_head_or_read_no_taps() {
    let borrowing = modelopt()
        .without("lm_head.weight")
        .set("draft_vocab_size", json!(null));
    check(&target(), &borrowing).finds(&[]).exits(0);
    let untapped = eagle3()
        .without("fc.weight")
        .set("eagle_config", json!({"use_aux_hidden_state": false}));
    assert_eq!(
        check(&target(), &untapped).finds(&[]).exits(0).pair()["taps"],
        json!([])
    );
}

#[test]
fn dflash_has_taps_a_block_and_a_mask_token() {
    let run = check(&target(), &dflash()).exits(0);
    assert_eq!(run.pair()["taps"], json!([2, 6]));
    assert_eq!(
        run.pair()["tree"]["effective"],
        json!({"steps": 1, "topk": 1, "draft_tokens": 8})
    );
    let with = |settings| check(&target(), &dflash().set("dflash_config", settings));
    assert_eq!(
        with(json!({})).exits(0).pair()["taps"],
        json!([2, 6]),
        "the default for two layers"
    );
    with(json!({"target_layer_ids": [1, 3, 5]})).fails_with("interface::tap-count", &["2 states"]);
    with(json!({"mask_token_id": 320})).fails_with("interface::mask-token", &["320"]);
    Project::with_draft(&dflash())
        .json("check --draft-tokens 16")
        .passes_with("tree::block-size");
}

#[test]
fn mtp_is_found_inside_its_target_and_holds_by_construction() {
    for model in [deepseek(), qwen3_5()] {
        for flags in ["", "--method NEXTN", "--method mtp --draft acme/tiny"] {
            let run = check_alone(&model, flags).finds(&[]).exits(0);
            assert_eq!(run.pair()["method"], "NEXTN");
            assert_eq!(run.pair()["provenance"]["basis"], "construction");
        }
    }
    let broken = deepseek().without("model.layers.8.mlp.experts.1.up_proj.weight");
    check_alone(&broken, "").fails_with("tensors::missing", &["experts.1.up_proj"]);
    check_alone(&target(), "").exits(2).says("no MTP layer");
    let strange = deepseek()
        .without_all("model.layers.8.")
        .with_shapes("model.mtp_block.", &[("w", &[1])]);
    check_alone(&strange, "")
        .finds(&["checkpoint::unknown-architecture"])
        .exits(3);
}

#[test]
fn a_pair_with_in_target_mtp_has_no_draft_table_and_can_be_locked() {
    let project = Project::empty();
    project.hub.publish(TARGET, &deepseek());
    project.run("init p --target acme/tiny").exits(0);
    assert!(!project.read("pairs/p/pair.toml").contains("[draft]"));
    project
        .json("test")
        .finds(&["behaviour::cannot-run"])
        .exits(3);
    project.run("lock --static").exits(0);
    project.run("show p").exits(0).says("NEXTN");
}

#[test]
fn quantised_and_sparse_targets_are_checked_as_far_as_they_can_be() {
    check(&awq(), &eagle3()).finds(&[]).exits(0);
    let lost = awq().without("model.layers.3.mlp.up_proj.qweight");
    check(&lost, &eagle3()).fails_with("tensors::missing", &["layers.3.mlp.up_proj"]);

    check(&deepseek().without_all("model.layers.5."), &eagle3())
        .fails_with("tensors::missing", &["layers.5."]);
    check(
        &deepseek().set("vocab_size", 321),
        &eagle3().set("vocab_size", 321).without("t2d"),
    )
    .fails_with("tensors::shape", &["321"]);
    let poorer = deepseek().without_all("model.layers.5.mlp.experts.1.");
    check(&poorer, &eagle3())
        .finds(&["tensors::incomplete"])
        .exits(3)
        .says("layer 5");
    check(&target().without_all("model.layers."), &eagle3())
        .finds(&["tensors::incomplete"])
        .exits(3);
}

#[test]
fn an_unknown_class_or_switch_is_unproven() {
    let extended = dflash()
        .of_class("DFlash9DraftModel")
        .with_shapes("", &[("selector.weight", &[WIDTH])]);
    check(&target(), &extended)
        .finds(&["checkpoint::unknown-architecture"])
        .exits(3);
    for draft in [
        eagle3().set("eagle_config", json!({"use_mtp_layernorm": true})),
        eagle3().set("norm_after_fc", true),
    ] {
        check(&target(), &draft)
            .finds(&["checkpoint::unknown-switch"])
            .exits(3);
    }
}

#[test]
fn a_mobilint_bundle_is_named_read_and_refused_as_a_draft() {
    let tree = |tokens| json!({"eagle3_tree_top_k": 8, "eagle3_tree_depth": 4, "num_assistant_tokens": tokens});
    let project = Project::with_draft(&mobilint(tree(26)));
    let run = project
        .json("check")
        .finds(&["checkpoint::compiled-bundle"])
        .exits(3);
    run.says("holds acme/tiny")
        .says("25 of 200 candidates")
        .says("cannot be audited");
    project
        .json("check --target draft")
        .says("25 of 200 candidates")
        .exits(3);
    for engine in ["sglang", "vllm"] {
        project
            .json(&format!("check --engine {engine}"))
            .fails_with("engine::packaging", &["Mobilint"]);
    }

    check(&target(), &mobilint(tree(1))).fails_with("tree::bounds", &["num_assistant_tokens"]);
    check(&target(), &mobilint(tree(300)))
        .says("tree::capped")
        .exits(3);
    let stale = mobilint(tree(26)).changing("eagle3_draft_model.d2t", |d2t| d2t[255] += 1.0);
    check(&target(), &stale).fails_with("vocab::d2t-range", &["255"]);
    check(&target(), &mobilint(tree(26)).set("hidden_size", 128))
        .fails_with("interface::hidden-width", &["128", "64"]);
}

#[test]
fn an_outlined_target_that_is_not_whole_never_passes() {
    let strip = |parts: &[&str]| {
        parts
            .iter()
            .fold(deepseek(), |model, part| model.without_all(part))
    };
    for target in [
        strip(&["model.layers.2.mlp.", "model.layers.3.mlp."]),
        strip(&["model.layers.2.mlp.gate.", "model.layers.3.mlp.gate."]),
        strip(&["model.norm."]),
        strip(&["lm_head."]),
        deepseek().set("n_routed_experts", 4),
    ] {
        check(&target, &eagle3())
            .finds(&["tensors::incomplete"])
            .exits(3);
    }
    check(
        &deepseek().set("num_hidden_layers", 6),
        &eagle3().set(TAPS, [1, 2, 5]),
    )
    .fails_with("tensors::unexplained", &["counts 6"]);
    let sparse = deepseek().set("index_topk", 4).set("index_head_dim", 8);
    check_alone(&sparse, "").fails_with("tensors::missing", &["indexer.wk"]);
    check_alone(&deepseek().set("topk_method", "noaux_tc"), "")
        .fails_with("tensors::missing", &["e_score_correction_bias"]);
}

#[test]
fn each_quantisers_habits_are_known_and_a_packed_weight_needs_its_scale() {
    let up = "model.layers.0.mlp.up_proj.";
    let beside = awq()
        .unset("quantization_config")
        .with_file("quantize_config.json", r#"{"bits": 4}"#);
    for target in [
        awq().with_shapes(up, &[("bias", &[96])]),
        awq().with_shapes(up, &[("SCB", &[96])]),
        beside,
    ] {
        check(&target, &eagle3()).finds(&[]).exits(0);
    }
    check(&awq().without(&format!("{up}scales")), &eagle3())
        .fails_with("tensors::dtype", &["no scale"]);
    check(
        &awq().with_shapes(up, &[("rotation.weight", &[8])]),
        &eagle3(),
    )
    .finds(&["checkpoint::unknown-architecture"])
    .exits(3);
}

#[test]
fn a_config_may_count_its_layers_by_listing_them() {
    let hybrid = || {
        deepseek()
            .without_all("model.layers.8.")
            .set("model_type", "nemotron_h")
            .unset("num_hidden_layers")
    };
    for target in [
        hybrid().set("layers_block_type", ["attention"; 8]),
        hybrid().set("hybrid_override_pattern", "M*M*M*M*"),
    ] {
        assert_eq!(
            check(&target, &eagle3()).finds(&[]).pair()["taps"],
            json!([2, 4, 5])
        );
    }
    check(&hybrid(), &eagle3()).fails_with("checkpoint::bad-config", &["num_hidden_layers"]);
}
