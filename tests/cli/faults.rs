//! The sixteen kinds of fault in public reports that files and flags can show. Each test has the
//! faulty input, the words that its message must hold, and its sound twin.

mod settings;

use serde_json::json;

use crate::support::dialects::*;
use crate::support::model::Model;
use crate::support::tiny::{TARGET, VOCAB, WIDTH, eagle3, standalone, target};
use crate::support::{Project, Run};

fn check(target: &Model, draft: &Model, flags: &str) -> Run {
    Project::with_pair(target, draft).json(&format!("check {flags}"))
}

fn sglang(project: &Project, release: &str, flags: &str) -> Run {
    let line = format!("python -m sglang.launch_server --model-path {TARGET} {flags}");
    project.launch(&format!("check --engine sglang@{release}"), &line)
}

fn vllm(project: &Project, release: &str, flags: &str, config: serde_json::Value) -> Run {
    let line = format!("vllm serve {TARGET} {flags} --speculative-config '{config}'");
    project.launch(&format!("check --engine vllm@{release}"), &line)
}

const EAGLE3: &str = "--speculative-algorithm EAGLE3 --speculative-draft-model-path ./draft";

#[test]
fn k01_the_method_does_not_fit_the_draft() {
    let project = Project::with_draft(&eagle3());
    let words = [
        "is EAGLE,",
        "EAGLE3 head",
        "`fc.weight` is [64, 192]",
        "--speculative-algorithm EAGLE3",
    ];
    sglang(&project, "1.0.1", &EAGLE3.replace("EAGLE3", "EAGLE"))
        .fails_with("method::mismatch", &words);
    sglang(&project, "1.0.1", EAGLE3).exits(0);

    project.save("my-eagle-runs/small", &standalone());
    project.save("small", &standalone());
    let config =
        |model| json!({"method": "draft_model", "model": model, "num_speculative_tokens": 3});
    vllm(&project, "0.24.0", "", config("./my-eagle-runs/small"))
        .fails_with("engine::method", &["`eagle-`", "draft_model"]);
    vllm(&project, "0.24.0", "", config("./small")).exits(0);
    vllm(&project, "0.35.0", "", config("./my-eagle-runs/small")).exits(0);
    let unnamed = json!({"model": "./draft", "num_speculative_tokens": 3});
    vllm(&project, "0.35.0", "", unnamed).fails_with(
        "engine::method",
        &["runs the method `draft_model`", "eagle3"],
    );
}

#[test]
fn k02_the_release_cannot_load_the_packaging_or_the_target() {
    let authors = eagle3().of_class("LlamaForCausalLM");
    let words = [
        "has LlamaForCausalLM where LlamaForCausalLMEagle3 is needed",
        "weights themselves fit",
    ];
    check(&target(), &authors, "--engine sglang@1.0.1").fails_with("engine::packaging", &words);
    check(&target(), &authors, "--engine vllm@0.36.0").exits(0);
    check(&target(), &eagle3(), "--engine sglang@1.0.1").exits(0);

    let oss = deepseek()
        .of_class("GptOssForCausalLM")
        .set("model_type", "gpt_oss");
    check(&oss, &eagle3(), "--engine sglang@0.4.10")
        .fails_with("engine::target", &["GptOssForCausalLM", "0.5.1"]);
    check(&oss, &eagle3(), "--engine sglang@0.5.1").exits(0);
}

#[test]
fn k03_the_hidden_size_differs() {
    // A head half as wide as its target, which is sound if `fc` takes the target's width.
    let mut narrow = with_embedding(eagle3())
        .set("hidden_size", 32)
        .set("head_dim", 16);
    for (name, tensor) in &mut narrow.tensors {
        let axis = usize::from(
            tensor.shape.len() == 2
                && !["o_proj", "down_proj", "fc"]
                    .iter()
                    .any(|n| name.contains(n)),
        );
        if !["d2t", "t2d"].contains(&&**name) {
            tensor.shape[axis] /= 2;
            tensor.values.truncate(tensor.values.len() / 2);
        }
    }
    let unprojected = narrow.clone().with_shapes("", &[("fc.weight", &[32, 96])]);
    let words = [
        "hidden size 32",
        "hidden size 64",
        "[32, 96] where [32, 192]",
    ];
    check(&target(), &unprojected, "").fails_with("interface::hidden-width", &words);
    for engine in ["", "--engine sglang@1.0.1", "--engine vllm@0.36.0"] {
        check(
            &target(),
            &narrow.clone().set("target_hidden_size", WIDTH),
            engine,
        )
        .exits(0);
    }
    let bare = narrow
        .set("target_hidden_size", WIDTH)
        .without("embed_tokens.weight");
    check(&target(), &bare, "").fails_with("interface::cannot-borrow", &["embed_tokens"]);
}

