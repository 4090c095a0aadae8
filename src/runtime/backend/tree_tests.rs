//! The tree kernels against SGLang's own test vectors, and against plain definitions on random trees.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cpu::Cpu;
use super::cpu::compact::compact;
use super::mask::Mask;
use super::tree::{self, Candidates, NONE, Trees};
use super::{top_k, verify};
use crate::pair::TreeShape;
use crate::runtime::{BackendRef, Sampler};

/// The vectors are SGLang's, so they are read where they lie and are no part of this repository.
fn upstream_vectors() -> Option<Value> {
    let path = crate::support::shared::find("contracts/sglang-tree-vectors.json")?;
    Some(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
}

/// The numbers of a list, however deeply it is nested.
fn flat<T: DeserializeOwned>(value: &Value) -> Vec<T> {
    match value {
        Value::Array(items) => items.iter().flat_map(flat).collect(),
        number => vec![T::deserialize(number).unwrap()],
    }
}

pub fn reproduce_the_upstream_vectors(backend: BackendRef) {
    if let Some(vectors) = upstream_vectors() {
        build_as_upstream(backend, &vectors);
        verify_as_upstream(backend, &vectors);
    }
}

#[test]
fn the_rust_kernels_reproduce_the_upstream_vectors() {
    reproduce_the_upstream_vectors(&Cpu);
}

fn build_as_upstream(backend: BackendRef, vectors: &Value) {
    let [input, expected, derived] =
        ["input", "expected", "derived"].map(|k| &vectors["tree_build"][k]);
    let shape = TreeShape {
        steps: flat(&input["steps"])[0],
        topk: flat(&input["topk"])[0],
        draft_tokens: flat(&input["num_draft_tokens"])[0],
    };
    let request = |index: usize| {
        let parents = input["parents"][index].as_array().unwrap();
        Candidates {
            root: flat(&input["root_tokens"])[index],
            cached: flat(&input["seq_lens"])[index],
            tokens: flat(&input["tokens"][index]),
            scores: flat(&input["scores"][index]),
            // The last step's beam is never expanded.
            parents: parents[..shape.steps - 1].iter().flat_map(flat).collect(),
        }
    };
    let requests = [request(0), request(1)];
    let trees = backend.build(&requests, shape).unwrap();

    assert_eq!(trees.tokens, flat::<u32>(&expected["draft_tokens"]));
    assert_eq!(trees.positions, flat::<usize>(&expected["positions"]));
    assert_eq!(
        trees.retrieve_index,
        flat::<usize>(&expected["retrieve_index"])
    );
    assert_eq!(
        trees.next_token,
        flat::<i32>(&expected["retrieve_next_token"])
    );
    assert_eq!(
        trees.next_sibling,
        flat::<i32>(&expected["retrieve_next_sibling"])
    );
    assert_eq!(trees.parent, flat::<i32>(&derived["parent_node"]));
    let mut mask = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        let selected = tree::select(&request.scores, shape.draft_tokens - 1);
        assert_eq!(selected, flat::<usize>(&derived["selected_index"][index]));
        for row in derived["tree_mask_rows"][index].as_array().unwrap() {
            mask.extend(vec![true; request.cached]);
            mask.extend(flat::<u8>(row).iter().map(|bit| *bit == 1));
        }
    }
    assert_eq!(dense_mask(&trees), mask);
}

/// What attention sees of each tree, as SGLang writes it: a row of the cached and new slots for each node.
pub fn dense_mask(trees: &Trees) -> Vec<bool> {
    let rows = trees.draft_tokens;
    let mut cells = Vec::new();
    for (parents, positions) in trees.parent.chunks(rows).zip(trees.positions.chunks(rows)) {
        let mask = Mask {
            rows,
            slots: positions[0] + rows,
            parents,
            window: None,
            block: 0,
        };
        for seen in (0..rows).map(|row| mask.of(row)) {
            cells.extend((0..mask.slots).map(|slot| seen.contains(&slot)));
        }
    }
    cells
}

