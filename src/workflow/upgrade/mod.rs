//! An upgrade: what would change, then acceptance again beside the old record, then the writing.

mod request;

pub use request::{Request, pinned};

use super::deployment::with_those_behind;
use super::inputs::{self, Repeat, pair_from};
use super::lapse;
use super::terms::Terms;
use crate::audit::{Audit, CheckpointCache, ModelEntry};
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::outcome::Outcome;
use crate::pair::{PairFile, edit};
use crate::record::artifacts::Artifacts;
use crate::record::changes::{self, Change};
use crate::record::{Ledger, Locked, Record, settings};

const ACTION: &str = "upgrade";

/// The pair as the upgrade would leave it, audited and not yet run.
pub struct Proposal {
    /// The newest record; or, where speculation comes back on, the last that had it.
    pub baseline: Record,
    /// The newest record with a trial, so that a static or disabled one hides no drop.
    measured: Option<Record>,
    pub changes: Vec<Change>,
    pair_bytes: Vec<u8>,
    audit: Audit,
}

pub struct Upgraded {
    pub baseline: usize,
    pub changes: Vec<Change>,
    pub outcome: Outcome,
    /// Absent unless it passed and was no dry run.
    pub locked: Option<Locked>,
    pub dry_run: bool,
}

impl Proposal {
    pub fn new(checkpoints: &CheckpointCache, ledger: &Ledger, request: &Request) -> Result<Self> {
        let file = &ledger.file;
        let folder = &ledger.folder;
        let present = ledger.require_pair_file()?;
        let mut settings = PairFile::parse(file, present)?;
        let newest = &ledger.history.get(None)?.record;
        let pair_with = |settings: &PairFile| {
            let bytes = edit::rewrite(file, present, settings)?;
            pair_from(file, &bytes).map(|pair| (pair, bytes))
        };
        // A tree that the engine chose is where one changed setting starts from.
        if let Some(tree) = newest
            .deployment
            .tree
            .filter(|tree| tree.declared.is_empty())
            && let Some(engine) = &settings.engine
            && request
                .overrides
                .engine
                .iter()
                .all(|new| new.name.eq_ignore_ascii_case(&engine.name))
            && !request.overrides.tree.is_empty()
            && settings::as_recorded(&settings, None).tree.is_empty()
        {
            settings.tree = settings.tree.or(tree.effective);
        }
        let mut settings = request.applied_to(settings, checkpoints, folder)?;
        request.keep_the_image_in_step(&mut settings, &newest.pair_file)?;
        let pinning = request::pinning(&pair_with(&settings)?.0);
        let mut settings = pinning.applied_to(settings, checkpoints, folder)?;

        let (pair, pair_bytes) = pair_with(&settings)?;
        let alike = |record: &Record| !pair.speculates() || record.deployment.draft.is_some();
        let baseline = ledger.history.last_with(alike).unwrap_or(newest).clone();
        let mut proposal = Self {
            audit: inputs::audit(checkpoints, pair, ledger.history.newest())?,
            changes: Vec::new(),
            measured: ledger
                .history
                .last_with(|record| record.trial.is_some())
                .cloned(),
            baseline,
            pair_bytes,
        };
        proposal.compare(checkpoints, ledger)?;
        let pair = &proposal.audit.pair;
        let deployment = proposal.audit.deployment_with_files()?;
        if request.evidence.is_none()
            && lapse::evidence(&ledger.history, pair, &deployment).is_some()
        {
            settings.evidence = None;
            (proposal.audit.pair, proposal.pair_bytes) = pair_with(&settings)?;
            proposal.compare(checkpoints, ledger)?;
        }
        Ok(proposal)
    }

    /// A tree and a checkpoint that change together cannot be told apart in one measurement, even
    /// if static records lie between the two changes.
    pub fn require_one_experiment(&self, will_run: bool) -> Result<()> {
        let proposed = self.audit.deployment_with_files()?;
        let measured = self.measured.iter().filter(|_| will_run);
        for old in [&self.baseline].into_iter().chain(measured) {
            if self.has_another_tree_than(old) && !old.deployment.has_the_models_of(&proposed) {
                let message = format!(
                    "both the tree and a checkpoint differ from record {}, which is two experiments",
                    old.number
                );
                return Err(Error::input(message)
                    .help("measure one change and then the other, or go on with --together"));
            }
        }
        Ok(())
    }

    /// With no `repeat`, nothing is run.
    pub fn carry_out(
        self,
        checkpoints: &CheckpointCache,
        ledger: &mut Ledger,
        repeat: Option<Repeat>,
        terms: &Terms,
        dry_run: bool,
    ) -> Result<Upgraded> {
        let pair = &self.audit.pair;
        let old = &self.baseline;
        let measured = self.measured.as_ref().unwrap_or(old);
        let repeat = repeat.filter(|_| pair.speculates());
        let plan = repeat.map(|plan| plan(pair, measured)).transpose()?;
        let outcome = terms.judge(checkpoints, ledger, &self.audit, plan.as_ref())?;

        let mut locked = None;
        if outcome.verdict == Verdict::Pass && !dry_run {
            let record = terms.record(ACTION, ledger, &self.audit, plan.as_ref(), &outcome)?;
            let is_in_the_file = ledger.pair_bytes.as_ref() == Some(&self.pair_bytes);
            locked = Some(
                if is_in_the_file && ledger.history.get(None)?.record.covers(&record) {
                    ledger.unchanged()?
                } else {
                    let present = PairFile::parse(&ledger.file, ledger.require_pair_file()?)?;
                    if settings::loses_local_values(&present, &pair.intent) {
                        ledger.set_aside()?;
                    }
                    ledger.commit(record, Some(&self.pair_bytes))?
                },
            );
        }
        Ok(Upgraded {
            baseline: old.number,
            changes: self.changes,
            dry_run,
            outcome,
            locked: locked.map(|locked| with_those_behind(&ledger.file, locked)),
        })
    }

    fn compare(&mut self, checkpoints: &CheckpointCache, ledger: &Ledger) -> Result<()> {
        let outcome = Outcome::evaluate_with_files(&self.audit, None, false)?;
        let artifacts = Artifacts {
            pair_folder: &ledger.folder,
        };
        let proposed = Record::new(ACTION, &self.audit.pair, &outcome);
        let newest = ledger.history.get(None)?;
        let contents =
            |model: &ModelEntry, name: &str| artifacts.read_or_fetch(checkpoints, model, name);
        self.changes = changes::between(&self.baseline, &proposed, &contents);
        if self.baseline.number != newest.record.number {
            self.changes
                .extend(changes::of_speculation(&newest.record, &proposed));
        }
        Ok(())
    }

    fn has_another_tree_than(&self, record: &Record) -> bool {
        let old = record.deployment.tree;
        self.audit.pair.speculates()
            && old.is_some_and(|old| old.effective != self.audit.effective_tree())
    }
}
