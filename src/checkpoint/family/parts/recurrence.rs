//! The convolution and recurrence of Gated DeltaNet and Mamba-2.

use super::layer::Layer;
use crate::checkpoint::spec::{Expected, RecurrenceSpec, RecurrentHeads, axis};
use crate::finding::Finding;

/// The config keys that count the key heads, give their size, and do the same for the value heads.
pub type HeadKeys = &'static [&'static str; 4];

impl Layer<'_> {
    /// With no bias in its convolution. `module` is what its names begin with in the layer.
    pub fn recurrence(
        &self,
        module: &str,
        head_keys: HeadKeys,
        kernel_key: &'static [&'static str; 1],
    ) -> Result<RecurrenceSpec, Finding> {
        let config = self.config;
        let [keys, key_size, values, value_size] = head_keys.map(|key| config.count(key));
        let heads = RecurrentHeads {
            keys: keys?,
            key_size: key_size?,
            values: values?,
            value_size: value_size?,
        };
        if !heads.values.is_multiple_of(heads.keys) {
            let fault = format!(
                "is {}, which does not divide {} value heads",
                heads.keys, heads.values
            );
            let expected = "the number of key heads in the weights";
            return Err(config.sizes.bad_value(head_keys[0], &fault, expected));
        }
        let kernel = self.size(kernel_key)?;
        let tensor = |name, axes: &[_]| Expected::new(self.name(&format!("{module}{name}")), axes);
        let channels = axis(heads.conv_channels(), head_keys);
        let each_head = [axis(heads.values, &head_keys[2..3])];
        Ok(RecurrenceSpec {
            heads,
            conv_kernel: kernel.size,
            conv: tensor("conv1d.weight", &[channels, axis(1, &[]), kernel]),
            conv_bias: None,
            a_log: tensor("A_log", &each_head).allowing_zeros(),
            dt_bias: tensor("dt_bias", &each_head).allowing_zeros(),
        })
    }
}
