//! Frozen samples of each format version, which every later release must open whole.

use serde_json::{Value, json};

use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{Project, repository_path};

fn project_with(sample: &str) -> Project {
    let project = Project::with_draft(&eagle3());
    project.copy(&format!("tests/formats/{sample}"), "pairs/p");
    project
}

#[test]
fn records_of_format_1_open_whole() {
    let project = project_with("1");
    for number in [1, 2] {
        let stored = project.read(&format!("pairs/p/records/{number:04}.json"));
        let shown = project.json(&format!("show p --record {number}")).exits(0);
        assert_eq!(
            shown.pair()["record"],
            serde_json::from_str::<Value>(&stored).unwrap()
        );
    }
}

#[test]
fn modes_a_probe_and_a_diagnosis_of_format_1_open_whole() {
    let project = project_with("1-trials");
    for (number, part) in [
        (1, "/modes/1/prompt_tokens"),
        (2, "/probe/agreement"),
        (2, "/diagnosis/mend/settings"),
    ] {
        let shown = project.json(&format!("show p {number}")).exits(0);
        assert_eq!(shown.pair()["record"], project.record(number));
        assert!(
            shown.pair()["record"]["trial"].pointer(part).is_some(),
            "{part}"
        );
    }
}

#[test]
fn a_live_trial_and_benchmarks_of_format_1_open_whole() {
    let project = project_with("1-measured");
    for (number, part) in [
        (1, "/trial/server/release"),
        (2, "/bench/conditions/baseline/engine"),
        (3, "/bench/adaptive/predictor/loss"),
    ] {
        let shown = project.json(&format!("show p {number}")).exits(0);
        assert_eq!(shown.pair()["record"], project.record(number));
        assert!(shown.pair()["record"].pointer(part).is_some(), "{part}");
    }
}

#[test]
fn a_pair_file_of_format_1_means_what_it_meant() {
    let project = project_with("1");
    let frozen = project.json("show p").exits(0);
    project.add_to_pair_file("[[allow]]\ncode = 'tree::unused-steps'\nreason = 'a change'");
    let locked = project.json("lock").exits(0);
    let (old, new) = (&frozen.pair()["record"], &locked.pair()["record"]);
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
    for number in 1..=4 {
        let shown = project.json(&format!("show p {number}")).exits(0);
        assert_eq!(shown.pair()["record"], project.record(number));
    }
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
fn a_history_of_format_2_opens_whole_and_verifies() {
    let project = with_folders();
    project.copy("tests/formats/2", "pairs/p");
    for (number, part) in [
        (1, "/named_files/0/files/tools.py"),
        (2, "/comparisons/0/before"),
    ] {
        let shown = project.json(&format!("show p {number}")).exits(0);
        assert_eq!(shown.pair()["record"], project.record(number));
        assert!(shown.pair()["record"].pointer(part).is_some(), "{part}");
    }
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
