//! Frozen samples of each format version, which every later release must open whole.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{Project, repository_path};

fn project_with(sample: &str) -> Project {
    let project = Project::with_draft(&eagle3());
    project.copy(&format!("tests/formats/{sample}"), "pairs/p");
    project
}

/// Each folder of `tests/formats`, with its records.
fn samples() -> Vec<(String, Vec<Value>)> {
    let project = Project::empty();
    project.copy("tests/formats", "all");
    let with_records = |sample: String| {
        let files = project.contents(&format!("all/{sample}/records"));
        let records = files.values().map(|b| serde_json::from_slice(b).unwrap());
        (sample, records.collect())
    };
    let names = project.list("all").into_iter();
    let folders = names.filter(|name| !name.contains('.'));
    folders.map(with_records).collect()
}

#[test]
fn every_record_of_every_sample_opens_whole() {
    for (sample, records) in samples() {
        assert!(!records.is_empty(), "{sample}");
        let project = project_with(&sample);
        for record in records {
            let shown = project.json(&format!("show p --record {}", record["number"]));
            assert_eq!(shown.exits(0).pair()["record"], record, "{sample}");
        }
    }
}

/// Notes each key that `node` of the schema describes, as `Type.key`, and whether `values` have it.
fn note_keys(
    types: &Value,
    (name, node): (&str, &Value),
    values: &[&Value],
    is_held: &mut BTreeMap<String, bool>,
) {
    if let Some(reference) = node["$ref"].as_str() {
        let name = reference.trim_start_matches("#/$defs/");
        note_keys(types, (name, &types[name]), values, is_held);
    }
    for (key, inner) in node["properties"].as_object().into_iter().flatten() {
        let held: Vec<&Value> = values.iter().filter_map(|value| value.get(key)).collect();
        *is_held.entry(format!("{name}.{key}")).or_default() |= !held.is_empty();
        note_keys(types, (name, inner), &held, is_held);
    }
    let choices = ["anyOf", "oneOf", "allOf"].map(|key| node[key].as_array());
    for choice in choices.into_iter().flatten().flatten() {
        note_keys(types, (name, choice), values, is_held);
    }
    if let Some(item) = node.get("items").or(node.get("additionalProperties")) {
        let lists = values.iter().filter_map(|value| value.as_array());
        let maps = values.iter().filter_map(|value| value.as_object());
        let items = lists.flatten().chain(maps.flat_map(|map| map.values()));
        note_keys(types, (name, item), &Vec::from_iter(items), is_held);
    }
}

/// With the test above, this keeps a renamed field from changing its stored key.
#[test]
fn every_key_of_the_record_schema_is_in_some_sample() {
    let schema = std::fs::read(repository_path("schemas/record.schema.json")).unwrap();
    let schema: Value = serde_json::from_slice(&schema).unwrap();
    let samples = samples();
    let records: Vec<&Value> = samples.iter().flat_map(|(_, records)| records).collect();
    let mut is_held = BTreeMap::new();
    note_keys(
        &schema["$defs"],
        ("Record", &schema),
        &records,
        &mut is_held,
    );
    assert!(is_held["PromptResult.loops_from"]);
    let is_never_recorded = |key: &str| {
        ["PairFile.deployment", "PairFile.mounts"].contains(&key)
            || key.starts_with("DeploymentTable.")
    };
    is_held.retain(|key, is_held| *is_held == is_never_recorded(key));
    assert!(is_held.is_empty(), "no sample has {:?}", is_held.keys());
}

#[test]
fn a_pair_file_of_format_1_means_what_it_meant() {
    let project = project_with("1");
    let frozen = project.json("show p").exits(0);
    project.add_to_pair_file("[[allow]]\ncode = 'tree::unused-steps'\nreason = 'a change'");
    let locked = project.json("lock").exits(0);
    let old = &frozen.pair()["record"];
    let new = &locked.pair()["record"];
    assert_eq!(new["number"], 3);
    for key in [
        "/method",
        "/tree",
        "/engine",
        "/pair_file/evidence",
        "/trial/floor",
        "/trial/prompt_set",
    ] {
        assert_eq!(
            new.pointer(key).unwrap(),
            old.pointer(key).unwrap(),
            "{key}"
        );
    }
}

