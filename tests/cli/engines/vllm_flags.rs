//! The flags that are not speculative ones, and make vLLM refuse a draft.

use serde_json::json;

use crate::support::Project;
use crate::support::dialects::{deepseek, dflash, qwen3_5};
use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3, standalone, target};

/// A launch with this method, and a draft unless the method is `mtp`.
struct Launch(Project, String);

fn launch(target: &Model, draft: &Model, method: &str, tokens: usize) -> Launch {
    let project = Project::with_pair(target, draft);
    let model = if method == "mtp" {
        ""
    } else {
        "-sc.model ./draft"
    };
    let line = format!(
        "vllm serve {TARGET} -sc.method {method} {model} -sc.num_speculative_tokens {tokens}"
    );
    Launch(project, line)
}

impl Launch {
    /// Each release has `+` where an error holds `words`, `?` where a warning does, and else `-`.
    #[track_caller]
    fn assert(&self, flags: &str, words: &str, releases: &str) {
        let (variables, flags) = flags.split_once(';').unwrap_or(("", flags));
        let line = format!("{variables} {} {flags}", self.1);
        for release in releases.split(' ') {
            let (expected, version) = release.split_at(1);
            let run = self
                .0
                .launch(&format!("check --engine vllm@{version}"), &line);
            let findings = run.report["findings"].as_array().expect(&run.stderr);
            let found = (findings.iter()).find(|f| f["message"].as_str().unwrap().contains(words));
            let mark = found.map_or("-", |f| if f["severity"] == "error" { "+" } else { "?" });
            assert_eq!(mark, expected, "{version}: {line}\n{}", run.stdout);
        }
    }
}

#[test]
fn a_pipeline_needs_a_release_and_a_target_that_take_the_draft() {
    let mtp = launch(&deepseek(), &eagle3(), "mtp", 1);
    mtp.assert(
        "--pipeline-parallel-size 2",
        "pipeline",
        "+0.20.2 +0.29.0 -0.30.0 -0.35.0",
    );
    mtp.assert("-pp 1 -tp 2", "pipeline", "-0.28.0");
    mtp.assert(
        "VLLM_USE_V2_MODEL_RUNNER=0; -pp 2",
        "every pipeline stage",
        "+0.33.0 -0.34.0",
    );
    launch(&target(), &eagle3(), "eagle3", 3).assert("-pp 2", "pipeline", "+0.29.0 -0.30.0");
    launch(&target(), &standalone(), "draft_model", 3).assert("-pp 2", "V1", "+0.30.0");
    let gpt_oss = target().of_class("GptOssForCausalLM");
    launch(&gpt_oss, &eagle3(), "eagle3", 3).assert("-pp 2", "along a pipeline", "+0.34.0 -0.35.0");
}

#[test]
fn a_batch_has_room_for_the_draft() {
    const SHORT: &str = "`--max-num-batched-tokens` is";
    let sized = |tokens| format!("--max-num-seqs 256 --max-num-batched-tokens {tokens}");
    let block = launch(&target(), &dflash(), "dflash", 15);
    block.assert(&sized("2K"), SHORT, "+0.20.2 +0.27.1 -0.28.0 -0.35.0");
    block.assert(&sized("3584"), SHORT, "+0.26.0");
    block.assert(&sized("3585"), SHORT, "-0.26.0");
    block.assert(
        &sized("8192 --max-num-scheduled-tokens 8192"),
        SHORT,
        "+0.26.0 -0.28.0",
    );
    block.assert("", SHORT, "?0.26.0 -0.28.0");
    block.assert("--max-num-seqs 256", "A100", "?0.26.0");
    block.assert(
        "--max-num-seqs 256 --performance-mode throughput",
        SHORT,
        "-0.26.0",
    );
    block.assert(
        "--max-num-seqs 1 --max-num-batched-tokens 16",
        SHORT,
        "-0.32.0 +0.33.0",
    );

    let head = launch(&target(), &eagle3(), "eagle3", 3);
    head.assert(
        &sized("1023 --enable-lora"),
        "LoRA with 3",
        "+0.19.1 +0.36.0",
    );
    head.assert(&sized("1024 --enable-lora"), SHORT, "-0.36.0");
    head.assert(&sized("255"), "a token in each", "+0.36.0");
}

