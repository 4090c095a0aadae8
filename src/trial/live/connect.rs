//! A server that has been compared with the pair, as the speculative one or as its baseline.

use super::comparing::{Comparing, not_speculating};
use super::settings::is_tree_open;
use crate::audit::Audit;
use crate::engine::Server;
use crate::engine::live::Speculation;
use crate::error::{Error, Result};
use crate::finding::{Code, Finding, Side, Waiver};
use crate::pair::TreeShape;
use crate::support::text::count;
use crate::support::threads::MOST_REQUEST_THREADS;
use crate::trial::plan::Servers;
use crate::trial::results::ServerSummary;

pub struct Connected {
    pub server: Server,
    pub summary: ServerSummary,
    pub findings: Vec<Finding>,
    /// The server's, or the pair's where it reports none.
    pub tree: TreeShape,
    pub is_baseline: bool,
    /// The sides that it names with the pair's repository and commit.
    pub proven: Vec<Side>,
}

impl Connected {
    pub fn speculative(audit: &Audit, servers: &Servers) -> Result<Self> {
        let server = Server::connect(&servers.server, servers.timeout)?;
        let mut comparing = Comparing::of_the_target(audit, &server, "server")?;
        comparing.speculation();
        let proven = comparing.proven.clone();
        let (findings, summary) = comparing.conclude();
        Ok(Self {
            tree: server
                .description
                .tree
                .filter(|tree| tree.depth() > 0)
                .unwrap_or(audit.effective_tree()),
            is_baseline: false,
            server,
            proven,
            summary,
            findings,
        })
    }

    /// A baseline that will not do says nothing against the pair, so it only leaves it unproven.
    pub fn baseline(audit: &Audit, servers: &Servers, served: &Self) -> Result<Option<Self>> {
        let Some(address) = &servers.baseline else {
            return Ok(None);
        };
        let server = Server::connect(address, servers.timeout)?;
        let mut comparing = Comparing::of_the_target(audit, &server, "baseline")?;
        for finding in &mut comparing.findings {
            if finding.code.waiver() == Waiver::No {
                finding.code = Code::BadBaseline;
            }
        }
        let engine = server.description.engine();
        let theirs = served.summary.engine;
        let other_engine = format!("the baseline is {engine}, and the server is {theirs}");
        comparing
            .findings
            .extend((engine != theirs).then(|| bad_baseline(other_engine)));
        if let Some(both) = server
            .description
            .other_precision(&served.server.description)
        {
            let [ours, theirs] = both.map(|words| server.quoted(&words));
            let message =
                format!("the baseline's target has {ours}, and the server's has {theirs}");
            comparing.findings.push(bad_baseline(message));
        }
        match server.description.speculates {
            Some(true) => comparing.findings.push(baseline_speculates()),
            Some(false) => {}
            None => comparing.leave_open("whether it speculates"),
        }
        let proven = comparing.proven.clone();
        let (findings, summary) = comparing.conclude();
        Ok(Some(Self {
            tree: served.tree,
            is_baseline: true,
            server,
            proven,
            summary,
            findings,
        }))
    }

    /// Whether a measurement on it would be of this pair.
    pub fn is_usable(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.code.waiver() != Waiver::No)
    }

    /// Whether it can decode so many requests together. The error says why not.
    pub fn can_take(&self, requests: usize) -> std::result::Result<(), String> {
        let role = if self.is_baseline {
            "baseline"
        } else {
            "server"
        };
        match self.server.description.most_requests {
            Some(slots) if requests > slots.max(1) => Err(format!(
                "the {role} decodes only {} at a time",
                count(slots, "request")
            )),
            _ if requests > MOST_REQUEST_THREADS => Err(format!(
                "draftlock sends at most {MOST_REQUEST_THREADS} requests at a time"
            )),
            _ => Ok(()),
        }
    }

    /// Whether a run's counters show what its settings promised: drafts, or for a baseline none.
    pub fn judge_counters(&self, counted: Option<&Speculation>) -> Option<Finding> {
        let advice = &self.server.description.terms.advice;
        match counted {
            Some(counted) if self.is_baseline => (counted.drafts > 0).then(baseline_speculates),
            Some(counted) => (counted.drafts == 0 && counted.steps > 0).then(|| {
                not_speculating(&format!(
                    "it drafted nothing while it generated {} tokens",
                    counted.tokens
                ))
            }),
            None if self.is_baseline => None,
            None => Some(Finding::new(
                Code::NoCounters,
                "the server gives no counters that belong to our requests alone, so nothing shows \
                 that it speculates",
                format!(
                    "{}, or {}",
                    advice.for_own_counters, advice.for_shared_counters
                ),
            )),
        }
    }

    /// For a server that shows its tree only by what it drafts.
    pub fn judge_draft_lengths(&self, audit: &Audit, longest: Option<usize>) -> Option<Finding> {
        // Another method that runs beside the pair's has lengths of its own.
        let method = self.server.description.method.as_deref();
        let is_alone = method.is_none_or(|all| !all.contains(','));
        let longest = longest.filter(|_| is_alone && !is_tree_open(audit))?;
        let tree = self.tree;
        let ours = tree.draft_tokens - 1;
        let message = format!(
            "the server's longest draft had {longest} tokens, and the pair's tree {tree} has {ours}"
        );
        let flag = self.server.description.terms.advice.draft_length_flag;
        let help = format!("start it with {flag} {ours}, or change the pair's tree");
        let code = match longest.cmp(&ours) {
            std::cmp::Ordering::Equal => return None,
            std::cmp::Ordering::Greater => Code::ServerSettings,
            // A least probability for drafts, or short outputs, may have cut every draft.
            std::cmp::Ordering::Less => Code::Unidentified,
        };
        Some(Finding::new(code, message, help).at(audit.pair.label(&["tree"], "the pair's")))
    }

    /// For a record, which names no host.
    pub(super) fn without_address(&self, error: &Error) -> String {
        let after = error.message.split_once(" answered ");
        format!(
            "{} answered {}",
            self.summary.engine,
            self.server.quoted(after.map_or("", |(_, words)| words))
        )
    }
}

fn baseline_speculates() -> Finding {
    bad_baseline("the baseline is speculating".to_owned())
}

fn bad_baseline(message: String) -> Finding {
    let help = "--baseline is the same engine, target and precision, with no draft";
    Finding::new(Code::BadBaseline, message, help)
}
