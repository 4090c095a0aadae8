//! The fixes of a draft's config, index and tensors.

use serde_json::{Value, json};

use super::{actions, assert_has_the_weights_of, config, fix, generation};
use crate::support::dialects::{TAPS, eagle_3_1, nested_taps};
use crate::support::model::{Model, Tensor};
use crate::support::tiny::{DRAFT_VOCAB, VOCAB, WIDTH, eagle, eagle3, standalone};
use crate::support::{Project, repository_path};

const INDEX: &str = "model.safetensors.index.json";

/// The copy passes, with the weights of `sound`.
#[track_caller]
fn fixed(draft: &Model, flags: &str, expected: &[&str], sound: &Model) -> Project {
    let project = Project::with_draft(draft);
    let run = fix(&project, flags).exits(0);
    assert_eq!(actions(&run), expected, "{}", run.stdout);
    assert_has_the_weights_of(&project, "out", sound);
    project
}

#[test]
fn sizes_and_types_are_made_to_agree_with_the_weights() {
    let draft = eagle3()
        .set("intermediate_size", 7)
        .set("num_key_value_heads", 4)
        .unset("draft_vocab_size")
        .set("torch_dtype", "bf16")
        .set("hidden_size", 64.0)
        .set("tie_word_embeddings", true);
    let text = format!("\u{feff}{:#}", draft.config).replacen('{', "{\"loss\": Infinity,", 1);
    let project = Project::with_draft(&draft.with_file("config.json", text));
    fix(&project, "--engine sglang@1.0.1").finds(&[]).exits(0);
    project.edit("out/draft/config.json", "\"loss\": Infinity,", "");
    assert_eq!(
        config(&project, "out"),
        eagle3().set("tie_word_embeddings", false).config
    );
}

#[test]
fn the_token_map_is_rebuilt_from_the_table_that_is_sound() {
    for draft in [
        eagle3().without("d2t"),
        eagle3().changing("d2t", |d2t| d2t.fill(0.0)),
        eagle3().changing("t2d", |t2d| t2d.fill(1.0)),
    ] {
        fixed(&draft, "", &["rewrite-token-map"], &eagle3());
    }
}

#[test]
fn each_engine_gets_the_taps_under_its_own_key() {
    let project = fixed(
        &eagle3().set(TAPS, [2, 3, 6]),
        "--engine sglang@1.0.1",
        &["set-config-key"],
        &eagle3(),
    );
    assert_eq!(
        config(&project, "out")["eagle_config"][TAPS],
        json!([1, 2, 5])
    );
    let project = fixed(
        &nested_taps(&[1, 2, 5]),
        "--engine vllm@0.35.0",
        &["set-config-key"],
        &eagle3(),
    );
    assert_eq!(config(&project, "out")[TAPS], json!([2, 3, 6]));
}

#[test]
fn tensors_are_renamed_added_and_removed_for_the_engine() {
    let draft = eagle3().renaming(|name| name.replace("midlayer", "layers.0"));
    fixed(
        &draft,
        "--engine sglang@0.5.6",
        &["rename-tensors"],
        &eagle3(),
    );

    let prefixed = eagle()
        .set("bias", false)
        .without("fc.bias")
        .renaming(|name| format!("model.{name}"));
    let expected = ["set-config-key", "rename-tensors", "add-tensor"];
    fixed(&prefixed, "--engine sglang@1.0.1", &expected, &eagle());

    let older = ["aux_norm_low", "aux_norm_mid", "aux_norm_high"]
        .into_iter()
        .enumerate();
    let older = older.fold(eagle_3_1(), |model, (tap, old)| {
        model.renaming(|name| name.replace(&format!("fc_norm.{tap}"), old))
    });
    let older = older.unset("fc_norm").set("use_aux_norm", true);
    let project = Project::with_draft(&older);
    fix(&project, "--engine vllm@0.35.0").exits(0);
    assert_has_the_weights_of(&project, "out", &eagle_3_1());
    assert_eq!(config(&project, "out"), eagle_3_1().config);
}

#[test]
fn an_index_is_rebuilt_only_where_nothing_is_lost() {
    let sharded = Model {
        shards: 2,
        ..standalone()
    };
    let index = String::from_utf8(sharded.files()[INDEX].clone()).unwrap();
    let mut first_only: Value = serde_json::from_str(&index).unwrap();
    let map = first_only["weight_map"].as_object_mut().unwrap();
    map.retain(|_, file| file.as_str().unwrap().contains("00001-of"));
    for draft in [
        standalone().with_file(INDEX, &*index),
        sharded
            .clone()
            .with_file(INDEX, index.replace("model.norm", "model.old_norm")),
        sharded.clone().with_file(INDEX, first_only.to_string()),
    ] {
        fixed(&draft, "", &["rebuild-index"], &standalone());
    }

    for index in [&*index, "{"] {
        let project = Project::with_draft(&sharded.clone().with_file(INDEX, index));
        project.remove("draft/model-00002-of-00002.safetensors");
        assert!(actions(&fix(&project, "").exits(1)).is_empty());
    }
}

#[test]
fn a_torch_file_becomes_safetensors() {
    let fixture = |name| std::fs::read(repository_path(&format!("fixtures/torch/{name}"))).unwrap();
    let with = |model: Model, name, file| {
        let sizes = [
            ("hidden_size", 8),
            ("intermediate_size", 8),
            ("num_attention_heads", 2),
            ("num_key_value_heads", 1),
        ];
        let bare = Model { shards: 0, ..model }.with_file(name, fixture(file));
        sizes
            .into_iter()
            .fold(bare, |model, (key, size)| model.set(key, size))
    };
    let target = with(
        crate::support::tiny::target(),
        "model.safetensors",
        "target.safetensors",
    );
    let draft = with(eagle3(), "pytorch_model.bin", "head.bin").set("num_hidden_layers", 8);
    let project = Project::with_pair(&target, &draft);
    // Its weights are random, so it cannot pass.
    assert_eq!(actions(&fix(&project, "").exits(1))[0], "set-config-key");
    assert_eq!(
        project.list("out/draft"),
        ["README.md", "config.json", "model.safetensors"]
    );
    assert_has_the_weights_of(
        &project,
        "out",
        &with(eagle3(), "model.safetensors", "head.safetensors"),
    );
    assert_eq!(generation(&project, "out"), generation(&project, "p"));
}

#[test]
fn what_the_search_finds_is_applied() {
    let backwards = eagle3().changing("d2t", |d2t| {
        let ids = Vec::from_iter((0..DRAFT_VOCAB).rev().map(|row| row as f32 + d2t[row]));
        *d2t = ids
            .iter()
            .zip(0..)
            .map(|(id, row)| id - row as f32)
            .collect();
    });
    fixed(&backwards, "", &["rewrite-token-map"], &eagle3());

    let mut rng = fastrand::Rng::with_seed(4);
    let untrained = std::iter::repeat_with(|| rng.f32() * 64.0 - 32.0);
    let reads_tokens = eagle().changing("fc.weight", |fc| {
        (0..WIDTH).for_each(|row| fc[row * 2 * WIDTH + row] += 0.5);
    });
    let draft = reads_tokens.clone().with_tensor(
        "embed_tokens.weight",
        Tensor::new(&[VOCAB, WIDTH], untrained),
    );
    fixed(
        &draft,
        "--engine vllm@0.35.0",
        &["remove-tensor"],
        &reads_tokens,
    );
}
