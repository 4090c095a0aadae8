//! Picking the best of many scores. Ties go to the lower index, and NaN loses to everything.

/// The indices of the `count` highest values, the best first.
pub fn best(values: &[f32], count: usize) -> Vec<usize> {
    let mut kept: Vec<(usize, f32)> = Vec::with_capacity(count + 1);
    for (index, value) in values.iter().enumerate() {
        let value = value.max(f32::NEG_INFINITY);
        if kept.len() < count || kept.last().is_some_and(|(_, worst)| value > *worst) {
            let place = kept.partition_point(|(_, better)| *better >= value);
            kept.insert(place, (index, value));
            kept.truncate(count);
        }
    }
    kept.into_iter().map(|(index, _)| index).collect()
}

/// The `count` likeliest entries with their softmax probabilities, which are never NaN or above 1:
/// the tree relies on a child never outscoring its parent.
pub fn likeliest(logits: &[f32], count: usize) -> Vec<(usize, f32)> {
    let indices = best(logits, count);
    let peak = indices.first().map_or(0.0, |index| logits[*index]);
    let total: f64 = (logits.iter().map(|logit| f64::from((logit - peak).exp()))).sum();
    let entry = |index: usize| {
        let probability = (logits[index] - peak).exp() / total as f32;
        (
            index,
            if probability.is_nan() {
                0.0
            } else {
                probability
            },
        )
    };
    indices.into_iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_go_to_the_lower_index_and_nan_loses() {
        assert_eq!(best(&[f32::NAN, 1.0, 3.0, 1.0, 3.0], 4), [2, 4, 1, 3]);
    }

    #[test]
    fn probabilities_are_a_softmax_and_never_nan() {
        let ln3 = 3f32.ln();
        let top = likeliest(&[0.0, ln3], 1);
        assert!(top[0].0 == 1 && (top[0].1 - 0.75).abs() < 1e-6);
        assert_eq!(
            likeliest(&[f32::NAN, f32::INFINITY], 2),
            [(1, 0.0), (0, 0.0)]
        );
    }
}
