//! Attaches a benchmark to the record of the pair that it measured.

use crate::audit::Audit;
use crate::bench::Benchmark;
use crate::error::{Error, Result};
use crate::record::{Ledger, Locked};

/// A history whose newest record is of the audited pair.
pub struct Attaching(Ledger);

impl Attaching {
    /// To be called before the long wait for the benchmark.
    pub fn to(ledger: Ledger, audit: &Audit) -> Result<Self> {
        let newest = &ledger.history.get(None)?.record;
        if newest.deployment.draft.is_none() {
            let message = format!(
                "speculation is off in record {}, so it names no draft that the figures could be of",
                newest.number
            );
            return Err(
                Error::input(message).help("leave out --record, or first `upgrade --enable`")
            );
        }
        if !newest.deployment.serves_as(&audit.deployment_with_files()?) {
            let message = format!(
                "the pair that would be measured is not that of record {}, the newest in {}",
                newest.number,
                ledger.folder.display()
            );
            return Err(Error::input(message)
                .help("record it first with `lock` or `upgrade`, or leave out --record"));
        }
        Ok(Self(ledger))
    }

    pub fn attach(mut self, benchmark: &Benchmark) -> Result<Locked> {
        let record = self.0.history.get(None)?.record.with_bench(benchmark);
        self.0.commit(record, None)
    }
}
