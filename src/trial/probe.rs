//! The probe: how often the draft names the target's own next token along fixed transcripts.

use super::controls::Control;
use super::judge::PROBE_FLOOR;
use super::prompts::{Prompt, PromptSet};
use super::results::{Probe, ProbeControl, ProbedText};
use super::statistics::{self, Tally, estimated_share, share};
use crate::error::Result;
use crate::runtime::{Draft, Reading, agreement};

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
        let draft = control.map_or_else(
            || Ok(self.draft.clone()),
            |control| control.draft(self.draft),
        )?;
        let mut tallies = vec![Vec::new(); depth];
        for reading in readings {
            let text = &reading.text;
            let mut transcript = reading.transcript(self.taps)?;
            if let Some(control) = control {
                transcript = control.transcript(&transcript, &text.tokens[..text.prompt_length])?;
            }
            let hits = agreement::hits(&draft, reading, &transcript, depth)?;
            tallies
                .iter_mut()
                .zip(hits)
                .for_each(|(tallies, hits)| tallies.push(Tally::of_guesses(&hits)));
        }
        Ok(tallies)
    }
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
                advisory: false,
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
}
