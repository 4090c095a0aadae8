//! The sources that can name a draft's target, and what sampled rows and cards add.

use serde_json::json;

use crate::support::dialects::{awq, deepseek, dflash, speculators, with_embedding};
use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3, sibling, target};
use crate::support::{Project, Run};

/// Publishes the models, and checks the first two as target and draft.
fn check(models: &[(&str, Model)]) -> Run {
    let project = Project::empty();
    for (name, model) in models {
        project.hub.publish(name, model);
    }
    project.json(&format!(
        "check --target {} --draft {}",
        models[0].0, models[1].0
    ))
}

fn uncarded() -> Model {
    eagle3().without("README.md")
}

#[test]
fn the_cards_text_counts_where_nothing_firmer_speaks() {
    let draft = uncarded().with_file("README.md", "An EAGLE3 draft for `acme/tiny`.");
    check(&[(TARGET, target()), ("a/b", draft.clone())])
        .finds(&[])
        .exits(0);
    check(&[
        ("acme/other", sibling()),
        ("a/b", draft),
        (TARGET, target()),
    ])
    .fails_with("provenance::other-target", &[TARGET]);
    let both = uncarded().with_file(
        "README.md",
        "---\nbase_model: acme/other\n---\nA draft for `acme/tiny`.",
    );
    check(&[(TARGET, target()), ("a/b", both)])
        .fails_with("provenance::other-target", &["acme/other"]);
}

#[test]
fn the_catalogue_proves_what_was_stated_and_only_suggests_the_rest() {
    let stated = "AngelSlim/Qwen3-8B_eagle3";
    let expanded = "RedHatAI/Qwen3-8B-speculator.eagle3";
    let run = check(&[("Qwen/Qwen3-8B", target()), (stated, uncarded())])
        .finds(&[])
        .exits(0);
    assert_eq!(run.pair()["provenance"]["basis"], "catalogue");
    let wrong = check(&[("Qwen/Qwen3-235B-A22B", target()), (stated, uncarded())]);
    wrong.fails_with("provenance::other-target", &["Qwen/Qwen3-8B", "https://"]);
    for name in ["Qwen/Qwen3-8B", "Qwen/Qwen3-235B-A22B"] {
        check(&[(name, target()), (expanded, uncarded())])
            .finds(&["provenance::missing"])
            .exits(3)
            .says("suggest Qwen/Qwen3-8B");
    }
}

#[test]
fn a_verifier_counts_under_an_old_name_and_against_the_card() {
    let verifying = |name: &str| {
        let mut draft = speculators();
        draft.config["speculators_config"]["verifier"]["name_or_path"] = json!(name);
        draft
    };
    let old = verifying("meta-llama/Meta-Llama-3.1-8B-Instruct");
    check(&[
        ("meta-llama/Llama-3.1-8B-Instruct", target()),
        ("a/b", old.clone()),
    ])
    .finds(&[])
    .exits(0);
    check(&[("meta-llama/Llama-3.1-8B", target()), ("a/b", old.clone())])
        .fails_with("provenance::other-target", &[]);
    check(&[(TARGET, target()), ("a/b", old.with_card(TARGET))])
        .passes_with("provenance::sources-disagree");
    check(&[(TARGET, target()), ("a/b", verifying("/scratch/tiny"))])
        .finds(&["provenance::missing"])
        .exits(3);
}

#[test]
fn a_config_that_describes_another_family_fails_unless_a_source_names_this_target() {
    let typed = |family: &str| uncarded().set("target_model_type", family);
    check(&[(TARGET, target()), ("a/b", typed("qwen3"))])
        .fails_with("provenance::other-family", &["qwen3", "llama"]);
    check(&[(TARGET, target()), ("a/b", typed("llama"))])
        .finds(&["provenance::missing"])
        .exits(3);
    check(&[
        (TARGET, target()),
        ("a/b", typed("qwen3").with_card(TARGET)),
    ])
    .passes_with("provenance::sources-disagree");
    let deeper = dflash().without("README.md").set("num_target_layers", 36);
    check(&[(TARGET, target()), ("a/b", deeper)])
        .fails_with("provenance::other-family", &["36", "8"]);
}

#[test]
fn quantisations_hold_in_either_direction_and_a_like_name_only_withholds_a_failure() {
    let original = (TARGET, target());
    let quantised = ("acme/tiny-AWQ", awq());
    let naming = |name| ("a/b", eagle3().with_card(name));
    check(&[quantised.clone(), naming(TARGET), original.clone()])
        .passes_with("provenance::quantised");
    check(&[original.clone(), naming("acme/tiny-AWQ"), quantised])
        .passes_with("provenance::quantised");
    let unclaimed = awq().without("README.md");
    check(&[
        ("x/tiny-AWQ", unclaimed.clone()),
        naming(TARGET),
        original.clone(),
    ])
    .finds(&["provenance::unidentified-target"])
    .exits(3);
    check(&[("x/large-AWQ", unclaimed), naming(TARGET), original])
        .fails_with("provenance::other-target", &[]);
}

