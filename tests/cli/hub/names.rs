//! Renamed repositories, and the third repositories that provenance consults.

use super::*;

const MEMOS: &str = "hf/hub/models--acme--base/.draftlock/memos";

/// Checks, and then again with no request and the same findings.
#[track_caller]
fn check_cold_and_warm(project: &Project) -> Run {
    let cold = project.json("check");
    project.hub.take_requests();
    let warm = project.json("check");
    assert_eq!(format!("{:?}", project.hub.take_requests()), "[]");
    assert_eq!(cold.report["findings"], warm.report["findings"]);
    warm
}

/// The draft names `acme/base`, which is not the target.
fn naming_a_third() -> Project {
    let project = Project::with_draft(&eagle3().with_card("acme/base"));
    project.hub.act_like_the_real_one();
    project
}

#[test]
fn a_target_by_its_old_name_is_the_one_that_a_draft_names_by_the_new() {
    let project = naming_a_third();
    project.hub.rename(TARGET, "acme/base");
    project.hub.publish("acme/base", &sibling());
    let run = check_cold_and_warm(&project).finds(&[]).exits(0);
    assert_eq!(run.pair()["provenance"]["target_is"], "same");
    project.run("generate --prompt Hi").exits(0);
}

#[test]
fn a_target_by_its_new_name_is_the_one_that_a_draft_names_by_the_old() {
    let project = naming_a_third();
    project.hub.rename("acme/base", TARGET);
    project.hub.publish(TARGET, &sibling());
    let run = check_cold_and_warm(&project).finds(&[]).exits(0);
    assert_eq!(run.pair()["provenance"]["target_is"], "same");
}

#[test]
fn a_third_repository_that_is_absent_is_asked_for_again_only_after_a_day() {
    let project = naming_a_third();
    check_cold_and_warm(&project).exits(1);
    project.hub.publish("acme/base", &target());
    project.run("check").exits(1);
    for name in project.list(MEMOS) {
        let path = format!("{MEMOS}/{name}");
        let mut memo: serde_json::Value = serde_json::from_str(&project.read(&path)).unwrap();
        memo["unix_time"] = (memo["unix_time"].as_i64().unwrap() - 24 * 60 * 60).into();
        project.write(&path, memo.to_string());
    }
    check_cold_and_warm(&project).exits(0);
}

#[test]
fn a_third_repository_that_is_gated_is_never_downloaded_and_is_asked_again_with_a_token() {
    let project = naming_a_third();
    project.hub.publish("acme/base", &target());
    project.hub.gate("acme/base", TOKEN);
    check_cold_and_warm(&project).exits(1);
    with_token(&project, "check").exits(0);
    assert_eq!(weight_bytes(&project.hub.take_requests()), 0);
}

#[test]
fn the_card_of_a_gated_ancestor_is_asked_for_once() {
    let project = Project::with_pair(
        &target().with_card("acme/parent"),
        &eagle3().with_card("acme/base"),
    );
    project
        .hub
        .publish("acme/parent", &sibling().with_card("acme/base"));
    project.hub.gate("acme/parent", TOKEN);
    check_cold_and_warm(&project).exits(1);
    with_token(&project, "check").exits(3);
}

#[test]
fn a_failure_of_the_hub_is_not_remembered() {
    let project = naming_a_third();
    project.hub.publish("acme/base", &target());
    project.run("check").exits(0);
    std::fs::remove_dir_all(project.path(MEMOS)).unwrap();
    project.hub.behave(Quirk::Busy(99));
    project.run("check").exits(4);
    project.hub.behave(None);
    project.run("check").exits(0);
}

#[test]
fn the_refusal_of_a_token_says_nothing_of_a_third_repository_and_is_not_remembered() {
    let project = naming_a_third();
    project.hub.publish("acme/base", &target());
    project.run("check").exits(0);
    let reason = "Invalid credentials in Authorization header";
    project.hub.behave(Quirk::Refuses(401, "", reason));
    with_token(&project, "check").exits(4);
    project.hub.behave(None);
    with_token(&project, "check").exits(0);
}
