//! What `scan` adds to the JSON report.

use schemars::JsonSchema;
use serde::Serialize;

use super::scan::{NO_SERVER, table};
use super::section::{Block, Section, Table};
use super::summary::Summary;
use crate::deploy::Unread;
use crate::finding::Verdict;
use crate::support::secrets;
use crate::workflow::scan::{Scan, Server, ServerEntry};

#[derive(Serialize, JsonSchema)]
pub(super) struct ScanReport {
    /// From `scan`: one for each speculative server.
    servers: Vec<ServerReport>,
    /// From `scan`: the files that switch speculation on, and could not be read as a server.
    unread: Vec<UnreadEntry>,
    /// The servers as people are shown them, if there are any.
    #[serde(skip)]
    table: Option<Table>,
}

#[derive(Serialize, JsonSchema)]
struct ServerReport {
    #[serde(flatten)]
    entry: ServerEntry,
    /// Its name in `pairs`, `findings` and `errors`.
    pair: String,
    /// Absent with `--list`, and where the hub or the disk failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
}

#[derive(Serialize, JsonSchema)]
struct UnreadEntry {
    /// Relative to the folder scanned.
    file: String,
    line: usize,
    reason: String,
}

impl ScanReport {
    pub(super) fn section(&self) -> Section {
        let block = self.table.clone().map(Block::Table).unwrap_or_else(|| {
            let mut facts = Summary::default();
            facts.row("result", NO_SERVER);
            Block::Facts(facts)
        });
        Section::new("servers", [block])
    }

    pub(super) fn of(scan: &Scan) -> Self {
        let server = |server: &Server| ServerReport {
            entry: server.entry.clone(),
            pair: server.name.clone(),
            verdict: server.verdict().filter(|_| scan.is_audited),
        };
        let unread = |file: &Unread| UnreadEntry {
            file: file.at.document.file.clone(),
            line: file.at.position().0 + 1,
            reason: secrets::redact(&file.reason),
        };
        Self {
            servers: scan.servers.iter().map(server).collect(),
            unread: scan.unread.iter().map(unread).collect(),
            table: scan.servers.first().map(|_| table(scan)),
        }
    }
}
