//! The probe: a verdict on a pair whose target is never in memory whole.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::model::{Model, Tensor};
use crate::support::tiny::{self, WIDTH, eagle3, target};
use crate::support::{PAIR_FILE, Project, Run, column};

/// The lines of a prompt file with the answers that `writer` generated.
pub fn as_transcripts(writer: &Run) -> String {
    let results = writer.report["results"].as_array().unwrap().iter();
    let line = |r: &Value| {
        format!(
            "{}\n",
            json!({"input_ids": r["prompt_ids"], "output_ids": r["output_ids"]})
        )
    };
    results.map(line).collect()
}

/// The tiny drafts can follow only the target's own text, so that is what the transcripts are.
pub fn with_transcripts(target: &Model, draft: &Model) -> Project {
    let writer = Project::with_draft(&eagle3())
        .json("generate --no-draft")
        .exits(0);
    let project = Project::with_pair(target, draft);
    project.write("pairs/p/texts.jsonl", as_transcripts(&writer));
    project.add_to_pair_file("[test]\nprompts = 'texts.jsonl'");
    project
}

#[test]
fn working_pairs_pass_a_probe_and_the_record_says_that_it_was_one() {
    for (method, draft) in tiny::drafts() {
        let project = with_transcripts(&target(), &draft);
        project
            .json("lock --probe")
            .finds(&[])
            .passes_with("behaviour::probe");
        let trial = &project.record(1)["trial"];
        assert_eq!(trial["modes"], json!([]));
        assert_eq!(
            trial["probe"]["agreement_by_depth"]
                .as_array()
                .unwrap()
                .len(),
            3
        );
        assert_eq!(
            trial["probe"]["agreement_by_depth"][0],
            trial["probe"]["agreement"]["mean"]
        );
        let controls = column(&trial["probe"]["controls"], "name");
        assert_eq!(
            controls,
            ["wrong-positions", "scrambled-head"][usize::from(method == "STANDALONE")..]
        );

        project.json("verify").passes_with("behaviour::probe");
        let rerun = project.json("verify --rerun").exits(0);
        assert_eq!(column(&rerun.pair()["comparisons"], "sampling"), ["probe"]);
        project.run("log").exits(0).says("probe");
    }
}

#[test]
fn a_dead_pair_fails_a_probe_and_a_weaker_one_is_a_drop() {
    let run = with_transcripts(&target(), &eagle3().with_shuffled_head()).json("test --probe");
    run.finds(&["behaviour::like-control", "behaviour::below-floor"])
        .exits(1);
    let poisoned = target().changing("model.norm.weight", |scale| scale.fill(f32::NAN));
    with_transcripts(&poisoned, &eagle3())
        .json("test --probe")
        .finds(&["behaviour::not-finite"])
        .exits(1);

    let project = with_transcripts(&target(), &eagle3());
    project.run("lock --probe").exits(0);
    project.save("weaker", &tiny::weakened());
    let run = project.json_without_writing("upgrade --draft weaker");
    run.finds(&["behaviour::drop"])
        .exits(1)
        .says("the probe's agreement fell");
}

#[test]
fn a_probe_never_stands_in_for_what_only_generation_shows() {
    let project = with_transcripts(&target(), &eagle3());
    project.run("lock").exits(0);
    project.json_without_writing("lock --probe").exits(0);
    project
        .json("verify --rerun --probe")
        .exits(3)
        .says("this run was a probe");
    project.save("other", &tiny::retrained(1));
    project
        .json_without_writing("upgrade --draft other --probe")
        .exits(3);

    project.edit(PAIR_FILE, "../../draft", "../../other");
    project
        .json("lock --probe")
        .finds(&["behaviour::lower-baseline"])
        .exits(3);
    project
        .json("lock --probe --accept-drop --reason smaller")
        .exits(0);
    project
        .json("verify --rerun")
        .exits(0)
        .says("record 2, which is of a probe");
}

#[test]
fn on_the_targets_own_answers_every_tree_has_the_length_that_generation_gives() {
    let project = with_transcripts(&target(), &tiny::weakened());
    let probed = |flags: &str| {
        let run = project.json(&format!("test --probe --max-new-tokens 24 {flags}"));
        run.pair()["trial"]["probe"].clone()
    };
    let others = probed("")["other_trees"].clone();
    let others = others.as_array().unwrap();
    assert_eq!(others.len(), 7);
    for other in [&others[0], &others[6]] {
        let tree = &other["tree"];
        let flags = format!(
            "--steps {} --topk {} --draft-tokens {}",
            tree["steps"], tree["topk"], tree["draft_tokens"]
        );
        let run = project.json(&format!("test --max-new-tokens 24 {flags}"));
        assert_eq!(
            other["acceptance_length"],
            run.mode()["acceptance_length"],
            "{flags}"
        );
    }

    let trees = column(&probed("--engine vllm")["other_trees"], "tree");
    assert_eq!(column(&json!(trees), "topk"), [1; 5]);
}

