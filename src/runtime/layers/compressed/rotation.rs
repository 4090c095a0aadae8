//! RoPE on neighbouring values at the end of each head, on the host.

use candle_core::Tensor;

use crate::error::Result;

/// A row of `angles` has cosines and then sines.
pub fn rotate(heads: &Tensor, angles: &Tensor, head_size: usize) -> Result<Tensor> {
    turn(heads, angles, head_size, 1.0)
}

pub fn rotate_back(heads: &Tensor, angles: &Tensor, head_size: usize) -> Result<Tensor> {
    turn(heads, angles, head_size, -1.0)
}

fn turn(heads: &Tensor, angles: &Tensor, head_size: usize, direction: f32) -> Result<Tensor> {
    let mut values: Vec<f32> = heads.flatten_all()?.to_vec1()?;
    for (row, angles) in values
        .chunks_mut(heads.dim(1)?)
        .zip(angles.to_vec2::<f32>()?)
    {
        let (cosines, sines) = angles.split_at(angles.len() / 2);
        for head in row.chunks_mut(head_size) {
            let (pairs, _) = head[head_size - angles.len()..].as_chunks_mut::<2>();
            for ([x, y], (cos, sin)) in pairs.iter_mut().zip(cosines.iter().zip(sines)) {
                let sin = direction * sin;
                (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
            }
        }
    }
    Ok(Tensor::from_vec(values, heads.shape(), heads.device())?)
}
