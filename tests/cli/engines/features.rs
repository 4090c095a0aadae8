//! A draft beside an engine's other features, and how the method is chosen.

use serde_json::json;

use super::{assert_codes, sglang_eagle};
use crate::support::Project;
use crate::support::dialects::{deepseek, dflash};
use crate::support::tiny::{TARGET, eagle3, standalone};

#[test]
fn sglang_features_on_releases() {
    let prefill = "--pp-size 2 --disaggregation-mode prefill";
    let groups = "--tp 2 --attn-dp-size 2";
    let with_head = &*format!("{groups} --enable-dp-lm-head");
    let eagle3_cases = [
        ("0.5.14", "--pp-size 2", "flags"),
        ("1.0.1", prefill, "flags"),
        ("0.5.18", "--enable-lora", "flags"),
        ("0.5.19", "--enable-lora", ""),
        ("0.5.19", "--enable-lora --speculative-adaptive", "flags"),
        ("0.5.21", groups, "flags"),
        ("0.5.22", groups, ""),
        ("0.5.22", "--tp 8 --attention-data-parallel-size 2", ""),
        ("0.5.23", "--tp 2 --dp 2 --enable-dp-attention", ""),
        ("1.0.1", "--tp 2 --dp 2 --enable-dp-attention", "flags"),
        ("0.5.23", "--disable-cuda-graph", ""),
        ("1.0.1", "--disable-cuda-graph", "flags"),
    ];
    let eagle_cases = [
        ("0.5.20", prefill, "flags"),
        ("0.5.21", prefill, ""),
        ("0.5.21", "--pp-size 2", "flags"),
    ];
    let standalone_cases = [
        ("1.0.1", "--enable-lora", "flags"),
        ("1.0.1", groups, "flags"),
    ];
    let dflash_cases = [
        ("0.5.23", prefill, "flags"),
        ("1.0.1", prefill, ""),
        ("0.5.22", with_head, "flags"),
        ("0.5.23", with_head, ""),
        ("0.5.23", groups, "flags"),
        ("0.5.15", "--device cpu", "ambiguous"),
        ("0.5.16", "--device cpu", "flags ambiguous"),
    ];
    for (method, draft, cases) in [
        ("EAGLE3", eagle3(), &eagle3_cases[..]),
        ("EAGLE", sglang_eagle(), &eagle_cases),
        ("STANDALONE", standalone(), &standalone_cases),
        ("DFLASH", dflash(), &dflash_cases),
    ] {
        let project = Project::with_draft(&draft);
        for (release, flags, expected) in cases {
            let line = format!(
                "sglang serve --model {TARGET} --speculative-algorithm {method} \
                 --speculative-draft-model-path ./draft {flags}"
            );
            let run = project.launch(&format!("check --engine sglang@{release}"), &line);
            assert_codes(&run, expected);
        }
    }
}

#[test]
fn spec_v2_could_be_asked_for_by_one_method_after_another() {
    for (draft, before, from) in [
        (sglang_eagle(), 4, 5),
        (eagle3(), 6, 7),
        (standalone(), 7, 8),
    ] {
        let project = Project::with_draft(&draft);
        project.add_to_pair_file("[engine]\nname = 'sglang'\nenv.SGLANG_ENABLE_SPEC_V2 = '1'");
        for (patch, worker) in [(before, "V1"), (from, "V2")] {
            let run = project.json(&format!("check --engine sglang@0.5.{patch}"));
            assert_eq!(run.pair()["effective"]["worker"], worker, "0.5.{patch}");
        }
    }
}

#[test]
fn sglang_gives_ernie_5_5_one_step() {
    let project = Project::with_pair(&deepseek().of_class("Ernie5_5_MoeForCausalLM"), &eagle3());
    for (release, steps) in [("0.5.23", 3), ("1.0.1", 1)] {
        let run = project.json(&format!("check --engine sglang@{release}"));
        assert_eq!(run.pair()["effective"]["tree"]["steps"], steps);
    }
}

#[test]
fn vllm_methods_on_releases() {
    let parallel = json!({"method": "draft_model", "parallel_drafting": true});
    let pard = standalone().set("pard_token", 300);
    let gumbel = json!({"method": "draft_model", "draft_sample_method": "gumbel"});
    let blind = json!({"method": "dflash", "enable_adaptive_verification": true, "use_local_argmax_reduction": true});
    let short = |length: usize| json!({"method": "draft_model", "max_model_len": length});
    for (draft, keys, release, expected) in [
        (&standalone(), &gumbel, "0.21.0", ""),
        (&standalone(), &gumbel, "0.22.1", "flags"),
        (&dflash(), &blind, "0.30.0", "flags"),
        (&standalone(), &short(128), "0.35.0", "short-context"),
        (&standalone(), &short(127), "0.35.0", "weakened"),
        (&dflash(), &json!({}), "0.33.0", "method"),
        (&dflash(), &json!({}), "0.34.0", ""),
        (&standalone(), &parallel, "0.33.0", "flags"),
        (&pard, &parallel, "0.33.0", ""),
        (&pard, &parallel, "0.34.0", "flags"),
    ] {
        let mut keys = keys.clone();
        (keys["model"], keys["num_speculative_tokens"]) = ("./draft".into(), 7.into());
        let line = format!("vllm serve {TARGET} -sc '{keys}'");
        let run =
            Project::with_draft(draft).launch(&format!("check --engine vllm@{release}"), &line);
        assert_codes(&run, expected);
    }
}
