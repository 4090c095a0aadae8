//! Configs, indexes and tokenizers, through the dialects, the engines and every rule.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::audit::Audit;
use crate::pair::{Pair, Reference};
use crate::rules;
use crate::source::Hub;
use crate::support::fuzz::{self, fixture};
use crate::support::limits::LARGEST_COUNT;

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

fn families() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/families")
}

fn copy(family: &str, to: &Path) -> Reference {
    fs::create_dir_all(to).unwrap();
    for file in fs::read_dir(families().join(family)).unwrap().flatten() {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
    fs::write(
        to.join("tokenizer.json"),
        fixture("fixtures/families/tokenizer.json"),
    )
    .unwrap();
    Reference::parse(to.to_str().unwrap()).unwrap()
}

/// Runs every rule, with each engine and with none. Tells whether both sides could be read.
fn audit(hub: &Hub, pair: &Pair) -> bool {
    let Ok(mut audit) = Audit::gather(hub, pair.clone()) else {
        return false;
    };
    let is_read =
        audit.target.checkpoint.defects.is_empty() && audit.draft.checkpoint.defects.is_empty();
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
}

#[test]
fn fuzz_configs() {
    let scratch = tempfile::tempdir().unwrap();
    let hub = Hub::from_environment(true);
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
        audit(&hub, pair)
    });
}

#[test]
fn fuzz_gguf_headers() {
    let scratch = tempfile::tempdir().unwrap();
    let hub = Hub::from_environment(true);
    let names = ["eagle3", "dflash", "qwen3.5-moe", "llama3", "mtp-of-hybrid"];
    let files = names.map(|name| fixture(&format!("fixtures/gguf/{name}.gguf")));
    let [target, draft] = ["t.gguf", "d.gguf"].map(|name| scratch.path().join(name));
    for file in [&target, &draft] {
        fs::write(file, fixture("fixtures/gguf/qwen3.5-moe.gguf")).unwrap();
    }
    let reference = |file: &Path| Reference::parse(file.to_str().unwrap()).unwrap();
    let pair = Pair::unnamed(reference(&target), Some(reference(&draft)));
    // Each header is about this long, and a change to the weights would find nothing.
    let parts = files.each_ref().map(|file| file.split_at(4096));
    fuzz::run(&parts.map(|(header, _)| header), |sample, header| {
        fs::write(&draft, [header, parts[sample].1].concat()).unwrap();
        audit(&hub, &pair)
    });
}

/// Each size is within its limit, and a product of three of them is beyond 64 bits.
#[test]
fn the_largest_sizes_overflow_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let hub = Hub::from_environment(true);
    let mut rng = fastrand::Rng::with_seed(1);
    let deep = copy("targets/llama-deep", &scratch.path().join("deep"));
    for kind in ["targets", "drafts"] {
        for family in fs::read_dir(families().join(kind)).unwrap().flatten() {
            let name = format!("{kind}/{}", family.file_name().display());
            let file = scratch.path().join(&name).join("config.json");
            let model = copy(&name, file.parent().unwrap());
            let pairs = [
                Pair::unnamed(deep.clone(), Some(model.clone())),
                Pair::unnamed(model.clone(), Some(deep.clone())),
                Pair::unnamed(model, None),
            ];
            // Python writes Mamba's `time_step_limit` so, and it is no JSON.
            let text = fs::read_to_string(&file).unwrap();
            let sound: Value = serde_json::from_str(&text.replace("Infinity", "1e30")).unwrap();
            let mut read = 0;
            for one_in in [1, 2, 2, 3, 3, 4, 4, 8, 8, 16] {
                let mut config = sound.clone();
                enlarge(&mut config, &mut || rng.u8(..one_in) == 0);
                fs::write(&file, config.to_string()).unwrap();
                read += pairs.iter().filter(|pair| audit(&hub, pair)).count();
            }
            assert!(read > 0, "{name}");
        }
    }
}

fn enlarge(config: &mut Value, is_chosen: &mut impl FnMut() -> bool) {
    for (key, value) in config.as_object_mut().into_iter().flatten() {
        // Layers have a lower limit, and past it nothing else is read.
        if value.is_u64() && !key.ends_with("_layers") && is_chosen() {
            *value = LARGEST_COUNT.into();
        }
        enlarge(value, is_chosen);
    }
}
