//! ggml's blocks, repacked as codes and scales. Every value stays what it was.

use std::array::from_fn;

use super::rows::{BLOCK, Bytes, RowScales, Rows};
use crate::checkpoint::dtype::Precision;
use crate::checkpoint::ggml::BlockType;

/// What the codes of IQ4_NL and IQ4_XS stand for.
const NON_LINEAR: [i8; 16] = [
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113,
];

/// How the blocks of a type are repacked.
#[derive(Clone, Copy)]
pub struct Repacking {
    pub codes: Precision,
    scales: Precision,
    /// The values that share a scale.
    group: usize,
    has_offsets: bool,
    unpack: fn(&[u8], &mut Unpacked),
}

#[derive(Default)]
struct Unpacked {
    codes: Vec<u8>,
    scales: Vec<u8>,
    of_blocks: Vec<u8>,
    offsets: Vec<u8>,
}

impl Repacking {
    /// Absent for a type that is not run.
    pub fn of(blocks: BlockType) -> Option<Self> {
        use Precision::{E2m1, E8m0, F16, F32, I8, U4};
        let (codes, scales, group, has_offsets, unpack): (_, _, _, _, fn(&[u8], &mut Unpacked)) =
            match blocks.name {
                "Q4_0" => (U4, F16, 32, false, |block, out| {
                    out.plain(&block[..2], &block[2..])
                }),
                "MXFP4" => (E2m1, E8m0, 32, false, |block, out| {
                    out.plain(&block[..1], &block[1..])
                }),
                "Q4_1" => (U4, F32, 32, true, q4_1),
                "Q5_0" => (I8, F16, 32, false, q5_0),
                "Q5_1" => (I8, F32, 32, true, q5_1),
                "Q8_0" => (I8, F16, 32, false, q8_0),
                "Q2_K" => (U4, I8, 16, true, q2_k),
                "Q3_K" => (U4, I8, 16, false, q3_k),
                "Q4_K" => (U4, I8, 32, true, q4_k),
                "Q5_K" => (I8, I8, 32, true, q5_k),
                "Q6_K" => (I8, I8, 16, false, q6_k),
                "IQ4_NL" => (I8, F16, 32, false, iq4_nl),
                "IQ4_XS" => (I8, I8, 32, false, iq4_xs),
                _ => return None,
            };
        Some(Self {
            codes,
            scales,
            group,
            has_offsets,
            unpack,
        })
    }

    /// Of so many values, once they are repacked: in all, and of the scales if those were `f32`.
    pub fn bytes_for(self, values: u64) -> [u64; 2] {
        let groups = values / self.group as u64;
        let of_a_group = self.scales.bytes() as u64 + 4 * u64::from(self.has_offsets);
        let blocks = values / BLOCK as u64 * u64::from(self.scales == Precision::I8);
        let widening = (size_of::<f32>() - self.scales.bytes()) as u64;
        [
            values * self.codes.bits() as u64 / 8 + groups * of_a_group + 4 * blocks,
            groups * widening,
        ]
    }

    /// `stored` is whole rows.
    pub fn rows<B: Bytes>(self, blocks: BlockType, stored: &[u8], columns: usize) -> Rows<B> {
        let values = stored.len() / blocks.bytes * blocks.values;
        let groups = values / self.group;
        let mut out = Unpacked {
            codes: Vec::with_capacity(values * self.codes.bits() / 8),
            scales: Vec::with_capacity(groups * self.scales.bytes()),
            of_blocks: Vec::new(),
            offsets: Vec::with_capacity(groups * size_of::<f32>() * usize::from(self.has_offsets)),
        };
        for block in stored.chunks_exact(blocks.bytes) {
            (self.unpack)(block, &mut out);
        }
        Rows {
            values: out.codes.into(),
            precision: self.codes,
            columns,
            row_bytes: columns * self.codes.bits() / 8,
            scales: Some(RowScales {
                bytes: out.scales.into(),
                precision: self.scales,
                factor: 1.0,
                of_blocks: out.of_blocks,
                zeros: None,
                offsets: self.has_offsets.then(|| out.offsets.into()),
                starts: (0..groups).step_by(columns / self.group).collect(),
                group: self.group,
            }),
            inputs: None,
        }
    }
}

impl Unpacked {
    /// Codes of four bits, which stand for 8 less.
    fn nibbles<const N: usize>(&mut self, codes: [u8; N]) {
        self.codes.extend(
            codes
                .as_chunks()
                .0
                .iter()
                .map(|[low, high]| low | high << 4),
        );
    }

    /// Whole numbers that stand for `less` less.
    fn bytes<const N: usize>(&mut self, codes: [u8; N], less: u8) {
        self.codes.extend(codes.map(|code| code.wrapping_sub(less)));
    }

    /// It multiplies the block's `small_scale`s.
    fn block_scale(&mut self, scale: f32) {
        self.of_blocks.extend(scale.to_le_bytes());
    }

    fn small_scale(&mut self, scale: u8, less: u8) {
        self.scales.push(scale.wrapping_sub(less));
    }

    /// It is added to what a code stands for, times its scale.
    fn offset(&mut self, offset: f32) {
        self.offsets.extend(offset.to_le_bytes());
    }

