use std::path::Path;

use clap::Args;

use super::flags::Serving;
use super::measuring::Measuring;
use super::selection::{Selected, Selection};
use crate::audit::{Audit, CheckpointCache};
use crate::bench::{self, Measurement, Options};
use crate::error::Result;
use crate::finding::Side;
use crate::pair::Pair;
use crate::record::Ledger;
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::trial::Plan;
use crate::workflow::bench::Attaching;

/// Time the pair against the plain target, and say whether to enable it
#[derive(Args)]
#[command(mut_arg("server", |server| server.requires("baseline").conflicts_with("adaptive")))]
#[command(after_help = "Examples:
  draftlock bench pairs/smollm2-eagle3 --concurrency 1,4
  draftlock bench chat --prompts question.jsonl --max-new-tokens 256 --report html=bench.html
  draftlock bench chat --server gpu1:30000 --baseline gpu2:30000 --hardware 8xH200 --record")]
pub struct Bench {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    measuring: Measuring,
    /// Compare the plain target with itself, to see this machine's noise
    #[arg(long, conflicts_with_all = ["adaptive", "server", "record", "fail_if_slower"])]
    #[arg(help_heading = "When the pair is run")]
    no_draft: bool,
    /// Append the result to the pair's history, with the hardware and effective settings
    #[arg(long, conflicts_with_all = ["target", "command"], help_heading = "General")]
    record: bool,
    #[command(flatten)]
    serving: Serving,
}

impl Bench {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let options = self.measuring.options()?;
        for Selected { about, pair } in self.selection.pairs()? {
            // Of a pair that is turned off, the question is whether to turn it on.
            let pair = pair.and_then(Pair::enabled);
            let result =
                pair.and_then(|pair| self.bench(hub, pair, about.file.as_deref(), &options));
            reporter.add(Some(&about), result);
        }
        Ok(())
    }

    fn bench(
        &self,
        hub: &Hub,
        pair: Pair,
        file: Option<&Path>,
        options: &Options,
    ) -> Result<Event> {
        let mut plan = Plan {
            servers: self.serving.servers()?,
            ..self.measuring.plan(&pair)?
        };
        if self.record {
            plan.prompts = plan.prompts.for_a_record();
        }
        if self.no_draft {
            let target = CheckpointCache::new(hub).open(
                Side::Target,
                &pair.target,
                pair.folder.as_deref(),
            )?;
            return Ok(self.measuring.event(
                &pair,
                bench::bench_alone(&target, &plan, options)?,
                None,
            ));
        }
        let ledger = file.filter(|_| self.record).map(Ledger::open).transpose()?;
        let audit = Audit::gather(hub, pair)?;
        let attaching = ledger
            .map(|ledger| Attaching::to(ledger, &audit))
            .transpose()?;
        let measured = bench::bench(&audit, &plan, options)?;
        let locked = match (attaching, &measured.measurement) {
            (Some(attaching), Some(Measurement::Benchmark(benchmark))) => {
                Some(attaching.attach(benchmark)?)
            }
            _ => None,
        };
        Ok(self.measuring.event(&audit.pair, measured, locked))
    }
}