#[test]
fn a_history_of_format_1_keeps_its_upgrades_and_restores() {
    let project = project_with("1-history");
    project
        .json("verify --rerun")
        .exits(0)
        .says("seen on staging");
    project.run("restore").exits(0).says("back at record 1");
    project
        .run("restore --to 3")
        .exits(0)
        .says("speculation is off");
}

#[test]
fn a_bundle_of_format_1_restores() {
    let project = Project::empty();
    project.hub.publish(TARGET, &target());
    project.copy("tests/formats/1-bundle.tar", "p.tar");
    project.json("restore --from p.tar").finds(&[]).exits(0);
    project.json("verify --rerun").exits(0);
}

/// A pair whose models have files that format 1 does not list, and whose flags name others.
fn with_other_files() -> Project {
    let target = target()
        .with_file("extras/table.dat", "x")
        .with_file("merges.txt", "#version: 0.2\n");
    let draft = eagle3()
        .without("README.md")
        .with_file("mask_embedding.pt", "x")
        .with_file("more/notes.yaml", "a: 1\n");
    let project = Project::with_pair(&target, &draft);
    project.write("tools.py", "VERSION = 1\n");
    project.add_to_pair_file(
        "[engine]\nname = 'vllm'\nversion = '0.35.0'\n\
         args = ['--tool-parser-plugin', 'tools.py', '--reasoning-parser-plugin', 'absent/reasons.py']\n\
         [tree]\nsteps = 3\n[evidence]\nurl = 'https://example.com/ours'",
    );
    project
}

#[test]
fn a_record_of_format_1_verifies_with_a_note_until_lock_covers_the_rest() {
    let project = with_other_files();
    project.copy("tests/formats/1-other-files", "pairs/p");
    let run = project
        .json("verify --deny-warnings")
        .finds(&[])
        .passes_with("record::older-format");
    run.says("the target's extras/table.dat, the draft's mask_embedding.pt")
        .says("tools.py of --tool-parser-plugin");
    project.write("draft/generation_config.json", "{}");
    project
        .json("verify")
        .fails_with("record::files-differ", &["extra generation_config.json"]);
    project.remove("draft/generation_config.json");

    project.json_without_writing("lock --static").exits(0);
    project
        .json("lock")
        .finds(&["record::not-covered"])
        .exits(0);
    assert_eq!(project.record(2)["schema_version"], 2);
    assert_eq!(
        project.json("log").pair()["history"][0]["changed"],
        json!([])
    );
    assert!(
        !project
            .json("verify")
            .exits(0)
            .stdout
            .contains("record::older-format")
    );
    project.write("draft/mask_embedding.pt", "y");
    project
        .json("verify")
        .fails_with("record::files-differ", &["mask_embedding.pt"]);
}

/// The models of the samples of format 2, which are both folders. The bundle has the draft.
fn with_folders() -> Project {
    let project = Project::empty();
    project.save("target", &target());
    let bundle = std::fs::File::open(repository_path("tests/formats/2-bundle.tar")).unwrap();
    tar::Archive::new(bundle).unpack(project.path("")).unwrap();
    project.write("tools.py", "VERSION = 1\n");
    project
}

#[test]
fn a_history_of_format_2_verifies() {
    let project = with_folders();
    project.copy("tests/formats/2", "pairs/p");
    project
        .run("verify --deny-warnings")
        .exits(0)
        .says("in record 1");
    project.write("tools.py", "VERSION = 2\n");
    project
        .json("verify")
        .fails_with("record::files-differ", &["tools.py"]);
}

#[test]
fn a_bundle_with_a_record_of_format_2_restores() {
    let project = with_folders();
    ["draft", "tools.py"]
        .iter()
        .for_each(|path| project.remove(path));
    project.copy("tests/formats/2-bundle.tar", "p.tar");
    project.json("restore --from p.tar").finds(&[]).exits(0);
    project.json("verify --deny-warnings").exits(0);
}
