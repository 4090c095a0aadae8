//! `scan`: what it lists of a repository, and its verdicts.

mod audits;
mod engines;
mod files;
mod launchers;
mod places;
mod samples;

use serde_json::Value;

use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{Project, Run};

const DRAFT: &str = "acme/tiny-eagle3";

/// A hub with the target and its draft, and the command that starts them, pinned.
fn project() -> (Project, String) {
    let project = Project::empty();
    let target = project.hub.publish(TARGET, &target());
    let draft = project.hub.publish(DRAFT, &eagle3());
    let serve = format!(
        "python3 -m sglang.launch_server --model-path {TARGET} --revision {target} \\\n  \
         --speculative-algorithm EAGLE3 \\\n  --speculative-draft-model-path {DRAFT} \\\n  \
         --speculative-draft-model-revision {draft}"
    );
    (project, serve)
}

/// The one server that `script` starts.
#[track_caller]
fn listed(script: &str) -> Value {
    let project = Project::empty();
    project.write("serve.sh", script);
    let run = project.json("scan --list");
    match &run.servers()[..] {
        [server] => server.clone(),
        _ => panic!("{script}: {}", run.stdout),
    }
}

/// Whether `found` has all that `expected` has.
fn agrees(expected: &Value, found: &Value) -> bool {
    match expected.as_object() {
        Some(fields) => fields
            .iter()
            .all(|(key, value)| found.get(key).is_some_and(|own| agrees(value, own))),
        None => expected == found,
    }
}

impl Run {
    fn servers(&self) -> Vec<Value> {
        self.report["servers"].as_array().cloned().unwrap()
    }

    /// Each server's file and verdict.
    fn verdicts(&self) -> Vec<String> {
        let words = |server: &Value| {
            let [file, verdict] = ["file", "verdict"].map(|key| server[key].as_str());
            format!("{} {}", file.unwrap(), verdict.unwrap_or("none"))
        };
        self.servers().iter().map(words).collect()
    }
}
