//! Hidden states in 4.6 bits a value, for the search, which reads too many layers to keep in full.
//!
//! A few channels of a residual are far larger than the rest. So each block keeps its largest value
//! apart, and codes the others by the second largest.

use half::bf16;

const BLOCK: usize = 64;
/// The place of the largest value, that value, and the scale.
const HEADER: usize = 5;
const BLOCK_BYTES: usize = HEADER + BLOCK / 2;

/// From -1 up, and closer together near zero, where most values lie.
const LEVELS: [f32; 16] = {
    let mut levels = [0.0; 16];
    let mut code = 0;
    while code < 16 {
        let even = code as f32 / 8.0 - 1.0;
        levels[code] = even * (0.75 + 0.25 * even * even);
        code += 1;
    }
    levels
};

pub fn bytes_for(columns: usize) -> usize {
    columns.div_ceil(BLOCK) * BLOCK_BYTES
}

pub fn round(row: &[f32], out: &mut Vec<u8>) {
    for values in row.chunks(BLOCK) {
        let mut block = [0.0; BLOCK];
        block[..values.len()].copy_from_slice(values);
        let place = largest(&block);
        out.push(place as u8);
        out.extend(bf16::from_f32(std::mem::take(&mut block[place])).to_le_bytes());
        let scale = bf16::from_f32(-block[largest(&block)]);
        out.extend(scale.to_le_bytes());

        let inverse = scale.to_f32().recip();
        let code = |value: f32| {
            let twice = 2.0 * value * inverse;
            let passed = LEVELS.windows(2).filter(|both| twice > both[0] + both[1]);
            passed.count() as u8
        };
        out.extend((block.chunks(2)).map(|both| code(both[0]) | code(both[1]) << 4));
    }
}

pub fn widen(bytes: &[u8], columns: usize, out: &mut Vec<f32>) {
    let end = out.len() + columns;
    for block in bytes.chunks(BLOCK_BYTES) {
        let number = |at: usize| bf16::from_le_bytes([block[at], block[at + 1]]).to_f32();
        let place = out.len() + usize::from(block[0]) % BLOCK;
        let scale = number(3);
        let codes = block[HEADER..].iter().flat_map(|two| [two & 15, two >> 4]);
        out.extend(codes.map(|code| scale * LEVELS[usize::from(code)]));
        out[place] = number(1);
    }
    out.truncate(end);
}

fn largest(block: &[f32; BLOCK]) -> usize {
    let places = (0..BLOCK).max_by_key(|place| block[*place].abs().to_bits());
    places.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(row: &[f32]) -> Vec<f32> {
        let mut bytes = Vec::new();
        round(row, &mut bytes);
        assert_eq!(bytes.len(), bytes_for(row.len()));
        let mut values = Vec::new();
        widen(&bytes, row.len(), &mut values);
        values
    }

    #[test]
    fn a_massive_activation_costs_its_neighbours_nothing() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut row: Vec<f32> = (0..1001).map(|_| rng.f32() - rng.f32()).collect();
        row[70] = -32768.0;
        let values = rounded(&row);
        assert_eq!((values.len(), values[70]), (1001, -32768.0));
        let error: f32 = row.iter().zip(values).map(|(a, b)| (a - b).powi(2)).sum();
        // The variance of these values is a sixth.
        assert!((error * 6.0 / 1000.0).sqrt() < 0.1, "{error}");
        assert_eq!(rounded(&[0.0, 3.0, 0.0]), [0.0, 3.0, 0.0]);
    }
}
