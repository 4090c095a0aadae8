//! Ordinary flags and defaults that some releases of SGLang refuse beside a draft.

use super::sglang_eagle;
use crate::support::dialects::{dflash, latent_head, qwen3_5};
use crate::support::gemma::{assistant, gemma4};
use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3, standalone, target};
use crate::support::{Project, Run};

const CHAIN: &str =
    "--speculative-num-steps 3 --speculative-eagle-topk 1 --speculative-num-draft-tokens 4";
const TREE: &str = "--speculative-eagle-topk 2 --speculative-num-draft-tokens 6";

/// Variables and flags, words of the finding, and releases: with `+` those that report it.
type Row<'a> = (&'a str, &'a str, &'a str);

fn check(project: &Project, line: &str, settings: &str, release: &str) -> Run {
    let (variables, flags): (Vec<_>, Vec<_>) =
        settings.split(' ').partition(|word| word.contains('='));
    let (variables, flags) = (variables.join(" "), flags.join(" "));
    project.launch(
        &format!("check --engine sglang@{release}"),
        &format!("{variables} sglang serve {line} {flags}"),
    )
}

fn assert_rows(project: &Project, line: &str, rows: &[Row]) {
    for (settings, says, releases) in rows {
        for release in releases.split(' ') {
            let run = check(project, line, settings, &release[1..]);
            let findings = run.report["findings"].as_array().expect(&run.stderr);
            let mut messages = findings.iter().flat_map(|f| f["message"].as_str());
            let is_reported = messages.any(|message| message.contains(says));
            assert_eq!(
                is_reported,
                release.starts_with('+'),
                "{release}: {settings}"
            );
        }
    }
}

fn assert_with(target: &Model, draft: &Model, method: &str, rows: &[Row]) {
    let chain = if method == "DFLASH" { "" } else { CHAIN };
    let line = format!(
        "--model {TARGET} --speculative-draft-model-path ./draft --speculative-algorithm {method} \
         {chain}"
    );
    assert_rows(&Project::with_pair(target, draft), &line, rows);
}

#[test]
fn features_that_refuse_a_head() {
    let decode = "--disaggregation-mode decode --disaggregation-decode-enable-radix-cache";
    let rejection = "--speculative-use-rejection-sampling --enable-deterministic-inference";
    let layers = &*format!("--enable-multi-layer-eagle {TREE}");
    #[rustfmt::skip]
    let rows = [
        ("--dcp-size 2", "NVIDIA", "+0.5.15 +0.5.16 -0.5.17"),
        ("--dcp-size 2 SGLANG_USE_AITER=1", "NVIDIA", "-0.5.15"),
        ("--decode-context-parallel-size 2 --enable-hierarchical-cache", "hierarchical", "+0.5.17 +1.0.1"),
        ("--dcp-size 2 --attention-backend trtllm_mla", "and trtllm_mla", "+0.5.17"),
        ("--dcp-size 1 --enable-hierarchical-cache", "refuses", "-1.0.1"),
        (decode, "radix", "+0.5.11 +0.5.22 -0.5.23"),
        ("--enable-lora", "LoRA", "-0.5.5.post2 +0.5.5.post3"),
        ("--enable-lmcache", "lmcache", "-0.5.20 +0.5.21"),
        ("--enable-unified-memory", "full attention", "-0.5.21 +0.5.22"),
        ("--weight-cache-mode daemon", "weight-cache", "+0.5.17 +0.5.23 -1.0.1"),
        ("--moe-a2a-backend deepep_v2", "deepep_v2", "+0.5.19"),
        ("--moe-a2a-backend deepep_v2 --speculative-moe-a2a-backend none", "deepep_v2", "-0.5.19"),
        (rejection, "deterministic", "+0.5.14 +0.5.22 -0.5.23"),
        (layers, "steps + 1", "-0.5.12 +0.5.13"),
        ("--enable-watermark", "watermark", "-0.5.22"),
        ("--attention-backend fa3 --decode-attention-backend triton", "different", "+0.5.1 -0.5.2"),
        ("--attention-backend fa4", "backend fa4", "+0.5.9 -0.5.10"),
        ("--attention-backend wave", "backend wave", "+0.5.1 +1.0.1"),
        ("--attention-backend wave --speculative-draft-attention-backend triton", "wave", "-1.0.1"),
        ("--load-format npcache", "no such file", "+0.4.10 +1.0.1"),
        ("--load-format npcache --speculative-draft-load-format auto", "no such file", "-1.0.1"),
    ];
    assert_with(&target(), &eagle3(), "EAGLE3", &rows);
}

