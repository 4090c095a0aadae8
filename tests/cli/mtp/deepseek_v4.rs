//! The trained DeepSeek V4, with its MTP layer and with its DSpark draft.

use serde_json::json;

use super::{BRIEFLY, Family, HIDDEN, diagnosis};
use crate::fix::assert_has_the_weights_of;
use crate::support::model::Model;
use crate::support::{Run, column};

const V4: Family = Family {
    name: "deepseek-v4",
    prefix: "mtp.0.",
    projection: "mtp.0.h_proj.weight",
    norms: [
        "mtp.0.enorm.weight",
        "mtp.0.hnorm.weight",
        "mtp.0.norm.weight",
    ],
    offset: -1.0,
};
const WITH_DSPARK: Family = Family {
    name: "deepseek-v4-dspark",
    ..V4
};
const TABLE: &str = "layers.0.ffn.gate.tid2eid";

fn exchanging(model: Model, [one, other]: [&str; 2]) -> Model {
    model.renaming(|name| match name {
        _ if name == one => other.to_owned(),
        _ if name == other => one.to_owned(),
        _ => name.to_owned(),
    })
}

fn assert_is_mended_by(run: Run, named: &str) {
    let run = run.exits(1).says("behaviour::mend");
    let change = &diagnosis(&run)["mend"]["change"];
    assert!(change.as_str().unwrap().contains(named), "{change}");
}

#[test]
fn each_fault_of_deepseek_v4s_mtp_layer_fails_with_its_fix() {
    let [embedding, hidden, _] = V4.norms;
    let exchanged = exchanging(V4.model(), [embedding, hidden]);
    assert_is_mended_by(V4.test(&exchanged, ""), "norms exchanged");
    let offset = V4.with_norms_offset(&V4.norms);
    assert_is_mended_by(V4.test(&offset, ""), "1 added to");
}

#[test]
fn deepseek_v4s_exchanged_projections_are_put_back() {
    let mut exported = V4.model();
    exported
        .tensors
        .retain(|name, _| name.starts_with(V4.prefix));
    let project = V4.project(&V4.model());
    project.save(
        "draft",
        &exchanging(exported.clone(), ["mtp.0.e_proj.weight", V4.projection]),
    );
    project
        .add_to_pair_file("[draft]\npath = '../../draft'\n[evidence]\nurl = 'https://example.com'");
    let run = project
        .json(&format!("fix --output out {BRIEFLY}"))
        .exits(0);
    assert_eq!(
        column(&run.mode()["controls"], "name"),
        ["wrong-positions", "scrambled-inputs"]
    );
    assert_has_the_weights_of(&project, "out", &exported);
}

#[test]
fn each_fault_of_deepseek_v4s_dspark_fails_with_its_fix() {
    let sound = || WITH_DSPARK.model();
    let other_order = sound().changing("mtp.0.main_proj.weight", |rows| {
        rows.chunks_mut(2 * HIDDEN)
            .for_each(|row| row.rotate_left(HIDDEN))
    });
    for (model, named) in [
        (sound().set("sample_from_anchor", false), "from the anchor"),
        (other_order, "order"),
        (sound().set("dspark_block_size", 7), "a block of 3"),
        (sound().set("dspark_noise_token_id", 7), "mask token 95"),
    ] {
        assert_is_mended_by(WITH_DSPARK.test(&model, "--method DSPARK"), named);
    }
}

#[test]
fn what_is_not_run_of_a_deepseek_v4_is_unproven() {
    for (key, value, named) in [
        ("scoring_func", json!("softmax"), "softmax"),
        ("compress_rate_hca", json!(0), "compress_rate_hca"),
        (
            "mlp_layer_types",
            json!(["dense", "moe"]),
            "mlp_layer_types",
        ),
        ("qk_rope_head_dim", json!(7), "RoPE on 7"),
        ("qk_rope_head_dim", json!(20), "index_head_dim"),
        ("sliding_window", json!(0), "sliding_window"),
        ("hc_sinkhorn_iters", json!(1 << 20), "hc_sinkhorn_iters"),
        ("engram_layer_ids", json!([1]), "engram_layer_ids"),
    ] {
        let run = V4.test(&V4.model().set(key, value), "");
        run.says("behaviour::cannot-run").says(named).exits(3);
    }
    let misrouted = V4.model().changing(TABLE, |experts| experts[9] = -1.0);
    V4.test(&misrouted, "").says(TABLE).exits(3);
}
