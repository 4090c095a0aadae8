//! What it makes of each kind of draft.

use super::*;
use crate::support::dialects::*;
use crate::support::tiny::{eagle, standalone};

#[test]
fn heads_that_its_layer_would_run_wrongly_fail() {
    let own_embedding = with_embedding(eagle3()).changing("embed_tokens.weight", |values| {
        values.iter_mut().for_each(|value| *value *= 1.5);
    });
    let nested = json!({"return_hidden_post_norm": true});
    let scaled = json!({"rope_type": "linear", "factor": 2.0, "rope_theta": 10000.0});
    for (head, expected) in [
        (with_embedding(eagle3()), "0"),
        (own_embedding, "wrong-side 1"),
        (eagle3().set("norm_before_residual", true), "ignored 1"),
        (eagle3().set("norm_output", true), "ignored 1"),
        (
            eagle3()
                .set("norm_output", true)
                .set("eagle_config", nested),
            "0",
        ),
        (eagle_3_1(), "ignored 1"),
        (qwen3_head(), "ignored not-audited 1"),
        (speculators(), "packaging 1"),
        (
            eagle3().renaming(|name| name.replace("midlayer", "layers.0")),
            "packaging 1",
        ),
        (eagle3().set("rope_parameters", scaled), "rope 1"),
        (
            eagle3().set("rope_scaling", json!({"rope_type": "default"})),
            "config 1",
        ),
        (eagle3().set("rope_scaling", json!({})), "config 1"),
        (eagle3().set("eagle_config", Value::Null), "config 1"),
        (
            eagle3().set("eagle_config", json!({"eh_proj_before_attn": true})),
            "not-audited 3",
        ),
        (
            eagle3().set("max_position_embeddings", 256),
            "short-context 0",
        ),
        (eagle3().set("torch_dtype", "float32"), "not-audited 3"),
    ] {
        let run = check(&project(&target(), &head), READ, &options(json!({})), LINE);
        assert_gives(&run, expected);
    }
}

#[test]
fn another_familys_scaling_under_the_newer_key_is_unproven() {
    let scaled = json!({"rope_type": "linear", "factor": 2.0, "rope_theta": 10000.0});
    let target = deepseek().set("rope_parameters", scaled);
    let run = check(&project(&target, &eagle3()), READ, &mtp(json!({})), LINE);
    assert_gives(&run.says("takes no scaling"), "not-audited 3");
}

#[test]
fn eagle_means_eagle3() {
    let older = options(json!({"decoding_type": "Eagle"}));
    assert_gives(&check(&sound_project(), READ, &older, LINE), "0");
    let run = check(&project(&target(), &eagle()), READ, &older, LINE);
    run.fails_with("engine::method", &["takes `Eagle` for `Eagle3`"]);
}

#[test]
fn taps_are_the_outputs_that_the_yaml_lists_and_never_the_configs() {
    let listing = |ids: Value| options(json!({"eagle3_layers_to_capture": ids}));
    let head = eagle3().set("eagle_aux_hidden_state_layer_ids", json!([1, 3, 6]));
    let project = project(&target(), &head);
    let unlisted = check(&project, READ, &options(json!({})), LINE);
    unlisted.fails_with("engine::taps", &["eagle3_layers_to_capture: [0, 2, 5]"]);
    for (ids, expected) in [
        (json!([5, 0, 2]), "0"),
        (json!([1, 3, 6]), "taps 1"),
        (json!([0, 2]), "taps 1"),
        (json!([0, 2, 5, 8]), "taps 1"),
        (json!([0, 2, -1]), "not-audited 3"),
    ] {
        assert_gives(&check(&project, READ, &listing(ids), LINE), expected);
    }
    // A config with no list does not say that the head was trained otherwise.
    let run = check(&sound_project(), READ, &listing(json!([0, 2, 5])), LINE);
    assert_gives(&run, "not-audited 3");
}

#[test]
fn a_target_must_give_taps_or_have_an_mtp_class() {
    let mistral = target().of_class("MistralForCausalLM");
    let run = check(
        &project(&mistral, &eagle3()),
        READ,
        &options(json!({})),
        LINE,
    );
    assert_gives(&run, "target 1");
    for (target, expected) in [(deepseek(), "0"), (qwen3_5(), "not-audited 3")] {
        let run = check(&project(&target, &eagle3()), READ, &mtp(json!({})), LINE);
        assert_gives(&run, expected);
    }
}

#[test]
fn a_quantised_or_recurrent_target_is_not_audited() {
    let hybrid = Model::fixture("families/targets/qwen3-next");
    for (target, words) in [
        (awq(), "loads a target in `awq`"),
        (hybrid, "beside recurrent layers"),
    ] {
        let run = check(
            &project(&target, &eagle3()),
            READ,
            &options(json!({})),
            LINE,
        );
        assert_ne!(run.says(words).exit, Some(0));
    }
}

#[test]
fn drafts_with_no_rules_never_pass() {
    let typed = |name: &str| options(json!({"decoding_type": name}));
    for (draft, method, release, expected) in [
        (standalone(), "DraftTarget", READ, "0"),
        (
            standalone().of_class("OtherForCausalLM"),
            "DraftTarget",
            READ,
            "not-audited 3",
        ),
        (dflash(), "DFlash", READ, "method 1"),
        (dflash(), "DFlash", LATER, "newer-release not-audited 3"),
        (eagle3(), "NGram", READ, "method 1"),
    ] {
        let run = check(&project(&target(), &draft), release, &typed(method), LINE);
        assert_gives(&run, expected);
    }
}
