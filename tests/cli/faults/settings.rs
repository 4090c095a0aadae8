//! The kinds that lie in the settings of a launch.

use serde_json::json;

use super::{EAGLE3, check, sglang, vllm};
use crate::support::dialects::*;
use crate::support::tiny::{TARGET, WIDTH, eagle3, standalone, target, with_layer};
use crate::support::{PAIR_FILE, Project};

#[test]
fn k11_the_declared_quantisation_is_not_the_stored_one() {
    let project = Project::with_pair(&awq(), &eagle3());
    let flags = format!("{EAGLE3} --quantization awq");
    sglang(&project, "0.5.13", &flags)
        .fails_with("engine::quantisation", &["awq", "BF16", "unquant"]);
    sglang(
        &project,
        "0.5.13",
        &format!("{flags} --speculative-draft-model-quantization unquant"),
    )
    .exits(0);
    sglang(&project, "0.5.13", EAGLE3).exits(0);

    let alone = |settings, engine| {
        check(
            &qwen3_5().set("quantization_config", settings),
            &eagle3(),
            &format!("--target acme/tiny {engine}"),
        )
    };
    let nvfp4 = |skipped| json!({"quant_method": "modelopt", "quant_algo": "NVFP4", "exclude_modules": [skipped]});
    alone(nvfp4("lm_head"), "--engine vllm@0.36.0").fails_with(
        "engine::quantisation",
        &["mtp.layers.0", "BF16", "modelopt", "exclude_modules"],
    );
    // SGLang leaves this layer unquantised under NVFP4.
    alone(nvfp4("lm_head"), "")
        .finds(&["engine::not-portable"])
        .exits(0);
    alone(nvfp4("mtp.layers.0*"), "--engine vllm@0.19.1")
        .fails_with("engine::quantisation", &["mtp.fc"]);
    alone(nvfp4("mtp*"), "--engine vllm@0.19.1").exits(0);

    let singly = [
        "self_attn.q",
        "self_attn.k",
        "self_attn.v",
        "self_attn.o",
        "mlp.gate",
        "mlp.up",
        "mlp.down",
    ];
    let singly = json!({"quant_method": "compressed-tensors", "ignore": singly.map(|m| format!("mtp.layers.0.{m}_proj"))});
    alone(singly.clone(), "--engine sglang@0.5.18")
        .fails_with("engine::quantisation", &["q_proj", "qkv_proj", "`ignore`"]);
    alone(singly, "--engine sglang@0.5.21").exits(0);
}

#[test]
fn k12_the_dtypes_differ() {
    let project = Project::with_draft(&eagle3().set("torch_dtype", "float16"));
    sglang(&project, "0.5.13", EAGLE3).fails_with(
        "engine::dtype",
        &["target in bfloat16", "draft in float16", "--dtype"],
    );
    sglang(&project, "0.5.13", &format!("{EAGLE3} --dtype bfloat16")).exits(0);
    project.json("check --engine vllm@0.36.0").exits(0);
    let oss = deepseek()
        .of_class("GptOssForCausalLM")
        .set("model_type", "gpt_oss")
        .unset("torch_dtype");
    check(&oss, &eagle3(), "--engine sglang@1.0.1")
        .fails_with("engine::dtype", &["target in float16"]);
    check(
        &oss.set("quantization_config", json!({"quant_method": "mxfp4"})),
        &eagle3(),
        "--engine sglang@1.0.1",
    )
    .exits(0);
    check(
        &target(),
        &standalone().set("torch_dtype", "float16"),
        "--engine sglang@1.0.1",
    )
    .exits(0);
}

#[test]
fn k13_the_drafts_context_is_shorter_than_the_served_one() {
    let project = Project::with_draft(&eagle3().set("max_position_embeddings", 128));
    let words = [
        "max_position_embeddings",
        "128",
        "512",
        "the target's config",
    ];
    project
        .json("check --engine sglang@1.0.1")
        .fails_with("engine::context", &words);
    project
        .json("check --engine vllm@0.24.0")
        .fails_with("engine::context", &words);
    for engine in ["sglang@0.4.10", "vllm@0.19.1", "vllm@0.36.0"] {
        project
            .json(&format!("check --engine {engine}"))
            .passes_with("engine::short-context");
    }
    sglang(&project, "1.0.1", &format!("{EAGLE3} --context-length 128")).exits(0);
    project.json("check").finds(&[]).exits(0);
}

