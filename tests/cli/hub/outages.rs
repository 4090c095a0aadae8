//! What a gateway or a faulty mirror sends is no verdict, and ends with the outage.

use std::fs;

use super::*;

#[test]
fn a_gateways_refusal_is_no_proof_that_a_model_is_gone() {
    let project = Project::locked("--static");
    for status in [200, 403, 404, 410] {
        for media_type in ["text/html", "text/plain", "application/json"] {
            project.hub.behave(Quirk::Gateway(status, media_type));
            let run = project.json("verify --static").exits(4);
            assert!(run.report.get("verdict").is_none());
        }
    }
    project.hub.behave(None);
    project.run("verify --static").exits(0);
}

#[test]
fn a_gateways_refusal_of_a_third_repository_is_not_remembered() {
    let project = Project::with_draft(&eagle3().with_card("acme/base"));
    project.hub.publish("acme/base", &target());
    project.run("check").exits(0);
    project.remove("hf/hub/models--acme--base");
    project.hub.behave(Quirk::Gateway(403, "text/html"));
    project
        .run("check")
        .exits(4)
        .says("not the hub's own answer");
    project.hub.behave(Quirk::Gateway(404, "text/plain"));
    project.run("check");
    project.hub.behave(None);
    project.run("check").exits(0);
}

#[test]
fn wrong_listings_and_parts_do_not_outlast_the_mirrors_fault() {
    let past_the_header = header_bytes(&target()).max(header_bytes(&eagle3()));
    for (quirk, exit) in [
        (Quirk::Omits(""), 4),
        (Quirk::Omits(".safetensors"), 1),
        (Quirk::HollowFrom(0), 4),
        (Quirk::HollowFrom(40), 1),
        (Quirk::HollowFrom(past_the_header), 1),
    ] {
        let project = realistic();
        project.hub.publish("acme/draft", &eagle3());
        let check = "check --target acme/tiny --draft acme/draft";
        project.hub.behave(quirk);
        project.run(check).exits(exit);
        project.hub.behave(None);
        project.json(check).finds(&[]).exits(0);
        project.hub.take_requests();
        project.run(check).exits(0);
        assert_eq!(weight_bytes(&project.hub.take_requests()), 0);
    }
}

#[test]
fn a_listing_that_the_files_contradict_is_asked_for_again() {
    let project = realistic();
    let commit = project.hub.publish(TARGET, &target());
    let check = format!("check --target {TARGET}@{commit} --draft draft");
    project
        .hub
        .falsify(&commit, &target().set("note", "of another commit"));
    project.hub.behave(Quirk::ErrorPage(200, "config.json"));
    project.run(&check).exits(4);
    project.hub.falsify(&commit, &target());
    project.hub.behave(None);
    project.run(&check).exits(0);
}

#[test]
fn weights_that_were_uploaded_as_zeros_fail_the_pair_online_and_offline() {
    let project = realistic();
    project.hub.publish(
        "acme/draft",
        &eagle3().with_file("model.safetensors", vec![0; 9000]),
    );
    for flag in ["", "--offline"] {
        let run = project.json(&format!(
            "check --target acme/tiny --draft acme/draft {flag}"
        ));
        run.fails_with("checkpoint::damaged", &["zeros"]);
    }
}

#[test]
fn a_later_run_resumes_a_download_and_holds_the_whole_to_its_digest() {
    let weights = &target().files()["model.safetensors"];
    let size = weights.len();
    let half = weights.len() / 2;
    let project = realistic();
    project.run("check").exits(0);
    let blob = cached_weights(&project);
    let finish = |quirk: Option<Quirk>| {
        project.hub.behave(quirk);
        project.hub.take_requests();
        project.run("generate --prompt Hi").exits(0);
        assert!(fs::read(&blob).unwrap() == *weights);
        fs::remove_file(&blob).unwrap();
        assert!(!blob.with_extension("partial").exists());
        weight_bytes(&project.hub.take_requests())
    };
    project.hub.behave(Quirk::GoesDown);
    project.run("generate --prompt Hi").exits(4).says("resume");
    assert_eq!(finish(None), size - half);

    let too_long = [&weights[..], b"more"].concat();
    for (ending, left, quirk, sent) in [
        (
            "incomplete",
            &weights[..100],
            Some(Quirk::OffersXet),
            size - 100,
        ),
        ("partial", &weights[..], None, 0),
        ("partial", &weights[..100], Some(Quirk::IgnoresRanges), size),
        ("partial", &[7; 100][..], None, 2 * size - 100),
        ("partial", &too_long[..], None, size),
    ] {
        fs::write(blob.with_extension(ending), left).unwrap();
        assert_eq!(finish(quirk), sent);
    }
}

#[test]
fn a_record_is_of_the_hubs_present_listing_or_else_of_the_cached_one() {
    let project = Project::with_pair(&target().with_file("extra.py", "A = 1"), &eagle3());
    project.hub.behave(Quirk::Omits(".py"));
    project.run("check").exits(0);
    project.hub.behave(None);
    project.run("lock --static").exits(0);
    assert_eq!(project.record(1)["target"]["files"]["extra.py"]["size"], 5);
    project.hub.stop();
    project.run("upgrade --static --steps 2").exits(0);
}
