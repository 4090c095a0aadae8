//! A weak pair is told its cause, and a pair with no usual cause is told none.

use serde_json::{Value, json};

use crate::support::model::{Model, Tensor};
use crate::support::tiny::{DRAFT_VOCAB, VOCAB, WIDTH, eagle, eagle3, target};
use crate::support::{Project, Run};

const CHAIN: &str = "--steps 3 --topk 1 --draft-tokens 4";

fn fix(run: &Run) -> &Value {
    &run.pair()["trial"]["diagnosis"]["mend"]
}

#[test]
fn a_head_that_is_not_in_the_order_of_its_map_is_told_so() {
    let mut draft = eagle3();
    let offsets = &mut draft.tensors.get_mut("d2t").unwrap().values;
    let ids: Vec<f32> = (0..DRAFT_VOCAB)
        .rev()
        .map(|row| row as f32 + offsets[row])
        .collect();
    *offsets = ids
        .iter()
        .enumerate()
        .map(|(row, id)| id - row as f32)
        .collect();
    let run = Project::with_draft(&draft).json("test").exits(1);
    run.says("with the tokens of `d2t` in ascending order agreement rises from 0%");
}

#[test]
fn a_draft_runs_with_the_embedding_that_its_engine_gives_it() {
    let mut rng = fastrand::Rng::with_seed(4);
    let untrained = std::iter::repeat_with(|| rng.f32() * 64.0 - 32.0);
    // From the token as well as the state, so that the embedding matters.
    let both = |cell: usize| 0.5 * f32::from(cell % (2 * WIDTH) == cell / (2 * WIDTH));
    let draft = eagle()
        .changing("fc.weight", |fc| {
            fc.iter_mut()
                .enumerate()
                .for_each(|(cell, value)| *value += both(cell));
        })
        .with_tensor(
            "embed_tokens.weight",
            Tensor::new(&[VOCAB, WIDTH], untrained),
        )
        .of_class("LlamaForCausalLMEagle");
    let on_sglang = Project::with_draft(&draft)
        .json(&format!("test {CHAIN} --engine sglang@1.0.1"))
        .exits(0);
    assert!(on_sglang.pair()["trial"]["diagnosis"]["one_engine"].is_null());

    let anywhere = Project::with_draft(&draft)
        .json("test")
        .passes_with("engine::not-portable");
    assert_eq!(
        anywhere.says("vLLM uses the draft's own").mode(),
        on_sglang.mode()
    );

    let for_vllm = draft.of_class("LlamaForCausalLM");
    let on_vllm =
        Project::with_draft(&for_vllm).json(&format!("test {CHAIN} --engine vllm@0.35.0"));
    assert_eq!(fix(&on_vllm.exits(1))["change"], "the target's embedding");
}

#[test]
fn a_head_runs_without_its_bias_on_the_engine_that_drops_it() {
    // This bias ruins the head, so only an engine that drops it accepts much.
    let draft = eagle().with_tensor("fc.bias", Tensor::filled(&[WIDTH], 8.0));
    let acceptance = |engine: &str, class| {
        let run = Project::with_draft(&draft.clone().of_class(class))
            .json(&format!("test {CHAIN} --engine {engine}"));
        run.mode()["acceptance_length"]["mean"].as_f64().unwrap()
    };
    assert!(acceptance("sglang@1.0.1", "LlamaForCausalLMEagle") < 1.3);
    assert!(acceptance("vllm@0.35.0", "LlamaForCausalLM") > 1.5);
}

