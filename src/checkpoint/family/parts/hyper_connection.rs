//! Hyper-connections, whose tensors are `fn`, `base` and `scale` after a prefix.

use super::config::Config;
use crate::checkpoint::spec::{Axis, Expected, HyperConnectionSpec, axis};
use crate::finding::Finding;

/// Each is run for every token in every sublayer. Published models have 20.
const MOST_ITERATIONS: usize = 1000;

impl Config<'_> {
    /// Around a sublayer: for each stream a weight into it and one out of it, and a matrix among them.
    pub fn hyper_connection(&self, prefix: &str) -> Result<HyperConnectionSpec, Finding> {
        let streams = self.streams()?;
        self.connection(prefix, streams.times(2 + streams.size), 3)
    }

    /// Before a final norm: a weight for each stream.
    pub fn hyper_head(&self, prefix: &str) -> Result<HyperConnectionSpec, Finding> {
        self.connection(prefix, self.streams()?, 1)
    }

    fn streams(&self) -> Result<Axis, Finding> {
        Ok(axis(self.count("hc_mult")?, &["hc_mult"]))
    }

    fn connection(
        &self,
        prefix: &str,
        outputs: Axis,
        scales: usize,
    ) -> Result<HyperConnectionSpec, Finding> {
        let streams = self.streams()?.size;
        let inputs = axis(streams * self.hidden.size, &["hc_mult", "hidden_size"]);
        let tensor =
            |name, axes: &[Axis]| Expected::new(format!("{prefix}{name}"), axes).allowing_zeros();
        let iterations = self.whole_number("hc_sinkhorn_iters");
        if iterations > MOST_ITERATIONS {
            self.cannot_run(format!("an `hc_sinkhorn_iters` above {MOST_ITERATIONS}"));
        }
        Ok(HyperConnectionSpec {
            streams,
            projection: tensor("fn", &[outputs, inputs]),
            bias: tensor("base", &[outputs]),
            scales: tensor("scale", &[axis(scales, &[])]),
            norm_epsilon: self.norm(prefix.to_owned(), inputs)?.epsilon,
            epsilon: self.number("hc_eps").unwrap_or(0.0) as f32,
            sinkhorn_iterations: iterations.max(1),
        })
    }
}
