//! Facts to findings: pure, a file per rule, one catalogue, one policy pass.

mod assessment;
mod assistant;
mod bundle;
mod checkpoint;
mod conversion;
mod disabled;
mod engine;
mod family;
mod interface;
mod layers;
mod method;
mod mtp_layer;
mod outline;
pub mod policy;
pub mod provenance;
mod quantisation;
mod revision;
mod scales;
mod sizes;
mod subject;
mod taps;
mod tensors;
mod token_map;
mod tokenizer;
mod tree;
mod unindexed;
mod values;
mod vocab;

pub use assessment::{Assessment, Skipped};
pub use engine::{BEFORE_ITS_RELEASES, Held, check_flags};
pub use subject::Subject;
pub use tensors::damage;

use self::subject::{Skip, model_of, not_portable, tensors_of};
use crate::checkpoint::Checkpoint;
use crate::finding::Finding;

type Rule = fn(&Subject, &mut Vec<Finding>) -> Result<(), Skip>;

const CATALOGUE: [(&str, Rule); 20] = [
    ("checkpoint", checkpoint::check),
    ("method", method::check),
    ("unindexed", unindexed::check),
    ("interface", interface::check),
    ("taps", taps::check),
    ("assistant", assistant::check),
    ("bundle", bundle::check),
    ("tensors", tensors::check),
    ("mtp-layer", mtp_layer::check),
    ("quantisation", quantisation::check),
    ("conversion", conversion::check),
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

pub fn run(subject: &Subject) -> Assessment {
    let (mut assessment, rules) = if subject.pair.speculates() {
        (Assessment::default(), &CATALOGUE[..])
    } else {
        (run_on_target(subject.target), &WITHOUT_SPECULATION[..])
    };
    let launch_findings = &subject.pair.launch_findings;
    assessment.findings.extend_from_slice(launch_findings);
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
