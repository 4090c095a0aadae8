//! The CUDA kernels, run by the stand-in driver, against the CPU's.

#![allow(unsafe_code)]

#[path = "../../../../tests/cli/support/stand_in.rs"]
mod stand_in;

use std::sync::LazyLock;

use fastrand::Rng;

use super::arguments::{Argument, Grid};
use super::buffers::rows;
use super::driver::Card;
use super::self_test;
use crate::checkpoint::Precision;
use crate::checkpoint::spec::{Heads, RecurrentHeads};
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::backend::mask::Visible;
use crate::runtime::backend::recurrence::{Recurrence, Rule, Walk};
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::stored::{Scales, Stored};
use crate::runtime::backend::tree_tests::{self, random_batch};
use crate::runtime::backend::{AttentionArgs, BackendRef, Buffer, Compaction, Operand};
use crate::runtime::decode::choice::toss;

/// The GPU backend, on the stand-in even where there is a card.
pub fn gpu() -> Option<BackendRef> {
    static GPU: LazyLock<BackendRef> = LazyLock::new(|| {
        // SAFETY: the library is our own. Once it is loaded, cudarc finds it by its name.
        unsafe { libloading::Library::new(stand_in::FOLDER.join("libcuda.so")) }.unwrap();
        super::open().unwrap()
    });
    stand_in::is_supported().then(|| *GPU)
}

fn random(backend: BackendRef, shape: [usize; 2], seed: u64) -> Buffer {
    let mut rng = Rng::with_seed(seed);
    let values = (0..shape[0] * shape[1]).map(|_| rng.f32() - 0.5);
    Buffer::new(backend, shape, values.collect()).unwrap()
}

fn assert_alike(gpu: BackendRef, work: impl Fn(BackendRef) -> Buffer) {
    let [ours, theirs] = [&Cpu, gpu].map(|backend| work(backend).to_vec().unwrap());
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.into_iter().zip(theirs) {
        assert!((ours - theirs).abs() < 1e-4, "{ours} {theirs}");
    }
}

/// Coarse values, so that ties are common, and now and then ones that are no numbers.
fn random_logits(rows: usize, vocab: usize, rng: &mut Rng) -> Vec<f32> {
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
    (0..rows * vocab).map(logit).collect()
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

    // With the larger, a block has several warps.
    let vocab = if seed.is_multiple_of(16) {
        rng.usize(600..900)
    } else {
        rng.usize(6..70)
    };
    let values = random_logits(trees.tokens.len(), vocab, rng);
    let logits = |backend: BackendRef| {
        Buffer::new(backend, [trees.tokens.len(), vocab], values.clone()).unwrap()
    };
    let [ours, theirs] = [cpu, gpu].map(|backend| {
        backend
            .top_k(&logits(backend), shape.topk)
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
        let [ours, theirs] = [cpu, gpu].map(|backend| {
            backend
                .verify(&trees, &logits(backend), steps, sampling)
                .ok()
        });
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
            random(backend, [rows, columns + number], number as u64)
        };
        let buffers: Vec<Buffer> = (0..4 * batch.len()).map(buffer).collect();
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
        Vec::from_iter(buffers.iter().map(|buffer| buffer.to_vec().unwrap()))
    });
    agree("compact", ours == theirs)
}

#[test]
fn the_tree_kernels_equal_the_cpus_on_seeded_trees() {
    let Some(gpu) = gpu() else { return };
    for seed in 0..600 {
        assert_eq!(compare(gpu, seed), Ok(()), "{seed}");
    }
}

#[test]
fn the_tree_kernels_reproduce_the_upstream_vectors() {
    let Some(gpu) = gpu() else { return };
    tree_tests::reproduce_the_upstream_vectors(gpu);
}

#[test]
fn the_self_test_passes_on_other_shapes() {
    let Some(gpu) = gpu() else { return };
    for seed in 1..30 {
        assert_eq!(self_test::run(gpu, seed), Ok(()), "{seed}");
    }
}

