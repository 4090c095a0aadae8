//! The probe: how often the draft names the target's own next token along fixed transcripts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::controls::Control;
use super::judge::PROBE_FLOOR;
use super::prompts::{Prompt, PromptSet};
use super::results::PromptSummary;
use super::statistics::{self, Estimate, Tally};
use crate::error::Result;
use crate::runtime::{Draft, Reading, agreement};

/// The target read fixed transcripts, one layer at a time, and wrote nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probe {
    /// Why this was a probe.
    pub reason: String,
    pub transcripts: PromptSummary,
    /// Tokens of the answers, at each of which the draft guessed.
    pub positions: usize,
    /// The share of first guesses that were the target's own next token. Absent with too little text.
    pub agreement: Option<Estimate>,
    /// The same for each depth from 1, with the draft given the text's tokens on the way.
    pub agreement_by_depth: Vec<f64>,
    /// The lowest agreement that passes.
    pub floor: f64,
    pub controls: Vec<ProbeControl>,
    pub prompts: Vec<ProbedText>,
}

/// The probe of a pair that was broken on purpose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProbeControl {
    pub name: String,
    pub agreement: Estimate,
    pub agreement_by_depth: Vec<f64>,
    /// The pair's agreement less this one's, paired by transcript.
    pub difference: Estimate,
}

/// What one transcript gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProbedText {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    pub positions: usize,
    /// First guesses that were right.
    pub hits: usize,
}

/// A draft, and the states that it is given.
#[derive(Clone, Copy)]
pub struct Guesser<'a> {
    pub draft: &'a Draft,
    pub taps: &'a [usize],
}

impl Guesser<'_> {
    /// For each depth, a tally for each text.
    pub fn tallies<'r>(
        self,
        readings: impl IntoIterator<Item = &'r Reading>,
        depth: usize,
        control: Option<Control>,
    ) -> Result<Vec<Vec<Tally>>> {
        let draft = control.map_or_else(|| self.draft.clone(), |control| control.draft(self.draft));
        let mut tallies = vec![Vec::new(); depth];
        for reading in readings {
            let (text, mut transcript) = (&reading.text, reading.transcript(self.taps)?);
            if let Some(control) = control {
                transcript = control.transcript(&transcript, &text.tokens[..text.prompt_length])?;
            }
            let hits = agreement::hits(&draft, reading, &transcript, depth)?;
            (tallies.iter_mut().zip(hits))
                .for_each(|(tallies, hits)| tallies.push(Tally::of_guesses(&hits)));
        }
        Ok(tallies)
    }
}

/// The share of all the guesses that were right.
pub fn share(tallies: &[Tally]) -> f64 {
    let (guesses, hits) = (tallies.iter()).fold((0, 0), |(guesses, hits), t| {
        (guesses + t.steps, hits + t.tokens)
    });
    statistics::rounded(hits as f64 / guesses.max(1) as f64)
}

fn estimated_share(tallies: &[Tally]) -> Option<Estimate> {
    statistics::pooled(tallies).map(|share| Estimate {
        low: share.low.max(0.0),
        high: share.high.min(1.0),
        ..share
    })
}

impl Probe {
    /// `readings` are of `prompts`, which are from `set`.
    pub fn measure(
        guesser: Guesser,
        depth: usize,
        (set, prompts): (&PromptSet, &[&Prompt]),
        readings: &[Reading],
        reason: String,
    ) -> Result<Self> {
        let by_depth =
            |tallies: &[Vec<Tally>]| tallies.iter().map(|tallies| share(tallies)).collect();
        let pair = guesser.tallies(readings, depth, None)?;
        let mut controls = Vec::new();
        for control in Control::all(guesser.draft) {
            let broken = guesser.tallies(readings, depth, Some(*control))?;
            let figures = estimated_share(&broken[0])
                .zip(statistics::paired_difference(&pair[0], &broken[0]));
            controls.extend(figures.map(|(agreement, difference)| ProbeControl {
                name: control.name(),
                agreement,
                agreement_by_depth: by_depth(&broken),
                difference,
            }));
        }
        let probed = |(prompt, tally): (&&Prompt, &Tally)| ProbedText {
            id: prompt.id.clone(),
            category: prompt.category.clone(),
            positions: tally.steps,
            hits: tally.tokens,
        };
        Ok(Self {
            reason,
            transcripts: set.summary(prompts.len()),
            positions: pair[0].iter().map(|tally| tally.steps).sum(),
            agreement: estimated_share(&pair[0]),
            agreement_by_depth: by_depth(&pair),
            floor: PROBE_FLOOR,
            controls,
            prompts: prompts.iter().zip(&pair[0]).map(probed).collect(),
        })
    }

    pub fn tallies(&self) -> Vec<Tally> {
        let tally = |text: &ProbedText| Tally {
            steps: text.positions,
            tokens: text.hits,
        };
        self.prompts.iter().map(tally).collect()
    }
}
