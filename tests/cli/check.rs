//! Fit: each fault gives its own code and no other, and sound differences give none.

use safetensors::Dtype;
use serde_json::json;

use crate::support::model::{Model, Tensor};
use crate::support::tiny::{self, DRAFT_VOCAB, VOCAB, WIDTH, eagle, eagle3, standalone, target};
use crate::support::{PAIR_FILE, Project, Run};

const TAPS: &str = "eagle_aux_hidden_state_layer_ids";

fn check(draft: Model) -> Run {
    Project::with_draft(&draft).json("check")
}

#[track_caller]
fn fails(draft: Model, code: &str) -> Run {
    check(draft).finds(&[code]).exits(1)
}

#[track_caller]
fn warns(draft: Model, code: &str) {
    let project = Project::with_draft(&draft);
    project.json("check").finds(&[code]).exits(0);
    project.json("check --deny-warnings").exits(1);
}

fn any(shape: &[usize]) -> Tensor {
    Tensor::filled(shape, 0.5)
}

#[test]
fn sound_pairs_pass_and_the_tensors_show_the_method() {
    for (method, draft) in tiny::drafts() {
        let run = check(draft).finds(&[]).exits(0);
        assert_eq!(run.report["verdict"], "pass");
        assert_eq!(run.pair()["method"], method);
        assert_eq!(run.pair()["tokenizer"]["repo"], tiny::TARGET);
        assert_eq!(run.pair()["skipped"], json!([]));
    }
}

#[test]
fn what_sound_pairs_differ_in_raises_no_alarm() {
    let mut draft = eagle3()
        .set("rope_theta", 1e6)
        .set("max_position_embeddings", 128)
        .set("eos_token_id", 99_999)
        .set("torch_dtype", "float32")
        .with_tensor("midlayer.self_attn.rotary_emb.inv_freq", any(&[8]))
        .with_tensor(
            "embed_tokens.weight",
            target().tensors["model.embed_tokens.weight"]
                .clone()
                .stored_as(Dtype::F16),
        )
        .without("t2d");
    draft.shards = 3;
    check(draft).finds(&[]).exits(0);
    check(eagle().set("bias", false)).finds(&[]).exits(0);
    check(eagle().set("bias", false).without("fc.bias"))
        .finds(&[])
        .exits(0);
}

#[test]
fn the_declared_method_must_be_the_one_that_the_tensors_show() {
    for (shown, draft) in tiny::drafts() {
        let project = Project::with_draft(&draft);
        for declared in ["EAGLE", "EAGLE3", "STANDALONE"] {
            let run = project.json(&format!("check --method {declared}"));
            match shown {
                _ if shown == declared => run.exits(0),
                "STANDALONE" => run.finds(&["method::plain-model"]).exits(1),
                _ => run
                    .finds(&["method::mismatch"])
                    .exits(1)
                    .says(&format!("--method {shown}")),
            };
        }
    }
}

#[test]
fn swapped_sides_are_named_first() {
    let run = Project::with_pair(&eagle3(), &target())
        .json("check")
        .exits(1);
    assert_eq!(run.report["findings"][0]["code"], "method::target-is-head");
}

#[test]
fn the_loss_of_any_tensor_is_named_and_never_passes() {
    for (_, draft) in tiny::drafts() {
        let project = Project::with_draft(&draft);
        for name in draft.tensors.keys().filter(|name| *name != "t2d") {
            project.save("draft", &draft.clone().without(name));
            let (code, exit) = match name.as_str() {
                "d2t" => ("vocab::d2t-missing", 1),
                // The config has no `bias`, so the head may have been trained without it.
                "fc.bias" => ("tensors::incomplete", 3),
                _ => ("tensors::missing", 1),
            };
            project.json("check").finds(&[code]).exits(exit).says(name);
        }
    }
}

#[test]
fn a_tensor_of_the_wrong_shape_or_type_or_with_no_place_fails() {
    fails(eagle3().set("intermediate_size", 128), "tensors::shape").says("intermediate_size");
    fails(
        eagle3().with_tensor("d2t", any(&[9]).stored_as(Dtype::I64)),
        "tensors::shape",
    );
    fails(
        eagle3().with_tensor("d2t", any(&[DRAFT_VOCAB])),
        "tensors::dtype",
    );
    let integers = any(&[WIDTH]).stored_as(Dtype::I64);
    fails(
        eagle3().with_tensor("norm.weight", integers),
        "tensors::dtype",
    );
    let stray = eagle3().with_tensor("fc_norm.0.weight", any(&[WIDTH]));
    fails(stray, "tensors::unexplained").says("fc_norm.0.weight");
    warns(eagle3().set("num_hidden_layers", 8), "tensors::layer-count");
    warns(
        standalone().with_tensor("score.weight", any(&[1, WIDTH])),
        "tensors::unused",
    );
}

