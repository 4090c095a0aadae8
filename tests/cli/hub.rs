//! What is asked of the hub, what is kept in the cache, and how the hub's failures are told.

mod cache;
mod damage;
mod faults;
mod names;
mod outages;
mod redirects;

use crate::support::hub::{Quirk, Request, sha256};
use crate::support::model::Model;
use crate::support::tiny::{DRAFT_VOCAB, TARGET, VOCAB, eagle3, sibling, target};
use crate::support::{PAIR_FILE, Project, Run};

const TOKEN: &str = "hf_0123456789abcdefghij";

/// The pair `p`, with its target behind redirects.
fn realistic() -> Project {
    let project = Project::with_draft(&eagle3());
    project.hub.act_like_the_real_one();
    project
}

fn with_token(project: &Project, arguments: &str) -> Run {
    Run::of(project.command(arguments).env("HF_TOKEN", TOKEN))
}

fn weight_bytes(requests: &[Request]) -> usize {
    let weights = requests.iter().filter(|r| r.path.ends_with(".safetensors"));
    weights.map(|request| request.bytes_sent).sum()
}

fn header_bytes(model: &Model) -> usize {
    let files = model.files().into_iter();
    let weights = files.filter(|(name, _)| name.ends_with(".safetensors"));
    let header = |bytes: Vec<u8>| 8 + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
    weights.map(|(_, bytes)| header(bytes)).sum()
}

fn cached_weights(project: &Project) -> std::path::PathBuf {
    let digest = sha256(&target().files()["model.safetensors"]);
    project.path(&format!("hf/hub/models--acme--tiny/blobs/{digest}"))
}

#[test]
fn check_downloads_headers_and_the_token_map_and_under_a_hundredth_of_the_weights() {
    let project = Project::empty();
    let target = Model {
        shards: 3,
        ..target()
    };
    let draft = eagle3();
    project.hub.publish(TARGET, &target);
    project.hub.publish("acme/draft", &draft);
    project
        .json("check --target acme/tiny --draft acme/draft")
        .finds(&[])
        .exits(0);

    let token_map = 8 * DRAFT_VOCAB + VOCAB;
    let expected = header_bytes(&target) + header_bytes(&draft) + token_map;
    let files = target
        .files()
        .into_values()
        .chain(draft.files().into_values());
    let slack = files.map(|bytes| bytes.len()).sum::<usize>() / 100;
    let fetched = weight_bytes(&project.hub.take_requests());
    assert!((expected..expected + slack).contains(&fetched), "{fetched}");
}

#[test]
fn a_branch_is_resolved_once_and_only_its_commit_is_used() {
    let project = Project::with_draft(&eagle3());
    let commit = project.hub.publish(TARGET, &target());
    let run = project
        .json("test --target acme/tiny@main --draft draft")
        .exits(0);
    assert_eq!(run.pair()["target"]["commit"], commit);
    let requests = project.hub.take_requests();
    let unpinned = requests
        .iter()
        .filter(|request| !request.path.contains(&commit));
    let unpinned: Vec<&str> = unpinned.map(|request| &*request.path).collect();
    assert_eq!(unpinned, ["/api/models/acme/tiny/revision/main?blobs=true"]);
}

#[test]
fn a_pinned_pair_ignores_the_branch_and_an_unpinned_one_is_warned_of() {
    let project = Project::with_draft(&eagle3());
    project
        .hub
        .publish(TARGET, &sibling().without("model.norm.weight"));
    project.json("check").finds(&[]).exits(0);
    project.write(
        PAIR_FILE,
        "target.repo = 'acme/tiny'\ndraft.path = '../../draft'",
    );
    project
        .json("check")
        .finds(&["tensors::missing", "revision::unpinned"])
        .exits(1);
}

#[test]
fn weights_go_into_the_standard_cache_and_are_not_fetched_again() {
    let project = Project::with_draft(&eagle3());
    project
        .run("test")
        .exits(0)
        .says("downloading model.safetensors");
    assert!(cached_weights(&project).is_file());
    project.hub.take_requests();
    project.run("test").exits(0);
    assert_eq!(project.hub.take_requests().len(), 0);
}

