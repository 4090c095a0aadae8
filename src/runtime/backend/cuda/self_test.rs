//! Every kernel against the CPU's, on small random inputs. A card is tested before it is used, so
//! that a fault of ours, of the driver or of the card cannot fail a pair.

use fastrand::Rng;

use crate::checkpoint::Precision;
use crate::checkpoint::spec::{Activation, Heads, RecurrentHeads};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::backend::cpu::Cpu;
use crate::runtime::backend::mask::{Mask, Visible};
use crate::runtime::backend::recurrence::{Recurrence, Rule, StepInputs, Walk};
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::stored::{Scales, Stored};
use crate::runtime::backend::tree::{Candidates, NONE};
use crate::runtime::backend::verify::Coins;
use crate::runtime::backend::{
    AttentionArgs, BackendRef, Binary, Buffer, Compaction, HeadRows, Index, Operand, Rotation,
    Unary,
};

/// Of a result's size, or of 1. Another order of summing gives a hundredth of this.
const TOLERANCE: f32 = 1e-3;

type Case = fn(&mut Run) -> Result<()>;

const CASES: [(&str, Case); 7] = [
    ("elementwise operations", Run::buffers),
    ("products", Run::products),
    ("norms and RoPE", Run::heads),
    ("attention", Run::attention),
    ("sparse attention", Run::index),
    ("recurrences", Run::recurrences),
    ("trees", Run::trees),
];

/// One case on one device.
struct Run {
    backend: BackendRef,
    rng: Rng,
    results: Vec<f32>,
}

/// The error says what differs, or what failed.
pub fn run(card: BackendRef, seed: u64) -> std::result::Result<(), String> {
    for (name, case) in CASES {
        let results = |backend| {
            let mut run = Run {
                backend,
                rng: Rng::with_seed(seed),
                results: Vec::new(),
            };
            case(&mut run).map_err(|error| error.message)?;
            Ok::<_, String>(run.results)
        };
        let (expected, got) = (results(&Cpu)?, results(card)?);
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= TOLERANCE * a.abs().max(1.0);
        if expected.len() != got.len() || !expected.iter().zip(&got).all(is_close) {
            return Err(format!(
                "the GPU and the CPU disagree in a self-test of {name}"
            ));
        }
    }
    card.free_memory().map(drop).map_err(|error| error.message)
}

impl Run {
    fn floats(&mut self, count: usize) -> Vec<f32> {
        (0..count).map(|_| 2.0 * self.rng.f32() - 1.0).collect()
    }

    /// A view into a wider one, whose rows may begin anywhere.
    fn random(&mut self, [rows, columns]: [usize; 2]) -> Result<Buffer> {
        let first = [0, 0, 1, 4][self.rng.usize(..4)];
        let values = self.floats(rows * (first + columns));
        Buffer::new(self.backend, [rows, first + columns], values)?.narrow_columns(first, columns)
    }

    fn keep(&mut self, result: &Buffer) -> Result<()> {
        self.results.extend(result.to_vec()?);
        Ok(())
    }

    fn keep_numbers(&mut self, numbers: impl IntoIterator<Item = usize>) {
        // Large neighbours would lie within the tolerance.
        let digits = |number: usize| [number % 64, number / 64 % 64].map(|digit| digit as f32);
        self.results.extend(numbers.into_iter().flat_map(digits));
    }

    /// A row's result must be the same to the bit, alone or among others.
    fn keep_whether_equal(&mut self, alone: &Buffer, among_others: &Buffer) -> Result<()> {
        let are_equal = alone.to_vec()? == among_others.to_vec()?;
        self.results.push(f32::from(are_equal));
        Ok(())
    }

    fn buffers(&mut self) -> Result<()> {
        let shape = [5, 6 * self.rng.usize(9..30)];
        let (a, b) = (self.random(shape)?.scaled(4.0)?, self.random(shape)?);
        let [scale, offset, limit, alpha] = [0.3, 2.0, 0.7, 1.7];
        for operation in [
            Unary::Affine { scale, offset },
            Unary::Sigmoid,
            Unary::SoftCap(limit),
            Unary::Relu,
        ] {
            self.keep(&a.map(operation)?)?;
        }
        for operation in [
            Binary::Add,
            Binary::Multiply,
            Binary::SigmoidGate,
            Binary::Glu(Activation::Silu),
            Binary::Glu(Activation::GeluTanh),
            Binary::Glu(Activation::SquaredRelu),
            Binary::Glu(Activation::ClampedSilu { limit }),
            Binary::Glu(Activation::SwigluOai { alpha, limit }),
        ] {
            self.keep(&a.combine(operation, &b)?)?;
        }
        self.keep(&a.plus(&b.narrow_rows(2, 1)?)?)?;
        self.keep(&Buffer::join_columns(&[&a, &b])?.pick_columns(&[70, 0, 3])?)?;
        self.keep(&b.mix(3, &a.narrow_columns(1, 6)?)?)?;
        let sums = Buffer::zeros(self.backend, shape)?;
        sums.add_rows(&[(1, 0.5), (4, -2.0)], &b.pick(&[3, 0])?)?;
        sums.add_rows(&[(4, 3.0)], &a.narrow_rows(1, 1)?)?;
        self.results.push(self.backend.peak(&sums)?);
        self.keep(&sums)
    }

