//! What llama.cpp makes of a pair.

use super::flags::{CONTEXT, LENGTH};
use super::types::spelling;
use crate::checkpoint::{Checkpoint, Names};
use crate::engine::Release;
use crate::engine::effective::{BySide, Effective, side_if};
use crate::engine::models::{Models, revision_of};
use crate::pair::{Pair, TreeShape};

pub fn effective(release: &Release, models: Models) -> Effective {
    let Models { pair, draft, .. } = models;
    let steps = length(release, pair);
    // It shortens a block to what the draft was trained on.
    let steps = draft
        .dflash()
        .map_or(steps, |own| steps.min(own.longest().saturating_sub(1)));
    let ships = |tensor| !draft.is_head() || models.draft_ships(tensor);
    let context = CONTEXT.number(&release.flags).filter(|length| *length > 0);
    Effective {
        release: release.applied(),
        method: spelling(draft.method()).to_owned(),
        worker: release.workers().to_owned(),
        tree: Some(TreeShape {
            steps,
            topk: 1,
            draft_tokens: steps.saturating_add(1),
        }),
        taps: draft
            .tap_head()
            .map_or_else(Vec::new, |head| head.taps(models.target.layers)),
        // Between its products, whatever the weights are stored in.
        dtype: BySide {
            target: "float32".to_owned(),
            draft: "float32".to_owned(),
        },
        context_length: context.or(models.target.max_positions),
        quantisation: BySide {
            target: quantisation(models.target_files),
            draft: quantisation(models.draft_files),
        },
        revision: BySide {
            target: revision_of(pair.served_target()),
            draft: revision_of(models.draft_reference()),
        },
        embedding: side_if(ships(&draft.names.embedding())),
        head: side_if(ships(Names::HEAD)),
        tokenizer: "target".to_owned(),
    }
}

fn quantisation(checkpoint: &Checkpoint) -> Option<String> {
    Some(checkpoint.gguf.as_ref()?.quantisation?.to_owned())
}

/// The most tokens in a draft.
pub fn length(release: &Release, pair: &Pair) -> usize {
    let tree = pair.intent.tree;
    let declared = tree
        .steps
        .or(tree.draft_tokens.map(|own| own.saturating_sub(1)));
    (LENGTH.number(&release.flags).or(declared)).unwrap_or_else(|| default_length(release))
}

fn default_length(release: &Release) -> usize {
    let mut lengths = release.names("length").into_iter();
    lengths.find_map(|own| own.parse().ok()).unwrap_or(0)
}
