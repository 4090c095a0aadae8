//! The trained drafts on their real targets, which the first run downloads from the hub.

use serde_json::{Value, json};

use crate::fix::assert_has_the_weights_of;
use crate::story::Story;
use crate::support::model::Model;
use crate::support::{Project, Run, column, repository_path, stand_in};

const TARGET: &str = "HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac";
const WIDER: &str = "HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951";
const BASE: &str = "HuggingFaceTB/SmolLM2-135M@93efa2f097d58c2a74874c7e644dbc9b0cee75a2";

/// A copy, so that no test can write to the repository.
fn checkout() -> Project {
    let project = Project::online();
    project.copy("pairs", "pairs");
    project.copy("fixtures", "fixtures");
    project
}

fn eagle3() -> Model {
    Model::fixture("smollm2-135m-eagle3")
}

fn run_with(command: &str, target: &str, draft: &Model) -> Run {
    let project = Project::online();
    project.save("draft", draft);
    project.json(&format!("{command} --target {target} --draft draft"))
}

/// `pair` is one in `project`, with a draft that should be as good as the fixture of `method`.
fn generations_match_the_golden_ones(project: &Project, pair: &str, method: &str) {
    let golden: Value = serde_json::from_str(&project.read("fixtures/golden.json")).unwrap();
    let prompts = &golden["prompts"];
    let line = |user: Value| format!("{}\n", json!({ "prompt": user }));
    project.write(
        "golden.jsonl",
        column(prompts, "user")
            .into_iter()
            .map(line)
            .collect::<String>(),
    );

    for (name, tree) in golden["trees"].as_object().unwrap() {
        let [steps, topk, tokens] = ["steps", "topk", "draft_tokens"].map(|key| &tree[key]);
        let tree = format!("--steps {steps} --topk {topk} --draft-tokens {tokens}");
        let run = project.json(&format!("generate {pair}  --prompts golden.jsonl {tree}"));
        let run = run.exits(0);
        assert_eq!(run.results("prompt_ids"), column(prompts, "prompt_ids"));
        assert_eq!(run.results("output_ids"), column(prompts, "output_ids"));

        let accepted: Vec<Vec<f64>> =
            serde_json::from_value(run.results("accepted").into()).unwrap();
        let accepted = accepted.concat();
        let length = 1.0 + accepted.iter().sum::<f64>() / accepted.len() as f64;
        let expected = golden["summary"][method][name]["mean_acceptance_length"]
            .as_f64()
            .unwrap();
        assert!(
            (length / expected - 1.0).abs() < 0.02,
            "{name}: {length} is not {expected}"
        );
    }
}

#[test]
fn eagle3_generations_match_the_golden_ones() {
    generations_match_the_golden_ones(&checkout(), "smollm2-eagle3", "eagle3");
}

#[test]
fn a_gpu_writes_the_golden_tokens_and_accepts_what_the_cpu_does() {
    if !stand_in::is_supported() {
        return;
    }
    let project = checkout();
    let golden: Value = serde_json::from_str(&project.read("fixtures/golden.json")).unwrap();
    let golden = &golden["prompts"][0];
    project.write("one.jsonl", json!({ "prompt": golden["user"] }).to_string());
    let command = "generate smollm2-eagle3 --prompts one.jsonl --max-new-tokens 16";
    let run = project.on_a_gpu(&format!("{command} --device cuda"), &[]);
    let run = run.exits(0);
    let expected = &golden["output_ids"].as_array().unwrap()[..16];
    assert_eq!(run.results("output_ids"), [json!(expected)]);
    assert_eq!(
        run.results("accepted"),
        project.json(command).results("accepted")
    );
}

#[test]
fn eagle_generations_match_the_golden_ones() {
    generations_match_the_golden_ones(&checkout(), "smollm2-eagle", "eagle");
}

#[test]
fn the_eagle3_pair_passes_as_its_record_says() {
    let run = checkout()
        .json("lock pairs/smollm2-eagle3")
        .finds(&[])
        .exits(0);
    assert!(
        run.pair().get("written").is_none(),
        "the committed record is current"
    );
    let length = |mode: &Value| mode["acceptance_length"]["mean"].as_f64().unwrap();
    let recorded = length(&run.pair()["record"]["trial"]["modes"][0]);
    assert!((length(run.mode()) / recorded - 1.0).abs() < 0.02);
}

#[test]
fn every_committed_pair_has_a_current_record_of_a_run() {
    let run = checkout().json("lock --static").finds(&[]).exits(0);
    assert_eq!(
        column(&run.report["pairs"], "method"),
        ["EAGLE", "EAGLE3", "STANDALONE"]
    );
    for pair in run.report["pairs"].as_array().unwrap() {
        assert!(pair.get("written").is_none(), "{}", pair["name"]);
        assert_eq!(pair["record"]["static"], false);
    }
}

#[test]
fn the_standalone_pair_passes() {
    let project = checkout();
    project.write(
        "few.txt",
        "What is a tide?\nName three metals.\nWhy do we sleep?\nWhat is a verb?\n",
    );
    let run = project.json("test smollm2-standalone --prompts few.txt --max-new-tokens 32");
    run.finds(&[]).exits(0);
}

#[test]
fn a_shuffled_head_passes_check_and_fails_test() {
    let draft = eagle3().with_shuffled_head();
    run_with("check", TARGET, &draft).finds(&[]).exits(0);
    let run = run_with("test --max-new-tokens 16", TARGET, &draft).exits(1);
    run.finds(&["behaviour::like-control", "behaviour::below-floor"])
        .says("does not show the cause");
}

