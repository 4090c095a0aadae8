//! The ordinary flags and variables that some releases of SGLang refuse beside a draft.

use super::conflict::Hardware::{Blackwell, Hopper, Nvidia};
use super::conflict::Setting::{self, Other, Several, Switch, Target, Tree, Value, Variable};
use super::conflict::{Conflict, refuses};
use crate::engine::sglang::effective::{adapts, begins_with_any};
use crate::engine::sglang::flags::{self, BACKENDS, MULTI_LAYER, PIPELINE_SPEC, SPEC_V2};
use crate::engine::sglang::releases::{V1_0_1, v};
use crate::engine::{Case, Span, Version};
use crate::pair::Method;

const HEADS: &[&str] = &["EAGLE", "EAGLE3"];
const BLOCKS: &[&str] = &["DFLASH", "DSPARK"];
const EAGLE: &[&str] = &["EAGLE"];
const DFLASH: &[&str] = &["DFLASH"];
const DSPARK: &[&str] = &["DSPARK"];
const FIRST: Version = Span::ALWAYS.from;
const NEWEST: Span = Span::from(V1_0_1);

const PIPELINE: Setting = Several(&["--pp-size"]);
const DECODE_CONTEXT: Setting = Several(&["--dcp-size", "--decode-context-parallel-size"]);
const PREFILL_CONTEXT: Setting = Several(&["--attn-cp-size", "--attention-context-parallel-size"]);
const ATTENTION_DP: Setting = Other("data-parallel attention", |case| {
    flags::attention_groups(case.flags).is_some()
});
const DISAGGREGATED: Setting = Other("`--disaggregation-mode`", |case| {
    matches!(
        case.flags.text("--disaggregation-mode"),
        Some("prefill" | "decode")
    )
});
const ADAPTIVE: Setting = Other("`--speculative-adaptive`", |case| {
    adapts(case.release, case.models, case.models.pair.intent.tree.topk)
});
const LORA: Setting = Other("LoRA", |case| {
    case.flags.has("--enable-lora") || case.flags.has("--lora-paths")
});
const LAYERS: Setting = Other("multi-layer EAGLE", is_multi_layer);
const HIERARCHICAL: Setting = Switch(flags::HIERARCHICAL);
const UNIFIED: Setting = Switch("--enable-unified-memory");
const HISPARSE: Setting = Switch("--enable-hisparse");
const WATERMARK: Setting = Switch("--enable-watermark");
const SHARDED_KV: Setting = Switch("--enable-kv-cache-sharding");
const SHARDED_NORMS: Setting = Switch("--enable-layernorm-sp");
const REJECTION: Setting = Switch("--speculative-use-rejection-sampling");
const COORDINATION: Setting = Variable("SGLANG_ENABLE_DP_SPEC_PREFILL_COORDINATION");
const FLASHINFER_VERIFIES: Setting = Other("FlashInfer's linear attention", verifies_on_flashinfer);
const ERNIE: Setting = Target(&["Ernie5_5_Moe"]);

const ARGS: &str = "server_args.py";
const SPECULATIVE: &str = "arg_groups/speculative_hook.py";
const VALIDATION: &str = "arg_groups/validation_hook.py";
const KV_CACHE: &str = "arg_groups/kv_cache_hook.py";
const ATTENTION: &str = "arg_groups/attention_hook.py";
const REGISTRY: &str = "layers/attention/attention_registry.py";
const DELTA_NET: &str = "layers/attention/linear/kernels/gdn_flashinfer.py";
const OF_MODELS: &str = "arg_groups/model_overrides/";

const fn from(patch: u32) -> Span {
    Span::from(v(patch))
}

const fn between(from: u32, until: u32) -> Span {
    Span::between(v(from), v(until))
}

