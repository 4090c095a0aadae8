use super::*;
use crate::checkpoint::spec::Heads;
use crate::runtime::backend::mask::{Mask, Visible};

#[test]
fn every_instruction_set_gives_the_definitions_result() {
    let mut rng = fastrand::Rng::with_seed(6);
    for case in 0..200 {
        // Large heads take their slots in several blocks.
        let most = if case % 8 == 0 { 300 } else { 70 };
        let keys = rng.usize(1..3);
        let rows = rng.usize(1..5);
        let earlier = rng.usize(..40);
        let heads = Heads {
            queries: keys * rng.usize(1..8),
            keys,
            size: 2 * rng.usize(1..most),
        };
        let size = heads.size;
        let slots = earlier + rows;
        let pending = if rng.bool() { rows as i32 } else { 0 };
        let parents: Vec<i32> = (0..pending).map(|row| rng.i32(-1..row)).collect();
        let mask = Mask {
            rows,
            slots,
            parents: &parents,
            window: rng.bool().then_some(5),
            block: 0,
        };
        let value_size = rng.usize(1..most);
        let counts = [
            rows * heads.queries * size,
            slots * keys * size,
            slots * keys * value_size,
            heads.queries * rng.usize(..2),
        ];
        let [q, k, v, sinks] = counts.map(|count| {
            (0..count)
                .map(|_| 4.0 * rng.f32() - 2.0)
                .collect::<Vec<_>>()
        });

        let how = AttentionArgs {
            heads,
            scale: heads.usual_scale(),
            logit_cap: rng.bool().then_some(2.0),
            sinks: &sinks,
            visible: Visible::Mask(mask),
        };
        let capped = |score: f64| how.logit_cap.map_or(score, |_| 2.0 * (score / 2.0).tanh());
        let mut expected = Vec::new();
        for (index, query) in q.chunks(size).enumerate() {
            let key_head = index % heads.queries / (heads.queries / keys);
            let starts = mask
                .of(index / heads.queries)
                .into_iter()
                .map(|slot| (slot * keys + key_head) * size);
            let score = |start: usize| {
                query
                    .iter()
                    .zip(&k[start..])
                    .map(|(q, k)| f64::from(q * k))
                    .sum::<f64>()
            };
            let weights: Vec<_> = starts
                .map(|start| {
                    (
                        start / size * value_size,
                        capped(score(start) / (size as f64).sqrt()).exp(),
                    )
                })
                .collect();
            let sink = sinks
                .get(index % heads.queries)
                .map(|sink| f64::from(*sink).exp());
            let total: f64 = weights.iter().map(|(_, weight)| *weight).chain(sink).sum();
            expected.extend((0..value_size).map(|at| {
                weights
                    .iter()
                    .map(|(start, w)| w / total * f64::from(v[start + at]))
                    .sum::<f64>()
            }));
        }
        let cache = [(&k, size), (&v, value_size)].map(|(values, size)| Strided {
            values,
            shape: [slots, keys * size],
            stride: keys * size,
        });
        for with in Instructions::available() {
            for (value, expected) in attend(with, how, &q, cache).iter().zip(&expected) {
                assert!(
                    (f64::from(*value) - expected).abs() < 1e-5,
                    "{with:?} {heads:?}"
                );
            }
        }
    }
}