#[test]
fn the_target_is_held_to_its_config_too() {
    let target = target().without("model.layers.5.mlp.up_proj.weight");
    let run = Project::with_pair(&target, &eagle3()).json("check");
    run.finds(&["tensors::missing"])
        .exits(1)
        .says("the target lacks");
}

#[test]
fn the_head_must_read_what_the_target_gives() {
    let fc = |inputs| eagle3().with_tensor("fc.weight", any(&[WIDTH, inputs]));
    let wide = fc(3 * 80).set("target_hidden_size", 80);
    fails(wide, "interface::hidden-width")
        .says("hidden size 80")
        .says("hidden size 64");
    fails(fc(4 * WIDTH), "interface::tap-count");
    check(fc(4 * WIDTH).set(TAPS, [0, 2, 4, 7]))
        .finds(&[])
        .exits(0);
    for taps in [[2, 4, 9], [-1, 2, 4], [2, 2, 4]] {
        fails(eagle3().set(TAPS, taps), "interface::taps");
    }
    check(eagle3().set(TAPS, [5, 4, 2]))
        .finds(&["interface::tap-order"])
        .exits(3);
    check(eagle3().set(TAPS, [2, 4, 8]))
        .finds(&["interface::last-tap"])
        .exits(3);
}

#[test]
fn taps_are_converted_where_they_are_read() {
    let nested = |ids: [i64; 3]| eagle3().set("eagle_config", json!({ TAPS: ids }));
    for draft in [eagle3(), eagle3().set(TAPS, [2, 4, 5]), nested([1, 3, 4])] {
        assert_eq!(check(draft).finds(&[]).pair()["taps"], json!([2, 4, 5]));
    }
    warns(eagle3().set(TAPS, [1, 3, 4]), "interface::taps-off-by-one");
    warns(
        nested([2, 4, 5]).set(TAPS, [2, 4, 5]),
        "interface::taps-conflict",
    );
}

#[test]
fn each_fault_of_the_token_map_has_its_code() {
    let d2t = |change: fn(&mut Vec<f32>)| eagle3().changing("d2t", change);
    fails(eagle3().with_absolute_d2t(), "vocab::d2t-absolute");
    fails(
        eagle3().with_absolute_d2t().without("t2d"),
        "vocab::d2t-absolute",
    );
    fails(d2t(|d2t| d2t.fill(0.0)), "vocab::d2t-placeholder");
    fails(d2t(|d2t| d2t[255] += 1.0), "vocab::d2t-range");
    fails(d2t(|d2t| d2t[0] = -1.0), "vocab::d2t-range");
    fails(d2t(|d2t| d2t[7] = 1.0), "vocab::d2t-duplicate");
    fails(d2t(|d2t| d2t[129] = 9.0), "vocab::t2d-disagrees");
    fails(
        eagle3().changing("t2d", |t2d| t2d.fill(1.0)),
        "vocab::t2d-disagrees",
    );
    warns(
        eagle3().set("tie_word_embeddings", true),
        "engine::not-portable",
    );
    fails(eagle().set("vocab_size", 400), "vocab::size");
}