#[test]
fn k14_rotary_settings_are_lost_between_layouts() {
    let nested = eagle3().set(
        "rope_parameters",
        json!({"rope_type": "default", "rope_theta": 500_000}),
    );
    check(&target(), &nested, "--engine sglang@0.5.9")
        .fails_with("engine::rope", &["10000", "500000"]);
    check(
        &target(),
        &nested,
        "--engine sglang@0.5.10 --steps 3 --topk 1",
    )
    .exits(0);
    check(
        &target(),
        &nested.set("rope_theta", 500_000),
        "--engine sglang@0.5.9",
    )
    .exits(0);

    let mut speculator = speculators();
    speculator.config["transformer_layer_config"]["rope_parameters"] =
        json!({"rope_theta": 500_000});
    check(&target(), &speculator, "--engine vllm@0.36.0").exits(0);
    speculator.config["transformer_layer_config"]["rope_scaling"] = json!(null);
    check(&target(), &speculator, "--engine vllm@0.36.0")
        .fails_with("engine::rope", &["10000", "500000"]);
}

#[test]
fn k15_the_tree_or_its_flags_are_invalid() {
    let project = Project::with_draft(&eagle3());
    let tree = |steps, topk, tokens| {
        format!(
            "{EAGLE3} --speculative-num-steps {steps} --speculative-eagle-topk {topk} \
             --speculative-num-draft-tokens {tokens}"
        )
    };
    let alone = format!("{EAGLE3} --speculative-num-steps 1");
    sglang(&project, "0.5.13", &alone).fails_with(
        "engine::tree",
        &["--speculative-eagle-topk 1 --speculative-num-draft-tokens 2"],
    );
    sglang(&project, "0.5.13", &tree(2, 2, 8)).fails_with(
        "tree::bounds",
        &[
            "topk + (steps - 1) x topk^2",
            "--speculative-num-draft-tokens 7",
        ],
    );
    sglang(
        &project,
        "0.5.13",
        &format!("{} --attention-backend trtllm_mha", tree(5, 4, 8)),
    )
    .fails_with("engine::tree", &["trtllm_mha"]);
    sglang(
        &project,
        "0.5.13",
        &format!("{} --attention-backend trtllm_mha", tree(3, 1, 4)),
    )
    .exits(0);

    let on_v2 = |release, flags: &str| {
        let line = format!("SGLANG_ENABLE_SPEC_V2=1 sglang serve --model-path {TARGET} {flags}");
        project.launch(&format!("check --engine sglang@{release}"), &line)
    };
    on_v2("0.5.8", &tree(5, 4, 8)).fails_with("engine::tree", &["5/4/8", "Spec V2", "topk 1"]);
    on_v2("0.5.13", &tree(5, 4, 8)).exits(0);
    assert_eq!(
        on_v2("0.5.8", &tree(3, 1, 9)).exits(0).pair()["tree"]["effective"]["draft_tokens"],
        4
    );
}

#[test]
fn k16_a_revision_is_unpinned_misapplied_or_moved() {
    let project = Project::empty();
    let ours = project.hub.publish(TARGET, &target());
    let theirs = project.hub.publish("acme/head", &eagle3());
    let flags = format!(
        "--revision {ours} {}",
        EAGLE3.replace("./draft", "acme/head")
    );
    let mend = format!("--speculative-draft-model-revision {theirs}");
    sglang(&project, "0.5.13", &flags).fails_with(
        "engine::revision",
        &["the draft, acme/head, follows `main`", &mend],
    );
    sglang(&project, "0.4.10", &flags)
        .fails_with("engine::revision", &["applies the target's `--revision"]);
    sglang(&project, "0.5.13", &format!("{flags} {mend}"))
        .finds(&[])
        .exits(0);

    project.write(
        PAIR_FILE,
        format!("target = {{ repo = '{TARGET}', revision = '{ours}' }}\ndraft.repo = 'acme/head'"),
    );
    project.run("lock --static").exits(0);
    project.hub.publish(
        "acme/head",
        &eagle3().with_card(&format!("{TARGET}\nlicense: mit")),
    );
    project
        .json("check")
        .finds(&["revision::unpinned"])
        .exits(0);
    let retrained = with_layer(eagle3(), "midlayer", 2 * WIDTH, 3, 7).set("rope_theta", 5);
    let moved = project.hub.publish("acme/head", &retrained);
    project.json("check").fails_with(
        "revision::drift",
        &[
            &theirs,
            &moved,
            "`rope_theta` from nothing to 5",
            "the weights",
        ],
    );
    project.run("lock --static").exits(0);
    project.json("check").exits(0);

    let mtp = Project::empty();
    let commit = mtp.hub.publish(TARGET, &deepseek());
    let config = |revision: Option<&str>| json!({"method": "mtp", "num_speculative_tokens": 1, "revision": revision});
    vllm(
        &mtp,
        "0.35.0",
        &format!("--revision {commit}"),
        config(None),
    )
    .fails_with("engine::revision", &["MTP layer", &commit]);
    vllm(
        &mtp,
        "0.35.0",
        &format!("--revision {commit}"),
        config(Some(&commit)),
    )
    .finds(&[])
    .exits(0);
}
