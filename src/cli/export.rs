use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};

use super::selection;
use crate::audit::{Audit, CheckpointCache};
use crate::engine::launch::Launchable;
use crate::error::{Error, Result};
use crate::export::launch::LaunchLine;
use crate::export::{Exported, cyclonedx, in_toto};
use crate::finding::{Code, Finding};
use crate::outcome::Outcome;
use crate::pair::{self, EngineTable, PairFile};
use crate::record::bundle::{Bundle, Packing};
use crate::record::{Ledger, Record, settings};
use crate::report::{self, Event, Reporter};
use crate::source::Hub;
use crate::support::atomic;
use crate::support::output::Output;

/// Write a record as a launch line, a bundle, a bill of materials or a statement
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock export chat --as sglang
  draftlock export chat --as bundle --output chat.tar")]
pub struct Export {
    /// A pair's folder, its pair.toml or its name [default: the only pair under pairs/]
    pair: Option<PathBuf>,
    #[arg(long = "as", value_enum, ignore_case = true, value_name = "KIND")]
    kind: Kind,
    /// The record's number [default: the newest]
    #[arg(long, value_name = "N")]
    record: Option<usize>,
    /// Where to write it [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Put the target's weights in the bundle too
    #[arg(long)]
    with_target: bool,
    /// The release that a launch line is checked for [default: the pair's, or the newest known]
    #[arg(long, value_name = "NAME@VERSION")]
    engine: Option<EngineTable>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    LaunchLine(Launchable),
    Bundle,
    Cyclonedx,
    InToto,
}

impl ValueEnum for Kind {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| {
            let lines = Launchable::all().map(Kind::LaunchLine);
            Vec::from_iter(lines.chain([Kind::Bundle, Kind::Cyclonedx, Kind::InToto]))
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let value = PossibleValue::new;
        Some(match self {
            // clap takes only a name that lives as long as the program.
            Self::LaunchLine(engine) => value(&*engine.id().key().leak()).help("A launch line"),
            Self::Bundle => value("bundle").help("A tar archive for `restore --from`"),
            Self::Cyclonedx => value("cyclonedx").help("A CycloneDX 1.6 bill of materials"),
            Self::InToto => value("in-toto")
                .alias("intoto")
                .help("An in-toto statement"),
        })
    }
}

impl Kind {
    fn output(self) -> Output {
        match self {
            Self::LaunchLine(_) => Output::LaunchLine,
            Self::Bundle => Output::Bundle,
            Self::Cyclonedx | Self::InToto => Output::Statement,
        }
    }
}