    fn products(&mut self) -> Result<()> {
        use Precision::{Bf16, E2m1, E4m3, F16, F32, I8, U4, U8};
        for precision in [Bf16, F16, F32, E4m3, I8, U8, U4, E2m1] {
            // More than the kernel's loop takes at once, and not whole blocks of rows.
            let (height, columns) = (self.rng.usize(17..24), 2 * self.rng.usize(513..700));
            let group = [16, 32, 128, columns][self.rng.usize(..4)];
            let in_a_row = columns.div_ceil(group);
            let bytes = self.codes(precision, height * columns);
            let scales = self.codes(F32, height * in_a_row);
            let zeros = Vec::from_iter((0..height * in_a_row).map(|_| self.rng.u8(..=16)));
            let scales = Scales {
                bytes: &scales,
                precision: F32,
                factor: 0.02,
                of_blocks: &[],
                zeros: (matches!(precision, U4 | U8) && self.rng.bool()).then_some(&zeros),
                starts: &Vec::from_iter((0..height).map(|row| row * in_a_row)),
                group,
            };
            self.products_with(Stored {
                bytes: &bytes,
                precision,
                columns,
                row_bytes: bytes.len() / height,
                scales: (precision.bits() <= 8).then_some(scales),
            })?;
        }
        Ok(())
    }

