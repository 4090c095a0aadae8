//! The facts about one pair, and what follows from them.

use super::checkpoint_cache::CheckpointCache;
use super::opened::Opened;
use super::resolve;
use super::resolved_pair::ResolvedPair;
use crate::checkpoint::samples::Samples;
use crate::checkpoint::{Claim, Kind, Model};
use crate::engine::{Effective, Models, Release, is_alias};
use crate::error::Result;
use crate::pair::{Method, Pair, Reference, TreeShape};
use crate::provenance::drift::{self, Drift};
use crate::provenance::lineage::{self, Kinship};
use crate::rules::Subject;
use crate::source::{Hub, Origin};
use crate::support::threads;

pub struct Audit {
    pub pair: Pair,
    pub target: Opened,
    /// The target again while speculation is off.
    pub draft: Opened,
    /// What the pair's newest record holds, once the two have been compared.
    pub recorded: Option<ResolvedPair>,
    converted_from: Option<Opened>,
    lineage: Vec<(Claim, Kinship)>,
    samples: Samples,
    drifts: Vec<Drift>,
}

impl Audit {
    pub fn gather(hub: &Hub, pair: Pair) -> Result<Self> {
        Self::gather_from(&CheckpointCache::new(hub), pair)
    }

    pub fn gather_from(checkpoints: &CheckpointCache, mut pair: Pair) -> Result<Self> {
        let hub = checkpoints.hub;
        let (target, draft) = resolve::open(checkpoints, &mut pair)?;
        let ours = &target.checkpoint;
        let theirs = &draft.checkpoint;
        // The card of an ordinary model names its own parent, not a target.
        let needs_a_source =
            theirs.model.as_ref().is_none_or(Model::is_head) && theirs.origin != ours.origin;
        let (samples, lineage) = checkpoints.compared(&pair, theirs, || {
            let (samples, lineage) = threads::both(
                || Samples::read((&target.source, ours), (&draft.source, theirs)),
                || needs_a_source.then(|| lineage::relate(hub, &target.source, ours, theirs)),
            );
            Ok((samples, lineage.transpose()?.unwrap_or_default()))
        })?;
        Ok(Self {
            converted_from: resolve::source_of(checkpoints, theirs),
            lineage,
            samples,
            recorded: None,
            drifts: Vec::new(),
            pair,
            target,
            draft,
        })
    }

    /// Notes how each side that follows a branch has changed since it was recorded.
    pub fn compare_with(&mut self, hub: &Hub, recorded: &ResolvedPair) -> Result<()> {
        self.recorded = Some(recorded.clone());
        let sides = [
            (
                Some(&self.pair.target),
                &self.target,
                Some(&recorded.target),
            ),
            (
                self.pair.draft.as_ref(),
                &self.draft,
                recorded.draft.as_ref(),
            ),
        ];
        for (reference, side, recorded) in sides {
            if let (Some(Origin::Hub { repo, commit }), Origin::Hub { repo: now, .. }) =
                (recorded.map(|entry| &entry.origin), &side.source.origin)
                && repo == now
                && reference.is_some_and(Reference::follows_a_branch)
            {
                self.drifts
                    .extend(drift::since(hub, &side.source, &side.checkpoint, commit)?);
            }
        }
        Ok(())
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            pair: &self.pair,
            target: &self.target.checkpoint,
            draft: &self.draft.checkpoint,
            converted_from: self.converted_from.as_ref().map(|own| &own.checkpoint),
            lineage: &self.lineage,
            samples: &self.samples,
            drifts: &self.drifts,
        }
    }

    /// The declared method, or else the one that the tensors show.
    pub fn method(&self) -> Option<Method> {
        let shown = self.draft.checkpoint.model.as_ref().map(Model::method);
        let is_alias =
            |declared: &Method| shown.is_some_and(|shown| is_alias(&self.pair, *declared, shown));
        self.pair
            .intent
            .method
            .filter(|declared| !is_alias(declared))
            .or(shown)
    }

    /// What the named engine will use, if we know that engine and both layouts.
    pub fn on_the_engine(&self) -> Option<Effective> {
        self.on(&Release::named_by(&self.pair)?)
    }

    pub fn on(&self, release: &Release) -> Option<Effective> {
        let models = Models::new(&self.pair, &self.target.checkpoint, &self.draft.checkpoint)?;
        release
            .loads(models.target_files)
            .then(|| release.effective(models))
    }

    pub fn effective_tree(&self) -> TreeShape {
        self.effective_tree_of(&self.pair)
    }

    /// For the same models under other settings.
    pub(super) fn effective_tree_of(&self, pair: &Pair) -> TreeShape {
        let declared = pair.intent.tree;
        let models = Models::new(pair, &self.target.checkpoint, &self.draft.checkpoint);
        let on_the_engine = Release::named_by(pair)
            .filter(|release| release.loads(&self.target.checkpoint))
            .zip(models)
            .and_then(|(release, models)| release.effective(models).tree);
        match self
            .draft
            .checkpoint
            .model
            .as_ref()
            .map(|model| &model.kind)
        {
            Some(Kind::Compiled(bundle)) => bundle.tree,
            Some(Kind::Dflash(dflash)) => on_the_engine.unwrap_or(dflash.tree(declared)),
            _ => on_the_engine.unwrap_or(declared.shape().effective()),
        }
    }

    /// The target layers whose inputs the draft was trained on; none if it reads the last alone.
    pub fn taps(&self) -> Vec<i64> {
        let head = self
            .draft
            .checkpoint
            .model
            .as_ref()
            .and_then(Model::tap_head);
        let both = head.zip(self.target.checkpoint.model.as_ref());
        both.map_or_else(Vec::new, |(head, target)| head.taps(target.layers))
    }
}
