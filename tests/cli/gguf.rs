//! GGUF files that llama.cpp's own tools made from the tiny models.

use std::fs;

use serde_json::Value;

use crate::probe::as_transcripts;
use crate::support::model::Model;
use crate::support::{PAIR_FILE, Project, Run, repository_path, stand_in};

pub const STANDALONE: &str = "standalone-00001-of-00002.gguf";
const EAGLE3: &str = "--target target.gguf --draft eagle3.gguf";
const SHORT: &str = "--prompts prompts.jsonl --max-new-tokens 16";

pub fn project() -> Project {
    let project = Project::empty();
    project.copy("fixtures/gguf", ".");
    project.copy("fixtures/families/trained/prompts.jsonl", "prompts.jsonl");
    project
        .hub
        .publish("acme/target", &Model::fixture("oracle/pairs/target"));
    project
}

pub fn bytes_of(name: &str) -> Vec<u8> {
    fs::read(repository_path(&format!("fixtures/gguf/{name}"))).unwrap()
}

/// With the first `from` overwritten, so that nothing in the file moves.
pub fn altered(name: &str, from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut bytes = bytes_of(name);
    let at = bytes.windows(from.len()).position(|own| own == from);
    bytes[at.unwrap()..][..from.len()].copy_from_slice(to);
    bytes
}

fn outputs(run: Run) -> [Vec<Value>; 2] {
    let run = run.exits(0);
    ["output_ids", "accepted"].map(|field| run.results(field))
}

#[test]
fn each_architecture_gives_the_tokens_of_the_model_that_it_was_converted_from() {
    let project = project();
    for name in ["llama3", "qwen2", "qwen3-moe", "qwen3.5-moe"] {
        project.copy(&format!("fixtures/families/targets/{name}"), name);
        project.copy(
            "fixtures/families/tokenizer.json",
            &format!("{name}/tokenizer.json"),
        );
        let run = |file| {
            project.json(&format!(
                "generate --no-draft --target {name}{file} {SHORT}"
            ))
        };
        assert_eq!(outputs(run(".gguf")), outputs(run("")), "{name}");
    }
}

#[test]
fn each_kind_of_draft_is_accepted_as_often_as_its_source() {
    let project = project();
    project.copy("fixtures/oracle/pairs", "hf-pairs");
    project.copy("fixtures/families/trained/qwen3.5", "hybrid");
    let of_a_draft = |file: &str, folder: &str| {
        [
            format!("target.gguf --draft {file}"),
            format!("hf-pairs/target --draft hf-pairs/{folder}"),
        ]
    };
    for [converted, source] in [
        of_a_draft("eagle3.gguf", "eagle3"),
        of_a_draft("speculators.gguf", "speculators"),
        of_a_draft("dflash.gguf", "dflash"),
        of_a_draft(STANDALONE, "standalone"),
        ["hybrid.gguf", "hybrid"].map(str::to_owned),
        [
            "hybrid-without-mtp.gguf --draft mtp-of-hybrid.gguf",
            "hybrid",
        ]
        .map(str::to_owned),
    ] {
        let run = |models| outputs(project.json(&format!("generate --target {models} {SHORT}")));
        assert_eq!(run(&converted), run(&source), "{converted}");
    }
}

