//! Trained block drafts, sound and miswired. tests/cli/trained.rs holds them to the real engines.

use serde_json::{Value, json};

use crate::probe::as_transcripts;
use crate::support::model::Model;
use crate::support::{PAIR_FILE, Project, Run, column};

const TARGET: &str = "acme/target";
const BRIEFLY: &str = "--prompts prompts.jsonl --max-new-tokens 16";
const MASK_EMBEDDING: &str = "draft/mask_embedding.pt";

/// The pair `p`, whose target is on the hub so that the draft's card is evidence for it.
fn pair(draft: &str) -> Project {
    let project = Project::empty();
    let target = Model::fixture("oracle/pairs/target");
    let commit = project.hub.publish(TARGET, &target);
    project.copy(&format!("fixtures/families/trained/{draft}"), "draft");
    project.copy("fixtures/families/trained/prompts.jsonl", "prompts.jsonl");
    // `init` would write a tree, and this one is to follow the draft's config.
    let target = format!("repo = '{TARGET}'\nrevision = '{commit}'");
    let text = format!("[target]\n{target}\n\n[draft]\npath = '../../draft'\n");
    project.write(PAIR_FILE, text);
    project
}

fn config(project: &Project, folder: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{folder}/config.json"))).unwrap()
}

/// `key` has dots between its parts.
fn with(project: Project, key: &str, value: Value) -> Project {
    let mut config = config(&project, "draft");
    *key.split('.').fold(&mut config, |own, part| &mut own[part]) = value;
    project.write("draft/config.json", config.to_string());
    project
}

fn test(project: &Project, flags: &str) -> Run {
    project.json(&format!("test {BRIEFLY} {flags}"))
}

fn accepted(project: &Project, pair: &str) -> Vec<Value> {
    let run = project.json(&format!("generate {pair} {BRIEFLY} --batch-size 20"));
    run.exits(0).results("accepted")
}

#[track_caller]
fn assert_finds(run: Run, change: &str) {
    let run = run.exits(1);
    let found = &run.pair()["trial"]["diagnosis"]["mend"]["change"];
    assert_eq!(found, change, "{}", run.stdout);
}

#[test]
fn each_wiring_fault_fails_with_its_fix() {
    const IDS: &str = "dflash_config.target_layer_ids";
    const LAYERS: &str = "aux_hidden_state_layer_ids";
    const TAPS: &str = "taps 1, 3, 5";
    const AHEAD: &str = "non-causal attention";
    const MIXED: &str = "causal attention in just the sliding layers";
    const MASK: &str = "the mask token 95";
    const SIZE: &str = "a block of 4";
    for (draft, key, value, change) in [
        ("dflash", IDS, json!([1, 3, 5]), TAPS),
        ("dflash", "block_size", json!(8), SIZE),
        ("dflash", "is_causal", json!(false), MIXED),
        ("dflash", "dflash_config.mask_token_id", json!(7), MASK),
        ("dflash2", IDS, json!([1, 3, 5]), TAPS),
        ("dflash2", "dflash_config.mask_token_id", json!(7), MASK),
        ("dflash2", "block_size", json!(8), SIZE),
        ("dflash2", "is_causal", json!(true), AHEAD),
        ("dspark", LAYERS, json!([0, 2, 4]), TAPS),
        ("dspark", "mask_token_id", json!(7), MASK),
        ("dspark", "block_size", json!(8), SIZE),
        (
            "dspark",
            "transformer_layer_config.is_causal",
            json!(true),
            AHEAD,
        ),
        (
            "dspark",
            "sample_from_anchor",
            json!(false),
            "a token taken from the anchor",
        ),
    ] {
        assert_finds(test(&with(pair(draft), key, value), ""), change);
    }
}

#[test]
fn a_probe_finds_the_fix_too() {
    let project = with(pair("dflash2"), "is_causal", json!(true));
    let run = project.json("generate --prompts prompts.jsonl --max-new-tokens 32 --no-draft");
    project.write("prompts.jsonl", as_transcripts(&run));
    assert_finds(test(&project, "--probe"), "non-causal attention");
}

#[test]
fn a_mask_embedding_must_be_the_drafts_own() {
    let project = with(pair("dflash-reduced"), "mask_token_id", json!(7));
    let run = project.json("check");
    run.fails_with("interface::mask-token", &["is for token 95"]);

    let project = pair("dflash-reduced");
    project.write(MASK_EMBEDDING, "no tensor");
    test(&project, "").says("behaviour::cannot-run").exits(3);
    project.remove(MASK_EMBEDDING);
    test(&project, "").exits(1);
}

#[test]
fn a_corrected_copy_is_accepted_as_the_sound_draft_is() {
    let sound = accepted(&pair("dflash2"), "p");
    let stray = pair("dflash2");
    stray.copy(
        "fixtures/families/trained/dflash-reduced/mask_embedding.pt",
        MASK_EMBEDDING,
    );
    let renumbered = with(
        pair("dflash2"),
        "dflash_config.target_layer_ids",
        json!([1, 3, 5]),
    );
    let lengthened = pair("dflash2");
    lengthened.add_to_pair_file("[tree]\ndraft_tokens = 8");
    for project in [stray, with(renumbered, "block_size", json!(8)), lengthened] {
        assert_ne!(accepted(&project, "p"), sound);
        project
            .json(&format!("fix p --output out {BRIEFLY}"))
            .exits(0);
        assert_eq!(accepted(&project, "out"), sound);
    }
}

#[test]
fn a_block_draft_is_locked_with_its_controls_in_every_mode() {
    let project = pair("dspark");
    project.add_to_pair_file("[[mode]]\ntemperature = 1.0\nbatch_size = 4");
    let run = project.json(&format!("lock {BRIEFLY}")).exits(0);
    assert_eq!(run.pair()["trial"]["modes"].as_array().unwrap().len(), 2);
    assert_eq!(
        column(&run.mode()["controls"], "name"),
        ["wrong-positions", "scrambled-head"]
    );
    assert_eq!(run.mode()["rate_by_depth"].as_array().unwrap().len(), 4);
    project.json("verify").exits(0);
}

#[test]
fn a_sweep_varies_the_length_of_the_block() {
    let flags = "--vary-steps 1 --vary-draft-tokens 3,8 --max-prompts 4 --repeats 1";
    let run = pair("dflash")
        .json(&format!("sweep {BRIEFLY} {flags}"))
        .exits(0);
    let sweep = &run.pair()["sweep"];
    let rows = |field| column(&sweep["rows"], field);
    assert_eq!(rows("name"), ["plain", "1/1/4", "1/1/2", "1/1/3"]);
    assert_eq!(rows("drafted_per_step")[1..], [3.0, 1.0, 2.0]);
    assert!(rows("outputs").iter().all(|own| own["different"] == 0));
    assert_eq!(sweep["skipped"][0]["tree"]["draft_tokens"], 8);
}
