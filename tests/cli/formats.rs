//! Frozen samples of each format version, which every later release must open whole.

use serde_json::Value;

use crate::support::Project;
use crate::support::tiny::eagle3;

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