#[test]
fn a_quantised_target_passes_a_trial_and_a_probe_and_gives_the_same_tokens_on_a_gpu() {
    let project = project();
    let models = format!("--target target-Q4_1.gguf --draft eagle3.gguf {SHORT}");
    let run = project.json(&format!("test {models}"));
    let warnings = ["tokenizer::no-template", "provenance::quantised"];
    run.says("Q4_1").exits(0).finds(&warnings);
    let written = project.json(&format!("generate {models}"));
    project.write("texts.jsonl", as_transcripts(&written));
    let probe = format!(
        "test --probe {}",
        models.replace("prompts.jsonl", "texts.jsonl")
    );
    project.json(&probe).exits(0);
    let run = project.json(&format!(
        "check --engine llama.cpp --target target-Q4_1.gguf --draft {STANDALONE}"
    ));
    let effective = &run.pair()["effective"]["quantisation"];
    assert_eq!(
        *effective,
        serde_json::json!({"target": "Q4_1", "draft": null})
    );
    if stand_in::is_supported() {
        project.write("prompts.jsonl", "{\"input_ids\": [26, 91, 77]}\n");
        let command = format!("generate {models}");
        let on_a_gpu = project.on_a_gpu(&format!("{command} --device cuda"), &[]);
        assert_eq!(outputs(on_a_gpu), outputs(project.json(&command)));
    }
}

#[test]
fn a_base_model_in_the_metadata_is_only_a_parent() {
    let project = project();
    let source = b"general.source.repo_url";
    let mut bytes = bytes_of("target.gguf");
    let at = bytes
        .windows(source.len())
        .position(|own| own == source)
        .unwrap();
    // The key grows by 6 bytes, and a text that nothing reads takes the rest of the alignment.
    let key = b"general.base_model.0.repo_url";
    let text = [
        &1u64.to_le_bytes()[..],
        b"x\x08\0\0\0",
        &5u64.to_le_bytes(),
        b"extra",
    ]
    .concat();
    let entry = [&text[..], &(key.len() as u64).to_le_bytes(), key].concat();
    bytes.splice(at - 8..at + source.len(), entry);
    bytes[16] += 1;
    project.write("target.gguf", bytes);
    project
        .json(&format!("check {EAGLE3}"))
        .exits(3)
        .finds(&["provenance::fine-tune", "tokenizer::no-template"]);
}

#[test]
fn a_draft_that_llama_cpp_would_drop_for_its_vocabulary_fails() {
    let project = project();
    let check = format!("check --target target.gguf --draft {STANDALONE}");
    project.json(&check).exits(0);
    // Its tokens are the same, and its type of tokenizer is not.
    project.write(STANDALONE, altered(STANDALONE, b"gpt2", b"bert"));
    for engine in ["", "--engine llama.cpp@b9222"] {
        let run = project.json(&format!("{check} {engine}"));
        run.fails_with("engine::vocab-size", &["serves without speculation"]);
    }
}

#[test]
fn what_is_not_known_is_unproven_and_a_dropped_mtp_layer_fails() {
    let project = project();
    for engine in ["vllm", "sglang", "tensorrt-llm"] {
        let run = project.json(&format!("check {EAGLE3} --engine {engine}"));
        run.exits(3).says("engine::not-audited");
    }
    let run = project.json("check --target hybrid-without-mtp.gguf --method MTP");
    run.fails_with("method::no-mtp", &[]);
    for (from, to, named) in [
        (
            &b"\x05\0\0\0\0\0\0\0llama"[..],
            &b"\x05\0\0\0\0\0\0\0olmo2"[..],
            "`olmo2`",
        ),
        (
            b"llama.vocab_size",
            b"llama.logit_bias",
            "`llama.logit_bias`",
        ),
        (b"blk.1.ffn_up", b"blk.1.ffn_xy", "`blk.1.ffn_xy.weight`"),
    ] {
        project.write("target.gguf", altered("target.gguf", from, to));
        project
            .json(&format!("check {EAGLE3}"))
            .exits(3)
            .says(named);
    }
}

#[test]
fn a_cut_file_or_a_missing_part_fails() {
    let project = project();
    let whole = bytes_of("eagle3.gguf");
    for kept in [0, 3, 20, 1000, whole.len() - 1] {
        project.write("eagle3.gguf", &whole[..kept]);
        let run = project.json(&format!("check {EAGLE3}"));
        run.fails_with("checkpoint::damaged", &["eagle3.gguf"]);
    }
    project.remove("standalone-00002-of-00002.gguf");
    let run = project.json(&format!("check --target target.gguf --draft {STANDALONE}"));
    run.exits(1).says("has no standalone-00002-of-00002.gguf");
}

