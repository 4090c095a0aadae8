use clap::Args;

use super::flags::{Strictness, Testing};
use super::selection::{Selected, Selection, audit_with_drift};
use crate::engine::{self, Tables};
use crate::error::{Error, Result};
use crate::outcome::Outcome;
use crate::pair::Pair;
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::support::text::join;
use crate::support::threads;
use crate::workflow::every_release;

/// Audit fit and provenance, without downloading weights
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock check pairs/smollm2-eagle3
  draftlock check pairs/smollm2-eagle3 --engine vllm@all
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
            let pair = selected.pair.clone()?;
            let every_release = tables_to_try(&pair)?;
            let audit = audit_with_drift(hub, pair)?;
            let deny_warnings = self.strictness.deny_warnings;
            Ok(match every_release {
                Some(tables) => Event::JudgedOnEveryRelease(Box::new(every_release::check(
                    audit,
                    tables,
                    deny_warnings,
                )?)),
                None => Event::judged(Outcome::evaluate(&audit, None, deny_warnings)?, None),
            })
        };
        let pairs = self.selection.pairs()?;
        for (selected, result) in pairs.iter().zip(threads::map(&pairs, check)) {
            reporter.add(Some(&selected.about), result);
        }
        Ok(())
    }
}

/// Those of the engine, where every release of it is asked for.
fn tables_to_try(pair: &Pair) -> Result<Option<&'static Tables>> {
    let table = pair.intent.engine.as_ref();
    let Some(table) = table.filter(|table| table.means_every_release()) else {
        return Ok(None);
    };
    let rules = engine::rules_for(pair).ok_or_else(|| {
        let known = join(engine::audited().map(|rules| rules.tables().id.key()));
        Error::input(format!("draftlock knows no releases of {}", table.name))
            .help(format!("`@all` is for {known}"))
    })?;
    Ok(Some(rules.tables()))
}
