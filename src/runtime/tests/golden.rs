//! The runtime's insides against the EAGLE authors' implementation, on the real pair. Whole
//! generations are compared through the command line, in `tests/cli/real.rs`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::{audit_of, load, repository_path, runnables, stop_after};
use crate::pair::{Pair, TreeShape};
use crate::runtime::backend::Buffer;
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::backend::tree::{self, Trees};
use crate::runtime::backend::tree_tests::dense_mask;
use crate::runtime::decode::propose::Drafter;
use crate::runtime::{Replay, Request, TargetVerifier, Text, agreement, speculate};

#[derive(Deserialize)]
struct FirstStep {
    trees: BTreeMap<String, GoldenTree>,
    top8_ids: Vec<u32>,
    top8_logprobs: Vec<f32>,
    #[serde(default)]
    aux_hidden: Vec<Vector>,
    target_hidden: Option<Vector>,
    layer_output: Vector,
}

#[derive(Debug, PartialEq, Deserialize)]
struct GoldenTree {
    tokens: Vec<u32>,
    parents: Vec<i32>,
    positions: Vec<usize>,
    mask: Vec<String>,
}

#[derive(Deserialize)]
struct Vector {
    first: Vec<f32>,
    l2: f32,
}

impl Vector {
    fn assert_is(&self, values: &[f32]) {
        let l2 = values.iter().map(|value| value * value).sum::<f32>().sqrt();
        assert!((l2 / self.l2 - 1.0).abs() < 1e-4, "{l2} is not {}", self.l2);
        for (value, golden) in values.iter().zip(&self.first) {
            assert!((value - golden).abs() < 1e-3, "{value} is not {golden}");
        }
    }
}

fn pair(method: &str) -> Pair {
    Pair::load(&repository_path(&format!("pairs/smollm2-{method}"))).unwrap()
}

fn golden() -> Value {
    serde_json::from_slice(&std::fs::read(repository_path("fixtures/golden.json")).unwrap())
        .unwrap()
}

fn last_row(tensor: &Buffer) -> Vec<f32> {
    tensor.to_rows().unwrap().pop().unwrap()
}

/// Nodes in another order are the same tree, so each is named by the tokens on the way to it.
fn by_path(tree: &GoldenTree) -> BTreeMap<Vec<u32>, (usize, BTreeSet<Vec<u32>>)> {
    let path = |node: usize| {
        let above = |node: &usize| usize::try_from(tree.parents[*node]).ok();
        let nodes = std::iter::successors(Some(node), above);
        nodes.map(|node| tree.tokens[node]).collect::<Vec<u32>>()
    };
    let describe = |node: usize| {
        let seen = tree.mask[node].match_indices('1').map(|(at, _)| path(at));
        (path(node), (tree.positions[node], seen.collect()))
    };
    (0..tree.tokens.len()).map(describe).collect()
}

fn as_golden(tree: Trees, cached: usize) -> GoldenTree {
    let bits = |row: &[bool]| {
        row[cached..]
            .iter()
            .map(|bit| if *bit { '1' } else { '0' })
            .collect()
    };
    GoldenTree {
        mask: dense_mask(&tree)
            .chunks(cached + tree.draft_tokens)
            .map(bits)
            .collect(),
        tokens: tree.tokens,
        parents: tree.parent,
        positions: tree.positions,
    }
}

