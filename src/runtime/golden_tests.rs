//! The runtime's insides against the EAGLE authors' implementation, on the real pair. Whole
//! generations are compared through the command line, in `tests/cli/real.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use candle_core::Tensor;
use serde::Deserialize;
use serde_json::Value;

use super::kernels::tree::Trees;
use super::{Decoder, Draft, Live, Runnable, Stop, on_pool, plain, speculate};
use crate::audit::Audit;
use crate::pair::{Pair, TreeShape};
use crate::source::Hub;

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

fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
}

fn load(method: &str) -> (Decoder, Draft) {
    let pair = Pair::load(&root().join(format!("pairs/smollm2-{method}"))).unwrap();
    let audit = Audit::gather(&Hub::from_environment(false), pair).unwrap();
    let [target, draft] =
        [&audit.target, &audit.draft].map(|s| Runnable::new(&s.checkpoint, &s.source).unwrap());
    let taps = audit.taps().into_iter().map(|tap| tap as usize);
    let target = target.tapped(taps.collect()).load_target().unwrap();
    let draft = draft.load_draft(&target).unwrap();
    (target, draft)
}

fn last_row(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec2().unwrap().pop().unwrap()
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
    let bits =
        |row: &[bool]| (row[cached..].iter().map(|bit| if *bit { '1' } else { '0' })).collect();
    GoldenTree {
        mask: tree.mask.chunks(cached + tree.width).map(bits).collect(),
        tokens: tree.tokens,
        parents: tree.parent,
        positions: tree.positions,
    }
}

fn first_steps_match(method: &str) {
    let golden = std::fs::read(root().join("fixtures/golden.json")).unwrap();
    let golden: Value = serde_json::from_slice(&golden).unwrap();
    let (target, draft) = load(method);
    let stop = |max_new_tokens| Stop {
        max_new_tokens,
        ids: BTreeSet::new(),
    };

    let mut trees_compared = 0;
    for prompt in golden["prompts"].as_array().unwrap() {
        let Ok(step) = FirstStep::deserialize(&prompt[method]["first_step"]) else {
            continue;
        };
        let ids = Vec::<u32>::deserialize(&prompt["prompt_ids"]).unwrap();

        let (first, features) = target.prefill(&ids, &mut target.new_cache()).unwrap();
        let vectors: Vec<&Vector> = step.aux_hidden.iter().chain(&step.target_hidden).collect();
        let row = last_row(&features);
        for (vector, values) in vectors.iter().zip(row.chunks(row.len() / vectors.len())) {
            vector.assert_is(values);
        }
        let (tokens, mut cache) = ([&ids[1..], &[first.token]].concat(), draft.new_cache());
        let states = draft.states_from(&features).unwrap();
        let states = draft
            .forward(&tokens, &states, &mut [cache.causal(ids.len())])
            .unwrap();
        step.layer_output.assert_is(&last_row(&states));
        let guesses = draft
            .guess(&states.narrow(0, ids.len() - 1, 1).unwrap(), 8)
            .unwrap();
        for (rank, guess) in guesses[0].iter().enumerate() {
            assert_eq!(guess.token, step.top8_ids[rank]);
            assert!((guess.probability.ln() - step.top8_logprobs[rank]).abs() < 1e-3);
        }

        let transcript = plain::decode(&target, &[&ids], &stop(16))
            .unwrap()
            .remove(0);
        for (name, expected) in &step.trees {
            let shape = TreeShape::deserialize(&golden["trees"][name]).unwrap();
            let live = speculate(Live::new(&target), &draft, shape, &ids, &stop(12)).unwrap();
            let replayed = speculate(&transcript, &draft, shape, &ids, &stop(12)).unwrap();
            assert_eq!(replayed.accepted, live.accepted, "a replay is the live run");
            let tree = as_golden(live.first_tree.unwrap(), ids.len());
            assert_eq!(by_path(&tree), by_path(expected), "{} {name}", prompt["id"]);
            trees_compared += 1;
        }
    }
    assert_eq!(trees_compared, 6);
}

#[test]
fn real_eagle3_first_steps_match_the_golden_ones() {
    on_pool(|| first_steps_match("eagle3"));
}

#[test]
fn real_eagle_first_steps_match_the_golden_ones() {
    on_pool(|| first_steps_match("eagle"));
}