#[test]
fn a_floor_is_judged_only_on_answers_that_are_nearly_the_targets_own() {
    let project = with_transcripts(&target(), &eagle3());
    let own = project.read("pairs/p/texts.jsonl");
    let with_one_token_changed_in = |every: usize| {
        let changed = |line: &str| {
            let mut text: Value = serde_json::from_str(line).unwrap();
            let answer = text["output_ids"].as_array_mut().unwrap();
            for token in answer.iter_mut().skip(every - 1).step_by(every) {
                *token = json!(token.as_u64().unwrap() ^ 1);
            }
            format!("{text}\n")
        };
        own.lines().map(changed).collect::<String>()
    };
    let pair_file = project.read(PAIR_FILE);
    for (every, floor, exit, says) in [
        (1000, 1.1, 0, "exact, since"),
        (1000, 4.5, 1, "behaviour::below-floor"),
        (48, 1.1, 0, "an estimate, since"),
        (48, 4.5, 1, "behaviour::below-floor"),
        (6, 1.1, 3, "behaviour::floor-not-measured"),
        (6, 4.5, 3, "behaviour::floor-not-measured"),
    ] {
        project.write("pairs/p/texts.jsonl", with_one_token_changed_in(every));
        project.write(PAIR_FILE, format!("{pair_file}\nfloor = {floor}\n"));
        project.run("test --probe").exits(exit).says(says);
    }
}

#[test]
fn too_few_transcripts_are_unproven_and_prompts_with_no_answers_are_not_used() {
    let project = Project::with_draft(&tiny::standalone());
    let answered = json!({"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello to you"}]});
    project.write("one.jsonl", format!("{answered}\n").repeat(20));
    let run = project.json("test --probe --prompts one.jsonl");
    assert_eq!(
        run.finds(&["behaviour::too-little-output"]).exits(3).pair()["trial"]["probe"]["positions"],
        12
    );

    project.write("bare.txt", "Hi");
    project
        .run("test --probe --prompts bare.txt")
        .says("bare.txt has no answers");
    let trial = project
        .json("test --probe --prompts bare.txt")
        .exits(0)
        .pair()["trial"]
        .clone();
    assert_eq!(trial["probe"]["transcripts"]["name"], "transcripts-1");
    assert_eq!(trial["prompt_set"]["count"], 0);
}

/// The target with so many more layers, which change nothing, that it has 2 GiB of them.
fn save_swollen_target(project: &Project) {
    const LAYERS: usize = 48;
    const INNER: usize = 120_000;
    let mut small = target()
        // Too few for the built-in transcripts, which the search for a fix would add to the pass.
        .set("max_position_embeddings", 16)
        .set("num_hidden_layers", LAYERS)
        .set("intermediate_size", INNER);
    for layer in 8..LAYERS {
        small = tiny::with_layer(small, &format!("model.layers.{layer}"), WIDTH, 0, layer);
    }
    small
        .tensors
        .retain(|name, _: &mut Tensor| !name.contains(".mlp."));
    small.shards = 2;
    let mut files = small.files();
    let mut index: Value = serde_json::from_slice(&files["model.safetensors.index.json"]).unwrap();

    // Zeros, which a sparse file holds for nothing.
    let mut header = json!({});
    let mut end = 0;
    for layer in 0..LAYERS {
        for (part, shape) in [
            ("gate", [INNER, WIDTH]),
            ("up", [INNER, WIDTH]),
            ("down", [WIDTH, INNER]),
        ] {
            let name = format!("model.layers.{layer}.mlp.{part}_proj.weight");
            header[&name] = json!({"dtype": "BF16", "shape": shape, "data_offsets": [end, end + 2 * INNER * WIDTH]});
            index["weight_map"][&name] = "zeros.safetensors".into();
            end += 2 * INNER * WIDTH;
        }
    }
    let header = header.to_string();
    files.insert(
        "zeros.safetensors".into(),
        [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat(),
    );
    files.insert(
        "model.safetensors.index.json".into(),
        index.to_string().into(),
    );
    files
        .iter()
        .for_each(|(name, bytes)| project.write(&format!("swollen/{name}"), bytes));
    let zeros = std::fs::File::options()
        .append(true)
        .open(project.path("swollen/zeros.safetensors"));
    zeros
        .unwrap()
        .set_len((8 + header.len() + end) as u64)
        .unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn a_target_that_does_not_fit_is_probed_without_being_asked() {
    let project = Project::empty();
    save_swollen_target(&project);
    project.save("draft", &tiny::standalone());
    let line = |first: u32| {
        format!(
            "{}\n",
            json!({"input_ids": [first], "output_ids": (first + 1..first + 5).collect::<Vec<_>>()})
        )
    };
    project.write("texts.jsonl", (0..16).map(line).collect::<String>());

    let mut shell = Command::new("/bin/sh");
    shell.args([
        "-c",
        r#"ulimit -v 2000000; exec "$0" "$@""#,
        env!("CARGO_BIN_EXE_draftlock"),
    ]);
    let mut command = project.prepare(
        shell,
        "test --target swollen --draft draft --prompts texts.jsonl --format json",
    );
    // Each thread's arena takes address space.
    let run = Run::of(
        command
            .env("RAYON_NUM_THREADS", "2")
            .env("MALLOC_ARENA_MAX", "1"),
    );
    let run = run
        .says("so this is a probe")
        .says("does not fit in memory");
    assert_eq!(
        run.pair()["trial"]["probe"]["positions"],
        64,
        "{}",
        run.stdout
    );
}