fn first_steps_match(method: &str) {
    let golden = golden();
    let (target, draft) = load(&audit_of(pair(method)), &Cpu);
    let mut trees_compared = 0;
    for prompt in golden["prompts"].as_array().unwrap() {
        let Ok(step) = FirstStep::deserialize(&prompt[method]["first_step"]) else {
            continue;
        };
        let ids = Vec::<u32>::deserialize(&prompt["prompt_ids"]).unwrap();

        let first = u32::deserialize(&prompt["output_ids"][0]).unwrap();
        let (_, pass) = target
            .prefill(&ids, &mut target.new_state(), &target.taps)
            .unwrap();
        let hidden_states = pass.hidden_states().unwrap();
        let vectors: Vec<&Vector> = step.aux_hidden.iter().chain(&step.target_hidden).collect();
        let row = last_row(&hidden_states);
        for (vector, values) in vectors.iter().zip(row.chunks(row.len() / vectors.len())) {
            vector.assert_is(values);
        }
        let tokens = [&ids[1..], &[first]].concat();
        let mut cache = draft.new_state();
        let states = draft.states_from(&hidden_states).unwrap();
        let states = draft
            .forward(&tokens, &states, [cache.extend(ids.len())])
            .unwrap();
        step.layer_output.assert_is(&last_row(&states));
        let logits = draft.logits(&states.narrow_rows(ids.len() - 1, 1).unwrap());
        let guesses = draft.best_of(&logits.unwrap(), 8).unwrap();
        for (rank, guess) in guesses[0].iter().enumerate() {
            assert_eq!(guess.token, step.top8_ids[rank]);
            assert!((guess.probability.ln() - step.top8_logprobs[rank]).abs() < 1e-3);
        }

        let live = TargetVerifier {
            target: &target,
            sampler: None,
        };
        let requests = Request::all([&ids[..]], 0);
        for (name, expected) in &step.trees {
            let shape = TreeShape::deserialize(&golden["trees"][name]).unwrap();
            let (live, transcript) = speculate(&live, &draft, shape, &requests, &stop_after(16))
                .unwrap()
                .remove(0);
            let replay = Replay(&[transcript]);
            let (replayed, _) = speculate(&replay, &draft, shape, &requests, &stop_after(12))
                .unwrap()
                .remove(0);
            assert!(
                live.accepted.starts_with(&replayed.accepted),
                "a replay is the live run"
            );

            let drafter = Drafter::new(&draft, shape);
            let batch = &mut [&mut drafter.prefill(&ids, &hidden_states, first).unwrap()];
            let seeds = drafter.extend(batch).unwrap();
            let (candidates, _) = drafter.propose(seeds, shape, batch).unwrap();
            let tree = as_golden(tree::build(&candidates, shape), ids.len());
            assert_eq!(by_path(&tree), by_path(expected), "{} {name}", prompt["id"]);
            trees_compared += 1;
        }
    }
    assert_eq!(trees_compared, 6);
}

#[test]
fn real_eagle3_first_steps_match_the_golden_ones() {
    first_steps_match("eagle3");
}

#[test]
fn real_eagle_first_steps_match_the_golden_ones() {
    first_steps_match("eagle");
}

/// The authors' draft module agrees with the target on 272 of these 564 tokens.
#[test]
fn real_agreement_is_the_golden_one_streamed_and_in_memory() {
    let text = |prompt: &Value| {
        let [prompt, output] =
            ["prompt_ids", "output_ids"].map(|key| Vec::<u32>::deserialize(&prompt[key]).unwrap());
        Text {
            tokens: [&prompt[..], &output[..47]].concat(),
            prompt_length: prompt.len(),
        }
    };
    let texts: Vec<Text> = golden()["prompts"]
        .as_array()
        .unwrap()
        .iter()
        .map(text)
        .collect();
    let audit = audit_of(pair("eagle3"));
    let (target, draft) = load(&audit, &Cpu);
    let [runnable, _] = runnables(&audit);
    let opened = runnable.open(&Cpu).unwrap();
    let taps = &runnable.taps;

    let [in_memory, streamed] =
        [target.read(&texts, taps), opened.stream(&texts, taps)].map(|readings| {
            let figures = readings.unwrap().into_iter().map(|reading| {
                let transcript = reading.transcript(taps).unwrap();
                let hits = agreement::hits(&draft, &reading, &transcript, 3).unwrap();
                (
                    hits,
                    reading.choices,
                    transcript.hidden_states.to_rows().unwrap(),
                )
            });
            figures.collect::<Vec<_>>()
        });
    assert!(in_memory == streamed);
    let first_guesses: Vec<bool> = streamed
        .iter()
        .flat_map(|(hits, ..)| hits[0].clone())
        .collect();
    assert_eq!(first_guesses.len(), 564);
    assert_eq!(first_guesses.iter().filter(|hit| **hit).count(), 272);
}