#[rustfmt::skip]
const CONFLICTS: &[Conflict] = &[
    // Parallelism
    refuses(from(21), &[PIPELINE, LAYERS], VALIDATION),
    refuses(from(21), &[PIPELINE, Variable(PIPELINE_SPEC), DISAGGREGATED], VALIDATION),
    refuses(from(21), &[PIPELINE, Variable(PIPELINE_SPEC), ADAPTIVE], VALIDATION),
    refuses(from(21), &[PIPELINE, Variable(PIPELINE_SPEC), ATTENTION_DP], VALIDATION),
    refuses(between(15, 17), &[DECODE_CONTEXT], ARGS).on(Nvidia),
    refuses(from(17), &[DECODE_CONTEXT, HIERARCHICAL], "arg_groups/hicache_hook.py")
        .but_takes(&[(DSPARK, v(18)), (DFLASH, V1_0_1)])
        .on(Nvidia),
    refuses(from(17), &[DECODE_CONTEXT, Other("trtllm_mla", decodes_on_trtllm_mla)], REGISTRY),
    refuses(from(23), &[PREFILL_CONTEXT, ATTENTION_DP, Other("a block draft", drafts_a_block)], SPECULATIVE),
    refuses(from(17), &[Several(&["--dwdp-size"])], "arg_groups/parallel_hook.py"),
    refuses(NEWEST, &[Switch("--elastic-ep-reuse-cuda-graph")], "arg_groups/parallel_hook.py"),
    refuses(from(19), &[SHARDED_NORMS], "arg_groups/layernorm_sp_hook.py")
        .but_takes(&[(DFLASH, v(23)), (DSPARK, V1_0_1)]),
    refuses(from(21), &[COORDINATION], SPECULATIVE).but_takes(&[(HEADS, FIRST), (DSPARK, v(22))]),
    refuses(from(21), &[COORDINATION, LAYERS], SPECULATIVE),
    refuses(from(11), &[Switch("--speculative-skip-dp-mlp-sync")], SPECULATIVE)
        .but_takes(&[(EAGLE, FIRST)]),
    // Experts
    refuses(between(7, 12), &[Value(&["--speculative-moe-runner-backend"], "flashinfer_trtllm")], ARGS),
    refuses(from(19), &[Other("deepep_v2", drafts_on_deepep_v2)], "arg_groups/moe_hook.py"),
    // Caches
    refuses(Span::between(v(5).post(3), v(10)), &[Switch("--disaggregation-decode-enable-offload-kvcache"), Variable(SPEC_V2)], ARGS),
    refuses(from(11), &[Switch("--disaggregation-decode-enable-radix-cache"), Value(&["--disaggregation-mode"], "decode")], SPECULATIVE)
        .but_takes(&[(DSPARK, v(21)), (HEADS, v(23)), (DFLASH, V1_0_1)]),
    refuses(from(21), &[Switch("--enable-lmcache")], KV_CACHE),
    refuses(NEWEST, &[Value(&["--hicache-storage-key-scheme"], "unified")], "arg_groups/hicache_hook.py"),
    refuses(from(15), &[UNIFIED], KV_CACHE)
        .but_takes(&[(DSPARK, v(18)), (HEADS, v(22)), (DFLASH, v(22))]),
    refuses(from(22), &[UNIFIED, Tree], KV_CACHE),
    refuses(from(22), &[UNIFIED, HIERARCHICAL], KV_CACHE).but_takes(&[(BLOCKS, FIRST)]),
    refuses(from(22), &[UNIFIED, Other("a target of full attention alone", has_one_cache)], KV_CACHE)
        .but_takes(&[(BLOCKS, FIRST)]),
    refuses(NEWEST, &[UNIFIED, DISAGGREGATED], KV_CACHE).but_takes(&[(DFLASH, FIRST)]),
    refuses(from(22), &[SHARDED_KV], "arg_groups/kv_shard_hook.py").but_takes(&[(EAGLE, v(23))]),
    refuses(from(23), &[SHARDED_KV, Other("any target but GLM-5, or a tree", is_no_glm_chain)], "arg_groups/kv_shard_hook.py"),
    refuses(from(22), &[HISPARSE, Tree], "arg_groups/hisparse_hook.py"),
    refuses(from(22), &[HISPARSE, ADAPTIVE], "arg_groups/hisparse_hook.py"),
    refuses(NEWEST, &[HISPARSE], "arg_groups/hisparse_hook.py")
        .but_takes(&[(HEADS, FIRST), (DFLASH, FIRST)]),
    refuses(from(21), &[Value(&["--kv-cache-dtype"], "nvfp4"), Value(&BACKENDS, "trtllm_mha")], KV_CACHE)
        .but_takes(&[(HEADS, FIRST)])
        .on(Blackwell),
    refuses(from(16), &[Switch("--enable-gdn-replayssm-spec"), Tree], ATTENTION),
    refuses(from(17), &[Switch("--enable-linear-replayssm-spec"), Tree], ATTENTION),
    refuses(NEWEST, &[Switch("--disable-mamba-decode-tracking")], "arg_groups/model_override_base.py"),
    // Attention
    refuses(Span::before(v(2)), &[Other("different prefill and decode backends", splits_backends)], "model_executor/model_runner.py"),
    refuses(between(10, 12), &[FLASHINFER_VERIFIES], DELTA_NET).on(Blackwell),
    // https://github.com/sgl-project/sglang/pull/36627
    refuses(Span::between(v(10), V1_0_1), &[FLASHINFER_VERIFIES, Value(&["--mamba-ssm-dtype"], "bfloat16")], DELTA_NET)
        .on(Hopper),
    refuses(from(3), &[Value(&["--attention-backend"], "flex_attention")], ATTENTION),
    refuses(from(17), &[Value(&BACKENDS, "hpc_ops")], REGISTRY),
    refuses(from(6), &[Tree, Value(&BACKENDS, "fa3"), Several(&["--page-size"]), Other("sliding windows", has_windows)], "layers/attention/flashattention_backend.py"),
    refuses(Span::between(v(16), V1_0_1), &[Target(&["MiniMaxM3"]), Other("MSA attention under CUDA graphs", may_graph_msa)], "layers/attention/minimax_sparse_backend.py")
        .on(Blackwell),
    // Weights
    refuses(Span::from(v(5).post(3)), &[LORA], "arg_groups/lora_hook.py").but_takes(&[(HEADS, v(19)), (BLOCKS, v(19))]),
    refuses(from(19), &[LORA, ADAPTIVE], "arg_groups/lora_hook.py"),
    refuses(from(19), &[LORA, Variable("SGLANG_ENABLE_OVERLAP_PLAN_STREAM")], "arg_groups/lora_hook.py"),
    refuses(Span::between(v(17), V1_0_1), &[Other("`--weight-cache-mode`", caches_weights)], "arg_groups/model_path_hook.py"),
    refuses(NEWEST, &[Switch("--enable-prefill-weight-versions")], KV_CACHE)
        .but_takes(&[(HEADS, FIRST), (DFLASH, FIRST)]),
    // Sampling and output
    refuses(between(14, 23), &[REJECTION, Switch("--enable-deterministic-inference")], SPECULATIVE)
        .but_takes(&[(BLOCKS, FIRST)]),
    refuses(between(14, 16), &[REJECTION, LAYERS], SPECULATIVE),
    refuses(from(22), &[WATERMARK], VALIDATION).but_takes(&[(HEADS, FIRST), (BLOCKS, V1_0_1)]),
    refuses(from(22), &[WATERMARK, PIPELINE], VALIDATION),
    refuses(Span::between(v(22), V1_0_1), &[WATERMARK, REJECTION], VALIDATION),
    refuses(from(23), &[Switch("--enable-return-aux-hidden-states")], VALIDATION),
    // Targets and devices
    refuses(from(9), &[Switch(MULTI_LAYER), Other("this target's draft, which is no stack of MTP layers", has_no_stack)], "model_loader/loader.py"),
    refuses(from(13), &[LAYERS, Tree, Other("draft tokens other than steps + 1", outgrows_its_steps)], "speculative/multi_layer_eagle_worker_v2.py"),
    refuses(from(12), &[Target(&["DeepseekV4For"])], "arg_groups/deepseek_v4_hook.py")
        .but_takes(&[(EAGLE, FIRST), (DSPARK, v(16))]),
    refuses(NEWEST, &[ERNIE, Tree], OF_MODELS),
    refuses(NEWEST, &[ERNIE, ADAPTIVE], OF_MODELS),
    refuses(NEWEST, &[Target(&["Step5For", "Lfm3"])], OF_MODELS),
    refuses(NEWEST, &[Value(&["--device"], "mlu")], "arg_groups/platform_hook.py"),
];

