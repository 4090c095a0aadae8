use std::path::PathBuf;

use clap::Args;

use super::flags::Strictness;
use super::scanning::{self, Excluding, Scanning};
use crate::engine::launch::Given;
use crate::engine::{self, ENGINES, Version};
use crate::error::Result;
use crate::pair::EngineTable;
use crate::report::{Event, Reporter};
use crate::source::Hub;
use crate::support::text::join;
use crate::workflow::scan::Request;

/// Find every speculative server in deployment files, and audit each
#[derive(Args)]
#[command(after_help = "Examples:
  draftlock scan
  draftlock scan --list deploy/
  draftlock scan --env MODEL=Qwen/Qwen3-8B --mount /models/draft=./drafts/chat
  helm template ./chart | draftlock scan -")]
pub struct Scan {
    /// A folder or a file, or - for standard input
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Only find and read the servers, with no network
    #[arg(long)]
    pub list: bool,
    #[command(flatten)]
    excluding: Excluding,
    #[command(flatten)]
    strictness: Strictness,
    #[command(flatten)]
    scanning: Scanning,
    /// The release of that engine's servers whose files name none; may be repeated
    #[arg(long, value_name = "NAME@VERSION", value_parser = release)]
    engine: Vec<EngineTable>,
}

impl Scan {
    pub fn run(self, hub: &Hub, reporter: &mut Reporter) -> Result<()> {
        scanning::require_present(&self.paths)?;
        let request = Request {
            paths: &self.paths,
            excluded: &self.excluding.excluded,
            given: Given {
                releases: self.engine,
                ..self.scanning.given()?
            },
        };
        let scan = if self.list {
            request.list()?
        } else {
            request.audit(hub, self.strictness.deny_warnings)?
        };
        reporter.add(None, Ok(Event::Scanned(Box::new(scan))));
        Ok(())
    }
}

fn release(text: &str) -> std::result::Result<EngineTable, String> {
    let table: EngineTable = text.parse()?;
    if engine::named(&table.name).is_none() {
        let keys = ENGINES.map(|engine| engine.id().key());
        return Err(format!("the engines are {}", join(keys)));
    }
    if table.means_every_release() {
        return Err("a server whose files name no release is already judged on all".to_owned());
    }
    let version = table.version.as_deref().and_then(Version::parse);
    let version = version.ok_or("give a release too, such as vllm@0.31.0")?;
    Ok(EngineTable {
        version: Some(version.to_string()),
        ..table
    })
}
