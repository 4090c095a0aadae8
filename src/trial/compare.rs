//! Two trials on the same prompts, side by side.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::results::{Mode, Probe, PromptResult, Trial};
use super::statistics::{Estimate, Tally, paired_difference};
use crate::finding::{Code, Finding};
use crate::pair::{ModeName, ModeTable};

const PROBE: &str = "probe";

/// How one mode's acceptance length, or a probe's agreement, differs from that of an earlier trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// The number of the record with the earlier trial.
    pub record: usize,
    #[serde(flatten)]
    pub mode: ModeName,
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
    /// One for each mode that both ran. There are none unless the prompts and lengths are the same,
    /// and both were live or neither.
    pub fn all(record: usize, before: &Trial, after: &Trial) -> Vec<Self> {
        let inputs = |trial: &Trial| {
            let prompts = trial.prompt_set.digest.clone();
            (prompts, trial.max_new_tokens, trial.is_live())
        };
        let of_mode = |new: &Mode| {
            Self::of(
                record,
                before.modes.iter().find(|old| old.name == new.name)?,
                new,
                after.is_live(),
            )
        };
        if inputs(before) != inputs(after) {
            return Vec::new();
        }
        let probes = before.probe.as_ref().zip(after.probe.as_ref());
        let of_probes = probes.and_then(|(before, after)| Self::of_probes(record, before, after));
        after
            .modes
            .iter()
            .filter_map(of_mode)
            .chain(of_probes)
            .collect()
    }

    fn of_probes(record: usize, before: &Probe, after: &Probe) -> Option<Self> {
        let texts = |probe: &Probe| (probe.transcripts.digest.clone(), probe.prompts.len());
        if texts(before) != texts(after) {
            return None;
        }
        Some(Self {
            record,
            mode: ModeName {
                sampling: PROBE.to_owned(),
                ..ModeTable::default().name()
            },
            before: before.agreement?,
            after: after.agreement?,
            difference: paired_difference(&after.tallies(), &before.tallies())?,
            prompts: after.prompts.len(),
            other_outputs: 0,
        })
    }

    pub fn is_of_probes(&self) -> bool {
        self.mode.sampling == PROBE
    }

    /// What the figures are of.
    pub fn subject(&self) -> String {
        if self.is_of_probes() {
            "the probe's agreement".to_owned()
        } else {
            format!("the acceptance length ({})", self.mode)
        }
    }

    /// Why two trials gave none.
    pub fn why_none(before: Option<&Trial>, after: &Trial) -> &'static str {
        match before.map(|before| (before.probe.is_some(), after.probe.is_some())) {
            None => "the record has no measurement",
            Some(_) if before.map(Trial::is_live) != Some(after.is_live()) => {
                "one trial was live, and the other on the embedded runtime"
            }
            Some((false, true)) => "the record is of generation, and this run was a probe",
            Some(_)
                if before
                    .is_some_and(|before| before.prompt_set.digest != after.prompt_set.digest) =>
            {
                "the prompts are not the record's"
            }
            Some(_)
                if before.is_some_and(|before| before.max_new_tokens != after.max_new_tokens) =>
            {
                "the number of new tokens is not the record's"
            }
            Some(_) => "too few prompts count in both trials",
        }
    }

    fn of(record: usize, before: &Mode, after: &Mode, is_live: bool) -> Option<Self> {
        // Ids may repeat, and a tokenizer may make one prompt of two, so they are matched in order.
        // Where none was dropped, their places are enough, whatever ids a record has kept.
        let is_whole = before.prompts.len() == after.prompts.len();
        let mut earlier = before.prompts.iter();
        let matched = after.prompts.iter().filter_map(|new| {
            let mut ahead = earlier.clone();
            let old = ahead.find(|old| is_whole || old.id == new.id)?;
            earlier = ahead;
            Some((old, new))
        });
        let both: Vec<_> = matched
            .filter(|(old, new)| old.counted.steps > 0 && new.counted.steps > 0)
            .collect();
        // A live trial of format 1 cut its last step at the token limit, so the other's is cut too.
        let is_cut = |mode: &Mode| {
            mode.prompts
                .iter()
                .all(|p| p.counted.tokens < p.output_tokens)
        };
        let cuts = is_live && (is_cut(before) || is_cut(after));
        let tally = |prompt: &PromptResult| {
            if cuts {
                Tally {
                    tokens: prompt
                        .counted
                        .tokens
                        .min(prompt.output_tokens.saturating_sub(1)),
                    ..prompt.counted
                }
            } else {
                prompt.counted
            }
        };
        let (old, new): (Vec<Tally>, Vec<Tally>) = both
            .iter()
            .map(|(old, new)| (tally(old), tally(new)))
            .unzip();
        let differing = both
            .iter()
            .filter(|(old, new)| old.output_digest != new.output_digest);
        Some(Self {
            record,
            mode: after.name.clone(),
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
            "{} fell from {:.2} in record {record} to {:.2}: a \
             difference of {}, which is beyond the noise across {} prompts",
            self.subject(),
            self.before.mean,
            self.after.mean,
            self.difference,
            self.prompts
        );
        self.is_a_drop()
            .then(|| Finding::new(Code::Drop, message, help))
    }
}
