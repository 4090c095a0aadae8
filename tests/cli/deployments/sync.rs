//! `sync`: what it edits, what it leaves, and how it writes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{COMPOSE, SCRIPT, Site, place};
use crate::support::PAIR_FILE;
use crate::support::blocks::dspark;
use crate::support::tiny::retrained;

const UNPINNED: &str = "vllm serve acme/tiny --api-key made-up-key --speculative-config \\
  '{\"method\": \"eagle3\", \"model\": \"acme/tiny-eagle3\", \"num_speculative_tokens\": 3}'
";

impl Site {
    /// With the pair `p` of that file, whose record the file need not start yet.
    fn recorded(file: &str, text: &str) -> Self {
        let site = Self::with(file, text);
        site.adopt("p", file);
        site
    }

    fn adopt(&self, pair: &str, from: &str) {
        self.run(&format!("init {pair} --from {from}")).exits(0);
        self.run(&format!("lock {pair} --static")).exits(0);
    }

    #[track_caller]
    fn sync(&self) {
        self.json("sync").finds(&[]).exits(0);
        self.verify().exits(0);
        self.json_without_writing("sync").exits(0);
    }

    /// The file after an upgrade, once a restore has given the earlier one back.
    #[track_caller]
    fn there_and_back(&self, file: &str, flags: &str) -> String {
        let before = self.read(file);
        self.run(&format!("upgrade --static {flags}")).exits(0);
        self.sync();
        let upgraded = self.read(file);
        self.run("restore").exits(0);
        self.sync();
        assert_eq!(self.read(file), before);
        upgraded
    }
}

#[test]
fn a_dry_run_shows_what_a_real_one_writes_with_no_hub_and_no_secret() {
    let site = Site::recorded("serve.sh", &format!("PASSPHRASE=made-up\n{UNPINNED}"));
    site.hub.stop();
    let dry = site.json_without_writing("sync --dry-run").exits(0);
    assert_eq!(dry.pair()["edited"][0], "serve.sh");
    let diff = dry.pair()["diff"].as_str().unwrap();
    assert!(diff.starts_with("--- serve.sh\n+++ serve.sh\n@@ -2,2 +2,2 @@\n-vllm"));
    let real = site.run("sync").exits(0).says(diff);
    assert!(!real.stdout.contains("made-up"), "{}", real.stdout);
    let pinned = UNPINNED
        .replace("tiny --api", "tiny --revision @T --api")
        .replace("\"num_", "\"revision\": \"@D\", \"num_");
    let pinned = site.filled(&format!("PASSPHRASE=made-up\n{pinned}"));
    assert_eq!(site.read("serve.sh"), pinned);
}

#[test]
fn a_file_keeps_its_mode_its_link_and_the_way_it_was_saved() {
    let saved = format!("\u{feff}{}", UNPINNED.trim_end().replace('\n', "\r\n"));
    let site = Site::with("real.txt", &saved);
    fs::set_permissions(site.path("real.txt"), fs::Permissions::from_mode(0o750)).unwrap();
    symlink("real.txt", site.path("serve.sh")).unwrap();
    site.adopt("p", "serve.sh");
    site.sync();
    assert!(site.path("serve.sh").is_symlink());
    let mode = site
        .path("real.txt")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o750);
    let added = [" --revision @T", "\"revision\": \"@D\", "].map(|text| site.filled(text));
    let without = site.read("real.txt").replace(&added[0], "");
    assert_eq!(without.replace(&added[1], ""), saved);
}

#[test]
fn each_kind_of_upgrade_is_undone_byte_for_byte() {
    let site = Site::locked(
        "serve.sh",
        &format!("pip install 'sglang==0.5.12'\n{SCRIPT}"),
        "",
    );
    let tree = site.there_and_back("serve.sh", "--steps 2 --topk 2 --draft-tokens 5");
    assert!(tree.contains("steps 2 --speculative-eagle-topk 2 --speculative-num-draft-tokens 5"));
    let release = site.there_and_back("serve.sh", "--engine sglang@0.5.13");
    assert!(release.contains("'sglang==0.5.13'"));

    site.edit(
        PAIR_FILE,
        "[engine]\n",
        "[engine]\nargs = [\"--page-size\", \"1\"]\nenv = { SGLANG_ENABLE_SPEC_V2 = \"0\" }\n",
    );
    let flags = site.there_and_back("serve.sh", "");
    assert!(flags.contains("--page-size 1") && flags.contains("\nSGLANG_ENABLE_SPEC_V2=0 python"));
}