#[test]
fn wrong_taps_that_clear_the_floor_fail_and_the_fix_that_is_named_restores_the_draft() {
    let key = "eagle_aux_hidden_state_layer_ids";
    let mut draft = eagle3()
        .set(key, [2, 8, 14])
        .set("eagle_config", json!({ key: [1, 7, 13] }));
    let run = run_with("test --probe", TARGET, &draft)
        .fails_with("behaviour::mend", &["with taps 2, 15, 27 agreement rises"]);
    let fix = &run.pair()["trial"]["diagnosis"]["mend"];
    for (key, value) in fix["settings"].as_object().unwrap() {
        *key.split('.')
            .fold(&mut draft.config, |section, key| &mut section[key]) = value.clone();
    }
    run_with("test --probe", TARGET, &draft).finds(&[]).exits(0);
}

/// `fix` tests what it has written, so its pass is that of `test`.
fn fixed(draft: &Model, code: &str) -> Project {
    let project = checkout();
    project.save("fixtures/smollm2-135m-eagle3", draft);
    let run = project.json("fix smollm2-eagle3 --output fixed");
    let run = run.finds(&[]).exits(0);
    assert_eq!(column(&run.pair()["applied"], "code"), [code]);
    project
}

#[test]
fn wrong_taps_come_out_of_fix_at_the_golden_acceptance_length() {
    let draft = eagle3().set("eagle_aux_hidden_state_layer_ids", [4, 12, 20]);
    generations_match_the_golden_ones(&fixed(&draft, "behaviour::mend"), "fixed", "eagle3");
}

#[test]
fn an_absolute_d2t_comes_out_of_fix_as_the_golden_draft() {
    let project = fixed(&eagle3().with_absolute_d2t(), "vocab::d2t-absolute");
    assert_has_the_weights_of(&project, "fixed", &eagle3());
}

#[test]
fn fix_puts_the_blocks_of_fc_and_interleaved_rows_back_as_they_were_trained() {
    let interleave = |values: &mut Vec<f32>| {
        let head = |head| {
            let rows = Vec::from_iter(<[f32]>::chunks(head, 2 * 576));
            (0..64).flat_map(move |row| rows[row / 2 + row % 2 * 32])
        };
        *values = values
            .chunks(64 * 2 * 576)
            .flat_map(head)
            .copied()
            .collect();
    };
    let draft = eagle3()
        .changing("fc.weight", |fc| {
            fc.chunks_mut(3 * 576).for_each(|row| row.rotate_left(576))
        })
        .changing("midlayer.self_attn.q_proj.weight", interleave)
        .changing("midlayer.self_attn.k_proj.weight", interleave);
    let project = Project::online();
    project.save("draft", &draft);
    project
        .json(&format!(
            "fix --target {TARGET} --draft draft --probe --output fixed"
        ))
        .exits(0);
    assert_has_the_weights_of(&project, "fixed", &eagle3());
}

#[test]
fn two_faults_are_found_together() {
    let draft = eagle3().set("rope_theta", 100).changing("fc.weight", |fc| {
        fc.chunks_mut(3 * 576).for_each(|row| row.rotate_left(576))
    });
    run_with("test --probe", TARGET, &draft)
        .exits(1)
        .says("with the taps in the order 15, 27, 2 and a RoPE base of 100000 agreement rises");
}

#[test]
fn broken_drafts_and_wrong_targets_fail_check_with_their_cause() {
    let check = |target, draft: Model| run_with("check", target, &draft).exits(1);
    check(TARGET, eagle3().with_absolute_d2t()).finds(&["vocab::d2t-absolute"]);
    check(TARGET, eagle3().without("fc.weight"))
        .finds(&["tensors::missing"])
        .says("fc.weight");
    check(WIDER, eagle3()).finds(&["interface::hidden-width", "provenance::other-target"]);
    check(BASE, eagle3()).finds(&["provenance::other-target", "tokenizer::no-template"]);
}

#[test]
fn the_readme_shows_real_output() {
    let readme = std::fs::read_to_string(repository_path("README.md")).unwrap();
    let examples: Vec<&str> = readme.split("```console\n$ draftlock ").skip(1).collect();
    assert_eq!(examples.len(), 2);
    for (example, exit) in examples.into_iter().zip([0, 1]) {
        let (example, _) = example.split_once("```").unwrap();
        let (arguments, shown) = example.split_once('\n').unwrap();
        checkout().run(arguments).exits(exit).says(shown);
    }
}

#[test]
fn the_committed_pairs_pass_the_gate() {
    let project = checkout();
    let run = project.json_without_writing("verify").finds(&[]).exits(0);
    assert_eq!(column(&run.report["pairs"], "verdict"), ["pass"; 3]);
}

#[test]
fn the_pair_lives_through_upgrades_and_comes_back_with_no_hub() {
    let project = Project::online();
    let card = [
        &eagle3().other_files["README.md"][..],
        b"\nNow with more words.\n",
    ]
    .concat();
    let with_card = eagle3().with_file("README.md", card);
    project.save("first", &eagle3());
    project.save("card", &with_card);
    project.save("dead", &with_card.clone().with_shuffled_head());
    project.save(
        "better",
        &with_card.changing("norm.weight", |scale| scale[0] *= 1.01),
    );
    let story = Story {
        target: TARGET.to_owned(),
        draft: "first".to_owned(),
        new_card: "card".to_owned(),
        dead: "dead".to_owned(),
        better: "better".to_owned(),
        flags: "--max-new-tokens 16",
    };
    story.tell(&project);
    Story::end_elsewhere(&project);
}
