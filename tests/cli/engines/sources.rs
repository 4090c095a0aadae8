//! Flags and variables with which an engine loads other files than the audited ones.

use super::{SGLANG, VLLM, args, assert_codes, check_with};
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{PAIR_FILE, Project};

#[test]
fn a_flag_that_swaps_a_file_leaves_the_pair_unproven() {
    let project = Project::with_draft(&eagle3());
    for (engine, flags) in [
        (VLLM, "--hf-config-path acme/other"),
        (VLLM, "--hf_config_p acme/other"),
        (VLLM, "--tokenizer-revision v2"),
        (VLLM, "--code-revision main"),
        (VLLM, "--load-format tensorizer"),
        (SGLANG, "--decrypted-config-file /secure/config.json"),
        (SGLANG, "--decrypted-draft-config-file /secure/draft.json"),
    ] {
        assert_codes(
            &check_with(&project, engine, &args(flags)).exits(3),
            "not-audited",
        );
    }
    let commit = project.json("check").pair()["target"]["commit"].clone();
    let same = format!(
        "--tokenizer-revision {} --hf-config-path {TARGET}",
        commit.as_str().unwrap()
    );
    check_with(&project, VLLM, &args(&same)).finds(&[]).exits(0);
}

#[test]
fn so_does_a_variable_that_changes_where_files_come_from() {
    let project = Project::with_draft(&eagle3());
    for (engine, variable, expected) in [
        (SGLANG, "SGLANG_USE_MODELSCOPE = '1'", "not-audited"),
        (SGLANG, "VLLM_USE_MODELSCOPE = '1'", ""),
        (VLLM, "VLLM_USE_MODELSCOPE = 'True'", "not-audited"),
        (
            VLLM,
            "VLLM_MODEL_REDIRECT_PATH = '/etc/redirects.json'",
            "not-audited",
        ),
        (
            VLLM,
            "HF_ENDPOINT = 'https://mirror.example.com'",
            "ambiguous",
        ),
    ] {
        assert_codes(
            &check_with(&project, engine, &format!("env.{variable}")),
            expected,
        );
    }
    project.save("target", &target());
    project.write(
        PAIR_FILE,
        "target.path = '../../target'\ndraft.path = '../../draft'",
    );
    assert_codes(
        &check_with(&project, VLLM, "env.VLLM_USE_MODELSCOPE = '1'"),
        "",
    );
}