#[test]
fn a_block_of_a_hybrids_prefix_cache_fits_a_batch() {
    let mut hybrid = qwen3_5();
    // The ratios of Qwen3.5-35B-A3B, whose block is 2,096 tokens with no draft.
    let sizes = json!({
        "linear_num_key_heads": 16, "linear_num_value_heads": 32, "linear_key_head_dim": 128,
        "linear_value_head_dim": 128, "linear_conv_kernel_dim": 4, "mamba_ssm_dtype": "float32",
        "num_attention_heads": 16, "num_key_value_heads": 2, "head_dim": 256,
    });
    let text = hybrid.config["text_config"].as_object_mut().unwrap();
    text.extend(sizes.as_object().unwrap().clone());
    let mtp = launch(&hybrid, &eagle3(), "mtp", 2);
    let flags = "--enable-prefix-caching --max-num-batched-tokens 2100";
    mtp.assert(
        &format!("{flags} --kv-cache-dtype fp8"),
        "needs 2128",
        "+0.26.0 -0.27.1",
    );
    mtp.assert(flags, "prefix cache", "-0.26.0");
}

#[test]
fn features_that_refuse_a_draft() {
    let head = launch(&target(), &eagle3(), "eagle3", 3);
    let marked = "--watermark-config.key 1";
    let dual = format!("{marked} --watermark-config.algorithm dual_key_gumbel");
    let sampled = "-sc.draft_sample_method probabilistic";
    let unpadded = "-sc.disable_padded_drafter_batch true";
    let adaptive = "-sc.enable_adaptive_verification true";
    let argmax = "-sc.use_local_argmax_reduction true";
    #[rustfmt::skip]
    let cases = [
        ("--kv-sharing-fast-prefill", "+0.19.1 +0.36.0"),
        ("--kv-sharing-fast-prefill --no-kv-sharing-fast-prefill", "-0.36.0"),
        ("--logits-processors acme:Ban", "+0.19.1 +0.30.0 -0.31.0"),
        ("-ep", "-0.29.0 +0.30.0 -0.31.0"),
        ("-pcp 2", "+0.29.0 +0.36.0"),
        ("-dcp 2 --cp-kv-cache-interleave-size 16", "+0.29.0 -0.30.0"),
        ("--return-sampling-mask", "+0.28.0 +0.31.0 -0.32.0"),
        ("--use-replayssm", "+0.27.1 +0.29.0 +0.34.0 -0.35.0"),
        ("--use-replayssm --mamba-backend flashinfer", "+0.31.0 -0.32.0"),
        (&*format!("{marked} {sampled}"), "+0.30.0"),
        (&*dual, "+0.36.0"),
        (&*format!("{dual} {sampled}"), "-0.30.0 -0.36.0"),
        (&*format!("{unpadded} --async-scheduling"), "+0.32.0 -0.33.0"),
        (adaptive, "+0.28.0 +0.29.0 -0.30.0"),
        (&*format!("{adaptive} --enforce-eager"), "+0.36.0"),
        (&*format!("{adaptive} -pp 2"), "+0.33.0 -0.34.0"),
        (&*format!("{adaptive} --enable-return-routed-experts"), "-0.30.0 +0.31.0"),
        (&*format!("{argmax} {sampled}"), "-0.24.0 +0.25.1"),
        (argmax, "+0.22.1 -0.24.0 -0.36.0"),
    ];
    for (flags, releases) in cases {
        head.assert(flags, "` beside ", releases);
    }
    let model = launch(&target(), &standalone(), "draft_model", 3);
    model.assert(unpadded, "` beside ", "+0.30.0 -0.31.0");
    model.assert(&format!("{dual} {sampled}"), "of this kind", "+0.36.0");
    let mtp = launch(&deepseek(), &eagle3(), "mtp", 1);
    mtp.assert("-ep -pcp 2", "` beside ", "+0.29.0 -0.30.0");
    mtp.assert(argmax, "get_top_tokens", "+0.28.0");
}

#[test]
fn model_runner_v2_is_not_forced_on_what_it_lacks() {
    let forced = "VLLM_USE_V2_MODEL_RUNNER=1;";
    let model = launch(&target(), &standalone(), "draft_model", 3);
    model.assert(forced, "asks for", "+0.19.1 +0.30.0 -0.31.0");
    model.assert("", "asks for", "-0.30.0");
    let head = launch(&target(), &eagle3(), "eagle3", 3);
    head.assert(
        &format!("{forced} --enable-dbo"),
        "asks for",
        "+0.33.0 -0.34.0",
    );
    let line = format!("{} --enable-dbo", head.1);
    let run = head.0.launch("check --engine vllm@0.33.0", &line);
    assert_eq!(run.pair()["effective"]["worker"], "V1");
}
