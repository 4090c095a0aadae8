//! Models that reach the engine as a path, and the MTP layer that has no name.

use super::{COMPOSE, DRAFT, SCRIPT, Site, place};
use crate::support::PAIR_FILE;
use crate::support::model::Model;
use crate::support::tiny::{eagle3, retrained};

const FILE: &str = "compose.yaml";
const DIFFERS: &str = "deployment::differs";

fn with_the_draft_at(path: &str) -> String {
    COMPOSE
        .replace(DRAFT, path)
        .replace("\"revision\": \"@D\", ", "")
}

#[test]
fn an_upgrade_fails_the_gate_until_the_mount_holds_the_new_weights() {
    let mount = format!("--mount /models/draft={DRAFT}");
    let site = Site::locked(FILE, &with_the_draft_at("/models/draft"), &mount);
    let newer = site.hub.publish(DRAFT, &retrained(1));
    site.run(&format!("upgrade --static --draft {DRAFT}"))
        .exits(0);
    let holds = format!("which holds {DRAFT}@{}", site.draft);
    site.verify().fails_with(DIFFERS, &[&holds, "[mounts]"]);

    site.edit(PAIR_FILE, &format!("@{}", site.draft), "");
    site.verify()
        .fails_with("deployment::unpinned", &["[mounts]"]);
    site.edit(
        PAIR_FILE,
        &format!("draft\" = \"{DRAFT}"),
        &format!("draft\" = \"{DRAFT}@{newer}"),
    );
    site.verify().exits(0);
}

#[test]
fn a_volume_is_followed_to_its_folder() {
    let compose = with_the_draft_at("/models/first") + "    volumes: ['./drafts:/models']\n";
    let site = Site::with(FILE, &compose);
    site.save("drafts/first", &eagle3());
    site.save("drafts/second", &retrained(1));
    site.run("init p --from compose.yaml").exits(0);
    site.run("lock --static").exits(0);
    site.verify().finds(&[]).exits(0);

    site.run("upgrade --static --draft drafts/second").exits(0);
    site.verify()
        .fails_with(DIFFERS, &["`/models/second` in record 2"]);
    site.verify_with(FILE, "first\"", "second\"").exits(0);
}

#[test]
fn a_download_is_held_to_its_own_revision() {
    let script = format!(
        "hf download {DRAFT} --revision @D --local-dir /models/draft\n{}",
        SCRIPT
            .replace(DRAFT, "/models/draft")
            .replace("--speculative-draft-model-revision @D", "")
    );
    let site = Site::locked("serve.sh", &script, "--engine sglang@0.5.13");
    let run = site.verify_with("serve.sh", "@D", &"1".repeat(40));
    assert_eq!(place(&run), ("serve.sh", 1));
    run.fails_with(DIFFERS, &["the draft's revision"]);
    site.verify_with("serve.sh", "--revision @D", "")
        .fails_with("deployment::unpinned", &["draft"]);
    site.verify_with("serve.sh", DRAFT, "acme/other")
        .fails_with(DIFFERS, &["`acme/other`"]);
}

#[test]
fn a_release_that_takes_no_revision_for_the_draft_can_pass() {
    let script = SCRIPT.replace("--speculative-draft-model-revision @D", "");
    let site = Site::with("serve.sh", &script);
    site.run("init p --from serve.sh --engine sglang@0.5.1");
    site.add_to_pair_file("[[allow]]\ncode = 'engine::revision'\nreason = 'our mirror has it'");
    site.run("lock --static").exits(0);
    site.verify().passes_with("record::not-covered");
}

#[test]
fn an_mtp_layer_needs_a_revision_only_where_the_engine_opens_it_again() {
    let vllm = r#"vllm serve acme/mtp --revision @M -sc '{"method": "mtp", "revision": "@M", "num_speculative_tokens": 1}'"#;
    let sglang = "sglang serve --model-path acme/mtp --revision @M --disable-radix-cache \
                  --speculative-algorithm EAGLE";
    for (line, engine, from, to, exit) in [
        (vllm, "vllm@0.35.0", r#""revision": "@M", "#, "", 1),
        (vllm, "vllm@0.35.0", r#""mtp""#, r#""qwen3_next_mtp""#, 0),
        (sglang, "sglang@0.5.13", "EAGLE", "NEXTN", 0),
        (
            sglang,
            "sglang@0.5.13",
            "EAGLE",
            "EAGLE --speculative-draft-model-path acme/other",
            1,
        ),
    ] {
        let site = Site::with("serve.sh", "");
        let commit = site
            .hub
            .publish("acme/mtp", &Model::fixture("families/trained/qwen3-next"));
        site.write("serve.sh", line.replace("@M", &commit));
        site.run(&format!("init p --from serve.sh --engine {engine}"))
            .exits(0);
        site.run("lock --static").exits(0);
        site.verify().exits(0);
        site.verify_with("serve.sh", &from.replace("@M", &commit), to)
            .exits(exit);
    }
}
