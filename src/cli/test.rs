use clap::Args;

use super::flags::{ModeFlags, Strictness, Testing};
use super::selection::{Selected, Selection, audit_with_drift};
use crate::error::Result;
use crate::outcome::Outcome;
use crate::pair::Pair;
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::trial::Plan;

/// Check, then run the pair beside negative controls
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock test pairs/smollm2-eagle3
  draftlock test pairs/smollm2-eagle3 --steps 4 --topk 4 --draft-tokens 16
  draftlock test pairs/smollm2-eagle3 --temperature 0.7 --top-p 0.9 --batch-size 8
  draftlock test pairs/smollm2-eagle3 --probe
  draftlock test --target ./model-with-an-mtp-layer
  draftlock test chat --server http://localhost:30000 --baseline http://localhost:30001")]
pub struct Test {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    mode: ModeFlags,
    /// Lengthen each prompt until it crosses the draft's position limit
    #[arg(
        long,
        conflicts_with = "prompt_tokens",
        help_heading = "A mode of decoding"
    )]
    long_prompt: bool,
    #[command(flatten)]
    strictness: Strictness,
}

impl Test {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        for Selected { about, pair } in self.selection.pairs()? {
            reporter.add(Some(&about), pair.and_then(|pair| self.test(hub, pair)));
        }
        Ok(())
    }

    fn test(&self, hub: &Hub, pair: Pair) -> Result<Event> {
        let plan = Plan {
            mode: self.mode.mode()?,
            long_prompt: self.long_prompt,
            ..self.testing.plan(&pair)?
        };
        let audit = audit_with_drift(hub, pair)?;
        let outcome = Outcome::evaluate(&audit, Some(&plan), self.strictness.deny_warnings)?;
        Ok(Event::judged(outcome, None))
    }
}
