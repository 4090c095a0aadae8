//! A weak pair is told its cause, and a pair with no usual cause is told none.

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::model::{Model, Tensor};
use crate::support::tiny::{DRAFT_VOCAB, VOCAB, WIDTH, eagle, eagle3, target};

fn diagnosis(draft: &Model, flags: &str) -> Value {
    let run = Project::with_draft(draft).json(&format!("test {flags}"));
    run.pair()["trial"]["diagnosis"].clone()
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
fn an_embedding_that_is_not_the_targets_is_found() {
    let mut rng = fastrand::Rng::with_seed(4);
    let random = Tensor::new(
        &[VOCAB, WIDTH],
        std::iter::repeat_with(|| rng.f32() * 4.0 - 2.0),
    );
    // Half from the token and half from the state, so that the embedding matters.
    let both = |cell: usize| 0.5 * f32::from(cell % (2 * WIDTH) == cell / (2 * WIDTH));
    let draft = eagle().changing("fc.weight", |fc| {
        (fc.iter_mut().enumerate()).for_each(|(cell, value)| *value = 0.1 * *value + both(cell));
    });
    let found = diagnosis(&draft.with_tensor("embed_tokens.weight", random), "");
    assert_eq!(found["mend"]["change"], "the target's embedding", "{found}");
}

#[test]
fn a_sound_pair_is_diagnosed_only_when_asked_and_neither_it_nor_a_dead_one_gets_a_mend() {
    assert_eq!(diagnosis(&eagle3(), ""), Value::Null);
    let run = Project::with_draft(&eagle3())
        .json("test --diagnose")
        .finds(&[]);
    run.passes_with("behaviour::no-mend").says("clearly helps");

    let run = Project::with_draft(&eagle3().with_shuffled_head()).json("test");
    let run = run.exits(1).says("probably belong to another target");
    let found = &run.pair()["trial"]["diagnosis"];
    assert!(found["mend"].is_null());
    for cause in [
        "taps 1, 3, 4",
        "the taps in the order 5, 4, 2",
        "`norm_output` on",
        "`d2t` ignored",
        "a RoPE base of 500000",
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
    assert!(run.exits(1).says("behaviour::like-control").pair()["trial"]["diagnosis"].is_null());
}
