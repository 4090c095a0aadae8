//! The context length that vLLM works out from each side's RoPE.

use serde_json::json;

use super::assert_codes;
use crate::support::Project;
use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3, target};

fn with_yarn(model: Model, stated: usize, original: usize) -> Model {
    let yarn =
        json!({"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": original});
    model
        .set("max_position_embeddings", stated)
        .set("rope_scaling", yarn)
}

#[test]
fn rope_scaling_on_releases() {
    let longrope = target()
        .set("rope_scaling", json!({"type": "longrope"}))
        .set("original_max_position_embeddings", 128);
    for (target, draft, release, length) in [
        (with_yarn(target(), 160, 128), eagle3(), "0.29.0", 512),
        (with_yarn(target(), 160, 128), eagle3(), "0.30.0", 160),
        (target(), with_yarn(eagle3(), 80, 64), "0.34.0", 80),
        (target(), with_yarn(eagle3(), 80, 64), "0.35.0", 256),
        (longrope, eagle3(), "0.35.0", 128),
    ] {
        let run =
            Project::with_pair(&target, &draft).json(&format!("check --engine vllm@{release}"));
        assert_eq!(
            run.pair()["effective"]["context_length"],
            length,
            "{release}"
        );
    }
}

#[test]
fn a_length_past_the_targets_needs_a_variable() {
    let project = Project::with_draft(&eagle3().set("max_position_embeddings", 1024));
    project.add_to_pair_file("[engine]\nname = 'vllm'\nargs = ['--max-model-len', '513']");
    assert_codes(&project.json("check"), "context");
    project.add_to_pair_file("env.VLLM_ALLOW_LONG_MAX_MODEL_LEN = '1'");
    assert_codes(&project.json("check"), "");

    let line = format!(
        "vllm serve {TARGET} --spec-method eagle3 --spec-model ./draft --spec-tokens 3 \
         --max-model-len 513"
    );
    project
        .launch("check", &line)
        .says("VLLM_ALLOW_LONG_MAX_MODEL_LEN=1");
}