#[test]
fn offline_works_from_the_cache_and_never_asks_the_hub() {
    let project = Project::with_draft(&eagle3());
    let pair = "--target acme/tiny --draft draft";
    project
        .run(&format!("check {pair} --offline"))
        .exits(4)
        .says("not in the cache");
    assert_eq!(project.hub.take_requests().len(), 0);
    project.run(&format!("check {pair}")).exits(0);
    project.hub.take_requests();

    let offline = |verb| {
        Run::of(
            project
                .command(&format!("{verb} {pair}"))
                .env("HF_HUB_OFFLINE", "1"),
        )
    };
    offline("check").exits(0);
    offline("test").exits(4).says("model.safetensors");
    assert_eq!(project.hub.take_requests().len(), 0);
}

#[test]
fn a_cache_that_another_client_filled_works_offline() {
    let project = Project::with_draft(&eagle3());
    project.run("test").exits(0);
    std::fs::remove_dir_all(project.path("hf/hub/models--acme--tiny/.draftlock")).unwrap();
    project.run("test --offline").exits(0);
}

#[test]
fn weights_that_lack_the_hubs_digest_are_never_run_or_kept() {
    let project = Project::with_draft(&eagle3());
    project.hub.behave(Quirk::CorruptsWeights);
    let run = project.json("test").exits(4).says("digest");
    assert!(run.report.get("verdict").is_none() && !cached_weights(&project).exists());

    project.hub.behave(None);
    project.run("test").exits(0);
    let sound = std::fs::read(cached_weights(&project)).unwrap();
    std::fs::write(
        cached_weights(&project),
        &sibling().files()["model.safetensors"],
    )
    .unwrap();
    project.run("test --offline").exits(4).says("damaged");
    project.run("test").exits(0);
    assert!(std::fs::read(cached_weights(&project)).unwrap() == sound);
}

#[test]
fn the_token_is_sent_and_never_shown_or_stored() {
    let project = Project::with_draft(&eagle3());
    project.hub.behave(Quirk::NeedsToken(TOKEN));
    project.run("check").exits(4).says("set HF_TOKEN");
    let with = |token: &str| Run::of(project.command("lock --format json").env("HF_TOKEN", token));
    let runs = [with(&format!("{TOKEN}x")).exits(4), with(TOKEN).exits(0)];
    let record = project.read("pairs/p/records/0001.json");
    assert!(!format!("{runs:?}{record}").contains(TOKEN));
}

#[test]
fn a_failing_hub_is_never_a_verdict() {
    let project = Project::with_draft(&eagle3());
    for (quirk, cause) in [
        (Quirk::Busy(99), "503"),
        (Quirk::ShiftsRanges, "other bytes"),
    ] {
        project.hub.behave(quirk);
        let run = project.json("check").exits(4).says(cause);
        assert!(run.report.get("verdict").is_none());
        assert_eq!(run.report["errors"][0]["kind"], "environment");
    }
    project.hub.behave(Quirk::Busy(5));
    project.run("check").exits(0);
    project
        .run("check --target acme/absent --draft draft")
        .exits(4)
        .says("acme/absent");
}

#[test]
fn a_ci_jobs_identity_is_exchanged_for_a_token_and_a_failure_names_the_variable() {
    let with = |variables: &[(&str, &str)]| {
        let project = Project::with_draft(&eagle3());
        project.hub.behave(Quirk::NeedsToken(TOKEN));
        let issuer = format!("{}/id-token?v=1", project.hub.endpoint);
        let mut command = project.command("check");
        command
            .env("HF_OIDC_RESOURCE", "acme")
            .env("ACTIONS_ID_TOKEN_REQUEST_URL", issuer);
        Run::of(command.envs(variables.iter().copied()))
    };
    with(&[("HF_OIDC_ID_TOKEN", "the-job"), ("HF_TOKEN", "stale")]).exits(0);
    with(&[("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner")]).exits(0);
    with(&[])
        .exits(4)
        .says("HF_OIDC_RESOURCE gave no token: the job has no id token");
    let refused = with(&[("HF_OIDC_ID_TOKEN", "another-job")]).exits(4);
    assert!(
        !refused
            .says("the hub answered 400")
            .stderr
            .contains("another-job")
    );
}
