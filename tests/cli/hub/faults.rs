//! Gates, rate limits, error pages and servers that ignore Range.

use super::*;
use crate::support::model::Tensor;

#[test]
fn a_gated_repository_says_how_to_get_access_and_is_cached_in_full_once_it_is_given() {
    let project = realistic();
    project.hub.gate(TARGET, TOKEN);
    let run = project.json("check").exits(4).says("401").says("is gated");
    run.says("ask for access").says("set HF_TOKEN");
    let run = Run::of(project.command("check --format json").env("HF_TOKEN", "x"));
    run.exits(4).says("403").says("is gated").says("has access");

    with_token(&project, "check").exits(0);
    project.hub.take_requests();
    with_token(&project, "check").exits(0);
    assert_eq!(project.hub.take_requests().len(), 0);

    let run = project.json("test").exits(4);
    run.says("model.safetensors").says("is gated");
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_is_told() {
    let project = realistic();
    project.hub.behave(Quirk::LimitsRate(3600));
    let run = project.json("check").exits(4);
    run.says("429").says("try again in 3600 s");
    for verb in ["check", "generate --prompt Hi"] {
        let project = realistic();
        if verb != "check" {
            project.run("check").exits(0);
        }
        project.hub.behave(Quirk::LimitsRate(1));
        project.run(verb).exits(0).says("waiting 1 s");
    }
}

#[test]
fn an_error_page_is_never_a_verdict_and_never_cached() {
    for status in [200, 206, 403, 500] {
        let project = realistic();
        let weights = ".safetensors";
        for (ending, verb) in [
            ("config.json", "check"),
            (weights, "check"),
            (weights, "test"),
        ] {
            if verb == "test" {
                project.hub.behave(None);
                project.json("check").finds(&[]).exits(0);
            }
            project.hub.behave(Quirk::ErrorPage(status, ending));
            let run = project.json(verb).exits(4);
            assert!(run.report.get("verdict").is_none() && !run.stdout.contains("Range"));
            if ending == "config.json" {
                std::fs::remove_dir_all(project.path("hf/hub/models--acme--tiny/.draftlock"))
                    .unwrap();
            }
        }
        for blob in project.list("hf/hub/models--acme--tiny/blobs") {
            let text = project.read(&format!("hf/hub/models--acme--tiny/blobs/{blob}"));
            assert!(!text.contains("<html>"));
        }
    }
}

#[test]
fn a_damaged_range_in_the_cache_is_fetched_again() {
    let project = realistic();
    project.run("check").exits(0);
    let ranges = "hf/hub/models--acme--tiny/.draftlock/ranges";
    for name in project.list(ranges) {
        let path = format!("{ranges}/{name}");
        let size = project.path(&path).metadata().unwrap().len();
        project.write(&path, vec![0; size as usize]);
    }
    project.json("check").finds(&[]).exits(0);
}

#[test]
fn a_server_that_ignores_ranges_serves_only_what_lies_early_in_a_file() {
    let project = realistic();
    project.hub.behave(Quirk::IgnoresRanges);
    let check = |draft: &Model| {
        project.hub.publish("acme/draft", draft);
        project.json("check --target acme/tiny --draft acme/draft")
    };
    check(&eagle3()).exits(0);
    check(&eagle3().with_absolute_d2t()).exits(1);
    // `t2d` is stored last.
    let large = eagle3().with_tensor("padding", Tensor::filled(&[1 << 20], 0.0));
    check(&large).exits(4).says("ignores Range requests");
}

#[test]
fn each_of_the_hubs_refusals_has_its_own_remedy() {
    let project = realistic();
    for (status, code, reason, remedy) in [
        (404, "RevisionNotFound", "Invalid rev id", "no such branch"),
        (
            401,
            "",
            "Invalid credentials in Authorization header",
            "expired",
        ),
        (
            403,
            "",
            "Access to this resource is disabled.",
            "no token opens it",
        ),
        (
            403,
            "EgressLimitReached",
            "Too much",
            "used up its downloads",
        ),
        (403, "", "Enable access to gated repositories", "has access"),
    ] {
        project.hub.behave(Quirk::Refuses(status, code, reason));
        let run = with_token(&project, "check --format json").exits(4);
        run.says(reason).says(remedy);
    }
    project.hub.behave(Quirk::Refuses(400, "", "s3same is bad"));
    let run = Run::of(
        project
            .command("check --format json")
            .env("HF_TOKEN", "s3same"),
    );
    assert!(!format!("{:?}", run.says("is bad")).contains("s3same"));
}

#[test]
fn a_small_reply_that_breaks_off_is_asked_for_again() {
    for part in ["/revision/", "config.json", ".safetensors"] {
        let project = realistic();
        project.hub.behave(Quirk::HangsUp(99, part));
        project.json("check").exits(4);
        project.hub.behave(Quirk::HangsUp(3, part));
        project.json("check").finds(&[]).exits(0);
    }
}

#[test]
fn a_download_that_breaks_off_goes_on_from_there() {
    let project = realistic();
    project.run("check").exits(0);
    project.hub.take_requests();
    project.hub.behave(Quirk::HangsUp(6, ".safetensors"));
    project.run("generate --prompt Hi").exits(0);
    let weights = &target().files()["model.safetensors"];
    assert!(std::fs::read(cached_weights(&project)).unwrap() == *weights);
    assert_eq!(weight_bytes(&project.hub.take_requests()), weights.len());
}
