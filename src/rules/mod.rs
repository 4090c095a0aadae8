//! Facts to findings: pure, a file per rule, one catalogue, one policy pass.

mod bundle;
mod checkpoint;
mod disabled;
mod engine;
mod family;
mod interface;
mod layers;
mod method;
mod outline;
pub mod policy;
pub mod provenance;
mod quantisation;
mod revision;
mod taps;
mod tensors;
mod token_map;
mod tokenizer;
mod tree;
mod unindexed;
mod values;
mod vocab;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checkpoint::samples::Samples;
use crate::checkpoint::{Checkpoint, Claim, Model, Tensors};
use crate::finding::{Code, Finding};
use crate::pair::Pair;
use crate::provenance::drift::Drift;
use crate::provenance::lineage::Kinship;

pub use method::is_alias;

/// All that a rule may look at.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub pair: &'a Pair,
    pub target: &'a Checkpoint,
    pub draft: &'a Checkpoint,
    pub lineage: &'a [(Claim, Kinship)],
    pub samples: &'a Samples,
    pub drifts: &'a [Drift],
}

/// Why a rule could not finish. What it found before that still counts.
pub struct Skip(String);

type Rule = fn(&Subject, &mut Vec<Finding>) -> Result<(), Skip>;

const CATALOGUE: [(&str, Rule); 17] = [
    ("checkpoint", checkpoint::check),
    ("method", method::check),
    ("unindexed", unindexed::check),
    ("interface", interface::check),
    ("taps", taps::check),
    ("bundle", bundle::check),
    ("tensors", tensors::check),
    ("quantisation", quantisation::check),
    ("vocab", vocab::check),
    ("token-map", token_map::check),
    ("tokenizer", tokenizer::check),
    ("tree", tree::check),
    ("provenance", provenance::check),
    ("family", family::check),
    ("values", values::check),
    ("revision", revision::check),
    // Last, so that it can say when nothing else is wrong with the weights.
    ("engine", engine::check),
];

const WITHOUT_SPECULATION: [(&str, Rule); 2] =
    [("revision", revision::check), ("disabled", disabled::check)];

/// A rule that could not run. It never counts as passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub rule: String,
    pub reason: String,
}

/// What has been found out about a pair so far.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
}

pub fn run(subject: &Subject) -> Assessment {
    let (mut assessment, rules) = match subject.pair.speculates() {
        true => (Assessment::default(), &CATALOGUE[..]),
        false => (run_on_target(subject.target), &WITHOUT_SPECULATION[..]),
    };
    (assessment.findings).extend_from_slice(&subject.pair.launch_findings);
    for (name, rule) in rules {
        if let Err(Skip(reason)) = rule(subject, &mut assessment.findings) {
            assessment.skip(name, reason);
        }
    }
    assessment
}

/// The rules that a target must meet to be run with no draft.
pub fn run_on_target(target: &Checkpoint) -> Assessment {
    let mut assessment = Assessment::default();
    assessment.findings.extend_from_slice(&target.defects);
    assessment.findings.extend(method::head_as_target(target));
    if let Err(Skip(reason)) = tensors::check_side(target, &mut assessment.findings) {
        assessment.skip("tensors", reason);
    }
    assessment
}

impl Assessment {
    pub fn skip(&mut self, rule: &str, reason: impl Into<String>) {
        self.skipped.push(Skipped {
            rule: rule.to_owned(),
            reason: reason.into(),
        });
    }
}

/// Makes a warning of one engine's fault, for a pair that names no engine.
fn not_portable(fault: Finding) -> Finding {
    Finding {
        code: Code::NotPortable,
        message: format!("no engine is named, and {}", fault.message),
        help: format!("{}; or name the engine with `--engine`", fault.help),
        ..fault
    }
}

fn model_of(checkpoint: &Checkpoint) -> Result<&Model, Skip> {
    let unknown = || Skip(format!("the {}'s layout is not known", checkpoint.side));
    checkpoint.model.as_ref().ok_or_else(unknown)
}

fn tensors_of(checkpoint: &Checkpoint) -> Result<&Tensors, Skip> {
    let unread = || Skip(format!("the {}'s tensors cannot be read", checkpoint.side));
    checkpoint.tensors.as_ref().ok_or_else(unread)
}
