//! Two trials on the same prompts, side by side.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::results::{Mode, Trial};
use super::statistics::{Estimate, Tally, paired_difference};
use crate::finding::{Code, Finding};

/// How one mode's acceptance length differs from that of an earlier trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// The number of the record with the earlier trial.
    pub record: usize,
    pub sampling: String,
    pub batch_size: usize,
    pub before: Estimate,
    pub after: Estimate,
    /// After less before, paired by prompt.
    pub difference: Estimate,
    /// Those that count in both trials.
    pub prompts: usize,
    /// Those on which the output itself differs.
    pub other_outputs: usize,
}

impl Comparison {
    /// One for each mode that both ran. There are none unless the prompts and lengths are the same.
    pub fn all(record: usize, before: &Trial, after: &Trial) -> Vec<Self> {
        let inputs = |trial: &Trial| (trial.prompt_set.digest.clone(), trial.max_new_tokens);
        let of_mode = |new: &Mode| {
            let is_same =
                |old: &&Mode| (&old.sampling, old.batch_size) == (&new.sampling, new.batch_size);
            Self::of(record, before.modes.iter().find(is_same)?, new)
        };
        let modes = after
            .modes
            .iter()
            .filter(|_| inputs(before) == inputs(after));
        modes.filter_map(of_mode).collect()
    }

    fn of(record: usize, before: &Mode, after: &Mode) -> Option<Self> {
        // Ids may repeat, and a tokenizer may make one prompt of two, so they are matched in order.
        let mut earlier = before.prompts.iter();
        let matched = after.prompts.iter().filter_map(|new| {
            let mut ahead = earlier.clone();
            let old = ahead.find(|old| old.id == new.id)?;
            earlier = ahead;
            Some((old, new))
        });
        let both: Vec<_> = matched
            .filter(|(old, new)| old.counted.steps > 0 && new.counted.steps > 0)
            .collect();
        let (old, new): (Vec<Tally>, Vec<Tally>) = both
            .iter()
            .map(|(old, new)| (old.counted, new.counted))
            .unzip();
        let differing = both
            .iter()
            .filter(|(old, new)| old.output_digest != new.output_digest);
        Some(Self {
            record,
            sampling: after.sampling.clone(),
            batch_size: after.batch_size,
            before: before.acceptance_length?,
            after: after.acceptance_length?,
            difference: paired_difference(&new, &old)?,
            prompts: both.len(),
            other_outputs: differing.count(),
        })
    }

    /// Whether the whole interval of the difference is below zero.
    pub fn is_a_drop(&self) -> bool {
        self.difference.high < 0.0
    }

    pub fn as_finding(&self, help: &str) -> Option<Finding> {
        let record = self.record;
        let message = format!(
            "the acceptance length ({}, batch {}) fell from {:.2} in record {record} to {:.2}: a \
             difference of {}, which is beyond the noise across {} prompts",
            self.sampling,
            self.batch_size,
            self.before.mean,
            self.after.mean,
            self.difference,
            self.prompts
        );
        self.is_a_drop()
            .then(|| Finding::new(Code::Drop, message, help))
    }
}
