//! Every family and draft layout against the logits that transformers or speculators gave.

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor};

use super::cases::Cases;
use super::{audit_of, backends, load, repository_path, runnables, seeded, seeded_pair};
use crate::audit::Audit;
use crate::runtime::backend::Buffer;
use crate::runtime::{BackendRef, Text, Transcript, agreement};

impl Cases {
    /// Each target, with itself for a draft.
    pub fn targets(&self) -> impl Iterator<Item = (&String, Audit)> {
        self.targets.iter().map(|name| {
            let folder = format!("targets/{name}");
            (name, seeded(&folder, Some(&folder)))
        })
    }

    pub fn drafts(&self) -> impl Iterator<Item = (&String, Audit)> {
        self.drafts.iter().map(|case| {
            let draft = (!case.inside_target).then(|| format!("drafts/{}", case.name));
            let mut pair = seeded_pair(&format!("targets/{}", case.target), draft.as_deref());
            pair.intent.engine = case.engine.as_ref().map(|name| name.parse().unwrap());
            (&case.name, audit_of(pair))
        })
    }
}

fn expected(name: &str) -> (Vec<u32>, HashMap<String, Tensor>) {
    let path = repository_path(&format!("fixtures/families/expected/{name}.safetensors"));
    let tensors = candle_core::safetensors::load(path, &Device::Cpu).unwrap();
    (
        tensors["input_ids"]
            .to_dtype(DType::U32)
            .unwrap()
            .to_vec1()
            .unwrap(),
        tensors,
    )
}

fn assert_close(name: &str, logits: &Buffer, expected: &Tensor) {
    assert_eq!(logits.shape(), expected.dims(), "{name}");
    let expected: Vec<f32> = expected.flatten_all().unwrap().to_vec1().unwrap();
    for (ours, theirs) in logits.to_vec().unwrap().into_iter().zip(expected) {
        let device = logits.device();
        assert!(
            (ours - theirs).abs() < 2e-4,
            "{name} has {ours} for {theirs} on {device:?}"
        );
    }
}

#[test]
fn every_family_gives_the_logits_of_transformers() {
    for (name, audit) in Cases::read().targets() {
        let (ids, expected) = expected(name);
        for backend in backends() {
            let (target, _) = load(&audit, backend);
            let mut logits = Vec::new();
            // A prompt, single tokens and then a stretch, so that the cache takes part.
            let mut state = target.new_state();
            for part in [&ids[..10], &ids[10..11], &ids[11..12], &ids[12..]] {
                let pass = target
                    .forward(part, [state.extend(part.len())], &[])
                    .unwrap();
                logits.push(target.embeddings.lm_head.forward(&pass.states).unwrap());
            }
            assert_close(
                name,
                &Buffer::join_rows(&logits).unwrap(),
                &expected["logits"],
            );
        }
    }
}

#[test]
fn every_draft_gives_its_references_logits_at_three_depths() {
    for (name, audit) in Cases::read().drafts() {
        let (tokens, expected) = expected(name);
        for backend in backends() {
            let (target, draft) = load(&audit, backend);
            let (_, pass) = target
                .prefill(&tokens, &mut target.new_state(), &target.taps)
                .unwrap();
            let hidden_states = pass.hidden_states().unwrap();
            let transcript = Transcript {
                tokens: tokens.clone(),
                hidden_states,
            };
            let states = agreement::states(&draft, &transcript, 1, 3).unwrap();
            for depth in 1..=3 {
                let logits = draft.logits(&states[depth - 1]).unwrap();
                assert_close(name, &logits, &expected[&format!("logits_{depth}")]);
            }
        }
    }
}

#[test]
fn every_family_reads_a_long_text_alike_streamed_and_in_memory() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut text = |(length, prompt_length)| Text {
        tokens: (0..length).map(|_| rng.u32(..96)).collect(),
        prompt_length,
    };
    // The stand-in is slow, and the shorter text already has two spans of its attention.
    for (backend, length) in backends().zip([600, 132]) {
        reads_alike(backend, &[(length, length - 100), (9, 1)].map(&mut text));
    }
}

fn reads_alike(backend: BackendRef, texts: &[Text]) {
    for (name, audit) in Cases::read().targets() {
        let (target, _) = load(&audit, backend);
        let [runnable, _] = runnables(&audit);
        let layers = [0, 1, runnable.model.layers];
        let streamed = runnable
            .open(backend)
            .unwrap()
            .stream(texts, &layers)
            .unwrap();
        for (ours, theirs) in target.read(texts, &layers).unwrap().iter().zip(&streamed) {
            let [a, b] = [ours, theirs].map(|r| {
                r.transcript(&layers)
                    .unwrap()
                    .hidden_states
                    .to_rows()
                    .unwrap()
            });
            assert!(a == b && ours.choices == theirs.choices, "{name}");

            let tokens = &ours.text.tokens;
            let at_once = target
                .forward(tokens, [target.new_state().extend(tokens.len())], &[])
                .unwrap();
            let in_chunks = ours.transcript(&[]).unwrap().hidden_states;
            assert!(
                at_once.hidden_states().unwrap().to_rows().unwrap() == in_chunks.to_rows().unwrap(),
                "{name}"
            );
        }
    }
}
