use clap::Args;

use super::flags::{Strictness, Testing};
use super::selection::{self, PairFiles, Selected};
use crate::error::Result;
use crate::pair::Pair;
use crate::record::Record;
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::workflow::verify::Gate;

/// The gate: check that each pair is still what its newest record says
#[derive(Args)]
#[command(mut_arg("server", |server| server.requires("rerun")))]
#[command(after_help = "Examples:
  draftlock verify
  draftlock verify --rerun --format github --report sarif=draftlock.sarif")]
pub struct Verify {
    #[command(flatten)]
    files: PairFiles,
    /// Measure again, and fail on a drop beyond the noise across prompts
    #[arg(long)]
    rerun: bool,
    /// Accept a record of the audit alone
    #[arg(long = "static")]
    is_static: bool,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    strictness: Strictness,
}

impl Verify {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let plan = |pair: &Pair, record: &Record| self.testing.plan_like(pair, record);
        let gate = Gate {
            hub,
            accepts_static: self.is_static,
            deny_warnings: self.strictness.deny_warnings,
            rerun: self.rerun.then_some(&plan),
        };
        let selected = self.files.select(selection::load)?;
        let readable = selected
            .iter()
            .filter_map(|s| s.about.file.as_deref().zip(s.pair.as_ref().ok()));
        let mut results = gate.verify_all(&readable.collect::<Vec<_>>()).into_iter();
        for Selected { about, pair } in selected {
            let result =
                pair.and_then(|_| results.next().expect("each readable pair has a result"));
            reporter.add(
                Some(&about),
                result.map(|verified| Event::Verified(Box::new(verified))),
            );
        }
        Ok(())
    }
}