#[test]
fn a_tree_that_was_left_to_the_engine_is_left_to_it_again() {
    let script = SCRIPT
        .split(" \\\n  --speculative-num-steps")
        .next()
        .unwrap();
    let site = Site::locked("serve.sh", script, "");
    let tree = site.there_and_back("serve.sh", "--steps 2 --topk 1 --draft-tokens 3");
    assert!(tree.contains("--speculative-num-steps 2"));
}

#[test]
fn speculation_goes_off_and_on_and_the_port_and_keys_stay() {
    let compact = COMPOSE.replace("\": ", "\":").replace(", \"", ",\"");
    let site = Site::locked("compose.yaml", &compact, "");
    let off = site.there_and_back("compose.yaml", "--disable --reason slower");
    let (kept, _) = compact.rsplit_once("      --speculative-config").unwrap();
    assert_eq!(off, site.filled(kept));

    let site = Site::locked("serve.sh", SCRIPT, "");
    site.run("upgrade --static --disable --reason slower")
        .exits(0);
    site.sync();
    let plain = "python -m sglang.launch_server --model-path acme/tiny --revision @T\n";
    assert_eq!(site.read("serve.sh"), site.filled(plain));
    site.run("restore").exits(0);
    site.sync();
}

#[test]
fn a_digest_goes_with_its_tag_and_comes_back_with_it() {
    let image = format!("v0.34.0-cu129@sha256:{}", "ab".repeat(32));
    let site = Site::locked("compose.yaml", &COMPOSE.replace("v0.35.0", &image), "");
    let upgraded = site.there_and_back("compose.yaml", "--engine vllm@0.35.0");
    assert!(
        upgraded.contains("vllm-openai:v0.35.0-cu129\n"),
        "{upgraded}"
    );
}

#[test]
fn a_shared_value_is_left_until_every_server_is_to_have_the_new_one() {
    let script = format!(". ./models.sh\n{}", SCRIPT.replace("@D", "\"$COMMIT\""));
    let site = Site::with("models.sh", "COMMIT=@D\n");
    site.deploy("a.sh", &script);
    site.deploy("b.sh", &script);
    site.adopt("a", "a.sh");
    let commit = site.hub.publish(super::DRAFT, &retrained(1));
    let upgrade = |pair: &str| {
        site.run(&format!(
            "upgrade {pair} --static --draft {}@{commit}",
            super::DRAFT
        ))
        .exits(0);
    };
    upgrade("a");
    let refused = site.json_without_writing("sync");
    let refused = refused.fails_with("deployment::differs", &["shared with", "b.sh:2"]);
    assert_eq!(place(&refused), ("models.sh", 1));

    site.adopt("b", "b.sh");
    site.json_without_writing("sync").exits(1);
    upgrade("b");
    site.json_without_writing("sync a").exits(1);
    site.sync();
    assert_eq!(site.read("models.sh"), format!("COMMIT={commit}\n"));
}

#[test]
fn a_server_that_does_not_speculate_is_not_changed_through_a_sum_or_a_word() {
    for plain in ["--max-num-seqs $STEPS", "--max-num-seqs $((STEPS * 2))"] {
        let site = Site::with("lib.sh", "STEPS=3\n");
        let own = UNPINNED.replace("3}'", "'$STEPS'}'");
        site.deploy("serve.sh", &format!(". ./lib.sh\n{own}"));
        site.deploy(
            "plain.sh",
            &format!(". ./lib.sh\nvllm serve acme/other {plain}\n"),
        );
        site.adopt("p", "serve.sh");
        site.run("upgrade --static --steps 2").exits(0);
        // Not even the commits are pinned, since a server has all of its changes or none.
        site.json_without_writing("sync")
            .exits(1)
            .says("plain.sh:2");
    }
}

