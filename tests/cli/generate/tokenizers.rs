//! The tokenizer is the one that transformers makes of the target's files.

use serde_json::{Value, json};

use super::{OTHER_PROMPT, ask, ids, on_engine, with_template};
use crate::support::Project;
use crate::support::model::Model;
use crate::support::tiny::{self, BOS, eagle3};

const CONFIG: &str = "tokenizer_config.json";
const TOKENIZER: &str = "tokenizer.json";

fn bare() -> Model {
    with_template("{{ messages[0].content }}")
}

fn configured(model: Model, config: Value) -> Model {
    model.with_file(CONFIG, config.to_string())
}

fn ids_of(target: &Model, engine: &str, text: &str) -> Vec<u32> {
    let run = ask(&on_engine(target, engine, &[]), &[json!({"prompt": text})]).exits(0);
    ids(&run.results("prompt_ids")[0])
}

/// The tiny tokenizer, with ids from 258 on free.
fn with_free_ids() -> Model {
    bare().changing_json(TOKENIZER, |file| {
        let vocab = file["model"]["vocab"].as_object_mut().unwrap();
        vocab.retain(|_, id| id.as_u64().unwrap() < 258);
    })
}

#[test]
fn a_token_that_only_another_file_lists_is_one_id() {
    let decoder = json!({"259": {"content": "<b>", "lstrip": true}, "258": {"content": "<a>"}});
    let with_files = |file: &str, text: Value| with_free_ids().with_file(file, text.to_string());
    for (target, text) in [
        (
            with_files(CONFIG, json!({"added_tokens_decoder": decoder})),
            "<a> <b>",
        ),
        (
            with_files("added_tokens.json", json!({"<b>": 259, "<a>": 258})),
            "<a><b>",
        ),
        (
            with_files(
                CONFIG,
                json!({"pad_token": "<a>", "additional_special_tokens": ["<b>"]}),
            ),
            "<a><b>",
        ),
        (
            with_files(
                "special_tokens_map.json",
                json!({"eos_token": "<a>", "pad_token": "<b>"}),
            ),
            "<a><b>",
        ),
    ] {
        assert_eq!(ids_of(&target, "", text), [258, 259], "{text}");
    }
    let split = configured(bare(), json!({"split_special_tokens": true}));
    assert_eq!(ids_of(&split, "", "<s>").len(), 3);
    assert_eq!(ids_of(&bare(), "", "<s>"), [BOS]);
}

#[test]
fn the_llama_class_drops_an_old_files_space_after_a_special_token() {
    let old = bare().changing_json(TOKENIZER, |file| {
        let spaces = json!({"type": "Replace", "pattern": {"String": " "}, "content": "▁"});
        let steps = json!([{"type": "Prepend", "prepend": "▁"}, spaces]);
        *file = json!({
            "version": "1.0",
            "added_tokens": [{"id": 0, "content": "<s>", "special": true, "single_word": false,
                              "lstrip": false, "rstrip": false, "normalized": false}],
            "normalizer": {"type": "Sequence", "normalizers": steps},
            "model": {"type": "BPE", "vocab": {"<s>": 0, "▁": 1, "a": 2, "▁a": 3}, "merges": ["▁ a"]},
        });
    });
    let class = json!({"tokenizer_class": "LlamaTokenizer"});
    let legacy = json!({"tokenizer_class": "LlamaTokenizerFast", "legacy": true});
    for (config, engine, expected) in [
        (&class, "", [3, 0, 2]),
        (&class, "sglang", [3, 0, 2]),
        (&class, "sglang@0.5.9", [3, 0, 3]),
        (&legacy, "vllm", [3, 0, 3]),
        (&json!({}), "vllm", [3, 0, 3]),
    ] {
        let target = configured(old.clone(), config.clone());
        assert_eq!(
            ids_of(&target, engine, "a<s>a"),
            expected,
            "{config} {engine}"
        );
    }
}

#[test]
fn only_vllm_takes_a_classs_own_way_of_splitting_for_the_files() {
    // The file cuts before each digit, and so joins the two line ends; the class does neither.
    let target = with_free_ids().changing_json(TOKENIZER, |file| {
        let steps = json!([{"type": "Digits", "individual_digits": true}, file["pre_tokenizer"]]);
        file["pre_tokenizer"] = json!({"type": "Sequence", "pretokenizers": steps});
        file["model"]["vocab"]["ĊĊ"] = json!(258);
        file["model"]["merges"] = json!(["Ċ Ċ"]);
    });
    let target = configured(target, json!({"tokenizer_class": "GPT2Tokenizer"}));
    let lengths = ["", "sglang", "vllm"].map(|engine| ids_of(&target, engine, "\n\n1").len());
    assert_eq!(lengths, [2, 2, 3]);
}

#[test]
fn token_ids_need_no_tokenizer() {
    let mut target = tiny::standalone().with_file("tiktoken.model", "YQ== 0\n");
    target.other_files.remove(TOKENIZER);
    let project = on_engine(&target, "", &[]);
    let run = ask(&project, &[json!({"input_ids": [7, 8]})]).exits(0);
    assert_eq!(run.results("prompt_ids"), [json!([7, 8])]);
    let run = ask(&project, &[json!({"prompt": "a"})]).exits(3);
    run.finds(&[OTHER_PROMPT])
        .says("no usable tokenizer.json")
        .says("input_ids");
}

#[test]
fn a_prompt_that_cannot_fit_is_refused_before_its_end_is_tokenised() {
    // This tokenizer fails on the last character, since it lacks the token for unknown ones.
    let target = bare().changing_json(TOKENIZER, |file| {
        file["model"]["unk_token"] = json!("absent");
        file["model"]["vocab"].as_object_mut().unwrap().remove("~");
    });
    let project = Project::with_pair(&target, &eagle3());
    ask(&project, &[json!({"prompt": "a~"})])
        .exits(3)
        .says("tokenizer failed");
    ask(&project, &[json!({"prompt": "é ".repeat(100_000) + "~"})])
        .exits(2)
        .says("prompt line-1: it has more tokens than the target's 512 positions");
}
