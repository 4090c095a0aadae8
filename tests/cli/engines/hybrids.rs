//! Qwen's hybrids with their own MTP layers, as each engine takes them.

use super::{SGLANG, VLLM, assert_codes};
use crate::support::{Project, Run, repository_path};

fn check(target: &str, flags: &str) -> Run {
    let folder = repository_path(&format!("fixtures/families/targets/{target}"));
    let project = Project::empty();
    let mut command = project.command(&format!("check --format json {flags}"));
    Run::of(command.arg("--target").arg(folder))
}

#[test]
fn sound_pairs_raise_no_alarm() {
    for target in ["qwen3.5", "qwen3.5-moe", "qwen3-next"] {
        for engine in [SGLANG, VLLM, "sglang", "vllm"] {
            assert_codes(&check(target, &format!("--engine {engine}")), "");
        }
    }
}

#[test]
fn neither_engine_takes_a_hybrid_for_a_draft_model() {
    let draft = repository_path("fixtures/families/targets/qwen3-next");
    for engine in [SGLANG, VLLM] {
        let flags = format!(
            "--engine {engine} --method STANDALONE --draft {}",
            draft.display()
        );
        check("qwen3.5", &flags)
            .says("engine::packaging")
            .says("MTP")
            .exits(1);
    }
}