fn verify_as_upstream(backend: BackendRef, vectors: &Value) {
    let input = &vectors["verify_input"];
    let sampling = &vectors["sampling_verify"];
    let trees = Trees {
        draft_tokens: flat::<u32>(&input["candidates"][0]).len(),
        tokens: flat(&input["candidates"]),
        retrieve_index: flat(&input["retrieve_index"]),
        next_token: flat(&input["retrieve_next_token"]),
        next_sibling: flat(&input["retrieve_next_sibling"]),
        ..Trees::default()
    };
    let steps = flat::<usize>(&input["accept_index_width"])[0] - 1;
    let vocab = flat::<usize>(&input["vocab_size"])[0];
    let mut logits = vec![flat::<f32>(&input["logit_base"])[0]; trees.tokens.len() * vocab];
    for (row, peak) in logits
        .chunks_mut(vocab)
        .zip(flat::<usize>(&input["peak_token"]))
    {
        row[peak] = flat(&input["logit_peak"])[0];
    }
    let logits = super::Buffer::new(backend, [trees.tokens.len(), vocab], logits).unwrap();
    let sampler = Sampler {
        temperature: flat(&sampling["temperature"])[0],
        top_k: None,
        top_p: 1.0,
    };
    let coins = |accept| verify::Coins {
        accept: vec![accept; trees.tokens.len()],
        bonus: vec![0.5; 2],
    };
    for (coins, expected) in [
        (None, &vectors["greedy_verify"]["expected"]),
        (Some(coins(0.5)), &sampling["cases"][0]["expected"]),
        // A threshold of 0 is a coin of 0. As in 1.0.1, a token with no weight is still refused.
        (
            Some(coins(0.0)),
            &sampling["cases"][1]["derived"]["under_1_0_1_rule"],
        ),
    ] {
        let expected = verify::Verified {
            predicts: flat(&expected["predicts"]),
            accept_index: flat(&expected["accept_index"]),
            accept_token_num: flat(&expected["accept_token_num"]),
        };
        let verified = backend.verify(&trees, &logits, steps, Some(sampler).zip(coins.as_ref()));
        assert_eq!(verified.unwrap(), expected);
    }
}

/// A beam search with few tokens and coarse probabilities, so that ties and matches are common.
fn random_candidates(shape: TreeShape, rng: &mut fastrand::Rng) -> Candidates {
    let mut candidates = Candidates {
        root: rng.u32(..6),
        cached: rng.usize(1..9),
        ..Candidates::default()
    };
    let mut beam = vec![(NONE, 1.0)];
    for _ in 0..shape.steps {
        let first = candidates.tokens.len();
        for (parent, score) in beam {
            let mut tokens: Vec<u32> = (0..6).collect();
            rng.shuffle(&mut tokens);
            candidates.parents.push(parent);
            candidates.tokens.extend(&tokens[..shape.topk]);
            let scores = (0..shape.topk).map(|_| score * f32::from(rng.u8(..=4)) / 4.0);
            candidates.scores.extend(scores);
        }
        let best = top_k::best(&candidates.scores[first..], shape.topk).into_iter();
        let lane = |child| ((first + child) as i32, candidates.scores[first + child]);
        beam = best.map(lane).collect();
    }
    candidates
}

pub fn random_batch(rng: &mut fastrand::Rng) -> (TreeShape, Vec<Candidates>) {
    let mut shape = TreeShape {
        steps: rng.usize(1..7),
        topk: rng.usize(1..6),
        draft_tokens: 0,
    };
    shape.draft_tokens = 1 + rng.usize(1..=shape.candidates());
    let batch = (0..rng.usize(1..4)).map(|_| random_candidates(shape, rng));
    (shape, batch.collect())
}