#[test]
fn attention_takes_the_sizes_of_real_models_and_any_other() {
    let Some(gpu) = gpu() else { return };
    // Llama's, Gemma 4's and DeepSeek's; the widest that has a kernel; and two that have none.
    for [queries, keys, size, value_size] in [
        [8, 2, 128, 128],
        [4, 1, 512, 512],
        [16, 1, 576, 512],
        [2, 2, 8, 1024],
        [2, 1, 8, 1028],
        [2, 2, 6, 5],
    ] {
        let how = AttentionArgs {
            heads: Heads {
                queries,
                keys,
                size,
            },
            scale: 0.3,
            logit_cap: None,
            sinks: &[],
            visible: Visible::Slots(&[(0..300).rev().collect(), vec![], vec![7]]),
        };
        assert_alike(gpu, |backend| {
            let cache = [size, value_size].map(|size| random(backend, [300, keys * size], 1));
            let queries = random(backend, [3, queries * size], 2);
            backend.attend(how, &queries, cache.each_ref()).unwrap()
        });
    }
}

#[test]
fn a_recurrence_takes_the_sizes_of_real_models_and_any_other() {
    let Some(gpu) = gpu() else { return };
    for (key_size, value_size) in [(128, 128), (256, 80), (257, 3)] {
        let heads = RecurrentHeads {
            keys: 1,
            key_size,
            values: 2,
            value_size,
        };
        assert_alike(gpu, |backend| {
            let by_head = random(backend, [1, 2], 1);
            let by_channel = random(backend, [1, heads.conv_channels()], 2);
            let how = Recurrence {
                heads,
                rule: Rule::Mamba,
                conv: by_channel.clone(),
                conv_bias: by_channel,
                log_decay: by_head.clone(),
                dt_bias: by_head.clone(),
                skip: by_head,
            };
            let state = random(backend, [1, heads.state_size()], 3);
            let steps = random(backend, [3, how.step_size()], 4);
            let steps = steps.times(&steps).unwrap();
            let outputs = backend.recur(&how, &state, &steps, &Walk::along(&[2, 0]));
            let outputs = outputs.unwrap().reshape(4 * value_size).unwrap();
            Buffer::join_columns(&[outputs, state]).unwrap()
        });
    }
}

#[test]
fn codes_whose_groups_split_a_quad_are_widened() {
    let Some(gpu) = gpu() else { return };
    let stored = Stored {
        bytes: &Vec::from_iter(100..142),
        precision: Precision::U8,
        columns: 21,
        row_bytes: 21,
        scales: Some(Scales {
            bytes: &Precision::F32.narrow(&[0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
            precision: Precision::F32,
            factor: 1.0,
            of_blocks: &[],
            zeros: None,
            starts: &[0, 3],
            group: 7,
        }),
    };
    assert_alike(gpu, |backend| {
        let placed = backend.place(stored).unwrap();
        let matrix = Operand {
            stored,
            placed: placed.as_ref(),
        };
        let products = backend.multiply(&random(backend, [2, 21], 1), &[matrix]);
        products.unwrap().remove(0)
    });
}

#[test]
fn a_launch_with_other_arguments_than_the_ptx_declares_is_refused() {
    let Some(gpu) = gpu() else { return };
    let card = Card::open().unwrap();
    let buffers = [1, 2].map(|seed| random(gpu, [1, 3], seed));
    let [to, from] = buffers.each_ref().map(|buffer| rows(buffer).unwrap());
    let launch = |arguments: &[&dyn Argument]| {
        // SAFETY: the only arguments that reach the kernel are sound.
        unsafe { card.launch("copy", Grid::of_cells([1, 3]), arguments) }.is_ok()
    };
    assert!(!launch(&[&to, &1u32, &3u32]));
    assert!(!launch(&[&to, &1u32, &3usize, &from]));
    assert!(!launch(&[&to, &1u32, &3u32, &from.address]));
    assert_ne!(buffers[0].to_vec().unwrap(), buffers[1].to_vec().unwrap());
    assert!(launch(&[&to, &1u32, &3u32, &from]));
    assert_eq!(buffers[0].to_vec().unwrap(), buffers[1].to_vec().unwrap());
}