#[test]
fn a_leader_and_its_workers_and_their_downloads_are_all_pinned() {
    let pod = r#"
      spec:
        initContainers:
          - name: fetch
            image: python:3
            command: [hf, download, acme/tiny, --local-dir, /w/target]
        containers:
          - name: server
            image: lmsysorg/sglang:v0.5.13
            command:
              - sglang
              - serve
              - --model-path=/w/target
              - --speculative-algorithm=EAGLE3
              - --speculative-draft-model-path=acme/tiny-eagle3"#;
    let head =
        "apiVersion: leaderworkerset.x-k8s.io/v1\nkind: LeaderWorkerSet\nmetadata: {name: chat}";
    let text = format!(
        "{head}\nspec:\n  leaderWorkerTemplate:\n    leaderTemplate:{pod}\n    workerTemplate:{pod}\n"
    );
    let site = Site::recorded("lws.yaml", &text);
    site.sync();
    let revision = "eagle3\n              - --speculative-draft-model-revision=@D";
    let pinned = text
        .replace("tiny, ", "tiny, --revision, @T, ")
        .replace("eagle3", revision);
    assert_eq!(site.read("lws.yaml"), site.filled(&pinned));
}

#[test]
fn what_cannot_be_edited_is_named_and_nothing_is_written() {
    let site = Site::recorded("serve.sh", &UNPINNED.replace("3}'", "'$((4 - 1))'}'"));
    site.run("upgrade --static --steps 2").exits(0);
    site.json_without_writing("sync")
        .exits(1)
        .says("worked out");

    let units = format!("\u{feff}{UNPINNED}");
    site.write(
        "serve.sh",
        Vec::from_iter(units.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    site.json_without_writing("sync").exits(1).says("UTF-16");

    site.deploy("serve.sh", UNPINNED);
    site.edit(
        PAIR_FILE,
        "[engine]\n",
        "[engine]\nargs = [\"--served-model-name\", \"a $(id)\"]\n",
    );
    site.json_without_writing("sync")
        .finds(&["record::pair-file-differs"])
        .exits(1);
    site.run("upgrade --static").exits(0);
    site.json_without_writing("sync")
        .exits(1)
        .says("signs that a shell");

    site.edit(&crate::support::record_file(1), "\"lock\"", "\"upgrade\"");
    site.json_without_writing("sync")
        .exits(1)
        .says("history is broken");
}

#[test]
fn an_engines_yaml_is_no_other_server_than_the_one_that_reads_it() {
    let settings = "model: acme/tiny\nspeculative-config:\n  method: eagle3\n  \
                    model: acme/tiny-eagle3\n  num_speculative_tokens: 3\n";
    let site = Site::with("chat.yaml", settings);
    site.write("serve.sh", "vllm serve --config chat.yaml\n");
    site.adopt("p", "serve.sh");
    site.sync();
    let pinned = settings
        .replace("tiny\n", "tiny\nrevision: @T\n")
        .replace("-eagle3\n", "-eagle3\n  revision: @D\n");
    assert_eq!(site.read("chat.yaml"), site.filled(&pinned));
}

#[test]
fn two_pairs_that_name_one_server_do_not_take_it_from_each_other() {
    let site = Site::locked("serve.sh", SCRIPT, "");
    site.adopt("q", "serve.sh");
    site.run("upgrade q --static --steps 2").exits(0);
    site.json_without_writing("sync")
        .exits(1)
        .says("shared with");
}

#[test]
fn a_pair_with_no_deployment_is_told_how_to_get_one() {
    let project = crate::support::Project::locked("--static");
    project.run("sync").exits(2).says("init --from");
}

#[test]
fn a_dspark_server_is_scanned_recorded_and_given_another_length() {
    let sglang = "sglang serve --model-path acme/tiny --speculative-algorithm DSPARK \
                  --speculative-draft-model-path acme/block --speculative-dspark-block-size 8\n";
    let vllm = r#"vllm serve acme/tiny -sc '{"method": "dspark", "model": "acme/block", "num_speculative_tokens": 8}'"#;
    for (line, shorter) in [(sglang, "block-size 4"), (vllm, r#"tokens": 4"#)] {
        let site = Site::with("serve.sh", line);
        site.hub.publish("acme/block", &dspark("vanilla"));
        site.run("scan").exits(0).says("DSPARK");
        site.adopt("p", "serve.sh");
        site.sync();
        let upgraded = site.there_and_back("serve.sh", "--draft-tokens 5");
        assert!(upgraded.contains(shorter), "{upgraded}");
    }
}
