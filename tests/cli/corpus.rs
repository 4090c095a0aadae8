//! Ninety pairs of published layouts, with verdicts that a model labelled from public sources. The
//! corpus is not ours, so it is read where it lies, and the test is skipped without it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Project, shared};

#[derive(Deserialize)]
struct Case {
    target: String,
    draft: Option<String>,
    method: String,
    expect: String,
    why: String,
}

fn read(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// A sparse file of the full size, with a sound token map and no other values.
fn materialise(from: &Path, project: &Project, name: &str) {
    project.write(
        &format!("{name}/config.json"),
        fs::read(from.join("config.json")).unwrap(),
    );
    let mut header = read(from.join("tensors.json"));
    let mut end = 0;
    for tensor in header.as_object_mut().unwrap().values_mut() {
        let values: u64 = Vec::<u64>::deserialize(&tensor["shape"])
            .unwrap()
            .iter()
            .product();
        let bytes = values * Dtype::deserialize(&tensor["dtype"]).unwrap().bitsize() as u64 / 8;
        tensor["data_offsets"] = json!([end, end + bytes]);
        end += bytes;
    }
    let text = header.to_string();
    let start = 8 + text.len() as u64;
    let mut file = File::create(project.path(&format!("{name}/model.safetensors"))).unwrap();
    file.write_all(&[&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat())
        .unwrap();
    let rows = header["d2t"]["shape"][0].as_u64().unwrap_or(0) as usize;
    let tables = [
        ("d2t", 1i64.to_le_bytes().repeat(rows)),
        ("t2d", [vec![0], vec![1; rows]].concat()),
    ];
    for (table, bytes) in tables {
        if let Some(offset) = header[table]["data_offsets"][0].as_u64() {
            file.seek(SeekFrom::Start(start + offset)).unwrap();
            file.write_all(&bytes).unwrap();
        }
    }
    file.set_len(start + end).unwrap();
}

/// The codes that the stated reason calls for; any one of each group will do.
fn reasons(why: &str) -> Vec<&'static [&'static str]> {
    let known: [(&str, &[&str]); 5] = [
        ("hidden size:", &["interface::hidden-width"]),
        ("vocabulary:", &["vocab::size"]),
        ("method:", &["method::mismatch", "method::plain-model"]),
        ("num_nextn_predict_layers is 0", &["method::no-mtp"]),
        ("no MTP", &["method::no-mtp"]),
    ];
    let stated = known.into_iter().filter(|(words, _)| why.contains(words));
    stated.map(|(_, codes)| codes).collect()
}

#[test]
fn every_pair_comes_out_right() {
    let Some(corpus) = shared::find("corpus") else {
        return;
    };
    let cases = Vec::<Case>::deserialize(read(corpus.join("pairs.json"))).unwrap();
    let project = Project::empty();
    let names: BTreeSet<&String> = cases
        .iter()
        .flat_map(|c| c.draft.iter().chain([&c.target]))
        .collect();
    for name in names {
        materialise(&corpus.join("models").join(name), &project, name);
    }

    assert_eq!(cases.len(), 90);
    for case in cases {
        let draft = case
            .draft
            .map_or(String::new(), |draft| format!("--draft {draft}"));
        let run = project.json(&format!(
            "check --method {} --target {} {draft}",
            case.method, case.target
        ));
        let findings = run.report["findings"].as_array().unwrap();
        let has = |code: &&str| findings.iter().any(|finding| finding["code"] == *code);
        let is_right = match &*case.expect {
            "compatible" => {
                matches!(run.exit, Some(0 | 3)) && !has(&"checkpoint::unknown-architecture")
            }
            "incompatible" => {
                let reasons = reasons(&case.why);
                run.exit == Some(1)
                    && !reasons.is_empty()
                    && reasons.iter().all(|codes| codes.iter().any(has))
            }
            // It must not owe its verdict to the corpus's want of tokenizers.
            _ => {
                matches!(run.exit, Some(1 | 3))
                    && ["provenance::missing", "provenance::unidentified-target"]
                        .iter()
                        .any(has)
            }
        };
        assert!(is_right, "{} ({}):\n{}", case.expect, case.why, run.stdout);
    }
}
