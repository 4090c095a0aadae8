use clap::Args;

use super::flags::{Strictness, Testing};
use super::selection::{Selected, Selection, audit_with_drift};
use crate::error::Result;
use crate::outcome::Outcome;
use crate::pair::Pair;
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::support::threads;

/// Audit fit and provenance, without downloading weights
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock check pairs/smollm2-eagle3
  draftlock check --target HuggingFaceTB/SmolLM2-135M-Instruct --draft ./my-draft
  draftlock check --engine vllm@0.31.0 --command \"$(cat serve.sh)\"")]
pub struct Check {
    #[command(flatten)]
    selection: Selection,
    /// Taken, so that a script can give `check` and `test` the same flags.
    #[command(flatten)]
    _testing: Testing,
    #[command(flatten)]
    strictness: Strictness,
}

impl Check {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let check = |selected: &Selected<Pair>| {
            let audit = audit_with_drift(hub, selected.pair.clone()?)?;
            let outcome = Outcome::evaluate(&audit, None, self.strictness.deny_warnings)?;
            Ok(Event::judged(outcome, None))
        };
        let pairs = self.selection.pairs()?;
        for (selected, result) in pairs.iter().zip(threads::map(&pairs, check)) {
            reporter.add(Some(&selected.about), result);
        }
        Ok(())
    }
}
