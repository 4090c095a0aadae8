//! The trained drafts with latent attention: MTP layers, and an EAGLE3 head.

use serde_json::{Value, json};

use super::{BRIEFLY, Family, HIDDEN, diagnosis};
use crate::fix::assert_has_the_weights_of;
use crate::support::model::Model;
use crate::support::{Project, column};

const V3: Family = Family {
    name: "deepseek-v3",
    prefix: "model.layers.4.",
    projection: "model.layers.4.eh_proj.weight",
    norms: [
        "model.layers.4.enorm.weight",
        "model.layers.4.hnorm.weight",
        "model.layers.4.shared_head.norm.weight",
    ],
    offset: -1.0,
};
const GLM: Family = Family {
    name: "glm-5.2",
    prefix: "model.layers.2.",
    projection: "model.layers.2.eh_proj.weight",
    norms: [
        "model.layers.2.enorm.weight",
        "model.layers.2.hnorm.weight",
        "model.layers.2.shared_head.norm.weight",
    ],
    offset: -1.0,
};
const RANK: usize = 32;
const PLAIN: usize = 16;
const ROTATED: usize = 16;
const QUERY_LATENT: &str = "layers.0.self_attn.q_a_proj.weight";
const LATENT: &str = "layers.0.self_attn.kv_a_proj_with_mqa.weight";

fn draft(kind: &str) -> Model {
    Model::fixture(&format!("families/trained/deepseek-v3-{kind}"))
}

fn beside_its_target(draft: &Model) -> Project {
    let project = V3.project(&V3.model());
    project.save("draft", draft);
    project
        .add_to_pair_file("[draft]\npath = '../../draft'\n[evidence]\nurl = 'https://example.com'");
    project
}

fn with_halves_swapped(model: Model, names: &[&str]) -> Model {
    let swap = |rows: &mut Vec<f32>| {
        rows.chunks_mut(2 * HIDDEN)
            .for_each(|row| row.rotate_left(HIDDEN))
    };
    names
        .iter()
        .fold(model, |model, name| model.changing(name, swap))
}

/// The target with no MTP layer. It relies on RoPE, which the trained head hardly does.
fn standalone() -> Model {
    let model = V3.model().without_all(V3.prefix);
    model.set("num_nextn_predict_layers", 0)
}

/// As a trainer would save it that turns the two halves of the rotated part together.
fn with_llamas_rope(mut model: Model) -> Model {
    for (name, tensor) in &mut model.tensors {
        let plain = match name.rsplit('.').nth(1) {
            Some("q_b_proj") => PLAIN,
            Some("kv_a_proj_with_mqa") => RANK,
            _ => continue,
        };
        let columns = tensor.shape[1];
        for rows in tensor.values.chunks_mut((plain + ROTATED) * columns) {
            let rotated = rows[plain * columns..].chunks(columns);
            let halves = rotated.clone().step_by(2).chain(rotated.skip(1).step_by(2));
            let halves = Vec::from_iter(halves).concat();
            rows[plain * columns..].copy_from_slice(&halves);
        }
    }
    model
}

#[test]
fn each_fault_of_a_latent_mtp_layer_fails_with_its_fix() {
    let sound = GLM.model();
    let names = sound.tensors.keys().map(String::as_str);
    let every_norm = Vec::from_iter(names.filter(|name| {
        name.starts_with(GLM.prefix) && name.contains("norm") && !name.contains("indexer")
    }));
    for (model, named) in [
        (GLM.with_halves_swapped(GLM.model()), "in the other order"),
        (GLM.with_norms_offset(&every_norm), "1 added to"),
    ] {
        let run = GLM.test(&model, "").exits(1).says("behaviour::mend");
        let change = &diagnosis(&run)["mend"]["change"];
        assert!(change.as_str().unwrap().contains(named), "{change}");
    }
}

#[test]
fn a_miswired_latent_draft_gets_its_weights_back() {
    let head = draft("eagle3");
    let layer = draft("nextn");
    let projection = "model.layers.0.eh_proj.weight";
    for (sound, faulty, control) in [
        (
            &head,
            with_halves_swapped(head.clone(), &[QUERY_LATENT, LATENT]),
            "scrambled-head",
        ),
        (
            &layer,
            with_halves_swapped(layer.clone(), &[projection]),
            "scrambled-inputs",
        ),
    ] {
        let project = beside_its_target(&faulty);
        let run = project
            .json(&format!("fix --output out {BRIEFLY}"))
            .exits(0);
        assert_eq!(
            column(&run.mode()["controls"], "name"),
            ["wrong-positions", control]
        );
        assert_has_the_weights_of(&project, "out", sound);
    }
}

#[test]
fn rope_on_the_wrong_pairs_is_found_and_fixed() {
    let project = beside_its_target(&with_llamas_rope(standalone()));
    project
        .json(&format!("fix --output out {BRIEFLY}"))
        .exits(0);
    assert_has_the_weights_of(&project, "out", &standalone());
}

#[test]
fn later_steps_keep_to_the_first_steps_keys_where_the_engine_has_them_do_so() {
    let accepted = |shares: bool, flags: &str| {
        let project = GLM.project(&GLM.model().set("index_share_for_mtp_iteration", shares));
        let run = project.json(&format!("generate {BRIEFLY} --batch-size 20 {flags}"));
        run.exits(0).results("accepted")
    };
    for (flags, is_shared) in [
        ("--engine vllm@0.22.1", false),
        ("--engine vllm@0.23.0", true),
        ("--engine sglang@0.5.13", false),
        ("--engine sglang@0.5.14", true),
        ("--engine sglang --steps 3 --topk 2 --draft-tokens 6", false),
    ] {
        assert_eq!(
            accepted(true, flags) != accepted(false, flags),
            is_shared,
            "{flags}"
        );
    }
}

#[test]
fn a_latent_config_that_asks_for_what_we_do_not_run_is_unproven() {
    let linear = json!({"rope_type": "linear", "factor": 2.0, "rope_theta": 100});
    for (key, value, named) in [
        ("scoring_func", json!("softmax"), "softmax"),
        ("topk_method", json!("greedy"), "greedy"),
        ("moe_layer_freq", json!(2), "moe_layer_freq"),
        ("index_topk", Value::Null, "index_topk"),
        ("indexer_types", json!(["shared", "full"]), "first layer"),
        ("index_topk_pattern", json!("F"), "index_topk_pattern"),
        ("mlp_layer_types", json!(["dense"]), "mlp_layer_types"),
        (
            "layer_types",
            json!(["linear_attention"]),
            "linear_attention",
        ),
        ("rope_parameters", linear, "not YaRN"),
        ("llama_4_scaling", json!({"beta": 0.1}), "llama_4_scaling"),
    ] {
        let run = GLM.test(&GLM.model().set(key, value), "");
        run.says("behaviour::cannot-run").says(named).exits(3);
    }
}

#[test]
fn every_way_to_say_which_layers_share_an_indexer_is_read() {
    let output = |model: Model| {
        let run = GLM
            .project(&model)
            .json("generate --prompts prompts.jsonl --max-new-tokens 2 --no-draft");
        run.exits(0).results("output_ids")
    };
    let unsaid = || GLM.model().unset("index_topk_freq").set("index_topk", 2);
    let expected = output(GLM.model().set("index_topk", 2));
    assert_eq!(output(unsaid().set("index_topk_pattern", "FS")), expected);
    assert_eq!(
        output(unsaid().set("indexer_types", ["full", "shared"])),
        expected
    );
}