#[test]
fn k04_the_wrong_layers_feed_the_head() {
    let oss = deepseek()
        .of_class("GptOssForCausalLM")
        .set("model_type", "gpt_oss");
    let head = nested_taps(&[4, 6, 8]);
    let words = [
        "4, 6, 8",
        "taps 5, 7, 9",
        "8 layers",
        "128 values where `fc` takes 192",
    ];
    check(&oss, &head, "--engine sglang@0.5.16").fails_with("engine::taps", &words);
    check(&oss, &head, "--engine sglang@0.5.17").exits(0);
    check(&oss, &head, "").exits(0);
    check(&target(), &eagle3(), "--engine sglang@1.0.1").passes_with("interface::default-taps");
}

#[test]
fn k05_the_release_does_not_read_a_switch() {
    let normed = eagle3().with_shapes("", &[("input_norm.weight", &[3 * WIDTH])]);
    let nested = normed
        .clone()
        .set("eagle_config", json!({"norm_before_fc": true}));
    let words = [
        "`norm_before_fc` inside `eagle_config`",
        "`input_norm.weight` is left unused",
    ];
    check(&target(), &nested, "--engine vllm@0.19.1").fails_with("engine::ignored", &words);
    check(&target(), &nested, "--engine vllm@0.22.1").exits(0);
    check(
        &target(),
        &normed.clone().set("norm_before_fc", true),
        "--engine vllm@0.19.1",
    )
    .exits(0);
    check(&target(), &normed, "").fails_with("tensors::unexplained", &["input_norm.weight"]);
}

#[test]
fn k06_the_config_contradicts_the_tensors() {
    let shapes: [(&str, &[usize]); 4] = [
        ("q", &[128, 128]),
        ("k", &[64, 128]),
        ("v", &[64, 128]),
        ("o", &[64, 128]),
    ];
    let wide = |head: Model, (name, shape): &(&str, &[usize])| {
        head.with_shapes(
            "midlayer.self_attn.",
            &[(&format!("{name}_proj.weight"), shape)],
        )
    };
    let head = shapes.iter().fold(eagle3(), wide);
    check(&target(), &head, "").fails_with(
        "tensors::shape",
        &["head_dim", "q_proj", "[128, 128]", "[64, 128]"],
    );
    check(&target(), &head.set("head_dim", 32), "").exits(0);
}

#[test]
fn k07_a_table_comes_from_the_wrong_side() {
    let headless = full_vocabulary().without("lm_head.weight");
    check(&target(), &headless, "--engine sglang@1.0.1")
        .fails_with("engine::wrong-side", &["ships no `lm_head.weight`", "null"]);
    let borrowing = check(
        &target(),
        &headless.set("draft_vocab_size", json!(null)),
        "--engine sglang@1.0.1",
    )
    .exits(0);
    assert_eq!(borrowing.pair()["effective"]["head"], "target");

    let changed = |change: fn(&mut Vec<f32>)| {
        with_embedding(eagle3()).changing("embed_tokens.weight", change)
    };
    let untrained = changed(|values| values.reverse());
    let replaced =
        check(&target(), &untrained, "--engine sglang@1.0.1").passes_with("engine::ambiguous");
    assert_eq!(replaced.pair()["effective"]["embedding"], "target");
    let trained = changed(|values| values.iter_mut().step_by(4).for_each(|value| *value = 0.0));
    check(&target(), &trained, "--engine sglang@1.0.1").fails_with(
        "engine::wrong-side",
        &["embed_tokens.weight", "with the target's"],
    );
    assert_eq!(
        check(&target(), &trained, "--engine vllm@0.36.0")
            .exits(0)
            .pair()["effective"]["embedding"],
        "draft"
    );
    check(
        &target(),
        &with_embedding(eagle3()),
        "--engine sglang@1.0.1",
    )
    .finds(&[])
    .exits(0);

    let tied = eagle3().set("tie_word_embeddings", true);
    check(&target(), &tied, "--engine sglang@1.0.1")
        .fails_with("vocab::tied-head", &["256", "320"]);
    let served = check(&target(), &tied, "--engine vllm@0.35.0")
        .finds(&[])
        .exits(0);
    assert_eq!(served.pair()["effective"]["head"], "draft");
    let unnamed = check(&target(), &tied, "").passes_with("engine::not-portable");
    assert!(
        !unnamed
            .says("SGLang 1.0.1 replaces")
            .stdout
            .contains("vLLM")
    );
}