#[test]
fn a_feature_may_take_one_method_before_another() {
    let decode = "--disaggregation-mode decode --disaggregation-decode-enable-radix-cache";
    let rows = [
        (decode, "radix", "+0.5.23 -1.0.1"),
        ("--enable-watermark", "watermark", "+0.5.23 -1.0.1"),
        ("--enable-unified-memory", "unified", "+0.5.21 -0.5.22"),
    ];
    assert_with(&target(), &dflash(), "DFLASH", &rows);
    let rows = rows.map(|(settings, says, _)| (settings, says, "+1.0.1"));
    assert_with(&target(), &standalone(), "STANDALONE", &rows);
    #[rustfmt::skip]
    let rows = [
        ("--pp-size 2 SGLANG_ENABLE_PP_SPEC=1", "refuses", "-0.5.21"),
        ("--pp-size 2 SGLANG_ENABLE_PP_SPEC=1 --disaggregation-mode prefill", "refuses", "+0.5.21"),
    ];
    assert_with(&target(), &sglang_eagle(), "EAGLE", &rows);
    let rows = [("--enable-lora", "LoRA", "+0.5.18 +1.0.1")];
    assert_with(&gemma4(), &assistant(), "NEXTN", &rows);
}

#[test]
fn the_other_conflicts_begin_and_end_with_their_releases() {
    let tree = |flags: &str| format!("{flags} {TREE}");
    let pipeline = |flags| format!("--pp-size 2 SGLANG_ENABLE_PP_SPEC=1 {flags}");
    let coordination = "SGLANG_ENABLE_DP_SPEC_PREFILL_COORDINATION=1";
    let (layers, rejection) = (
        "--enable-multi-layer-eagle",
        "--speculative-use-rejection-sampling",
    );
    #[rustfmt::skip]
    let rows: &[Row] = &[
        (&pipeline(layers), "2` and multi-layer", "-0.5.20 +0.5.21"),
        (&pipeline("--speculative-adaptive"), "=1 and `--speculative-adaptive", "-0.5.20 +0.5.21"),
        (&pipeline("--tp 2 --dp 2 --enable-dp-attention"), "=1 and data-parallel", "-0.5.20 +0.5.21"),
        ("--dwdp-size 2", "with `--dwdp", "-0.5.16 +0.5.17"),
        ("--elastic-ep-reuse-cuda-graph", "with `--elastic", "-0.5.23 +1.0.1"),
        ("--enable-layernorm-sp", "with `--enable-layernorm", "-0.5.18 +0.5.19"),
        (&format!("{coordination} {layers}"), "=1 and multi-layer", "-0.5.20 +0.5.21"),
        ("--speculative-skip-dp-mlp-sync", "with `--speculative-skip", "-0.5.10 +0.5.11"),
        ("--speculative-moe-runner-backend flashinfer_trtllm", "with `--speculative-moe", "-0.5.6 +0.5.7 +0.5.11 -0.5.12"),
        ("--disaggregation-decode-enable-offload-kvcache SGLANG_ENABLE_SPEC_V2=1", "kvcache` and", "+0.5.9 -0.5.10"),
        ("--hicache-storage-key-scheme unified", "with `--hicache", "-0.5.23 +1.0.1"),
        (&tree("--enable-unified-memory"), "memory` and the tree", "-0.5.21 +0.5.22"),
        ("--enable-unified-memory --enable-hierarchical-cache", "memory` and `--enable-hier", "-0.5.21 +0.5.22"),
        ("--enable-unified-memory --disaggregation-mode decode", "memory` and `--disagg", "-0.5.23 +1.0.1"),
        ("--enable-kv-cache-sharding", "with `--enable-kv", "-0.5.21 +0.5.22"),
        (&tree("--enable-hisparse"), "hisparse` and the tree", "-0.5.21 +0.5.22"),
        ("--enable-hisparse --speculative-adaptive", "hisparse` and `--spec", "-0.5.21 +0.5.22"),
        (&tree("--enable-gdn-replayssm-spec"), "spec` and the tree", "-0.5.15 +0.5.16"),
        (&tree("--enable-linear-replayssm-spec"), "spec` and the tree", "-0.5.16 +0.5.17"),
        ("--disable-mamba-decode-tracking", "with `--disable-mamba", "-0.5.23 +1.0.1"),
        ("--linear-attn-backend flashinfer", "on Blackwell", "-0.5.9 +0.5.10 +0.5.11 -0.5.12"),
        ("--attention-backend flex_attention", "EAGLE3 with `--attention", "-0.5.2 +0.5.3"),
        ("--attention-backend hpc_ops", "EAGLE3 with `--attention", "-0.5.16 +0.5.17"),
        ("--enable-lora --speculative-adaptive", "LoRA and `--spec", "-0.5.18 +0.5.19"),
        ("--enable-lora SGLANG_ENABLE_OVERLAP_PLAN_STREAM=1", "LoRA and SGLANG", "-0.5.18 +0.5.19"),
        (&format!("{rejection} {layers}"), "sampling` and multi-layer", "-0.5.13 +0.5.14 +0.5.15 -0.5.16"),
        ("--enable-watermark --pp-size 2", "watermark` and `--pp", "-0.5.21 +0.5.22"),
        (&format!("--enable-watermark {rejection}"), "watermark` and `--spec", "-0.5.21 +0.5.22 +0.5.23 -1.0.1"),
        ("--enable-return-aux-hidden-states", "with `--enable-return", "-0.5.22 +0.5.23"),
        (layers, "no stack", "-0.5.8 +0.5.9"),
        ("--device mlu", "with `--device", "-0.5.23 +1.0.1"),
    ];
    assert_with(&target(), &eagle3(), "EAGLE3", rows);
    #[rustfmt::skip]
    let rows = [
        (coordination, "with SGLANG_ENABLE_DP", "-0.5.20 +0.5.21"),
        ("--enable-hisparse", "with `--enable-hisparse", "-0.5.23 +1.0.1"),
        ("--kv-cache-dtype nvfp4 --attention-backend trtllm_mha", "mha` on Blackwell", "-0.5.20 +0.5.21"),
        ("--enable-prefill-weight-versions", "with `--enable-prefill", "-0.5.23 +1.0.1"),
    ];
    assert_with(&target(), &standalone(), "STANDALONE", &rows);
    let groups = "--tp 4 --attn-dp-size 2";
    #[rustfmt::skip]
    let rows: &[Row] = &[
        (&format!("{groups} --attn-cp-size 2"), "a block draft", "-0.5.22 +0.5.23"),
        (groups, "needs `--enable-dp-lm-head`", "-0.5.22 +0.5.23"),
    ];
    assert_with(&target(), &dflash(), "DFLASH", rows);
    let rows = [("--enable-kv-cache-sharding", "but GLM-5", "-0.5.22 +0.5.23")];
    assert_with(&target(), &sglang_eagle(), "EAGLE", &rows);
    let paged = &*tree("--attention-backend fa3 --page-size 16");
    let rows = [(paged, "and sliding windows", "-0.5.5 +0.5.6")];
    assert_with(&gemma4(), &standalone(), "STANDALONE", &rows);
    #[rustfmt::skip]
    let targets = [
        ("MiniMaxM3", ("", "MSA", "-0.5.15 +0.5.16 +0.5.23 -1.0.1")),
        ("DeepseekV4", ("", "with a DeepseekV4", "-0.5.11 +0.5.12")),
        ("Ernie5_5_Moe", (TREE, "target and the tree", "-0.5.23 +1.0.1")),
        ("Ernie5_5_Moe", ("--speculative-adaptive", "target and `--spec", "-0.5.23 +1.0.1")),
        ("Step5", ("", "with a Step5", "-0.5.23 +1.0.1")),
    ];
    for (family, row) in targets {
        let target = target().of_class(&format!("{family}ForCausalLM"));
        assert_with(&target, &eagle3(), "EAGLE3", &[row]);
    }
}

