//! A record as an in-toto statement with the test-result predicate, ready to be signed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::model_digest;
use crate::audit::ModelEntry;
use crate::finding::{Severity, Side};
use crate::record::{Record, Stored};
use crate::source::Origin;
use crate::support::text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    #[serde(rename = "_type")]
    kind: &'static str,
    subject: Vec<Resource>,
    predicate_type: &'static str,
    predicate: TestResult,
}

#[derive(Serialize)]
struct Resource {
    name: String,
    digest: BTreeMap<&'static str, String>,
    annotations: Annotations,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Annotations {
    Model {
        role: Side,
        files: BTreeMap<String, String>,
    },
    Record {
        tool: String,
        created: String,
        #[serde(rename = "static")]
        is_static: bool,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TestResult {
    result: &'static str,
    configuration: Vec<Resource>,
    passed_tests: Vec<String>,
    warned_tests: Vec<String>,
    failed_tests: Vec<String>,
}

pub fn document(name: &str, stored: &Stored) -> String {
    let record = &stored.record;
    let weighty = record
        .findings
        .iter()
        .filter(|f| f.severity != Severity::Note);
    let mut warned_tests: Vec<String> = weighty.map(|finding| finding.code.clone()).collect();
    // A policy that asks for PASSED must not be met by a draft that never ran.
    match (&record.deployment.draft, &record.trial) {
        (None, _) => warned_tests.push("policy::disabled".to_owned()),
        (Some(_), None) => warned_tests.push("record::static".to_owned()),
        (Some(_), Some(_)) => {}
    }
    warned_tests.dedup();
    let configuration = Resource {
        name: format!("{name}/records/{:04}.json", record.number),
        digest: [("sha256", stored.file_digest.hex().to_owned())].into(),
        annotations: Annotations::Record {
            tool: format!("{} {}", record.tool.name, record.tool.version),
            created: record.created.clone(),
            is_static: record.is_static,
        },
    };
    text::json(&Statement {
        kind: "https://in-toto.io/Statement/v1",
        subject: record.deployment.models().map(subject).collect(),
        predicate_type: "https://in-toto.io/attestation/test-result/v0.1",
        predicate: TestResult {
            result: if warned_tests.is_empty() {
                "PASSED"
            } else {
                "WARNED"
            },
            configuration: vec![configuration],
            passed_tests: passed_tests(record, &warned_tests),
            warned_tests,
            // Only a pair that passed has a record.
            failed_tests: Vec::new(),
        },
    })
}

fn subject((role, model): (Side, &ModelEntry)) -> Resource {
    let mut digest = BTreeMap::from([("sha256", model_digest(model).hex().to_owned())]);
    if let Origin::Hub { commit, .. } = &model.origin {
        digest.insert("gitCommit", commit.clone());
    }
    let files = model
        .files
        .iter()
        .map(|(name, file)| (name.clone(), file.digest.to_string()));
    Resource {
        name: model.origin.in_full(),
        digest,
        annotations: Annotations::Model {
            role,
            files: files.collect(),
        },
    }
}

/// The families of codes that were examined and raised nothing, and each mode that ran.
fn passed_tests(record: &Record, warned: &[String]) -> Vec<String> {
    let deployment = &record.deployment;
    let families = [
        (true, "checkpoint tensors"),
        (
            deployment.draft.is_some(),
            "method interface vocab tokenizer tree provenance",
        ),
        (deployment.effective.is_some(), "engine"),
        (record.trial.iter().any(|trial| trial.is_live()), "server"),
        (record.trial.is_some(), "behaviour"),
    ];
    let examined = families
        .iter()
        .filter(|(ran, _)| *ran)
        .flat_map(|(_, names)| names.split(' '));
    let clean = examined.filter(|family| {
        !warned
            .iter()
            .any(|code| code.starts_with(&format!("{family}::")))
    });
    let modes = record.trial.iter().flat_map(|trial| {
        trial
            .modes
            .iter()
            .map(|mode| format!("mode: {}{}", mode.name, trial.on_a_server()))
    });
    let probe = record.trial.iter().flat_map(|trial| &trial.probe);
    let probe = probe.map(|probe| format!("probe: {}", probe.transcripts.name));
    clean.map(str::to_owned).chain(modes).chain(probe).collect()
}