#[test]
fn token_ids_must_agree_wherever_the_draft_has_a_tokenizer() {
    let exchanged = standalone().changing_json("tokenizer.json", |file| {
        let vocab = &mut file["model"]["vocab"];
        (vocab["a"], vocab["b"]) = (vocab["b"].clone(), vocab["a"].clone());
    });
    let tokenizer = exchanged.other_files["tokenizer.json"].clone();
    fails(exchanged, "tokenizer::ids-differ")
        .says(r#"\"a\" for the target and \"b\" for the draft"#);
    fails(
        eagle3().with_file("tokenizer.json", tokenizer),
        "tokenizer::ids-differ",
    );
    check(standalone().without("tokenizer.json"))
        .finds(&["tokenizer::missing"])
        .exits(3);
    let run = Project::with_pair(&target().without("tokenizer.json"), &eagle3()).json("check");
    run.finds(&["tokenizer::missing"]).exits(3);

    let unread = target()
        .without("tokenizer.json")
        .with_file("tiktoken.model", "");
    let run = Project::with_pair(&unread, &eagle3())
        .json("check")
        .exits(0);
    assert_eq!(run.pair()["tokenizer"]["file"], "tiktoken.model");
    Project::with_pair(&unread, &standalone())
        .json("check")
        .exits(3);
}

#[test]
fn padding_is_told_from_another_vocabulary() {
    let padded = |rows: usize| {
        let draft = standalone().set("vocab_size", rows);
        let draft = draft.with_tensor("lm_head.weight", any(&[rows, WIDTH]));
        draft.with_tensor("model.embed_tokens.weight", any(&[rows, WIDTH]))
    };
    warns(padded(VOCAB + 64), "vocab::padding");
    let unknown = check(padded(VOCAB + 64).without("tokenizer.json")).exits(3);
    assert_eq!(unknown.pair()["skipped"][0]["rule"], "vocab");
    let far = check(padded(8000).without("tokenizer.json"));
    far.finds(&["vocab::size", "tokenizer::missing"]).exits(1);
}

#[test]
fn a_tree_must_have_the_candidates_that_it_verifies() {
    let project = Project::with_draft(&eagle3());
    let tree = |steps, topk, tokens| {
        project.json(&format!(
            "check --steps {steps} --topk {topk} --draft-tokens {tokens}"
        ))
    };
    tree(2, 2, 7).finds(&[]).exits(0);
    tree(2, 2, 8)
        .finds(&["tree::bounds"])
        .exits(1)
        .says("draft_tokens = 7");
    tree(0, 1, 4).finds(&["tree::bounds"]).exits(1);
    tree(3, 0, 4).finds(&["tree::bounds"]).exits(1);
    tree(usize::MAX, 2, 4).finds(&["tree::bounds"]).exits(1);
    tree(5, 4, 3).finds(&["tree::unused-steps"]).exits(0);
    let chain = tree(3, 1, 9).finds(&["tree::chain-length"]).exits(0);
    assert_eq!(chain.pair()["tree"]["effective"]["draft_tokens"], 4);
}

#[test]
fn a_damaged_checkpoint_fails_and_the_damage_is_named() {
    let weights = eagle3().files().remove("model.safetensors").unwrap();
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
    for (file, bytes, cause) in [
        (
            "model.safetensors",
            &weights[..weights.len() - 1],
            "cut short",
        ),
        ("model.safetensors", &weights[..100], "cut short"),
        ("model.safetensors", &[], "only 0 bytes"),
        ("model.safetensors", pointer, "Git LFS pointer"),
        ("config.json", b"<html>Sign in</html>", "web page"),
        ("config.json", b"{\"hidden_size\": 64,", "EOF"),
    ] {
        let run = fails(eagle3().with_file(file, bytes), "checkpoint::damaged").says(cause);
        assert_ne!(run.pair()["skipped"], json!([]));
    }
    fails(
        eagle3().set("num_attention_heads", 0),
        "checkpoint::bad-config",
    );
    fails(
        eagle3().set("num_hidden_layers", 1e12),
        "checkpoint::bad-config",
    );

    let project = Project::with_draft(&Model {
        shards: 2,
        ..eagle3()
    });
    std::fs::remove_file(project.path("draft/model-00002-of-00002.safetensors")).unwrap();
    project
        .json("check")
        .finds(&["checkpoint::missing-file"])
        .exits(1);
}

#[test]
fn what_is_not_understood_never_passes() {
    let unknown = ["checkpoint::unknown-architecture"];
    check(eagle3().with_tensor("medusa_head.0.weight", any(&[WIDTH])))
        .finds(&unknown)
        .exits(3);
    let project = Project::with_pair(&target().set("model_type", "mamba"), &eagle3());
    project.json("check").finds(&unknown).exits(3);
    let pickled = Model {
        shards: 0,
        ..eagle3()
    }
    .with_file("pytorch_model.bin", *b"\x80\x02");
    check(pickled)
        .finds(&["checkpoint::unread-format"])
        .exits(3);
    let run = Project::with_draft(&eagle3()).json("check --engine llama.cpp");
    run.finds(&["engine::not-audited"]).exits(3);
}

#[test]
fn an_allowance_stays_visible_goes_stale_and_has_limits() {
    let project = Project::with_draft(&eagle3().without("README.md"));
    project.add_to_pair_file("[[allow]]\ncode = 'provenance::missing'\nreason = 'our own'");
    let run = project
        .json("check")
        .finds(&["provenance::missing"])
        .exits(0);
    run.says(r#""allowed": "our own""#);

    project.save("draft", &eagle3());
    project
        .json("check")
        .finds(&["policy::stale-allow"])
        .exits(0);

    project.add_to_pair_file("[[allow]]\ncode = 'tensors::missing'\nreason = 'trust me'");
    project.save("draft", &eagle3().without("fc.weight"));
    project
        .json("check")
        .exits(1)
        .says("cannot accept this code");
}

#[test]
fn one_run_shows_every_finding_in_its_file_with_the_root_cause_first() {
    let draft = eagle3()
        .set(TAPS, [2, 4, 9])
        .with_absolute_d2t()
        .with_card("acme/other");
    let project = Project::with_draft(&draft);
    project.write(
        PAIR_FILE,
        format!("method = \"EAGLE\"\n{}", project.read(PAIR_FILE)),
    );
    insta::assert_snapshot!(project.run("check pairs/p").exits(1).stdout);
}
