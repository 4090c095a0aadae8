//! Gathers the facts about a pair that the rules need: headers and small files, no weights.

mod deployment;

pub use deployment::{Deployment, ModelEntry};

use crate::checkpoint::lineage::{self, Kinship};
use crate::checkpoint::{Checkpoint, Claim, Model};
use crate::error::Result;
use crate::finding::Side;
use crate::pair::{Method, Pair, Reference, TreeShape};
use crate::rules::Subject;
use crate::source::{Hub, Source};
use crate::support::threads;

/// One side of a pair: where its files are, and what they say.
pub struct Opened {
    pub source: Source,
    pub checkpoint: Checkpoint,
}

pub struct Audit {
    pub pair: Pair,
    pub target: Opened,
    pub draft: Opened,
    lineage: Vec<(Claim, Kinship)>,
}

impl Opened {
    pub fn new(hub: &Hub, side: Side, reference: &Reference) -> Result<Self> {
        let source = hub.open(reference)?;
        let checkpoint = Checkpoint::read(side, &source)?;
        Ok(Self { source, checkpoint })
    }
}

impl Audit {
    pub fn gather(hub: &Hub, pair: Pair) -> Result<Self> {
        let (target, draft) = threads::both(
            || Opened::new(hub, Side::Target, &pair.target),
            || Opened::new(hub, Side::Draft, &pair.draft),
        );
        let (target, draft) = (target?, draft?);
        // The card of an ordinary model names its own parent, not a target.
        let lineage = match draft.checkpoint.model.as_ref().is_none_or(Model::is_head) {
            true => lineage::relate(hub, &target.source, &target.checkpoint, &draft.checkpoint)?,
            false => Vec::new(),
        };
        Ok(Self {
            pair,
            target,
            draft,
            lineage,
        })
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            pair: &self.pair,
            target: &self.target.checkpoint,
            draft: &self.draft.checkpoint,
            lineage: &self.lineage,
        }
    }

    /// The declared method, or else the one that the tensors show.
    pub fn method(&self) -> Option<Method> {
        let shown = self.draft.checkpoint.model.as_ref().map(Model::method);
        self.pair.intent.method.or(shown)
    }

    pub fn effective_tree(&self) -> TreeShape {
        self.pair.intent.tree.shape().effective()
    }

    /// The target layers whose inputs an EAGLE3 head reads; none for another draft.
    pub fn taps(&self) -> Vec<i64> {
        let head = self.draft.checkpoint.model.as_ref().and_then(Model::eagle3);
        let both = head.zip(self.target.checkpoint.model.as_ref());
        both.map_or_else(Vec::new, |(head, target)| head.taps(target.layers))
    }
}
