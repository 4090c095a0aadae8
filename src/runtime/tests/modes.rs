//! Batches and sampling change nothing that they should not.

use std::collections::BTreeMap;

use super::cases::Cases;
use super::{gpu, load, seeded, stop_after};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::backend::Buffer;
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::backend::tree::Trees;
use crate::runtime::backend::verify::Verified;
use crate::runtime::decode::choice::toss;
use crate::runtime::decode::verifier::{TargetSequence, Verifier};
use crate::runtime::{
    Decoder, Decoding, Draft, Replay, Request, Sampler, Stop, TargetVerifier, plain, speculate,
};

const CHAIN: TreeShape = shape(3, 1, 4);
const TREE: TreeShape = shape(4, 3, 12);
const SAMPLER: Sampler = Sampler {
    temperature: 0.8,
    top_k: Some(6),
    top_p: 0.9,
};

const fn shape(steps: usize, topk: usize, draft_tokens: usize) -> TreeShape {
    TreeShape {
        steps,
        topk,
        draft_tokens,
    }
}

fn unequal_prompts() -> Vec<Vec<u32>> {
    let mut rng = fastrand::Rng::with_seed(5);
    [1, 17, 4, 9]
        .map(|length| (0..length).map(|_| rng.u32(..96)).collect())
        .into()
}

/// Each request's output and the tokens accepted at each step.
fn run(
    target: &impl Verifier,
    draft: &Draft,
    tree: TreeShape,
    requests: &[Request],
    stop: &Stop,
) -> Vec<(Vec<u32>, Vec<usize>)> {
    let results = speculate(target, draft, tree, requests, stop)
        .unwrap()
        .into_iter();
    results
        .map(|(generation, _)| (generation.output_ids, generation.accepted))
        .collect()
}

