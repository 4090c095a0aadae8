//! The hub's redirects: how many round trips they cost, and who sees the token.

use super::*;

#[test]
fn every_shard_is_asked_for_beside_the_small_files_and_once_of_the_hub() {
    let shards = 50;
    let project = Project::with_pair(&Model { shards, ..target() }, &eagle3());
    project.hub.act_like_the_real_one();
    project.hub.behave(Quirk::Gathers(shards + 1));
    let check = "check --target acme/tiny --draft draft";
    project.run(check).exits(0);

    let requests = project.hub.take_requests();
    let of_hub = |ending| {
        let own = requests.iter().filter(|request| !request.to_cdn);
        own.filter(|request| request.path.ends_with(ending)).count()
    };
    assert_eq!((of_hub("?blobs=true"), of_hub(".safetensors")), (1, shards));
    assert!(!requests.iter().any(|r| r.path.contains("/tree/")));
    project.run("check").exits(0);
    assert_eq!(project.hub.take_requests().len(), 0);
}

#[test]
fn the_cdn_never_sees_the_token_however_often_it_redirects() {
    let project = realistic();
    project.hub.gate(TARGET, TOKEN);
    project.hub.behave(Quirk::CdnRedirects);
    with_token(&project, "test").exits(0);
    let requests = project.hub.take_requests();
    for request in &requests {
        assert_eq!(
            request.authorization.is_none(),
            request.to_cdn,
            "{request:?}"
        );
    }
    let from_cdn = |status| requests.iter().any(|r| r.to_cdn && r.status == status);
    assert!(from_cdn(206) && from_cdn(200) && cached_weights(&project).is_file());
}

#[test]
fn an_expired_address_is_asked_of_the_hub_again() {
    let project = realistic();
    project.hub.behave(Quirk::AddressesExpire);
    project.json("check").finds(&[]).exits(0);
    assert!(project.hub.take_requests().iter().any(|r| r.status == 403));
}

#[test]
fn weights_in_xet_storage_are_checked_through_the_cdn_and_downloaded_through_xet() {
    let project = realistic();
    project.hub.behave(Quirk::OffersXet);
    project.run("check").exits(0);
    project.hub.take_requests();
    project.run("test").exits(4).says("model.safetensors");
    let requests = project.hub.take_requests();
    assert!(requests.iter().any(|r| r.path.contains("xet-read-token")));
    assert!(!requests.iter().any(|r| r.to_cdn && r.status == 200));

    let mut generate = project.command("generate --prompt Hi");
    Run::of(generate.env("HF_HUB_DISABLE_XET", "1")).exits(0);
    let requests = project.hub.take_requests();
    assert!(!requests.iter().any(|r| r.path.contains("xet-read-token")));
}

#[test]
fn weights_that_another_commit_has_are_not_downloaded_again() {
    let project = realistic();
    project.run("generate --prompt Hi").exits(0);
    project
        .hub
        .publish(TARGET, &target().with_file("README.md", "A new card."));
    project.hub.take_requests();
    let generate = "generate --prompt Hi --target acme/tiny --draft draft";
    project.run(generate).exits(0);
    assert_eq!(weight_bytes(&project.hub.take_requests()), 0);
}