#[test]
fn flashinfer_takes_no_tree_on_latent_attention() {
    let tree = &*format!("--attention-backend flashinfer {TREE}");
    let rows = [
        (tree, "for latent attention", "+0.5.13 +1.0.1"),
        (
            "--attention-backend flashinfer",
            "latent attention",
            "-1.0.1",
        ),
    ];
    assert_with(&target(), &latent_head(), "EAGLE3", &rows);
}

#[test]
fn a_hybrid_with_a_radix_cache() {
    let project = Project::empty();
    project.hub.publish(TARGET, &qwen3_5());
    let line = format!("--model {TARGET} --speculative-algorithm NEXTN {CHAIN}");
    let buffer = "--mamba-scheduler-strategy extra_buffer";
    let halved = "--linear-attn-decode-backend flashinfer --mamba-ssm-dtype bfloat16";
    #[rustfmt::skip]
    let rows = [
        ("", "radix cache is on", "-0.5.9 +0.5.10 +0.5.13 -0.5.14"),
        ("SGLANG_USE_AITER=1", "radix cache is on", "+0.5.10 -0.5.11"),
        ("--disable-radix-cache", "refuses", "-0.5.10"),
        (buffer, "refuses", "-0.5.10 -0.5.14"),
        (&format!("{buffer} --disable-radix-cache"), "refuses", "+0.5.13 -0.5.14"),
        (&format!("{buffer}_lazy"), "refuses", "+0.5.13 +0.5.16 -0.5.17"),
        ("--mamba-scheduler-strategy no_buffer", "overlap", "+0.5.14"),
        (halved, "Hopper", "+0.5.14 +0.5.23"),
        (&format!("{halved} --linear-attn-verify-backend triton"), "Hopper", "+0.5.17 -0.5.18"),
        ("--mamba-track-interval 2", "track-interval", "-0.5.9 +0.5.14"),
    ];
    assert_rows(&project, &line, &rows);
    check(&project, &line, "", "0.5.10").exits(1);
    check(&project, &line, buffer, "0.5.10").exits(0);
}

#[test]
fn nemotron_had_no_extra_buffer_at_first() {
    let rows = [
        ("", "radix cache is on", "+0.5.10 -0.5.14"),
        (
            "--mamba-scheduler-strategy extra_buffer",
            "has no `--mamba",
            "+0.5.12 -0.5.13",
        ),
    ];
    let hybrid = target().of_class("NemotronHForCausalLM");
    assert_with(&hybrid, &standalone(), "STANDALONE", &rows);
}