#[test]
fn a_draft_that_names_its_parent_draft_has_that_ones_target() {
    let child = ("a/child", eagle3().with_card("a/parent"));
    check(&[(TARGET, target()), child.clone(), ("a/parent", eagle3())])
        .finds(&[])
        .exits(0);
    check(&[(TARGET, target()), child, ("a/parent", uncarded())])
        .finds(&["provenance::missing"])
        .exits(3);
}

#[test]
fn another_models_mtp_layer_is_for_that_model() {
    let project = Project::empty();
    project.hub.publish(TARGET, &deepseek());
    project.hub.publish(
        "acme/other",
        &deepseek().changing("model.norm.weight", |scale| scale[0] = 2.0),
    );
    project
        .json("check --method NEXTN --target acme/other --draft acme/tiny")
        .fails_with("provenance::other-target", &[TARGET]);
}

#[test]
fn the_same_weights_with_other_ids_or_settings_are_not_a_copy() {
    let original = (TARGET, target().set("rope_theta", 1e4));
    let exchanged = target().changing_json("tokenizer.json", |file| {
        let vocab = &mut file["model"]["vocab"];
        (vocab["a"], vocab["b"]) = (vocab["b"].clone(), vocab["a"].clone());
    });
    for (copy, cause) in [
        (exchanged, "tokenizer"),
        (target().set("rope_theta", 10), "rope_theta"),
    ] {
        let run = check(&[("x/copy", copy), ("a/b", eagle3()), original.clone()]);
        run.finds(&["provenance::unidentified-target"])
            .exits(3)
            .says(cause);
    }
    check(&[
        ("x/copy", target().set("use_cache", true)),
        ("a/b", eagle3()),
        original,
    ])
    .finds(&[])
    .exits(0);
}

#[test]
fn sampled_rows_warn_and_fail_only_when_they_are_not_finite() {
    let sampled = |draft: Model| check(&[(TARGET, target()), ("a/b", draft)]).exits(0);
    let embedding = |change: fn(&mut Vec<f32>)| {
        with_embedding(eagle3()).changing("embed_tokens.weight", change)
    };
    sampled(with_embedding(eagle3())).finds(&[]);
    sampled(embedding(|values| values.reverse()))
        .finds(&["values::unlike-embedding"])
        .says("unrelated");
    sampled(embedding(|values| {
        values.iter_mut().step_by(2).for_each(|v| *v *= 1.1)
    }))
    .finds(&["values::unlike-embedding"])
    .says("relative");
    check(&[
        (TARGET, target()),
        ("a/b", embedding(|values| values.fill(f32::NAN))),
    ])
    .finds(&["values::not-finite"])
    .exits(1);
    sampled(eagle3().changing("fc.weight", |values| values.fill(0.0))).finds(&["values::all-zero"]);
}

#[test]
fn each_sides_licence_is_stated() {
    let project = Project::with_pair(
        &target().with_file("LICENSE.txt", "..."),
        &eagle3().with_card("acme/tiny\nlicense: mit"),
    );
    project
        .run("check")
        .says("the target declares the terms in LICENSE.txt, and the draft mit");
    Project::with_draft(&eagle3())
        .run("check")
        .says("the target declares none, and the draft none");
}

#[test]
fn a_child_that_is_quantised_is_not_thereby_a_quantisation() {
    let draft = ("a/b", eagle3());
    check(&[
        ("acme/tiny-medical", awq()),
        draft.clone(),
        (TARGET, target()),
    ])
    .finds(&["provenance::fine-tune"])
    .exits(3);
    let stated = awq().with_card("acme/tiny\nbase_model_relation: quantized");
    check(&[("x/small", stated), draft, (TARGET, target())]).passes_with("provenance::quantised");

    // Both are born quantised, and the draft is for the child.
    let (base, chat) = (
        awq().without("README.md"),
        awq()
            .with_card("acme/v3-base")
            .changing("model.norm.weight", |s| s[0] = 2.0),
    );
    let run = check(&[
        ("acme/v3-base", base),
        ("a/b", eagle3().with_card("acme/v3")),
        ("acme/v3", chat),
    ]);
    run.fails_with("provenance::other-target", &["acme/v3"]);
}

#[test]
fn text_that_names_several_models_or_no_model_proves_nothing() {
    for text in [
        "A draft for `acme/tiny`. Its base model is `acme/base-8B`.",
        "A draft for `sgl-project/sglang`.",
    ] {
        let draft = uncarded().with_file("README.md", text);
        check(&[(TARGET, target()), ("a/b", draft)])
            .finds(&["provenance::missing"])
            .exits(3);
    }
}

#[test]
fn a_parent_drafts_target_counts_only_where_no_other_is_named() {
    let child = ("a/child", eagle3().with_card("[a/parent, acme/other]"));
    check(&[(TARGET, target()), child, ("a/parent", eagle3())])
        .fails_with("provenance::other-target", &["acme/other"]);
}
