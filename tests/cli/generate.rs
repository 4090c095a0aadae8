//! `generate`: the draft changes the speed and never the output.

mod requests;
mod templates;
mod tokenizers;

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::model::Model;
use crate::support::tiny::{self, BOS, eagle3, target};
use crate::support::{Project, Run};

const OTHER_PROMPT: &str = "behaviour::other-prompt";

fn ids(value: &Value) -> Vec<u32> {
    serde_json::from_value(value.clone()).unwrap()
}

/// A pair on `engine`, a name and maybe a version, or on none if that is empty.
fn on_engine(target: &Model, engine: &str, args: &[&str]) -> Project {
    let project = Project::with_pair(target, &eagle3());
    let (name, version) = engine.split_once('@').unwrap_or((engine, "latest"));
    if !engine.is_empty() {
        let args = json!(args);
        project.add_to_pair_file(&format!(
            "[engine]\nname = \"{name}\"\nversion = \"{version}\"\nargs = {args}"
        ));
    }
    project
}

/// The smallest model, for tests that read only its prompts.
fn with_template(template: &str) -> Model {
    tiny::standalone().with_file("chat_template.jinja", template)
}

fn ask(project: &Project, entries: &[Value]) -> Run {
    let lines = entries.iter().map(|entry| format!("{entry}\n"));
    project.write("p.jsonl", lines.collect::<String>());
    project.json("generate --no-draft --max-new-tokens 2 --prompts p.jsonl")
}

/// The text of each prompt, where the tokenizer is the tiny models' own.
fn prompts(run: &Run) -> Vec<String> {
    let tokenizer: ::tokenizers::Tokenizer = tiny::tokenizer().parse().unwrap();
    let text = |prompt: &Value| tokenizer.decode(&ids(prompt), false).unwrap();
    run.results("prompt_ids").iter().map(text).collect()
}

#[test]
fn every_draft_and_tree_gives_the_targets_own_output() {
    let end_tokens = [10, 100, 200, 300];
    let config = json!({ "eos_token_id": end_tokens }).to_string();
    let target = target().with_file("generation_config.json", config);
    let plain = Project::with_pair(&target, &eagle3())
        .json("generate --no-draft")
        .exits(0);
    let expected = plain.results("output_ids");
    let ends = |output: &&Value| end_tokens.contains(ids(output).last().unwrap());
    let ended = expected.iter().filter(ends).count();
    assert!(
        (1..16).contains(&ended),
        "{ended} outputs end before the limit"
    );
    assert_eq!(plain.results("accepted"), vec![json!([]); 16]);

    for (_, draft) in tiny::drafts() {
        let project = Project::with_pair(&target, &draft);
        for (steps, topk, tokens) in [
            (1, 1, 2),
            (6, 1, 7),
            (1, 5, 4),
            (2, 2, 7),
            (5, 4, 20),
            (6, 3, 3),
        ] {
            let tree = format!("--steps {steps} --topk {topk} --draft-tokens {tokens}");
            let run = project.json(&format!("generate {tree}")).exits(0);
            assert_eq!(run.results("output_ids"), expected, "{tree}");
            for (accepted, output) in run.results("accepted").iter().zip(&expected) {
                let emitted = 1 + ids(accepted).iter().map(|n| *n as usize + 1).sum::<usize>();
                assert!(
                    (0..=steps).contains(&(emitted - ids(output).len())),
                    "{tree}"
                );
            }
        }
    }
}

#[test]
fn a_model_drafting_for_itself_is_always_accepted() {
    let run = Project::with_draft(&target())
        .json("generate --steps 5")
        .exits(0);
    for accepted in run.results("accepted").iter().map(ids) {
        // The end token may cut the last step short.
        assert!(
            accepted.iter().rev().skip(1).all(|n| *n == 5),
            "{accepted:?}"
        );
    }
}

#[test]
fn precision_and_sharding_do_not_change_the_output() {
    let output = |dtype, shards| {
        let mut target = Model { shards, ..target() };
        target
            .tensors
            .values_mut()
            .for_each(|tensor| tensor.dtype = dtype);
        let run = Project::with_pair(&target, &eagle3())
            .json("generate")
            .exits(0);
        (run.results("output_ids"), run.results("accepted"))
    };
    let expected = output(Dtype::BF16, 1);
    assert_eq!(output(Dtype::F16, 2), expected);
    assert_eq!(output(Dtype::F32, 5), expected);
}

#[test]
fn a_prompt_has_bos_once_with_or_without_a_template() {
    let untemplated = target().with_file("tokenizer_config.json", "{}");
    // The byte tokens start at `!`.
    let byte = |character: char| character as u32 - '!' as u32;
    for (target, text) in [(target(), ">Hi"), (untemplated, "Hi")] {
        let run = Project::with_pair(&target, &eagle3())
            .json("generate --prompt Hi")
            .exits(0);
        let expected: Vec<u32> = [BOS].into_iter().chain(text.chars().map(byte)).collect();
        assert_eq!(ids(&run.results("prompt_ids")[0]), expected);
    }
}

#[test]
fn ids_are_taken_as_they_are_and_must_fit_the_target() {
    let project = Project::with_draft(&eagle3());
    let generate = |ids: Value| {
        project.write(
            "p.jsonl",
            json!({"id": "mine", "input_ids": ids}).to_string(),
        );
        project.json("generate --prompts p.jsonl --max-new-tokens 5")
    };
    let run = generate(json!([7])).exits(0);
    assert_eq!(run.results("prompt_ids"), [json!([7])]);
    assert_eq!(ids(&run.results("output_ids")[0]).len(), 5);
    generate(json!([7, 320]))
        .exits(2)
        .says("p.jsonl, prompt mine: token 320");
    generate(json!(vec![7; 510])).exits(2).says("512 positions");
}

#[test]
fn a_broken_draft_is_refused_and_does_not_stop_the_target_alone() {
    let project = Project::with_draft(&eagle3().without("fc.weight"));
    project
        .json("generate")
        .finds(&["tensors::missing"])
        .exits(1);
    project
        .run("generate --no-draft --prompt Hi")
        .exits(0)
        .says("prompt 1: ");
    project
        .run("generate --no-draft --prompt Hi --target acme/tiny")
        .exits(0);
    project
        .run("generate --no-draft --prompt Hi --target draft")
        .exits(1);
}
