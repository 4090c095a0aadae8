//! A target whose output head or embedding is quantised, and a draft that borrows it.

use safetensors::Dtype;

use super::pairs::*;
use crate::engines::{SGLANG, VLLM, args};
use crate::support::Project;
use crate::support::blocks::{dflash2, domino, dspark};
use crate::support::dialects::{deepseek, dflash, qwen3_5};
use crate::support::model::{Model, Tensor};
use crate::support::targets::{deepseek_v4, nemotron_3};
use crate::support::tiny::{eagle, eagle3, target};

const HEAD: &str = "output head, `lm_head`";

fn packing(module: &str, target: Model) -> Model {
    quantised(target, mixed(&[module]), PACKED, module)
}

#[test]
fn sglang_gives_a_draft_the_bare_weight_of_the_head() {
    let on = |draft| Project::with_pair(&packing("lm_head", target()), &draft);
    says(&on(eagle()), &[(SGLANG, HEAD), (VLLM, SOUND)]);
    says(&on(eagle3()), &[(SGLANG, SOUND)]);
    says(
        &on(dflash()),
        &[
            ("sglang@0.5.17", HEAD),
            ("sglang@0.5.18", SOUND),
            (VLLM, SOUND),
        ],
    );
    says(
        &on(dspark("vanilla")),
        &[("sglang@0.5.18", HEAD), ("sglang@0.5.19", SOUND)],
    );
    says(&on(domino()), &[(SGLANG, HEAD)]);
}

#[test]
fn an_mtp_layer_shares_the_heads_module_from_some_release() {
    let qwen = alone(packing("lm_head", qwen3_5()));
    says(
        &qwen,
        &[
            ("sglang@0.5.14", HEAD),
            ("sglang@0.5.15", SOUND),
            ("vllm@0.22.0", HEAD),
            ("vllm@0.23.0", SOUND),
        ],
    );
    says_with(
        &qwen,
        &args("--speculative-token-map map.pt"),
        &[(SGLANG, HEAD)],
    );
    says(
        &alone(packing("lm_head", deepseek())),
        &[(SGLANG, HEAD), (VLLM, SOUND)],
    );
    says(
        &alone(packing("lm_head", qwen3_next())),
        &[(SGLANG, HEAD), (VLLM, HEAD)],
    );
}

#[test]
fn sglang_gives_all_but_block_drafts_the_bare_weight_of_the_embedding() {
    let on = |draft| Project::with_pair(&packing("model.embed_tokens", target()), &draft);
    says(
        &on(eagle3()),
        &[(SGLANG, "target's embedding"), (VLLM, SOUND)],
    );
    says(&on(dflash()), &[(SGLANG, SOUND)]);
}

#[test]
fn with_no_engine_named_it_is_a_warning() {
    let target = packing("lm_head", deepseek());
    let [rows, columns] = target.tensors["lm_head.weight"].shape[..] else {
        panic!("an output head is a matrix");
    };
    // This verdict depends on the shapes being NVFP4's.
    let codes = Tensor::filled(&[rows, columns / 2], 56.0).stored_as(PACKED);
    let scales: [(&str, &[usize]); 2] = [("", &[rows, columns / 16]), ("_2", &[])];
    let target = target.with_tensor("lm_head.weight", codes);
    let run = alone(target.with_shapes("lm_head.weight_scale", &scales)).json("check");
    run.passes_with("engine::not-portable").says(HEAD);
}

#[test]
fn so_do_the_mtp_layers_of_nemotron_and_deepseek_v4() {
    says(
        &alone(packing("lm_head", nemotron_3())),
        &[("sglang@0.5.15", HEAD), ("sglang@0.5.16", SOUND)],
    );
    says(
        &alone(packing("head", deepseek_v4())),
        &[("sglang@0.5.23", "output head"), (SGLANG, SOUND)],
    );
}

#[test]
fn dflash_takes_a_quantised_head_only_whole() {
    let on = |draft| Project::with_pair(&packing("lm_head", target()), &draft);
    let (split, words) = (args("--tp 2"), "splits that head");
    let releases = [
        ("sglang@0.5.17", HEAD),
        ("sglang@0.5.18", words),
        (SGLANG, words),
    ];
    says_with(&on(dflash()), &split, &releases);
    says_with(&on(dflash2()), &split, &[(SGLANG, SOUND)]);
    says_with(&head(dflash()), &split, &[(SGLANG, SOUND)]);
    let groups = args("--tp 2 --attn-dp-size 2 --enable-dp-lm-head");
    says_with(&on(dflash()), &groups, &[(SGLANG, SOUND)]);
}

#[test]
fn a_head_that_is_packed_under_another_name_has_no_weight() {
    const NONE: &str = "`lm_head` has none";
    let on = |dtype, draft| {
        let target = quantised(target(), compressed("lm_head", &[]), dtype, "lm_head");
        let target = target.renaming(|name| match name {
            "lm_head.weight" => "lm_head.weight_packed".into(),
            _ => name.into(),
        });
        Project::with_pair(&target, &draft)
    };
    let releases = [("sglang@0.5.19", NONE), (SGLANG, NONE), (VLLM, SOUND)];
    says(&on(Dtype::I32, eagle3()), &releases);
    says(&on(Dtype::I32, dflash2()), &releases);
    says(
        &on(Dtype::I32, dspark("vanilla")),
        &[("sglang@0.5.18", HEAD), ("sglang@0.5.19", NONE)],
    );
    says(&on(Dtype::I32, dflash()), &[(SGLANG, SOUND)]);
    says(&on(Dtype::U8, eagle3()), &[(SGLANG, SOUND)]);
}
