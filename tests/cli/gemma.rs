//! Gemma's configs, and a small trained Gemma 4 with its assistant: sound, and with faults.

use serde_json::{Value, json};

use crate::fix::assert_has_the_weights_of;
use crate::support::gemma::in_text;
use crate::support::model::Model;
use crate::support::{PAIR_FILE, Project, column, repository_path};

const BRIEFLY: &str = "--prompts prompts.jsonl --max-new-tokens 24";
const INPUT: &str = "pre_projection.weight";
const ORDERING: &str = "masked_embedding.token_ordering";
/// The target's hidden size.
const BACKBONE: usize = 64;

fn assistant() -> Model {
    Model::fixture("families/trained/gemma4-assistant")
}

fn project(assistant: &Model) -> Project {
    let project = Project::empty();
    project.copy("fixtures/families/trained/gemma4", "target");
    project.save("draft", assistant);
    let prompts = repository_path("fixtures/families/trained/prompts.jsonl");
    project.write("prompts.jsonl", std::fs::read(prompts).unwrap());
    project.write(
        PAIR_FILE,
        "[target]\npath = '../../target'\n[draft]\npath = '../../draft'\n\
         [evidence]\nurl = 'https://example.com'\n",
    );
    project
}

fn with_each_row_of_the_input(change: fn(&mut [f32])) -> Model {
    assistant().changing(INPUT, |rows| rows.chunks_mut(2 * BACKBONE).for_each(change))
}

#[test]
fn an_assistant_beats_its_controls_with_a_tree_and_in_batches() {
    let tree = "--steps 3 --topk 3 --draft-tokens 8 --batch-size 4";
    let run = project(&assistant())
        .json(&format!("test {BRIEFLY} {tree}"))
        .exits(0);
    for mode in run.pair()["trial"]["modes"].as_array().unwrap() {
        assert_eq!(column(&mode["prompts"], "equals_plain"), vec![true; 20]);
        assert_eq!(
            column(&mode["controls"], "name"),
            ["wrong-positions", "scrambled-head"]
        );
        for lead in column(&mode["controls"], "difference") {
            assert!(lead["mean"].as_f64() > Some(0.3), "{lead}");
        }
    }
}

#[test]
fn each_fault_of_an_assistant_fails_with_its_fix() {
    let names = assistant().tensors.into_keys();
    let zero_centred =
        names
            .filter(|name| name.contains("norm"))
            .fold(assistant(), |model, name| {
                model.changing(&name, |scale| {
                    scale.iter_mut().for_each(|value| *value -= 1.0)
                })
            });
    let inverted = assistant().changing(ORDERING, |ordering| {
        for (place, token) in ordering.clone().into_iter().enumerate() {
            ordering[token as usize] = place as f32;
        }
    });
    let unscaled = with_each_row_of_the_input(|row| {
        row[..BACKBONE].iter_mut().for_each(|weight| *weight *= 8.0)
    });
    for (model, change) in [
        (zero_centred, "1 added to every norm"),
        (inverted, "the token ordering inverted"),
        (unscaled, "the embedding unscaled"),
    ] {
        let run = project(&model).json(&format!("test {BRIEFLY}")).exits(1);
        assert_eq!(run.pair()["trial"]["diagnosis"]["mend"]["change"], change);
    }
}

#[test]
fn the_targets_window_is_tried_where_an_assistant_has_another() {
    let narrow = in_text(assistant(), "sliding_window", 1);
    let run = project(&narrow).json(&format!("test {BRIEFLY} --diagnose"));
    run.says("the target's sliding window of 5");
}

#[test]
fn fix_puts_an_assistants_inputs_in_order_and_drops_centroids_that_were_never_set() {
    let faulty = with_each_row_of_the_input(|row| row.rotate_left(BACKBONE))
        .changing(ORDERING, |ordering| ordering.fill(0.0));
    let project = project(&faulty);
    project
        .json(&format!("fix --output out {BRIEFLY}"))
        .exits(0);
    assert_has_the_weights_of(
        &project,
        "out",
        &assistant().without_all("masked_embedding."),
    );
}

#[test]
fn an_ordering_with_an_id_that_is_no_token_is_not_run() {
    let faulty = assistant().changing(ORDERING, |ordering| ordering[5] = 96.0);
    let run = project(&faulty).run(&format!("test {BRIEFLY}"));
    run.exits(3).says("token_ordering");
}

#[test]
fn a_lone_layer_may_lack_its_values_projection_only_if_its_keys_are_its_values() {
    let project = project(&assistant());
    project.json("check").exits(0);
    let key = "\"attention_k_eq_v\": ";
    project.edit(
        "target/config.json",
        &format!("{key}true"),
        &format!("{key}false"),
    );
    project.json("check").says("lacks self_attn.v_proj");
}

#[test]
fn a_config_that_asks_for_what_we_do_not_run_is_unproven() {
    let tokenizer = std::fs::read(repository_path("fixtures/families/tokenizer.json")).unwrap();
    let rope = |own: Value| json!({"full_attention": own, "sliding_attention": {}});
    for (target, key, value, named) in [
        (
            "gemma3",
            "use_bidirectional_attention",
            json!(true),
            "not causal",
        ),
        ("gemma3", "hidden_activation", json!("relu"), "relu"),
        (
            "gemma4-moe",
            "rope_parameters",
            json!({"rope_theta": 5.0}),
            "sliding_attention",
        ),
        (
            "gemma3",
            "layer_types",
            json!(["full_attention"]),
            "too few",
        ),
        (
            "gemma4-moe",
            "use_bidirectional_attention",
            json!("all"),
            "not causal",
        ),
        (
            "gemma4-moe",
            "attn_logit_softcapping",
            json!(50.0),
            "capped attention",
        ),
        (
            "gemma4-moe",
            "final_logit_softcapping",
            json!(0.0),
            "final_logit_softcapping",
        ),
        (
            "gemma4-moe",
            "num_kv_shared_layers",
            json!(1),
            "no earlier one",
        ),
        ("gemma4-moe", "top_k_experts", json!(6), "top_k_experts"),
        ("gemma4-moe", "global_head_dim", json!(7), "odd size"),
        (
            "gemma4-moe",
            "per_layer_config",
            json!({"1": {"skip": ["mlp"]}}),
            "`skip`",
        ),
        (
            "gemma4-moe",
            "rope_parameters",
            rope(json!({"rope_type": "dynamic"})),
            "dynamic",
        ),
        (
            "gemma4-moe",
            "rope_parameters",
            rope(json!({"phase": 2})),
            "phase",
        ),
    ] {
        let project = Project::empty();
        let model = Model::fixture(&format!("families/targets/{target}"));
        project.save("target", &in_text(model, key, value));
        project.write("target/tokenizer.json", &tokenizer);
        let run = project.json("test --target target --draft target --method STANDALONE");
        run.says("behaviour::cannot-run").says(named).exits(3);
    }
}
