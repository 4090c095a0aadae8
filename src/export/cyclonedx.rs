//! A record as a CycloneDX 1.6 bill of materials. The same record always gives the same bytes.

use serde::Serialize;

use super::model_digest;
use crate::audit::{FileEntry, ModelEntry};
use crate::finding::Side;
use crate::record::{Record, Stored};
use crate::source::Origin;
use crate::support::digest::Digest;
use crate::support::text::{self, join};
use crate::trial::{Estimate, Trial};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bom {
    bom_format: &'static str,
    spec_version: &'static str,
    version: usize,
    metadata: Metadata,
    components: Vec<Component>,
    dependencies: Vec<Dependency>,
}

#[derive(Serialize)]
struct Metadata {
    timestamp: String,
    tools: Tools,
    component: Component,
}

#[derive(Serialize)]
struct Tools {
    components: [Component; 1],
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Component {
    #[serde(rename = "type")]
    kind: &'static str,
    #[serde(rename = "bom-ref", skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    purl: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hashes: Vec<Hash>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    licenses: Vec<Licence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_card: Option<ModelCard>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    properties: Vec<Property>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    components: Vec<Component>,
}

#[derive(Serialize)]
struct Hash {
    alg: &'static str,
    content: String,
}

/// By name, since the hub's licence tags are not SPDX ids.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Licence {
    License { name: String },
}

#[derive(Serialize)]
struct Property {
    name: String,
    value: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ModelCard {
    model_parameters: ModelParameters,
    #[serde(skip_serializing_if = "Option::is_none")]
    quantitative_analysis: Option<Analysis>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ModelParameters {
    task: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_architecture: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Analysis {
    performance_metrics: Vec<Metric>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    #[serde(rename = "type")]
    kind: &'static str,
    value: String,
    slice: String,
    confidence_interval: Interval,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Interval {
    lower_bound: String,
    upper_bound: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Dependency {
    #[serde(rename = "ref")]
    reference: String,
    depends_on: Vec<String>,
}

pub fn document(name: &str, stored: &Stored) -> String {
    let record = &stored.record;
    let mut components: Vec<Component> = record.deployment.models().map(model).collect();
    // The last is the draft, or the target that has the draft inside it.
    if let Some(drafter) = components
        .last_mut()
        .filter(|_| record.deployment.draft.is_some())
    {
        drafter.model_card = Some(card(record));
    }
    let sides: Vec<String> = record
        .deployment
        .models()
        .map(|(side, _)| side.to_string())
        .collect();
    let needs = |(count, reference): (usize, String)| Dependency {
        reference,
        depends_on: sides[..count].to_vec(),
    };
    let in_order = sides.iter().cloned().chain(["pair".to_owned()]);
    let tool = Component {
        kind: "application",
        name: record.tool.name.clone(),
        version: Some(record.tool.version.clone()),
        ..Component::default()
    };
    text::json(&Bom {
        bom_format: "CycloneDX",
        spec_version: "1.6",
        version: 1,
        metadata: Metadata {
            timestamp: record.created.clone(),
            tools: Tools { components: [tool] },
            component: Component {
                kind: "application",
                reference: Some("pair".to_owned()),
                name: name.to_owned(),
                version: Some(record.number.to_string()),
                properties: settings(stored),
                ..Component::default()
            },
        },
        components,
        dependencies: in_order.enumerate().map(needs).collect(),
    })
}

fn model((side, model): (Side, &ModelEntry)) -> Component {
    let (name, commit) = match &model.origin {
        Origin::Hub { repo, commit } => (repo, Some(commit)),
        Origin::Folder { path } => (path, None),
    };
    Component {
        kind: "machine-learning-model",
        reference: Some(side.to_string()),
        name: name.clone(),
        version: commit.cloned(),
        purl: commit.map(|commit| format!("pkg:huggingface/{name}@{commit}")),
        hashes: vec![sha256(model_digest(model).hex())],
        licenses: Vec::from_iter(model.license.clone().map(|name| Licence::License { name })),
        components: model.files.iter().map(file).collect(),
        ..Component::default()
    }
}

fn file((name, file): (&String, &FileEntry)) -> Component {
    let (hashes, properties) = match &file.digest {
        Digest::Sha256(hex) => (vec![sha256(hex)], Vec::new()),
        // A git id is no SHA-1 of the file itself.
        Digest::GitBlob(hex) => (Vec::new(), vec![property("git-blob", hex)]),
    };
    Component {
        kind: "file",
        name: name.clone(),
        hashes,
        properties,
        ..Component::default()
    }
}

fn card(record: &Record) -> ModelCard {
    ModelCard {
        model_parameters: ModelParameters {
            task: "speculative decoding",
            model_architecture: record.deployment.method.map(|method| method.to_string()),
        },
        quantitative_analysis: record.trial.as_ref().map(analysis),
    }
}

fn analysis(trial: &Trial) -> Analysis {
    let metric = |kind, slice, estimate: Estimate| Metric {
        kind,
        value: estimate.mean.to_string(),
        slice,
        confidence_interval: Interval {
            lower_bound: estimate.low.to_string(),
            upper_bound: estimate.high.to_string(),
        },
    };
    let lengths = trial.modes.iter().filter_map(|mode| {
        let slice = format!(
            "{}, {}{}",
            trial.prompt_set.name,
            mode.name,
            trial.on_a_server()
        );
        Some(metric("acceptance length", slice, mode.acceptance_length?))
    });
    let agreement = trial.probe.iter().filter_map(|probe| {
        Some(metric(
            "probe agreement",
            probe.transcripts.name.clone(),
            probe.agreement?,
        ))
    });
    let exact = trial.probe.iter().filter(|probe| probe.is_exact());
    let probed = exact.filter_map(|probe| {
        let slice = format!("{}, probe", probe.transcripts.name);
        Some(metric("acceptance length", slice, probe.acceptance_length?))
    });
    Analysis {
        performance_metrics: lengths.chain(probed).chain(agreement).collect(),
    }
}

fn settings(stored: &Stored) -> Vec<Property> {
    let record = &stored.record;
    let deployment = &stored.record.deployment;
    let settings = [
        ("record", Some(stored.file_digest.to_string())),
        ("verdict", Some(record.verdict.to_string())),
        ("static", Some(record.is_static.to_string())),
        ("method", deployment.method.map(|method| method.to_string())),
        (
            "taps",
            Some(join(&deployment.taps)).filter(|taps| !taps.is_empty()),
        ),
        (
            "tree",
            deployment.tree.map(|tree| tree.effective.to_string()),
        ),
        (
            "engine",
            deployment.engine.as_ref().map(ToString::to_string),
        ),
        (
            "disabled",
            record
                .pair_file
                .disabled
                .as_ref()
                .map(|off| off.reason.clone()),
        ),
    ];
    let findings = record
        .findings
        .iter()
        .map(|f| ("finding", Some(f.code.clone())));
    let all = settings.into_iter().chain(findings);
    all.filter_map(|(name, value)| Some(property(name, &value?)))
        .collect()
}

fn property(name: &str, value: &str) -> Property {
    Property {
        name: format!("draftlock:{name}"),
        value: value.to_owned(),
    }
}

fn sha256(hex: &str) -> Hash {
    Hash {
        alg: "SHA-256",
        content: hex.to_owned(),
    }
}