    fn scale_and_offset(&mut self, scale: f32, offset: f32) {
        self.scales.extend(scale.to_le_bytes());
        self.offset(offset);
    }

    /// A scale that stays as it is, and 32 codes.
    fn plain(&mut self, scale: &[u8], codes: &[u8]) {
        self.scales.extend(scale);
        self.nibbles(halves(codes));
    }
}

fn half(bytes: &[u8]) -> f32 {
    Precision::F16.widen(bytes)
}

/// The low halves of 16 bytes, and then their high halves.
fn halves(bytes: &[u8]) -> [u8; 32] {
    from_fn(|at| bytes[at % 16] >> (at / 16 * 4) & 15)
}

/// From 32 fifth bits and then 16 bytes of `halves`.
fn five_bits(bytes: &[u8]) -> [u8; 32] {
    let low = halves(&bytes[4..]);
    from_fn(|at| low[at] | (bytes[at / 8] >> (at % 8) & 1) << 4)
}

/// Of the 256 values of a K-quant, whose `bits` lie in planes of `stride` bytes.
fn field(bytes: &[u8], bits: usize, stride: usize, at: usize) -> u8 {
    let planes = 8 / bits;
    let byte = bytes[at / (planes * stride) * stride + at % stride];
    byte >> (at / stride % planes * bits) & ((1 << bits) - 1)
}

fn q4_1(block: &[u8], out: &mut Unpacked) {
    let scale = half(block);
    out.scale_and_offset(scale, 8.0 * scale + half(&block[2..]));
    out.nibbles(halves(&block[4..]));
}

fn q5_0(block: &[u8], out: &mut Unpacked) {
    out.scales.extend(&block[..2]);
    out.bytes(five_bits(&block[2..]), 16);
}

fn q5_1(block: &[u8], out: &mut Unpacked) {
    out.scale_and_offset(half(block), half(&block[2..]));
    out.bytes(five_bits(&block[4..]), 0);
}

fn q8_0(block: &[u8], out: &mut Unpacked) {
    out.scales.extend(&block[..2]);
    out.codes.extend(&block[2..]);
}

fn q2_k(block: &[u8], out: &mut Unpacked) {
    out.block_scale(half(&block[80..]));
    for both in &block[..16] {
        out.small_scale(both & 15, 0);
        out.offset(-half(&block[82..]) * f32::from(both >> 4));
    }
    out.nibbles::<256>(from_fn(|at| field(&block[16..], 2, 32, at) + 8));
}

fn q3_k(block: &[u8], out: &mut Unpacked) {
    out.block_scale(half(&block[108..]));
    for group in 0..16 {
        let own = field(&block[96..], 4, 8, group) | field(&block[104..], 2, 4, group) << 4;
        out.small_scale(own, 32);
    }
    // Three bits, which stand for 4 less.
    out.nibbles::<256>(from_fn(|at| {
        field(&block[32..], 2, 32, at) + 4 * field(block, 1, 32, at) + 4
    }));
}

/// The scales and offsets that begin a block of Q4_K or Q5_K, for codes that stand for `less` less.
fn six_bit_scales(block: &[u8], less: f32, out: &mut Unpacked) {
    let packed = &block[4..16];
    out.block_scale(half(block));
    for group in 0..8 {
        let [scale, least] = [0, 4].map(|shift: usize| match group {
            ..4 => packed[group + shift] & 63,
            _ => packed[group + 4] >> shift & 15 | packed[group - 4 + shift] >> 6 << 4,
        });
        out.small_scale(scale, 0);
        let scale = half(block) * f32::from(scale);
        out.offset(less * scale - half(&block[2..]) * f32::from(least));
    }
}

fn q4_k(block: &[u8], out: &mut Unpacked) {
    six_bit_scales(block, 8.0, out);
    out.nibbles::<256>(from_fn(|at| field(&block[16..], 4, 32, at)));
}

fn q5_k(block: &[u8], out: &mut Unpacked) {
    six_bit_scales(block, 0.0, out);
    out.bytes::<256>(
        from_fn(|at| field(&block[48..], 4, 32, at) | field(&block[16..], 1, 32, at) << 4),
        0,
    );
}

fn q6_k(block: &[u8], out: &mut Unpacked) {
    out.block_scale(half(&block[208..]));
    out.scales.extend(&block[192..208]);
    out.bytes::<256>(
        from_fn(|at| field(block, 4, 64, at) | field(&block[128..], 2, 32, at) << 4),
        32,
    );
}

fn non_linear(codes: &[u8], out: &mut Unpacked) {
    out.bytes(
        halves(codes).map(|code| NON_LINEAR[usize::from(code)].cast_unsigned()),
        0,
    );
}

fn iq4_nl(block: &[u8], out: &mut Unpacked) {
    out.scales.extend(&block[..2]);
    non_linear(&block[2..], out);
}

fn iq4_xs(block: &[u8], out: &mut Unpacked) {
    out.block_scale(half(block));
    for (group, codes) in block[8..].chunks(16).enumerate() {
        let own = field(&block[4..], 4, 1, group) | field(&block[2..], 2, 1, group) << 4;
        out.small_scale(own, 32);
        non_linear(codes, out);
    }
}
