//! A rejected token leaves no trace, in a KV cache or in a recurrent state.

use std::iter::repeat;

use super::cases::Cases;
use super::{backends, load, seeded, stop_after};
use crate::pair::TreeShape;
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::state::SequenceState;
use crate::runtime::{Decoder, Draft, Request, TargetVerifier, Variation, speculate};

fn states_after(target: &Decoder, state: &mut SequenceState, tokens: &[u32]) -> Vec<Vec<f32>> {
    let pass = target
        .forward(tokens, [state.extend(tokens.len())], &[])
        .unwrap();
    pass.states.to_rows().unwrap()
}

#[test]
fn a_committed_path_leaves_what_plain_decoding_does_to_the_bit() {
    // Two passes add rows 0 to 2 and then 3 to 5. Each row's token is 10 more than its number.
    let passes: [(&[u32], &[i32]); 2] = [(&[10, 11, 12], &[-1, 0, 0]), (&[13, 14, 15], &[2, 1, 3])];
    let paths: [&[usize]; 4] = [&[], &[0], &[0, 1, 4], &[0, 2, 3, 5]];
    let cases = Cases::read();
    for (backend, (name, audit)) in backends().flat_map(|own| repeat(own).zip(cases.targets())) {
        let (target, _) = load(&audit, backend);
        // The first is shorter than a convolution reaches.
        for prompt in [&[7][..], &[7, 8, 9, 7, 1]] {
            for path in paths {
                let mut state = target.new_state();
                states_after(&target, &mut state, prompt);
                let mut pending = Vec::new();
                for (tokens, parents) in passes {
                    let pass = target
                        .forward(tokens, [state.branch(parents)], &[])
                        .unwrap();
                    pending.extend(pass.states.to_rows().unwrap());
                }
                SequenceState::commit(backend, [(&mut state, path)].into_iter()).unwrap();
                let mut ours: Vec<_> = path.iter().map(|row| pending[*row].clone()).collect();
                ours.extend(states_after(&target, &mut state, &[40, 41]));

                let kept: Vec<u32> = path.iter().map(|row| 10 + *row as u32).collect();
                let text = [prompt, &kept, &[40, 41]].concat();
                let plain = states_after(&target, &mut target.new_state(), &text);
                assert!(ours == plain[prompt.len()..], "{name} {prompt:?} {path:?}");
            }
        }
    }
}

/// The `count` likeliest tokens after each token of a text, by one pass that drafts nothing.
fn guesses_along(draft: &Draft, target: &Decoder, text: &[u32], count: usize) -> Vec<Vec<u32>> {
    let (_, pass) = target.prefill(text, &mut target.new_state(), &[]).unwrap();
    let states = draft
        .prefill(text, &pass.states, &mut draft.new_state())
        .unwrap();
    let guesses = draft
        .best_of(&draft.logits(&states).unwrap(), count)
        .unwrap();
    guesses
        .iter()
        .map(|row| row.iter().map(|guess| guess.token).collect())
        .collect()
}

#[test]
fn a_hybrid_draft_forgets_its_rejected_guesses() {
    let prompts: [&[u32]; 3] = [&[5], &[9, 44, 2, 71, 30], &[17, 17, 80]];
    let requests = Request::all(prompts, 0);
    // The second holds all six candidates, so a token is accepted if it is one of two guesses.
    let trees = [(3, 1, 4), (2, 2, 7)].map(|(steps, topk, draft_tokens)| TreeShape {
        steps,
        topk,
        draft_tokens,
    });
    for folder in ["targets/qwen3.5-moe", "targets/qwen3-next"] {
        let (target, itself) = load(&seeded(folder, Some(folder)), &Cpu);
        let draft = itself.varied(Variation::RopeBase(2.0)).unwrap().unwrap();
        let verifier = TargetVerifier {
            target: &target,
            sampler: None,
        };
        for tree in trees {
            let mut all = Vec::new();
            let results = speculate(&verifier, &draft, tree, &requests, &stop_after(40)).unwrap();
            for (prompt, (generation, transcript)) in prompts.iter().zip(results) {
                let text = &transcript.tokens;
                let guesses = guesses_along(&draft, &target, text, tree.topk);
                let mut root = prompt.len();
                for accepted in generation.accepted {
                    if root + tree.steps >= text.len() {
                        break;
                    }
                    let hits = (root..root + tree.steps)
                        .take_while(|at| guesses[*at].contains(&text[at + 1]));
                    assert_eq!(accepted, hits.count(), "{folder} {tree} at {root}");
                    all.push(accepted);
                    root += accepted + 1;
                }
            }
            assert!(
                all.contains(&0) && all.contains(&tree.steps),
                "{folder} {tree}: {all:?}"
            );
        }
    }
}