#[test]
fn a_batch_gives_each_prompt_what_it_gets_alone_and_greedy_output_is_the_targets() {
    let cases = Cases::read();
    let prompts = unequal_prompts();
    let requests = Request::all(prompts.iter().map(Vec::as_slice), 0);
    // These end the outputs at different steps.
    let stop = Stop {
        max_new_tokens: 20,
        ids: [3, 30, 60, 90].into(),
    };
    for (name, audit) in cases.targets().chain(cases.drafts()) {
        let (target, draft) = load(&audit, &Cpu);
        let greedy = Decoding {
            stop: stop.clone(),
            sampler: None,
        };
        for (tree, sampler) in [(CHAIN, None), (TREE, None), (TREE, Some(SAMPLER))] {
            let live = TargetVerifier {
                target: &target,
                sampler,
            };
            let together = run(&live, &draft, tree, &requests, &stop);
            for (request, together) in requests.iter().zip(&together) {
                assert_eq!(
                    run(&live, &draft, tree, &[*request], &stop)[0],
                    *together,
                    "{name}"
                );
                let plain = plain::decode(&target, &[*request], &greedy)
                    .unwrap()
                    .remove(0);
                assert!(
                    sampler.is_some() || plain.generation.output_ids == together.0,
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn every_model_decodes_on_the_gpu_as_on_the_cpu_and_greedy_output_is_the_targets() {
    let Some(gpu) = gpu() else { return };
    let cases = Cases::read();
    let prompts = unequal_prompts();
    let requests = Request::all(prompts[..2].iter().map(Vec::as_slice), 0);
    let greedy = Decoding {
        stop: stop_after(9),
        sampler: None,
    };
    for (name, audit) in cases.targets().chain(cases.drafts()) {
        let models = [&Cpu, gpu].map(|backend| load(&audit, backend));
        let plain = plain::decode(&models[1].0, &requests[1..], &greedy).unwrap();
        for (tree, sampler) in [(TREE, None), (CHAIN, Some(SAMPLER))] {
            let [ours, theirs] = models.each_ref().map(|(target, draft)| {
                let live = TargetVerifier { target, sampler };
                run(&live, draft, tree, &requests, &greedy.stop)
            });
            assert_eq!(ours, theirs, "{name}");
            let is_plain = theirs[1].0 == plain[0].generation.output_ids;
            assert!(sampler.is_some() || is_plain, "{name}");
        }
    }
}

#[test]
fn a_replay_of_sampled_output_accepts_what_the_live_run_did() {
    let prompts = unequal_prompts();
    let requests = Request::all(prompts.iter().map(Vec::as_slice), 0);
    let (target, draft) = load(&seeded("targets/qwen3", Some("targets/qwen3")), &Cpu);
    let live = TargetVerifier {
        target: &target,
        sampler: Some(SAMPLER),
    };
    let (live, transcripts): (Vec<_>, Vec<_>) =
        speculate(&live, &draft, TREE, &requests, &stop_after(44))
            .unwrap()
            .into_iter()
            .unzip();
    for (live, (_, replayed)) in live.iter().zip(run(
        &Replay(&transcripts),
        &draft,
        TREE,
        &requests,
        &stop_after(40),
    )) {
        assert!(live.accepted.starts_with(&replayed) && replayed.iter().any(|n| *n > 0));
    }
}

/// SGLang's `--speculative-accept-threshold-acc`: under 1, drafted tokens are taken too readily.
struct Lenient<'a>(TargetVerifier<'a>, f32);

impl Verifier for Lenient<'_> {
    type Sequence = TargetSequence;

    fn prefill(&self, number: usize, request: Request) -> Result<(TargetSequence, u32, Buffer)> {
        self.0.prefill(number, request)
    }

    fn verify(
        &self,
        batch: &mut [&mut TargetSequence],
        trees: &Trees,
        steps: usize,
    ) -> Result<(Verified, Vec<Buffer>)> {
        let mut coins = toss(
            batch.iter_mut().map(|sequence| &mut sequence.rng),
            trees.draft_tokens,
        );
        coins.accept.iter_mut().for_each(|coin| *coin *= self.1);
        self.0.verify_with(&coins, batch, trees, steps)
    }
}

/// The probability of every output of `length` tokens, from the definitions and in `f64`.
fn exact(target: &Decoder, prompt: &[u32], length: usize) -> BTreeMap<Vec<u32>, f64> {
    if length == 0 {
        return [(Vec::new(), 1.0)].into();
    }
    let (logits, _) = target
        .prefill(prompt, &mut target.new_state(), &[])
        .unwrap();
    let weight = |logit: &f32| (f64::from(*logit) / f64::from(SAMPLER.temperature)).exp();
    let mut tokens: Vec<(u32, f64)> = (0..)
        .zip(logits.to_rows().unwrap()[0].iter().map(weight))
        .collect();
    tokens.sort_by(|a, b| b.1.total_cmp(&a.1));
    tokens.truncate(SAMPLER.top_k.unwrap());
    let total = |tokens: &[(u32, f64)]| tokens.iter().map(|(_, weight)| weight).sum::<f64>();
    let needed = f64::from(SAMPLER.top_p) * total(&tokens);
    tokens.truncate(
        (1..)
            .find(|kept| total(&tokens[..*kept]) >= needed)
            .unwrap(),
    );

    let mut outputs = BTreeMap::new();
    for (token, weight) in &tokens {
        for (rest, chance) in exact(target, &[prompt, &[*token]].concat(), length - 1) {
            outputs.insert(
                [&[*token], &rest[..]].concat(),
                chance * weight / total(&tokens),
            );
        }
    }
    outputs
}

/// Pearson's statistic as a normal deviate (Wilson and Hilferty), with the rare outputs pooled.
fn deviation(outputs: &[Vec<u32>], exact: &BTreeMap<Vec<u32>, f64>) -> f64 {
    assert!(
        outputs.iter().all(|output| exact.contains_key(output)),
        "a token that was cut off was drawn"
    );
    let mut cells: BTreeMap<Option<&Vec<u32>>, (f64, f64)> = BTreeMap::new();
    for (output, chance) in exact {
        let expected = chance * outputs.len() as f64;
        let cell = cells
            .entry(Some(output).filter(|_| expected >= 10.0))
            .or_default();
        cell.0 += outputs.iter().filter(|drawn| *drawn == output).count() as f64;
        cell.1 += expected;
    }
    let freedom = cells.len() as f64 - 1.0;
    assert!(freedom >= 30.0, "only {freedom} degrees of freedom");
    let statistic: f64 = cells
        .values()
        .map(|(seen, expected)| (seen - expected).powi(2) / expected)
        .sum();
    let variance = 2.0 / (9.0 * freedom);
    ((statistic / freedom).cbrt() - 1.0 + variance) / variance.sqrt()
}

#[test]
fn sampled_output_has_the_targets_distribution_unless_the_verifier_is_lossy() {
    // A sound sampler goes beyond this once in 4,000 seeds.
    const LIMIT: f64 = 3.5;
    let prompt = [11, 52, 7];
    let stop = stop_after(4);
    // A draft that is often right, so that acceptance and rejection both matter.
    let (target, draft) = load(&seeded("targets/llama2", Some("targets/llama2")), &Cpu);
    let exact = exact(&target, &prompt, stop.max_new_tokens);
    let live = || TargetVerifier {
        target: &target,
        sampler: Some(SAMPLER),
    };
    let deviation_of = |seed, decode: &dyn Fn(&[Request]) -> Vec<Vec<u32>>| {
        let requests = Request::all(vec![&prompt[..]; 6000], seed);
        deviation(
            &requests.chunks(200).flat_map(decode).collect::<Vec<_>>(),
            &exact,
        )
    };
    let outputs =
        |results: Vec<(Vec<u32>, Vec<usize>)>| results.into_iter().map(|(ids, _)| ids).collect();

    let decoding = Decoding {
        stop: stop.clone(),
        sampler: Some(SAMPLER),
    };
    let alone = deviation_of(1, &|requests| {
        let results = plain::decode(&target, requests, &decoding)
            .unwrap()
            .into_iter();
        results.map(|plain| plain.generation.output_ids).collect()
    });
    assert!(alone < LIMIT, "{alone}");
    for (seed, tree) in [(2, CHAIN), (3, shape(2, 2, 6))] {
        let sound = deviation_of(seed, &|requests| {
            outputs(run(&live(), &draft, tree, requests, &stop))
        });
        let lossy = deviation_of(seed, &|requests| {
            outputs(run(&Lenient(live(), 0.85), &draft, tree, requests, &stop))
        });
        println!("{tree}: {sound:.1} standard deviations, and {lossy:.1} when lossy");
        assert!(
            sound < LIMIT && lossy > 2.0 * LIMIT,
            "{tree}: {sound}, {lossy}"
        );
    }
}