pub fn check(case: &mut Case) {
    for conflict in CONFLICTS {
        conflict.check(case);
    }
}

/// For some targets SGLang switches it on, when the algorithm is spelled EAGLE.
fn is_multi_layer(case: &Case) -> bool {
    let is_spelled_so = case.models.pair.intent.method == Some(Method::Eagle);
    let classes = ["MiMoV2", "Step3p5", "GigaChat35"];
    case.flags.has(MULTI_LAYER)
        || (is_spelled_so && begins_with_any(case.models.target_class(), &classes))
}

fn has_no_stack(case: &Case) -> bool {
    let stacks = ["MiMoV2", "Step3p", "GigaChat35", "Inkling"];
    HEADS.contains(&&*case.effective.method)
        && !begins_with_any(case.models.target_class(), &stacks)
}

fn outgrows_its_steps(case: &Case) -> bool {
    let tree = case.effective.tree;
    tree.is_some_and(|tree| tree.draft_tokens != tree.steps.saturating_add(1))
}

fn drafts_a_block(case: &Case) -> bool {
    case.models.draft.method().drafts_a_block()
}

fn decodes_on_trtllm_mla(case: &Case) -> bool {
    flags::decode_backend(case.flags) == Some("trtllm_mla")
}

fn splits_backends(case: &Case) -> bool {
    let both = flags::prefill_backend(case.flags).zip(flags::decode_backend(case.flags));
    both.is_some_and(|(prefill, decode)| prefill != decode)
}

