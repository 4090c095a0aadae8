//! Every family and draft layout against the logits that transformers or speculators gave.

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor};

use super::cases::Cases;
use super::{SHIMMED, audit_of, load, repository_path, runnables, seeded, seeded_pair};
use crate::audit::Audit;
use crate::runtime::backend::cpu::Cpu;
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

/// The references are in `f32`. A GPU rounds each product to the weights' precision, and these small
/// models magnify that at a few logits, so there the mean is what is held close.
fn assert_close(
    name: &str,
    audit: &Audit,
    backend: BackendRef,
    logits: &Tensor,
    expected: &Tensor,
) {
    let errors = (logits - expected)
        .unwrap()
        .abs()
        .unwrap()
        .flatten_all()
        .unwrap();
    let is_half = runnables(audit)
        .iter()
        .any(|model| model.dtypes() != ["F32"]);
    let (error, most) = if is_half && backend.machine().device != "cpu" {
        (errors.mean_all(), 0.08)
    } else {
        (errors.max_all(), 2e-4)
    };
    let error = error.unwrap().to_scalar::<f32>().unwrap();
    assert!(
        error < most
            && errors
                .sum_all()
                .unwrap()
                .to_scalar::<f32>()
                .unwrap()
                .is_finite(),
        "{name} is off by {error} on {backend:?}"
    );
}

#[test]
fn every_family_gives_the_logits_of_transformers() {
    for (name, audit) in Cases::read().targets() {
        let (ids, expected) = expected(name);
        for backend in [&Cpu, *SHIMMED] {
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
                &audit,
                backend,
                &Tensor::cat(&logits, 0).unwrap(),
                &expected["logits"],
            );
        }
    }
}

#[test]
fn every_draft_gives_its_references_logits_at_three_depths() {
    for (name, audit) in Cases::read().drafts() {
        let (tokens, expected) = expected(name);
        for backend in [&Cpu, *SHIMMED] {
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
                assert_close(
                    name,
                    &audit,
                    backend,
                    &logits,
                    &expected[&format!("logits_{depth}")],
                );
            }
        }
    }
}

#[test]
fn every_family_reads_a_long_text_alike_streamed_and_in_memory() {
    let mut rng = fastrand::Rng::with_seed(3);
    let texts = [(600, 500), (9, 1)].map(|(length, prompt_length)| Text {
        tokens: (0..length).map(|_| rng.u32(..96)).collect(),
        prompt_length,
    });
    for (name, audit) in Cases::read().targets() {
        let (target, _) = load(&audit, &Cpu);
        let [runnable, _] = runnables(&audit);
        let layers = [0, 1, runnable.model.layers];
        let streamed = runnable
            .open(&Cpu)
            .unwrap()
            .stream(&texts, &layers)
            .unwrap();
        for (ours, theirs) in target.read(&texts, &layers).unwrap().iter().zip(&streamed) {
            let [a, b] = [ours, theirs].map(|r| {
                r.transcript(&layers)
                    .unwrap()
                    .hidden_states
                    .to_vec2::<f32>()
                    .unwrap()
            });
            assert!(a == b && ours.choices == theirs.choices, "{name}");

            let tokens = &ours.text.tokens;
            let at_once = target
                .forward(tokens, [target.new_state().extend(tokens.len())], &[])
                .unwrap();
            let in_chunks = ours.transcript(&[]).unwrap().hidden_states;
            assert!(
                at_once.hidden_states().unwrap().to_vec2::<f32>().unwrap()
                    == in_chunks.to_vec2::<f32>().unwrap(),
                "{name}"
            );
        }
    }
}