    /// None stands for NaN or infinity, nor for a float above 2.
    fn codes(&mut self, precision: Precision, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count * precision.bits() / 8];
        self.rng.fill(&mut bytes);
        for value in bytes.chunks_mut(precision.bytes()) {
            let highest = value.len() - 1;
            match precision {
                Precision::Bf16 | Precision::F32 => value[highest] = value[highest] & 0x81 | 0x3e,
                Precision::F16 | Precision::E4m3 => value[highest] &= 0xbf,
                _ => {}
            }
        }
        bytes
    }

    fn products_with(&mut self, whole: Stored) -> Result<()> {
        let backend = self.backend;
        let stored = [whole, whole.part(3, 2)];
        let placed = [backend.place(stored[0])?, backend.place(stored[1])?];
        let operands = [0, 1].map(|at| Operand {
            stored: stored[at],
            placed: placed[at].as_ref(),
        });
        let inputs = self.random([9, whole.columns])?;
        let together = Buffer::join_columns(&backend.multiply(&inputs, &operands)?)?;
        self.keep(&together)?;
        for rows in [1, 3] {
            let alone = backend.multiply(&inputs.narrow_rows(5, rows)?, &operands[1..])?;
            let among_others = together.narrow_rows(5, rows)?;
            self.keep_whether_equal(&alone[0], &among_others.narrow_columns(whole.height(), 2)?)?;
        }
        let heads = HeadRows {
            count: 2,
            first: 1,
            height: 3,
            step: 7,
        };
        let inputs = self.random([1, 2 * whole.columns])?;
        self.keep(&backend.multiply_heads(&inputs, &operands[0], heads)?)
    }

    fn heads(&mut self) -> Result<()> {
        for size in [self.rng.usize(12..40), self.rng.usize(2100..2200)] {
            let (heads, scale) = (self.random([2, 2 * size])?, self.random([1, size])?);
            self.keep(&self.backend.normalise(&heads, &scale, 0.1)?)?;
        }
        let (heads, angles) = (self.random([3, 48])?, self.random([3, 10])?);
        let back = Rotation {
            turns_back: true,
            ..Rotation::new(16, true).at_the_end(10)
        };
        for how in [Rotation::new(16, false), back] {
            self.keep(&self.backend.rotate(&heads, &angles, how)?)?;
        }
        Ok(())
    }

    fn attention(&mut self) -> Result<()> {
        // Grouped queries, and latent attention, whose values are the start of its keys.
        for (keys, group) in [(2, self.rng.usize(1..7)), (1, self.rng.usize(9..12))] {
            let size = 4 * self.rng.usize(9..14);
            let slots = self.rng.usize(130..260);
            let heads = Heads {
                queries: keys * group,
                keys,
                size,
            };
            let queries = self.random([4, heads.queries * size])?;
            let cache = self.random([slots, keys * size])?;
            let values = match keys {
                1 => cache.narrow_columns(0, size - 8)?,
                _ => self.random([slots, keys * size])?,
            };
            let mask = Mask {
                rows: 4,
                slots,
                parents: &[NONE, 0, 0, 2],
                window: self.rng.bool().then_some(129),
                block: 0,
            };
            let how = AttentionArgs {
                heads,
                scale: 0.9,
                logit_cap: (keys > 1).then_some(3.0),
                sinks: &self.floats(heads.queries * (keys - 1)),
                visible: Visible::Mask(mask),
            };
            let tree = self.backend.attend(how, &queries, [&cache, &values])?;
            self.keep(&tree)?;
            let listed = AttentionArgs {
                visible: Visible::Slots(&[mask.of(3)]),
                ..how
            };
            let last = queries.narrow_rows(3, 1)?;
            let alone = self.backend.attend(listed, &last, [&cache, &values])?;
            self.keep_whether_equal(&alone, &tree.narrow_rows(3, 1)?)?;
        }
        Ok(())
    }

    fn index(&mut self) -> Result<()> {
        let index = Index {
            queries: &self.random([2, 6 * 10])?,
            head_weights: &self.random([2, 6])?,
            keys: &self.random([20, 10])?,
            seen: &|row| (row..20).collect(),
        };
        self.keep_numbers(self.backend.best_slots(&index, 4)?.concat());
        Ok(())
    }

    fn recurrences(&mut self) -> Result<()> {
        for rule in [Rule::Delta, Rule::Mamba] {
            let heads = RecurrentHeads {
                keys: 2,
                key_size: self.rng.usize(17..40),
                values: 4,
                value_size: self.rng.usize(17..24),
            };
            let (channels, by_head) = (heads.conv_channels(), [1, heads.values]);
            let how = Recurrence {
                heads,
                rule,
                conv: self.random([3, channels])?,
                conv_bias: self.random([1, channels])?,
                log_decay: self.random(by_head)?.map(Unary::Sigmoid)?.scaled(-1.0)?,
                dt_bias: self.random(by_head)?,
                skip: self
                    .random(by_head)?
                    .scaled(f32::from(rule == Rule::Mamba))?,
            };
            let inputs = StepInputs {
                conv_inputs: &self.random([3, channels])?,
                taps: &[vec![0], vec![1, 0], vec![2, 1, 0]],
                dt: &self.random([3, heads.values])?,
                b: &self.random([3, heads.values])?,
            };
            let steps = self.backend.convolve(&how, &inputs)?;
            let state = self.random([1, heads.state_size()])?.copy()?;
            let paths = [vec![0, 2], vec![0], vec![1]];
            for walk in [Walk::branching(&paths), Walk::along(&[1, 2])] {
                self.keep(&self.backend.recur(&how, &state, &steps, &walk)?)?;
            }
            self.keep(&state)?;
        }
        Ok(())
    }

    fn trees(&mut self) -> Result<()> {
        let backend = self.backend;
        let shape = TreeShape {
            steps: 2,
            topk: 2,
            draft_tokens: 5,
        };
        let candidates = Candidates {
            root: 9,
            cached: 3,
            tokens: vec![1, 0, 1, 0, 1, 2],
            scores: vec![0.6, 0.4, 0.3, 0.1, 0.35, 0.01],
            parents: vec![NONE, 0, 1],
        };
        let trees = backend.build(&[candidates], shape)?;
        self.keep_numbers(trees.positions.iter().copied());

        // The target prefers the root's second child, and then that one's own.
        let vocab = 200;
        let mut logits = self.floats(5 * vocab);
        (logits[0], logits[2 * vocab + 1]) = (3.0, 3.0);
        let logits = Buffer::new(backend, [5, vocab], logits)?;
        for best in backend.top_k(&logits, 3)?.concat() {
            self.keep_numbers([best.index]);
            self.results.extend([best.logit, 100.0 * best.probability]);
        }
        let sampler = Sampler {
            temperature: 0.8,
            top_k: Some(20),
            top_p: 0.9,
        };
        let coins = Coins {
            accept: vec![0.1; 5],
            bonus: vec![self.rng.f32()],
        };
        for sampling in [None, Some((sampler, &coins))] {
            let verified = backend.verify(&trees, &logits, 2, sampling)?;
            self.keep_numbers(verified.emitted(0).into_iter().map(|token| token as usize));
            let caches = [self.random([8, 3])?.copy()?, self.random([8, 40])?.copy()?];
            backend.compact(&[Compaction {
                buffers: caches.iter().collect(),
                cached: 3,
                path: &verified.path(0),
            }])?;
            self.keep(&Buffer::join_columns(&caches)?)?;
        }
        Ok(())
    }
}
