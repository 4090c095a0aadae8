//! The CUDA kernels, run on the host, against the Rust ones.

use candle_core::{Device, Tensor};
use fastrand::Rng;

use super::host::{self, SOURCE};
use crate::runtime::BackendRef;
use crate::runtime::backend::Compaction;
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::tree_tests::{self, random_batch};
use crate::runtime::decode::choice::toss;

const TREES: u64 = 1200;
/// Small blocks make each thread take several values; large ones leave most threads idle.
const BLOCK_SIZES: &[u32] = &[1, 2, 4, 4, 8, 8, 32];

/// Coarse values, so that ties are common, and now and then ones that are no numbers.
fn random_logits(rows: usize, vocab: usize, rng: &mut Rng) -> Tensor {
    let oddities = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, -200.0];
    let is_coarse = rng.bool();
    let is_odd = rng.u8(..8) == 0;
    let logit = |index: usize| {
        // Drafted tokens are among the first six.
        let favour = if index % vocab < 6 { 2.0 } else { -1.0 };
        match rng.choice(oddities).filter(|_| is_odd && rng.u8(..10) == 0) {
            Some(oddity) => oddity,
            None if is_coarse => f32::from(rng.i8(-3..3)) + favour,
            None => rng.f32() * 5.0 - 3.0 + favour,
        }
    };
    Tensor::from_vec(
        (0..rows * vocab).map(logit).collect(),
        (rows, vocab),
        &Device::Cpu,
    )
    .unwrap()
}

/// Takes one seeded batch through every kernel. The error names the first that differs.
fn compare(gpu: BackendRef, seed: u64) -> Result<(), &'static str> {
    let (cpu, rng): (BackendRef, _) = (&Cpu, &mut Rng::with_seed(seed));
    let (shape, batch) = random_batch(rng);
    let agree = |kernel, is_equal: bool| is_equal.then_some(()).ok_or(kernel);

    let trees = cpu.build(&batch, shape).unwrap();
    agree(
        "build_tree",
        gpu.build(&batch, shape).is_ok_and(|built| built == trees),
    )?;

    let logits = random_logits(trees.tokens.len(), rng.usize(6..70), rng);
    let [ours, theirs] = [cpu, gpu].map(|backend| {
        backend
            .top_k(&logits, shape.topk)
            .unwrap_or_default()
            .concat()
    });
    let is_same = ours.iter().zip(&theirs).all(|(a, b)| {
        (a.index, a.logit.to_bits()) == (b.index, b.logit.to_bits())
            && (a.probability - b.probability).abs() < 1e-6
    });
    agree("top_k", is_same && ours.len() == theirs.len())?;

    let sampler = Sampler {
        temperature: rng.choice([0.01, 0.6, 1.0, 2.5]).unwrap(),
        top_k: rng.bool().then(|| rng.usize(1..12)),
        top_p: rng.choice([1.0, 0.95, 0.5, 0.01]).unwrap(),
    };
    let coins = toss(
        &mut batch.iter().map(|_| rng.fork()).collect::<Vec<_>>(),
        trees.draft_tokens,
    );
    let steps = rng.usize(0..=shape.steps + 2).min(shape.steps);
    let mut verified = None;
    for (kernel, sampling) in [
        ("verify_greedy", None),
        ("verify_sampled", Some((sampler, &coins))),
    ] {
        let [ours, theirs] =
            [cpu, gpu].map(|backend| backend.verify(&trees, &logits, steps, sampling).ok());
        agree(kernel, ours == theirs)?;
        verified = ours;
    }

    let local = |request| {
        verified
            .as_ref()
            .unwrap()
            .path(request)
            .iter()
            .map(|p| p % trees.draft_tokens)
            .collect()
    };
    let paths: Vec<Vec<usize>> = (0..batch.len()).map(local).collect();
    let columns = rng.usize(1..40);
    let [ours, theirs] = [cpu, gpu].map(|backend| {
        let buffer = |number: usize| {
            let rows = batch[number / 4].cached + trees.draft_tokens;
            let values = (0..rows * columns).map(|cell| (cell * 100 + number) as f32);
            Tensor::from_vec(values.collect(), (rows, columns), &Device::Cpu).unwrap()
        };
        let buffers: Vec<Tensor> = (0..4 * batch.len()).map(buffer).collect();
        let compactions =
            buffers
                .chunks(4)
                .zip(&batch)
                .zip(&paths)
                .map(|((buffers, request), path)| Compaction {
                    buffers: buffers.iter().collect(),
                    cached: request.cached,
                    path,
                });
        backend.compact(&compactions.collect::<Vec<_>>()).unwrap();
        Tensor::cat(&buffers, 0).unwrap().to_vec2::<f32>().unwrap()
    });
    agree("compact", ours == theirs)
}

fn first_difference(gpu: BackendRef, trees: u64) -> Option<(u64, &'static str)> {
    (0..trees).find_map(|seed| Some((seed, compare(gpu, seed).err()?)))
}

#[test]
fn the_cuda_kernels_equal_the_rust_ones_on_seeded_trees() {
    assert_eq!(
        first_difference(host::compile(SOURCE, BLOCK_SIZES), TREES),
        None
    );
    assert_eq!(first_difference(host::compile(SOURCE, &[1024]), 6), None);
}

#[test]
fn the_cuda_kernels_reproduce_the_upstream_vectors() {
    tree_tests::reproduce_the_upstream_vectors(host::compile(SOURCE, BLOCK_SIZES));
}

#[test]
fn a_fault_planted_in_any_kernel_is_found() {
    for (kernel, sound, faulty) in [
        (
            "top_k",
            "expf(logits[token] - peak) / total",
            "expf(logits[token] - peak)",
        ),
        ("build_tree", "= cached + depth;", "= cached + depth + 1;"),
        (
            "build_tree",
            "next_sibling[first + node] = sibling;",
            "next_sibling[first + node] = child;",
        ),
        (
            "verify_greedy",
            "(u32)depth < steps ?",
            "(u32)depth + 1 < steps ?",
        ),
        (
            "verify_sampled",
            "passed > accepting",
            "2 * passed > accepting",
        ),
        ("verify_sampled", ">= keep_count;", "> keep_count;"),
        (
            "verify_sampled",
            "passed += weights[token];\n            __syncthreads();",
            "passed += weights[token];",
        ),
        (
            "compact",
            "for (u32 depth = 0; depth < longest_path",
            "for (u32 depth = 2; depth < longest_path",
        ),
    ] {
        assert_eq!(SOURCE.matches(sound).count(), 1, "{sound}");
        let found = first_difference(
            host::compile(&SOURCE.replace(sound, faulty), BLOCK_SIZES),
            TREES,
        );
        assert_eq!(found.map(|(_, kernel)| kernel), Some(kernel), "{faulty}");
    }
}
