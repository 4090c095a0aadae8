use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::{Strictness, Testing};
use super::scanning::{self, Excluding, Scanning};
use super::selection::{self, PairFiles, Selected};
use crate::deploy::Files;
use crate::engine::launch::Given;
use crate::error::Result;
use crate::finding::Verdict;
use crate::pair::{self, Pair, PairFile};
use crate::record::Record;
use crate::report::{About, Event, Reporter};
use crate::source::Hub;
use crate::workflow::deployment::Owners;
use crate::workflow::verify::{Gate, Verified};

/// The gate: check that each pair and its deployments are still what its newest record says
#[derive(Args)]
#[command(mut_arg("server", |server| server.requires("rerun")))]
#[command(mut_arg("excluded", |excluded| excluded.requires("scan")))]
#[command(after_help = "Examples:
  draftlock verify
  draftlock verify --scan .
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
    /// Also fail when a speculative server under PATH belongs to no pair; - is standard input; may
    /// be repeated
    #[arg(long, value_name = "PATH")]
    scan: Vec<PathBuf>,
    #[command(flatten)]
    excluding: Excluding,
    #[command(flatten)]
    scanning: Scanning,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    strictness: Strictness,
}

impl Verify {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let given = self.scanning.given()?;
        scanning::require_present(&self.scan)?;
        let selected = self.files.select(selection::load);
        let scans = self.scans(&given, selected.as_deref().unwrap_or_default());
        // Where there is no pair yet, the servers that need one are the answer.
        let has_findings = |(_, scan): &(_, Result<Verified>)| {
            scan.as_ref()
                .is_ok_and(|scan| scan.verdict != Verdict::Pass)
        };
        match selected {
            Err(_) if PairFile::strays().is_empty() && scans.iter().any(has_findings) => {}
            selected => self.verify(hub, &given, selected?, reporter),
        }
        for (about, scan) in scans {
            reporter.add(Some(&about), scan.map(Box::new).map(Event::Verified));
        }
        Ok(())
    }

    fn verify(
        &self,
        hub: &Hub,
        given: &Given,
        selected: Vec<Selected<Pair>>,
        reporter: &mut Reporter,
    ) {
        let plan = |pair: &Pair, record: &Record| self.testing.plan_like(pair, record);
        let gate = Gate {
            hub,
            given,
            files: Files::under(Path::new(".")),
            accepts_static: self.is_static,
            deny_warnings: self.strictness.deny_warnings,
            rerun: self.rerun.then_some(&plan),
        };
        let readable = selected
            .iter()
            .filter_map(|s| s.about.file.as_deref().zip(s.pair.as_ref().ok()));
        let mut results = gate.verify_all(&readable.collect::<Vec<_>>()).into_iter();
        for Selected { about, pair } in selected {
            let result =
                pair.and_then(|_| results.next().expect("each readable pair has a result"));
            reporter.add(Some(&about), result.map(Box::new).map(Event::Verified));
        }
    }

    fn scans(&self, given: &Given, selected: &[Selected<Pair>]) -> Vec<(About, Result<Verified>)> {
        if self.scan.is_empty() {
            return Vec::new();
        }
        // A pair that is not being verified still has its servers.
        let all = pair::discover().unwrap_or_default();
        let mut pairs = Vec::from_iter(all.iter().flat_map(|path| selection::load(path)));
        let folders = HashSet::<_>::from_iter(pairs.iter().map(|pair| pair.folder.clone()));
        let others = selected.iter().flat_map(|one| &one.pair);
        pairs.extend(
            others
                .filter(|pair| !folders.contains(&pair.folder))
                .cloned(),
        );
        let owners = Owners::new(&pairs, given);
        let scan = |path: &PathBuf| {
            let about = About {
                name: format!("--scan {}", path.display()),
                file: None,
            };
            let found = owners.unowned(path, &self.excluding.excluded);
            let deny_warnings = self.strictness.deny_warnings;
            (about, found.map(|found| Verified::of(found, deny_warnings)))
        };
        self.scan.iter().map(scan).collect()
    }
}
