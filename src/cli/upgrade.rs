use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::flags::{Recording, Settings, Strictness, Testing};
use super::selection::{self, reference};
use crate::audit::CheckpointCache;
use crate::error::{Error, Result};
use crate::finding::Code;
use crate::pair::{Evidence, Pair};
use crate::record::{self, Ledger, Record};
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::workflow::Repeat;
use crate::workflow::upgrade::{Proposal, Request};

/// Try a new target, draft, engine release or tree, and record it if it passes
#[derive(Args)]
#[command(
    after_help = "With no flag, it takes what was changed by hand in the pair file or a model's folder.

Examples:
  draftlock upgrade chat --draft ./drafts/retrained --dry-run
  draftlock upgrade chat --engine sglang@0.5.13
  draftlock upgrade chat --disable --reason 'slower than no draft at batch 64'"
)]
pub struct Upgrade {
    /// A pair's folder, its pair.toml or its name [default: the only pair under pairs/]
    pair: Option<PathBuf>,
    /// A folder, owner/name, owner/name@revision or a hub URL
    #[arg(long, value_name = "REF")]
    target: Option<String>,
    /// The new draft, given as the target is
    #[arg(long, value_name = "REF")]
    draft: Option<String>,
    /// The container image that the engine is to run in [default: the present one, with the tag of
    /// any new release]
    #[arg(long, value_name = "IMAGE", value_parser = NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// The publisher's statement for the new pair; the old one lapses when weights change
    #[arg(long, value_name = "URL")]
    evidence: Option<Evidence>,
    /// Turn speculation off, and serve the target alone
    #[arg(long, requires = "reason", conflicts_with_all = ["enable", "draft"])]
    disable: bool,
    /// Turn speculation on again
    #[arg(long)]
    enable: bool,
    /// Add a finding's code to the pair file's [[allow]]; may be repeated
    #[arg(long, value_name = "CODE", requires = "reason")]
    allow: Vec<String>,
    /// Go on although both the tree and a checkpoint change
    #[arg(long)]
    together: bool,
    /// Do everything but write
    #[arg(long)]
    dry_run: bool,
    /// Run nothing, and say so in the record
    #[arg(long = "static", conflicts_with = "server")]
    is_static: bool,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    strictness: Strictness,
}

impl Upgrade {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let (about, file) = selection::the_one(self.pair.as_deref())?;
        let result = self.upgrade(hub, &file, reporter);
        reporter.add(Some(&about), result);
        Ok(())
    }

    fn upgrade(&self, hub: &Hub, file: &Path, reporter: &mut Reporter) -> Result<Event> {
        let request = self.request()?;
        let mut ledger = if self.dry_run {
            Ledger::look_at(file)?
        } else {
            Ledger::open(file)?
        };
        if ledger
            .history
            .newest()
            .is_some_and(|newest| record::is_unfinished(file, newest))
        {
            let message = "an upgrade or restore of this pair is still running, or was cut short";
            return Err(Error::input(message).help("`draftlock lock` finishes it"));
        }
        let checkpoints = CheckpointCache::new(hub);
        let proposal = Proposal::new(&checkpoints, &ledger, &request)?;
        reporter.announce(proposal.baseline.number, &proposal.changes);
        if !self.together {
            proposal.require_one_experiment(!self.is_static)?;
        }
        let plan = |pair: &Pair, record: &Record| self.testing.plan_like(pair, record);
        let repeat: Option<Repeat> = (!self.is_static).then_some(&plan);
        let terms = self.recording.terms(&self.strictness, &self.allow);
        let upgraded =
            proposal.carry_out(&checkpoints, &mut ledger, repeat, &terms, self.dry_run)?;
        Ok(Event::Upgraded(Box::new(upgraded)))
    }

    fn request(&self) -> Result<Request> {
        if let Some(typed) = self.allow.iter().find(|code| Code::parse(code).is_none()) {
            let likely = Code::nearest(typed).map(|code| format!("did you mean `{code}`?"));
            let help = likely.unwrap_or("`draftlock explain` gives them all".to_owned());
            return Err(Error::input(format!("--allow: there is no code `{typed}`")).help(help));
        }
        let model = |flag, text: &Option<String>| {
            text.as_ref().map(|text| reference(flag, text)).transpose()
        };
        Ok(Request {
            target: model("--target", &self.target)?,
            draft: model("--draft", &self.draft)?,
            overrides: self.settings.overrides(),
            image: self.image.clone(),
            evidence: self.evidence.clone(),
            allow: self.allow.clone(),
            // A new draft is meant to be used.
            speculate: (self.disable || self.enable || self.draft.is_some())
                .then_some(!self.disable),
            reason: self.recording.reason.clone(),
        })
    }
}
