//! Deployments and mounts stand apart from a pair's history.

use super::{COMPOSE, DRAFT, SCRIPT, Site};
use crate::support::tiny::TARGET;
use crate::support::{PAIR_FILE, Project};

const MORE: &str = "[[deployment]] # Staging.\nfile = '../../staging.yaml'\n\n\
                    [mounts]\n'/models' = '/srv/made-up/models'";

#[test]
fn they_are_in_no_record_and_outlast_upgrades_and_restores() {
    let site = Site::locked("compose.yaml", COMPOSE, "");
    site.run("export --as bundle --output p.tar").exits(0);
    site.deploy("staging.yaml", COMPOSE);
    site.add_to_pair_file(MORE);
    let first = site.read(PAIR_FILE);
    site.verify().finds(&[]).exits(0);
    site.json_without_writing("lock --static").exits(0);

    for back in ["restore", "restore --from p.tar"] {
        let upgraded = site.json("upgrade --static --engine vllm@0.34.0").exits(0);
        assert_eq!(upgraded.pair()["behind"][1], "staging.yaml");
        assert!(upgraded.changes().contains(&"engine image".to_owned()));
        assert_eq!(site.read(PAIR_FILE), first.replace("0.35.0", "0.34.0"));
        site.verify().finds(&["deployment::differs"; 2]);

        let restored = site.json(back).exits(0);
        assert!(restored.pair().get("behind").is_none());
        assert!(restored.pair().get("set_aside").is_none());
        assert_eq!(site.read(PAIR_FILE), first);
        site.verify().finds(&[]).exits(0);
    }
    for (name, bytes) in site.contents("pairs/p/records") {
        let text = String::from_utf8(bytes).unwrap();
        assert!(!text.contains(".yaml") && !text.contains("/srv"), "{name}");
    }

    let elsewhere = Project::empty();
    elsewhere.hub.stop();
    std::fs::copy(site.path("p.tar"), elsewhere.path("p.tar")).unwrap();
    elsewhere.run("restore --from p.tar").exits(0);
    let file = elsewhere.read(PAIR_FILE);
    assert!(
        file.contains("image") && !file.contains("deployment"),
        "{file}"
    );
}

#[test]
fn the_release_and_the_image_follow_each_other() {
    let site = Site::locked("compose.yaml", COMPOSE, "");
    let engine = |number| site.record(number)["engine"].clone();
    site.run("upgrade --static --image vllm/vllm-openai:v0.34.0-cu130")
        .exits(0)
        .says("`draftlock sync` makes compose.yaml start this record");
    assert_eq!(engine(2)["version"], "0.34.0");
    site.edit(PAIR_FILE, "version = \"0.34.0\"", "version = \"0.33.0\"");
    site.run("upgrade --static").exits(0);
    assert_eq!(engine(3)["image"], "vllm/vllm-openai:v0.33.0-cu130");
}

#[test]
fn a_pair_that_was_made_by_hand_takes_a_deployment_with_no_new_record() {
    let site = Site::with("serve.sh", SCRIPT);
    let entry = |file: &str| format!("[[deployment]]\nfile = '../../{file}'");
    let start = |flags: &str| {
        site.run(&format!("init p --target {TARGET} --draft {DRAFT} {flags}"))
            .exits(0);
        site.run("lock --static").exits(0);
    };
    start("");
    site.add_to_pair_file(&entry("serve.sh"));
    site.verify().finds(&["deployment::not-compared"]).exits(3);

    site.remove("pairs");
    start("--engine vllm@0.35.0");
    let compose = COMPOSE
        .replace("--gpu-memory-utilization 0.9 --enforce-eager", "--host ::")
        .replace("--tensor-parallel-size 1", "--uvicorn-log-level info")
        .replace("VLLM_USE_DEEP_GEMM", "OURS");
    site.deploy("compose.yaml", &compose);
    site.add_to_pair_file(&entry("compose.yaml"));
    site.verify().passes_with("record::not-covered");
    for (from, to) in [
        ("v0.35.0", "v0.34.0"),
        ("v0.35.0", "latest"),
        (", \"num_speculative_tokens\": 3", ""),
    ] {
        site.verify_with("compose.yaml", from, to)
            .fails_with("deployment::differs", &[]);
    }
}

#[test]
fn a_disabled_pair_wants_a_plain_server() {
    let site = Site::locked("serve.sh", SCRIPT, "--engine sglang@0.5.13");
    site.run("upgrade --static --disable --reason slower")
        .exits(0);
    site.verify()
        .finds(&["deployment::differs"])
        .says("speculation is on as deployed, and off in record 2");
    site.verify_with("serve.sh", "--speculative-algorithm EAGLE3", "")
        .finds(&[])
        .exits(0);
}