#[test]
fn a_record_covers_every_part_and_no_other_file_in_the_folder() {
    let project = project();
    let models =
        format!("[target]\npath = '../../target.gguf'\n[draft]\npath = '../../{STANDALONE}'\n");
    project.write(PAIR_FILE, models);
    project.json("lock --static").exits(0);
    project.remove("llama3.gguf");
    project.json("verify --static").exits(0);
    let part = "standalone-00002-of-00002.gguf";
    let mut bytes = bytes_of(part);
    *bytes.iter_mut().nth_back(99).unwrap() ^= 1;
    project.write(part, bytes);
    project.json("verify --static").exits(1).says(part);
}

#[test]
fn a_quantisation_on_the_hub_is_chosen_by_name_pinned_and_checked_by_its_header() {
    let project = project();
    // What follows the weights makes the file as large as a real one's header.
    let padded = |name| [bytes_of(name), vec![0; 12 << 20]].concat();
    let files = [
        ("t-BF16.gguf", "target.gguf"),
        ("t-Q4_1.gguf", "target-Q4_1.gguf"),
    ];
    let files = files.map(|(name, fixture)| (name.to_owned(), padded(fixture)));
    let commit = project.hub.publish_files("acme/target-GGUF", files.into());
    let check = |quant| {
        project.json(&format!(
            "check --target acme/target-GGUF:{quant} --draft eagle3.gguf"
        ))
    };
    check("q4_1")
        .says(&commit)
        .says("t-Q4_1.gguf")
        .passes_with("provenance::quantised");
    let requests = project.hub.take_requests();
    assert!(requests.iter().map(|own| own.bytes_sent).sum::<usize>() < 1 << 20);
    check("Q8_0").exits(2).says("t-BF16.gguf");

    project
        .run("init p --target acme/target-GGUF:Q4_1 --draft eagle3.gguf")
        .exits(0);
    assert!(project.read(PAIR_FILE).contains(&commit));
    project.json("lock --static").exits(0);
    project.json("verify --static").exits(0);
    project.edit(PAIR_FILE, ":Q4_1", ":BF16");
    project.json("verify --static").exits(1);
}

#[test]
fn a_bundle_brings_back_files_and_two_models_of_one_repository() {
    let of_folders = format!("--target target.gguf --draft {STANDALONE}");
    for models in [
        &of_folders,
        "--target acme/t-GGUF:Q4_1 --draft acme/t-GGUF:heads/e.gguf",
    ] {
        let project = project();
        let files = [
            ("Q4_1/t-Q4_1.gguf", "target-Q4_1.gguf"),
            ("t-BF16.gguf", "target.gguf"),
            ("heads/e.gguf", "eagle3.gguf"),
        ];
        let files = files.map(|(name, own)| (name.to_owned(), bytes_of(own)));
        project.hub.publish_files("acme/t-GGUF", files.into());
        let engine = "--engine llama.cpp@b11312";
        project.run(&format!("init p {models} {engine}")).exits(0);
        project.run("lock --static").exits(0);
        project
            .run("export p --as bundle --with-target --output b.tar")
            .exits(0);

        let elsewhere = Project::empty();
        elsewhere.write("b.tar", fs::read(project.path("b.tar")).unwrap());
        let restored = elsewhere.run("restore --from b.tar --offline").exits(0);
        let line = restored.says("llama-server --model").stdout;
        let paths = Vec::from_iter(line.split_whitespace().filter(|own| own.starts_with('/')));
        assert!(
            paths.len() >= 2 && paths.iter().all(|own| fs::exists(own).unwrap()),
            "{line}"
        );
        elsewhere.json("verify --static --offline").exits(0);
        elsewhere
            .run("export p --as bundle --with-target --offline --output again.tar")
            .exits(0);
    }
}