impl Export {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        let (about, file) = selection::the_one(self.pair.as_deref())?;
        if let Some(path) = &self.output {
            reporter.require_other_file(path)?;
            report::require_writable(path, self.kind.output())?;
        }
        let stdout_is_free = !reporter.is_a_document() && !io::stdout().is_terminal();
        if self.kind == Kind::Bundle && self.output.is_none() && !stdout_is_free {
            return Err(Error::input("a bundle is an archive, so it needs a file")
                .help("add --output FILE"));
        }
        let result = self.export(hub, &about.name, &file);
        reporter.add(Some(&about), result.map(Event::Exported));
        Ok(())
    }

    fn export(&self, hub: &Hub, name: &str, file: &Path) -> Result<Exported> {
        let checkpoints = CheckpointCache::new(hub);
        let ledger = Ledger::look_at(file)?;
        let stored = || ledger.history.get(self.record);
        let local = ledger
            .pair_bytes
            .as_ref()
            .and_then(|bytes| PairFile::parse(file, bytes).ok());
        if let Some(path) = &self.output {
            self.require_of_this_pair(path, &checkpoints, &ledger, local.as_ref())?;
        }
        let mut exported = match self.kind {
            Kind::LaunchLine(engine) => {
                self.launch_line(&checkpoints, &ledger, local.as_ref(), engine)?
            }
            Kind::Cyclonedx => Exported::text(cyclonedx::document(name, stored()?)),
            Kind::InToto => Exported::text(in_toto::document(name, stored()?)),
            Kind::Bundle => {
                match Packing::gather(
                    &checkpoints,
                    name,
                    &ledger.folder,
                    stored()?,
                    self.with_target,
                )? {
                    Ok(packing) => {
                        let mut exported = self.write_bundle(&packing)?;
                        exported.assessment.findings.extend(packing.warnings);
                        exported
                    }
                    Err(finding) => Exported::refused(vec![finding]),
                }
            }
        };
        if let (None, Some(local), Some(newest)) = (self.record, &local, ledger.history.newest())
            && let Some(first) =
                settings::disagreements(&newest.record.pair_file, local, &ledger.folder).first()
        {
            let message = format!(
                "this is record {}, and the pair file has since changed {first}",
                newest.record.number
            );
            let help = "`upgrade` tests and records that change";
            exported
                .assessment
                .findings
                .push(Finding::new(Code::LeftOut, message, help));
        }
        if let Some((path, text)) = self
            .output
            .as_ref()
            .and_then(|path| Some((path, exported.text.take()?)))
        {
            atomic::output(path, |file| file.write_all(text.as_bytes()))
                .map_err(|cause| Error::disk("write", path, cause))?;
            exported.written = Some(path.clone());
        }
        Ok(exported)
    }

    /// A line that was written by hand looks like ours, and another pair's bundle may be the only
    /// copy of its weights.
    fn require_of_this_pair(
        &self,
        path: &Path,
        checkpoints: &CheckpointCache,
        ledger: &Ledger,
        local: Option<&PairFile>,
    ) -> Result<()> {
        if atomic::is_a_stream(path) {
            return Ok(());
        }
        let mut records = ledger.history.records.iter();
        let is_own = match self.kind {
            Kind::Cyclonedx | Kind::InToto => true,
            Kind::Bundle => Bundle::open(path)
                .ok()
                .is_none_or(|old| records.any(|own| own.file_digest == old.stored.file_digest)),
            Kind::LaunchLine(_) => {
                let old = fs::read_to_string(path).unwrap_or_default();
                let is_line_of = |record, engine| {
                    let line = LaunchLine {
                        pair_folder: &ledger.folder,
                        version: None,
                        checkpoints,
                        record,
                        local,
                        engine,
                    };
                    matches!(line.write(&mut Vec::new()), Ok(Some(line)) if line == old.trim())
                };
                old.trim().is_empty()
                    || records
                        .any(|own| Launchable::all().any(|engine| is_line_of(&own.record, engine)))
            }
        };
        if is_own {
            return Ok(());
        }
        let message = format!(
            "{} exists, and is not an export of one of this pair's records",
            path.display()
        );
        Err(Error::input(message).help("name another file, or delete that one first"))
    }

    fn launch_line(
        &self,
        checkpoints: &CheckpointCache,
        ledger: &Ledger,
        local: Option<&PairFile>,
        engine: Launchable,
    ) -> Result<Exported> {
        if let Some(other) = self
            .engine
            .as_ref()
            .filter(|e| Launchable::named(&e.name) != Some(engine))
        {
            return Err(Error::input(format!(
                "--as names {}, and --engine names {}",
                engine.id(),
                other.name
            )));
        }
        let unrecorded;
        let record = if self.record.is_none() && ledger.history.records.is_empty() {
            let audit = Audit::gather_from(checkpoints, selection::load(&ledger.file)?)?;
            let outcome = Outcome::evaluate(&audit, None, false)?;
            if outcome.verdict == crate::finding::Verdict::Fail {
                return Ok(Exported::refused(outcome.assessment.findings));
            }
            unrecorded = Record::new("export", &audit.pair, &outcome);
            &unrecorded
        } else {
            &ledger.history.get(self.record)?.record
        };
        let line = LaunchLine {
            pair_folder: &pair::folder_of(&ledger.file),
            version: self
                .engine
                .as_ref()
                .and_then(|engine| engine.version.clone()),
            checkpoints,
            record,
            local,
            engine,
        };
        line.checked()
    }

    fn write_bundle(&self, packing: &Packing) -> Result<Exported> {
        let written = match &self.output {
            Some(path) => atomic::output(path, |file| packing.write(file)),
            None => packing
                .write(io::stdout().lock())
                .or_else(|cause| match cause.kind() {
                    // The reader has had enough, or has failed with an exit code of its own.
                    io::ErrorKind::BrokenPipe => Ok(()),
                    _ => Err(cause),
                }),
        };
        let path = self.output.as_deref().unwrap_or(Path::new("the bundle"));
        written.map_err(|cause| Error::disk("write", path, cause))?;
        Ok(Exported {
            written: self.output.clone(),
            ..Exported::default()
        })
    }
}
