//! The probe: how often the draft names the target's own next token along fixed transcripts.

use super::controls::Control;
use super::judge::PROBE_FLOOR;
use super::probed_length::Replays;
use super::prompts::PromptSet;
use super::results::{Probe, ProbeControl, ProbedText, ProbedTree};
use super::statistics::{self, Tally, estimated_share, share};
use super::transcripts::Measured;
use crate::audit::Audit;
use crate::checkpoint::Model;
use crate::error::Result;
use crate::finding::Severity;
use crate::pair::TreeShape;
use crate::runtime::{Draft, Reading, agreement};
use crate::support::progress;

/// The steps, topk and draft tokens that are measured beside the pair's own.
const USUAL_TREES: [[usize; 3]; 8] = [
    [1, 1, 2],
    [2, 1, 3],
    [3, 1, 4],
    [4, 1, 5],
    [5, 1, 6],
    [7, 1, 8],
    [5, 4, 8],
    [4, 4, 16],
];
/// The same for a block draft, whose tree has only a length.
const USUAL_BLOCKS: [usize; 8] = [2, 3, 4, 5, 6, 8, 12, 16];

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
        self.tallies_within(readings, depth, control, usize::MAX)
    }

    /// The same, for no more than the first `tokens` of each answer.
    fn tallies_within<'r>(
        self,
        readings: impl IntoIterator<Item = &'r Reading>,
        depth: usize,
        control: Option<Control>,
        tokens: usize,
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
            for (skipped, (tallies, mut hits)) in tallies.iter_mut().zip(hits).enumerate() {
                hits.truncate(tokens.saturating_sub(skipped));
                tallies.push(Tally::of_guesses(&hits));
            }
        }
        Ok(tallies)
    }
}

impl Probe {
    /// The `replays` are of texts from `set`.
    pub fn measure(
        audit: &Audit,
        replays: &Replays,
        set: &PromptSet,
        reason: String,
    ) -> Result<Self> {
        let Replays {
            draft,
            taps,
            measured,
            readings,
            stop,
        } = *replays;
        let guesser = Guesser { draft, taps };
        let tree = audit.effective_tree();
        let tallies =
            |control| guesser.tallies_within(readings, tree.depth(), control, stop.max_new_tokens);
        let by_depth =
            |tallies: &[Vec<Tally>]| tallies.iter().map(|tallies| share(tallies)).collect();
        let pair = tallies(None)?;
        let mut controls = Vec::new();
        for control in Control::all(guesser.draft) {
            let broken = tallies(Some(*control))?;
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
        let probed = |(Measured { prompt, .. }, tally): (&Measured, &Tally)| ProbedText {
            id: prompt.id.clone(),
            category: prompt.category.clone(),
            positions: tally.steps,
            hits: tally.tokens,
        };
        Ok(Self {
            reason,
            streamed: false,
            transcripts: set.summary(measured.len()),
            positions: pair[0].iter().map(|tally| tally.steps).sum(),
            agreement: estimated_share(&pair[0]),
            agreement_by_depth: by_depth(&pair),
            floor: PROBE_FLOOR,
            acceptance_length: replays.acceptance_length(tree)?,
            greedy_share: Some(replays.greedy_share()),
            other_trees: other_trees(audit, replays)?,
            controls,
            prompts: measured.iter().zip(&pair[0]).map(probed).collect(),
        })
    }
}

fn other_trees(audit: &Audit, replays: &Replays) -> Result<Vec<ProbedTree>> {
    let objection = audit.tree_objections(Severity::Unproven);
    let mut probed = Vec::new();
    let draft = audit.draft.checkpoint.model.as_ref();
    let usual: Vec<[usize; 3]> = match draft.and_then(Model::dflash) {
        Some(block) => {
            let trained = USUAL_BLOCKS
                .into_iter()
                .filter(|size| *size <= block.longest());
            trained.map(|size| [1, 1, size]).collect()
        }
        None => USUAL_TREES.to_vec(),
    };
    let bar = progress::items("other trees", usual.len());
    for [steps, topk, draft_tokens] in usual {
        let tree = TreeShape {
            steps,
            topk,
            draft_tokens,
        };
        if tree != audit.effective_tree() && objection(tree).is_none() {
            let length = replays.acceptance_length(tree)?;
            probed.extend(length.map(|acceptance_length| ProbedTree {
                tree,
                acceptance_length,
            }));
        }
        bar.inc(1);
    }
    Ok(probed)
}
