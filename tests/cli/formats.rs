//! Frozen samples of each format version, which every later release must open whole.

use serde_json::Value;

use crate::support::Project;
use crate::support::tiny::{TARGET, eagle3, target};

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
