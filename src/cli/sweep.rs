use clap::Args;

use super::measuring::{Measuring, from_one_to};
use super::selection::{Selected, Selection};
use crate::audit::Audit;
use crate::bench::{self, Measurement, Options, Variations};
use crate::error::{Error, Result};
use crate::pair::Pair;
use crate::report::{Event, Reporter};
use crate::source::Hub;

/// Vary the tree one setting at a time, and say which to serve
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock sweep pairs/smollm2-eagle3
  draftlock sweep chat --vary-steps 2,4,8 --concurrency 8 --adaptive")]
pub struct Sweep {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    measuring: Measuring,
}

#[derive(Args)]
#[command(
    next_help_heading = "Values to try; with any of these flags, only the settings named are varied"
)]
struct Values {
    /// [default: 1,2,3,4,5,6]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = from_one_to(1 << 16))]
    vary_steps: Vec<usize>,
    /// [default: 1,2,4,8]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = from_one_to(1 << 16))]
    vary_topk: Vec<usize>,
    /// [default: 4,6,8,16,32]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = from_one_to(1 << 16))]
    vary_draft_tokens: Vec<usize>,
}

impl Sweep {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let options = self.measuring.options()?;
        if options.concurrencies.len() > 1 {
            let help = "the best tree depends on it, so run a sweep for each";
            return Err(Error::input("a sweep takes one --concurrency").help(help));
        }
        for Selected { about, pair } in self.selection.pairs()? {
            reporter.add(
                Some(&about),
                pair.and_then(|pair| self.sweep(hub, pair, &options)),
            );
        }
        Ok(())
    }

    fn sweep(&self, hub: &Hub, pair: Pair, options: &Options) -> Result<Event> {
        let is_disabled = !pair.speculates();
        let pair = pair.enabled()?;
        let plan = self.measuring.plan(&pair)?;
        let audit = Audit::gather(hub, pair.clone())?;
        let mut measured = bench::sweep(audit, &plan, options, &self.values.variations())?;
        if let (Some(Measurement::Sweep(sweep)), Some(folder)) =
            (&mut measured.measurement, &pair.folder)
            && let Ok(folder) = shlex::try_quote(&folder.to_string_lossy())
        {
            sweep.address_to(&folder, is_disabled);
        }
        Ok(self.measuring.event(&pair, measured, None))
    }
}

impl Values {
    fn variations(&self) -> Variations {
        let given = [&self.vary_steps, &self.vary_topk, &self.vary_draft_tokens].map(Vec::clone);
        let [steps, topk, draft_tokens] = if given.iter().all(Vec::is_empty) {
            [
                vec![1, 2, 3, 4, 5, 6],
                vec![1, 2, 4, 8],
                vec![4, 6, 8, 16, 32],
            ]
        } else {
            given
        };
        Variations {
            steps,
            topk,
            draft_tokens,
        }
    }
}