/// From the root down to `node`.
fn ancestry(parent: &[i32], node: usize) -> Vec<usize> {
    let above = |node: &usize| usize::try_from(parent[*node]).ok();
    let mut nodes: Vec<usize> = std::iter::successors(Some(node), above).collect();
    nodes.reverse();
    nodes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_tree_holds_the_best_candidates_and_its_tables_agree(seed: u64) {
        let (shape, batch) = random_batch(&mut fastrand::Rng::with_seed(seed));
        let trees = tree::build(&batch, shape);
let draft_tokens = shape.draft_tokens;
        let mut mask = dense_mask(&trees).into_iter();
        for (index, request) in batch.iter().enumerate() {
            let own = index * draft_tokens..(index + 1) * draft_tokens;
            let parent = &trees.parent[own.clone()];
let tokens = &trees.tokens[own.clone()];
            let mut ranked: Vec<usize> = (0..request.scores.len()).collect();
            ranked.sort_by(|a, b| request.scores[*b].total_cmp(&request.scores[*a]));
            let mut best = ranked[..draft_tokens - 1].to_vec();
            best.sort_unstable();

            prop_assert_eq!((tokens[0], parent[0]), (request.root, NONE));
            for (node, candidate) in (1..).zip(&best) {
                prop_assert_eq!(tokens[node], request.tokens[*candidate]);
                let above = if parent[node] == 0 { NONE } else { best[parent[node] as usize - 1] as i32 };
                prop_assert_eq!(above, request.parents[candidate / shape.topk]);
            }
            for (node, place) in own.clone().enumerate() {
                let path = ancestry(parent, node);
                prop_assert_eq!(trees.retrieve_index[place], place);
                prop_assert_eq!(trees.positions[place], request.cached + path.len() - 1);
                prop_assert!(mask.by_ref().take(request.cached).all(|sees| sees));
                let seen: Vec<usize> = (0..draft_tokens).filter(|_| mask.next().unwrap()).collect();
                prop_assert_eq!(seen, path);

                let next = |child: &i32| Some(trees.next_sibling[own.start + usize::try_from(*child).ok()?]);
                let linked = std::iter::successors(Some(trees.next_token[place]), next);
                let children = (0..draft_tokens as i32).filter(|child| parent[*child as usize] == node as i32);
                prop_assert_eq!(linked.collect::<Vec<_>>(), children.chain([NONE]).collect::<Vec<_>>());
            }
        }
        prop_assert_eq!(mask.next(), None);
    }

    #[test]
    fn verify_takes_the_longest_true_path_and_compaction_keeps_it(seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (shape, batch) = random_batch(&mut rng);
        let trees = tree::build(&batch, shape);
let draft_tokens = shape.draft_tokens;
        let choices: Vec<u32> = trees.tokens.iter().map(|_| rng.u32(..6)).collect();
        let verified = verify::walk(&trees, shape.steps, |place, _| choices[place]);

        for (index, request) in batch.iter().enumerate() {
            let first = index * draft_tokens;
            let is_true = |path: &Vec<usize>| {
                path.windows(2).all(|step| trees.tokens[first + step[1]] == choices[first + step[0]])
            };
            let paths = (0..draft_tokens).map(|node| ancestry(&trees.parent[first..], node));
            let longest = paths.filter(is_true).max_by_key(Vec::len).unwrap();
            let path: Vec<usize> = verified.path(index).iter().map(|place| place - first).collect();
            prop_assert_eq!(&path, &longest);
            for node in 0..draft_tokens {
                let emitted = if path.contains(&node) { choices[first + node] as i32 } else { NONE };
                prop_assert_eq!(verified.predicts[first + node], emitted);
            }

            let row = |slot: usize| [slot as f32, -(slot as f32)];
            let mut rows: Vec<f32> = (0..request.cached + draft_tokens).flat_map(row).collect();
            compact(&mut rows, 2, request.cached, &path);
            rows.truncate(2 * (request.cached + path.len()));
            let kept = (0..request.cached).chain(path.iter().map(|node| request.cached + node));
            prop_assert_eq!(rows, kept.flat_map(row).collect::<Vec<_>>());
        }
    }
}
