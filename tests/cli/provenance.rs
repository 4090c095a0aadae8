//! Provenance: models of the same shapes, told apart by what names them.

use serde_json::json;

use crate::support::model::Model;
use crate::support::tiny::{TARGET, eagle3, sibling, target};
use crate::support::{PAIR_FILE, Project, Run};

const EVIDENCE: &str = "[evidence]\nurl = 'https://example.com/drafts'";

/// The draft names `acme/tiny`, and the pair has another target.
fn retarget(project: &Project, table: &str) {
    project.write(
        PAIR_FILE,
        format!("target = {{ {table} }}\ndraft.path = '../../draft'"),
    );
}

fn on_repository(model: &Model) -> Project {
    let project = Project::with_draft(&eagle3());
    let commit = project.hub.publish("acme/other", model);
    retarget(
        &project,
        &format!("repo = 'acme/other', revision = '{commit}'"),
    );
    project
}

#[track_caller]
fn assert_relation(run: Run, relation: &str) {
    assert_eq!(run.pair()["provenance"]["target_is"], relation);
}

#[test]
fn another_model_of_the_same_shape_fails_whatever_the_operator_states() {
    let project = on_repository(&sibling());
    project.add_to_pair_file(EVIDENCE);
    let run = project
        .json("check")
        .finds(&["provenance::other-target"])
        .exits(1);
    run.says("names acme/tiny as its target, but the target is acme/other");
}

#[test]
fn the_same_weights_under_another_name_hold() {
    assert_relation(
        on_repository(&target()).json("check").finds(&[]).exits(0),
        "copy",
    );
}

#[test]
fn a_quantisation_holds_only_where_its_config_says_that_it_is_one() {
    let card = format!("{TARGET}\nbase_model_relation: quantized");
    let tagged = sibling().with_card(&card);
    on_repository(&tagged)
        .json("check")
        .finds(&["provenance::fine-tune"])
        .exits(3);
    let quantised = tagged.set("quantization_config", json!({"quant_method": "fp8"}));
    let run = on_repository(&quantised)
        .json("check")
        .says("provenance::quantised");
    assert_relation(run, "quantisation");
}

#[test]
fn a_fine_tune_is_unproven_until_it_is_both_measured_and_accepted() {
    let project = on_repository(&sibling().with_card("acme/between"));
    project
        .hub
        .publish("acme/between", &sibling().with_card(TARGET));
    project
        .json("check")
        .finds(&["provenance::fine-tune"])
        .exits(3);
    project.json("test").exits(3);
    project.add_to_pair_file("[[allow]]\ncode = 'provenance::fine-tune'\nreason = 'measured'");
    project.json("check").exits(3);
    project.json("lock --static").exits(3);
    project
        .json("test")
        .finds(&["provenance::fine-tune"])
        .exits(0);
}

#[test]
fn a_target_that_has_moved_is_unproven_only_if_its_weights_have() {
    let project = Project::empty();
    let trained_on = project.hub.publish(TARGET, &target());
    let card = format!("---\nbase_model: {TARGET}\n---\nFor `{TARGET}` at commit `{trained_on}`.");
    project.save("draft", &eagle3().with_file("README.md", card));
    let check = || project.json("check --target acme/tiny --draft draft");

    project
        .hub
        .publish(TARGET, &target().with_file("README.md", "A new card."));
    check().finds(&[]).exits(0);
    project.hub.publish(TARGET, &sibling());
    check()
        .finds(&["provenance::target-moved"])
        .exits(3)
        .says(&trained_on);
}

#[test]
fn with_no_source_only_the_operator_can_vouch() {
    for draft in [
        eagle3().without("README.md"),
        eagle3().with_card("/mnt/models/tiny"),
    ] {
        let project = Project::with_draft(&draft);
        project
            .json("check")
            .finds(&["provenance::missing"])
            .exits(3);
        project.add_to_pair_file(EVIDENCE);
        let run = project.json("check").finds(&[]).exits(0);
        assert_eq!(run.pair()["provenance"]["basis"], "operator");
    }
}

#[test]
fn a_folder_is_known_by_its_digests_and_never_by_its_name() {
    let project = Project::with_draft(&eagle3());
    retarget(&project, "path = '../../acme/tiny'");
    project.save("acme/tiny", &target());
    assert_relation(project.json("check").finds(&[]).exits(0), "copy");
    project.save("acme/tiny", &sibling());
    project
        .json("check")
        .finds(&["provenance::unidentified-target"])
        .exits(3);
}

#[test]
fn a_snapshot_in_the_hub_cache_is_its_repository() {
    let project = Project::with_draft(&eagle3());
    project.run("generate --prompt Hi").exits(0);
    let snapshots = "hf/hub/models--acme--tiny/snapshots";
    let snapshot = format!("{snapshots}/{}", project.list(snapshots)[0]);
    assert!(
        project
            .path(&snapshot)
            .join("model.safetensors")
            .is_symlink()
    );
    let run = project.json(&format!(
        "check --offline --target {snapshot} --draft draft"
    ));
    assert_relation(run.finds(&[]).exits(0), "same");
}