#[test]
fn a_weakened_draft_fails_with_its_fix_under_every_command_that_runs_it() {
    let shifted = eagle3()
        .changing("d2t", |d2t| d2t[52..130].fill(1.0))
        .changing("t2d", |t2d| t2d.swap(52, 130));
    let project = Project::with_draft(&shifted);
    let along_the_ring = |first: usize| {
        let answer: Vec<usize> = (first + 1..first + 40).map(|id| id % WIDTH).collect();
        format!("{}\n", json!({"input_ids": [first], "output_ids": answer}))
    };
    project.write(
        "texts.jsonl",
        (26..42).map(along_the_ring).collect::<String>(),
    );
    for command in ["test", "lock", "test --probe"] {
        project
            .json_without_writing(&format!("{command} --prompts texts.jsonl"))
            .fails_with("behaviour::mend", &["`d2t`", "agreement rises"]);
    }

    project.save("other", &shifted);
    project.save("draft", &eagle3());
    project.run("lock --prompts texts.jsonl").exits(0);
    let run = project.json_without_writing("upgrade --draft other --prompts texts.jsonl");
    run.exits(1).says("behaviour::mend");
}

#[test]
fn taps_that_are_neither_the_usual_ones_nor_near_the_present_ones_are_found() {
    // Every embedding has a large vector added to it, which layer 6 takes away.
    let mut rng = fastrand::Rng::with_seed(8);
    let signs = std::iter::repeat_with(|| if rng.bool() { 4.0 } else { -4.0 });
    let signs: Vec<f32> = signs.take(WIDTH).collect();
    let with_biases = |model: Model, layer: usize| {
        let bias = |module: &str| format!("model.layers.{layer}.mlp.{module}_proj.bias");
        let share = -f32::from(layer == 6);
        let inner = Tensor::filled(&[96], 0.0);
        model
            .with_tensor(&bias("gate"), inner.clone())
            .with_tensor(&bias("up"), inner)
            .with_tensor(
                &bias("down"),
                Tensor::new(&[WIDTH], signs.iter().map(|sign| share * sign)),
            )
    };
    let target = (0..8).fold(target().set("mlp_bias", true), with_biases);
    let target = target.changing("model.embed_tokens.weight", |values| {
        values
            .iter_mut()
            .zip(signs.iter().cycle())
            .for_each(|(value, sign)| *value += sign);
    });
    let key = "eagle_aux_hidden_state_layer_ids";
    let reads_its_last_tap = eagle3().set(key, [1, 2, 3]).changing("fc.weight", |fc| {
        fc.chunks_mut(3 * WIDTH)
            .for_each(|row| row.rotate_left(WIDTH))
    });
    let run = Project::with_pair(&target, &reads_its_last_tap)
        .json("test")
        .exits(1);
    let taps = &fix(&run)["settings"][key];
    assert_eq!(taps[2], 7, "{}", fix(&run));
    Project::with_pair(&target, &reads_its_last_tap.set(key, taps.clone()))
        .json("test")
        .exits(0);
}

#[test]
fn a_sound_pair_gets_no_fix_and_a_dead_one_no_guess_at_its_cause() {
    let project = Project::with_draft(&eagle3());
    project
        .run("test")
        .exits(0)
        .says("other ways to read the draft clearly helps");
    let run = project.json("test --diagnose").finds(&[]);
    run.passes_with("behaviour::no-mend")
        .says("These were tried: taps");

    let run = Project::with_draft(&eagle3().with_shuffled_head()).json("test");
    let run = run.exits(1).says("does not show the cause");
    let found = &run.pair()["trial"]["diagnosis"];
    assert!(found["mend"].is_null() && !run.stdout.contains("another target"));
    for cause in [
        "taps 1, 3, 4",
        "the taps in the order 5, 4, 2",
        "each tap at every other layer",
        "`norm_output` on",
        "`d2t` ignored",
        "a RoPE base of 500000",
        "a norm epsilon of 1e-5",
        "no chat template",
    ] {
        assert!(
            found["tried"].as_array().unwrap().contains(&json!(cause)),
            "{cause} is not in {found}"
        );
    }
}

#[test]
fn a_target_too_short_for_the_built_in_transcripts_still_gets_its_verdict() {
    let project = Project::with_pair(
        &target().set("max_position_embeddings", 64),
        &eagle3().with_shuffled_head(),
    );
    project.write("few.txt", "a\nb\nc\nd\ne\nf\ng\nh\n");
    let run = project.json("test --prompts few.txt");
    assert!(fix(&run.exits(1).says("behaviour::like-control")).is_null());
}
