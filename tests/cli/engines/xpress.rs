//! XPress drafts: DFlash, with a refiner.

use serde_json::json;

use super::defects::{assert_table, example};
use super::{SGLANG, VLLM, assert_codes};
use crate::support::Project;
use crate::support::dialects::dflash;
use crate::support::model::Model;
use crate::support::tiny::{VOCAB, WIDTH};

fn xpress() -> Model {
    let shapes: [(&str, &[usize]); 9] = [
        ("w1.weight", &[VOCAB, 4]),
        ("down_h.weight", &[4, WIDTH]),
        ("down_g.weight", &[4, WIDTH]),
        ("in_proj.weight", &[4, 12]),
        ("mix.L", &[4, 8, 8]),
        ("mlp.gate_proj.weight", &[6, 4]),
        ("mlp.up_proj.weight", &[6, 4]),
        ("mlp.down_proj.weight", &[4, 6]),
        ("w2.weight", &[VOCAB, 4]),
    ];
    dflash()
        .of_class("Qwen3XPressModel")
        .set("xpress_rank", 4)
        .set("xpress_mlp_hidden", 6)
        .set("xpress_block_size", 8)
        .with_shapes("xpress_head.", &shapes)
}

#[test]
fn every_tensor_of_the_refiner_is_expected() {
    let project = Project::with_draft(&xpress());
    project.json("check").finds(&[]).exits(0);
    for name in xpress()
        .tensors
        .keys()
        .filter(|name| name.contains("xpress"))
    {
        project.save("draft", &xpress().without(name));
        project
            .json("check")
            .fails_with("tensors::missing", &[name]);
    }
    project.save("draft", &xpress().unset("xpress_block_size"));
    project
        .json("check")
        .fails_with("tensors::shape", &["mix.L"]);
}

#[test]
fn only_vllm_serves_it_and_not_as_a_speculator() {
    let project = Project::with_draft(&xpress());
    let on = |engine| project.json(&format!("check --engine {engine}"));
    assert_codes(&on("vllm@0.32.0"), "packaging");
    assert_codes(&on("vllm@0.33.0"), "");
    assert_codes(&on(SGLANG), "packaging");
    let keys = json!({"method": "dflash", "model": "draft", "num_speculative_tokens": 7, "xpress_topc": 64});
    let line = format!("vllm serve acme/tiny -sc '{keys}'");
    assert_codes(
        &project.launch(&format!("check --engine {VLLM}"), &line),
        "",
    );

    project.save("draft", &xpress().set("speculators_model_type", "xpress"));
    project
        .json("check")
        .fails_with("engine::packaging", &["`xpress`"]);
}

#[test]
fn xpress_on_vllm() {
    let releases = "-0.32.0 +0.33.0 +0.36.0";
    let examples = [
        example("whole block", releases, xpress()).with_keys(json!({"num_speculative_tokens": 3})),
        example(
            "reduced vocabulary",
            releases,
            xpress().set("sample_from_anchor", true),
        ),
    ];
    assert_table("vllm", "xpress", &examples);
}