fn verifies_on_flashinfer(case: &Case) -> bool {
    let of = |phase: &str| case.flags.text(&format!("--linear-attn-{phase}backend"));
    let is_chosen = |phase| of(phase).or(of("")) == Some("flashinfer");
    let is_spared = case.has(from(18)) && of("verify-") == Some("triton");
    (is_chosen("prefill-") || is_chosen("decode-")) && !is_spared
}

fn drafts_on_deepep_v2(case: &Case) -> bool {
    let own = case.flags.text("--speculative-moe-a2a-backend");
    own.or(case.flags.text("--moe-a2a-backend")) == Some("deepep_v2")
}

fn has_windows(case: &Case) -> bool {
    let target = case.models.target;
    if target.attention().next().is_some() {
        return target.attention().any(|layer| layer.window.is_some());
    }
    // For a family whose layers we do not know.
    let types = target.sizes.get("layer_types").and_then(|t| t.as_array());
    types.is_some_and(|types| types.iter().any(|kind| *kind == "sliding_attention"))
}

fn has_one_cache(case: &Case) -> bool {
    let target = case.models.target;
    target.attention().count() == target.layers && !has_windows(case)
}

fn is_no_glm_chain(case: &Case) -> bool {
    let is_a_tree = case.effective.tree.is_some_and(|tree| tree.topk > 1);
    case.effective.method == "EAGLE"
        && (is_a_tree || case.models.target_class() != "GlmMoeDsaForCausalLM")
}

fn may_graph_msa(case: &Case) -> bool {
    let switches = ["--disable-cuda-graph", "--disable-decode-cuda-graph"];
    !switches.iter().any(|flag| case.flags.has(flag))
        && case.flags.switch("SGLANG_DISABLE_MSA") != Some(true)
}

fn caches_weights(case: &Case) -> bool {
    let mode = case.flags.text("--weight-cache-mode");
    mode.is_some_and(|mode| mode != "off")
}