#[test]
fn k08_the_token_map_is_absent_or_stale() {
    check(&target(), &eagle3().without("d2t"), "")
        .fails_with("vocab::d2t-missing", &["256", "320"]);
    let zeros = eagle3().changing("d2t", |d2t| d2t.fill(0.0));
    check(&target(), &zeros, "").fails_with("vocab::d2t-placeholder", &["256", "320"]);
    check(
        &target(),
        &eagle3().changing("d2t", |d2t| d2t[200] = 900.0),
        "",
    )
    .fails_with("vocab::d2t-range", &["token 200"]);
    let mut identity = zeros.tensors["d2t"].clone();
    (identity.shape, identity.values) = (vec![VOCAB], vec![0.0; VOCAB]);
    check(
        &target(),
        &full_vocabulary().with_tensor("d2t", identity),
        "",
    )
    .finds(&[])
    .exits(0);
}

#[test]
fn k09_standalone_vocabularies_differ() {
    let other = standalone().changing_json("tokenizer.json", |file| {
        let vocab = file["model"]["vocab"].as_object_mut().unwrap();
        let id = vocab.shift_remove("a").unwrap();
        vocab.insert("zebra".into(), id);
    });
    check(&target(), &other, "").fails_with("tokenizer::ids-differ", &["id 64", "a", "zebra"]);
    let mapped = json!({"method": "draft_model", "model": "./draft", "num_speculative_tokens": 3, "use_heterogeneous_vocab": true});
    vllm(&Project::with_draft(&other), "0.33.0", "", mapped).exits(0);

    let rows: &[usize] = &[VOCAB + 64, WIDTH];
    let padded = standalone().set("vocab_size", rows[0]).with_shapes(
        "",
        &[
            ("lm_head.weight", rows),
            ("model.embed_tokens.weight", rows),
        ],
    );
    for engine in ["vllm@0.36.0", "sglang@0.5.15"] {
        check(&target(), &padded, &format!("--engine {engine}"))
            .fails_with("engine::vocab-size", &["384", "320", "tokenizers match"]);
    }
    check(&target(), &padded, "--engine sglang@0.5.14").passes_with("vocab::padding");
}

#[test]
fn k10_mtp_weights_or_shards_are_missing() {
    let alone = |target: &Model| check(target, &eagle3(), "--target acme/tiny --method NEXTN");
    alone(&deepseek().without_all("model.layers.8.")).fails_with(
        "method::no-mtp",
        &["num_nextn_predict_layers", "model.layers.8.*"],
    );
    alone(&qwen3_5().without_all("mtp."))
        .fails_with("method::no-mtp", &["mtp_num_hidden_layers", "`mtp.*`"]);
    alone(&deepseek()).exits(0);

    let project = Project::empty();
    project.save(
        "target",
        &Model {
            shards: 3,
            ..deepseek()
        },
    );
    project.json("check --target target").exits(0);
    std::fs::remove_file(project.path("target/model-00002-of-00003.safetensors")).unwrap();
    project
        .json("check --target target")
        .fails_with("checkpoint::missing-file", &["model-00002-of-00003"]);
}

#[test]
fn an_mtp_layer_in_a_file_that_the_index_does_not_list_is_named() {
    let split = |whole: Model, prefix: &str, file: &str| {
        let mut layer = whole.clone();
        layer.tensors.retain(|name, _| name.starts_with(prefix));
        let rest = Model {
            shards: 2,
            ..whole.without_all(prefix)
        };
        rest.with_file(file, layer.files().remove("model.safetensors").unwrap())
    };
    let alone = |target: &Model, flags: &str| {
        check(target, &eagle3(), &format!("--target acme/tiny {flags}"))
    };
    let qwen = split(qwen3_5(), "mtp.", "model_mtp.safetensors");
    for engine in ["", "--engine vllm@0.35.0", "--engine sglang@1.0.1"] {
        let words = ["model_mtp.safetensors", "model.safetensors.index.json"];
        let run = alone(&qwen, engine).fails_with("method::no-mtp", &words);
        assert!(!run.stdout.contains("has no MTP layer"));
    }
    check(&qwen, &eagle3(), "").finds(&[]).exits(0);

    let glm = split(
        deepseek().of_class("Glm4MoeForCausalLM"),
        "model.layers.8.",
        "mtp.safetensors",
    );
    alone(&glm, "--engine sglang@0.5.8").finds(&[]).exits(0);
    alone(&glm, "--engine sglang@0.5.7").fails_with("method::no-mtp", &["mtp.safetensors"]);
    alone(&glm, "--engine vllm@0.35.0").fails_with("method::no-mtp", &["mtp.safetensors"]);
    alone(&glm, "")
        .passes_with("engine::not-portable")
        .says("vLLM does not load");
}
