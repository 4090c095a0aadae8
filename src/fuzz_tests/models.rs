//! Configs, indexes and tokenizers, through the dialects, the engines and every rule.

use std::fs;
use std::path::Path;

use crate::audit::Audit;
use crate::pair::{Pair, Reference};
use crate::rules;
use crate::source::Hub;
use crate::support::fuzz::{self, fixture};

/// The target, the draft, and the one file that is changed.
const PAIRS: [(&str, Option<&str>, &str); 11] = [
    (
        "llama-deep",
        Some("drafts/eagle3-specforge"),
        "draft/config.json",
    ),
    (
        "llama-deep",
        Some("drafts/eagle3-speculators"),
        "draft/config.json",
    ),
    (
        "llama-deep",
        Some("drafts/eagle3-two-layers"),
        "draft/config.json",
    ),
    (
        "llama-deep",
        Some("drafts/eagle3-fc-norm"),
        "draft/config.json",
    ),
    (
        "llama-deep",
        Some("drafts/eagle3-specforge"),
        "target/config.json",
    ),
    (
        "qwen3-moe-mixed",
        Some("targets/qwen3"),
        "target/config.json",
    ),
    ("qwen2", Some("targets/qwen2-window"), "draft/config.json"),
    ("llama3", Some("targets/llama-yarn"), "draft/config.json"),
    ("mimo", None, "target/config.json"),
    (
        "llama2",
        Some("targets/llama3"),
        "target/model.safetensors.index.json",
    ),
    ("llama2", Some("targets/llama3"), "draft/tokenizer.json"),
];

fn copy(family: &str, to: &Path) -> Reference {
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/families");
    fs::create_dir_all(to).unwrap();
    for file in fs::read_dir(from.join(family)).unwrap().flatten() {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
    fs::write(
        to.join("tokenizer.json"),
        fixture("fixtures/families/tokenizer.json"),
    )
    .unwrap();
    Reference::parse(to.to_str().unwrap()).unwrap()
}

#[test]
fn fuzz_configs() {
    let (scratch, hub) = (tempfile::tempdir().unwrap(), Hub::from_environment(true));
    let prepare = |(number, (target, draft, file)): (usize, (&str, Option<&str>, &str))| {
        let folder = scratch.path().join(number.to_string());
        let target = copy(&format!("targets/{target}"), &folder.join("target"));
        let draft = draft.map(|draft| copy(draft, &folder.join("draft")));
        (Pair::unnamed(target, draft), folder.join(file))
    };
    let pairs: Vec<_> = PAIRS.into_iter().enumerate().map(prepare).collect();
    let samples: Vec<_> = pairs
        .iter()
        .map(|(_, file)| fs::read(file).unwrap())
        .collect();
    fuzz::run(&samples, |sample, bytes| {
        let (pair, file) = &pairs[sample];
        fs::write(file, bytes).unwrap();
        let Ok(mut audit) = Audit::gather(&hub, pair.clone()) else {
            return false;
        };
        let sides = [&audit.target, &audit.draft];
        let is_read = sides.iter().all(|side| side.checkpoint.defects.is_empty());
        let engines = ["sglang", "vllm"].map(|name| name.parse().ok());
        for engine in engines.into_iter().chain([None]) {
            audit.pair.intent.engine = engine;
            let mut assessment = rules::run(&audit.subject());
            assessment
                .findings
                .iter()
                .for_each(|finding| drop(finding.entry()));
            audit.deployment();
            assert!(is_read || assessment.verdict(false) != crate::finding::Verdict::Pass);
        }
        is_read
    });
}
