//! What is drift, what is none, and what cannot be told.

use super::{COMPOSE, SCRIPT, Site, place};
use crate::support::PAIR_FILE;

const FILE: &str = "compose.yaml";
const DIFFERS: &str = "deployment::differs";

#[test]
fn each_changed_setting_fails_at_its_own_line() {
    let site = Site::locked(FILE, COMPOSE, "");
    let other = "1".repeat(40);
    for (from, to, line, words) in [
        (
            "acme/tiny --",
            "acme/other --",
            10,
            "the target is `acme/other`",
        ),
        ("@T", &*other, 10, "the target's revision"),
        ("tiny-eagle3", "other", 14, "the draft is `acme/other`"),
        ("@D", &other, 14, "the draft's revision"),
        (": \"eagle3\"", ": \"eagle\"", 14, "the method is `eagle`"),
        ("tokens\": 3", "tokens\": 5", 14, "draft steps is `5`"),
        (
            "3}",
            "3, \"enforce_eager\": true}",
            14,
            "`enforce_eager` in",
        ),
        ("v0.35.0", "v0.34.0", 4, "the image"),
        ("v0.35.0", "v0.35.0-cu130", 4, "the image"),
        ("v0.35.0", "nightly", 4, "the image"),
        ("v0.35.0", "v0.35.0@sha256:0123", 4, "the image"),
        ("0.9 ", "0.8 ", 12, "`--gpu-memory-utilization` is `0.8`"),
        ("size 1", "size 1 --dtype half", 13, "`--dtype` is `half`"),
        ("--enforce-eager", "", 10, "`--enforce-eager` is not set"),
        (
            "size 1",
            "size 1 --no-enforce-eager",
            13,
            "`--no-enforce-eager` is set",
        ),
        ("\"0\"", "\"1\"", 6, "`VLLM_USE_DEEP_GEMM` is `1`"),
        (
            "VLLM_LOGGING_LEVEL: INFO",
            "NCCL_ALGO: Ring",
            7,
            "`NCCL_ALGO`",
        ),
        ("      --speculative-config", "# ", 10, "speculation is off"),
    ] {
        let run = site.verify_with(FILE, from, to);
        let run = run.fails_with(DIFFERS, &[words, "draftlock sync p"]);
        assert_eq!(place(&run), (FILE, line), "{to}");
        run.finds(&[DIFFERS]);
    }
}

#[test]
fn a_change_that_serves_the_same_is_no_drift() {
    let site = Site::locked(FILE, COMPOSE, "");
    for (from, to) in [
        ("# Chat traffic.", "# Chat.\n\n# More."),
        (
            "    environment:",
            "    deploy: {replicas: 4}\n    environment:",
        ),
        ("8000", "9000"),
        ("8000", "${PORT}"),
        ("first-made-up-key", "second-made-up-key"),
        ("FirstMadeUp", "OtherMadeUp"),
        ("INFO", "DEBUG"),
        ("0.9 --enforce-eager", "0.90 --enforce_eager"),
        ("--tensor-parallel-size 1", "-tp=1"),
        (
            "--gpu-memory-utilization 0.9 --enforce-eager",
            "--enforce-eager --gpu-memory-utilization=0.9",
        ),
        ("acme/tiny --", "--model acme/tiny --"),
        ("image: vllm/", "image: mirror.example.com/vllm/"),
        (
            r#"--speculative-config '{"method": "eagle3", "model": "acme/tiny-eagle3", "revision": "@D", "num_speculative_tokens": 3}'"#,
            "-sc.num_speculative_tokens 3 -sc.model acme/tiny-eagle3 -sc.method eagle3 -sc.revision @D",
        ),
        ("\n", "\r\n"),
    ] {
        site.verify_with(FILE, from, to).finds(&[]).exits(0);
    }
}

#[test]
fn a_model_that_follows_a_branch_fails_and_names_sync() {
    let site = Site::locked(FILE, COMPOSE, "");
    for (from, to, side, line) in [
        ("--revision @T", "", "target", 10),
        ("@T", "main", "target", 10),
        ("\"revision\": \"@D\", ", "", "draft", 14),
    ] {
        let run = site.verify_with(FILE, from, to);
        assert_eq!(place(&run), (FILE, line));
        run.fails_with(
            "deployment::unpinned",
            &[side, "`draftlock sync p` pins it"],
        );
    }
}

#[test]
fn a_value_that_has_become_open_is_unproven() {
    let site = Site::locked(FILE, COMPOSE, "");
    for (from, to) in [
        ("tiny-eagle3", "${DRAFT}"),
        ("@T", "${COMMIT}"),
        ("tokens\": 3", "tokens\": ${TOKENS}"),
        ("v0.35.0", "${TAG}"),
        ("0.9 ", "${SHARE} "),
        ("size 1", "size ${GPUS}"),
        ("size 1", "size 1 ${MORE}"),
        ("\"0\"", "${GEMM}"),
        ("acme/tiny-eagle3", "/models/draft"),
    ] {
        let run = site.verify_with(FILE, from, to);
        assert_eq!(place(&run).0, FILE);
        run.finds(&["engine::unresolved"]).exits(3);
    }
    site.edit(FILE, "v0.35.0", "${TAG}");
    site.json("verify --static --env TAG=v0.35.0").exits(0);
    site.json("verify --static --env TAG=v0.34.0").exits(1);
}

#[test]
fn a_server_that_is_gone_fails_at_the_entry_that_names_it() {
    let site = Site::locked(FILE, COMPOSE, "");
    let missing = "deployment::missing";
    site.verify_with(FILE, "  chat:", "  talk:")
        .fails_with(missing, &["no server called `chat`", "`talk` (line 10)"]);
    site.verify_with(FILE, "services:", "services: [")
        .fails_with(missing, &[FILE]);
    site.write("moved/compose.yaml", site.read(FILE));
    site.remove(FILE);
    let run = site
        .verify()
        .fails_with(missing, &["cannot read compose.yaml"]);
    assert_eq!(place(&run).0, "pair.toml");

    site.edit(PAIR_FILE, FILE, "moved/compose.yaml");
    site.verify().finds(&[]).exits(0);
}

#[test]
fn another_engine_and_a_pinned_install_are_compared() {
    let script = format!("pip install sglang==0.5.13\n{SCRIPT}");
    let site = Site::locked("serve.sh", &script, "");
    let verify = |from, to| site.verify_with("serve.sh", from, to);
    verify("0.5.13", "0.5.12").fails_with(DIFFERS, &["the release is `0.5.12`"]);
    verify("==0.5.13", "")
        .finds(&["deployment::not-compared"])
        .exits(3);
    verify("EAGLE3", "eagle3").finds(&[]).exits(0);
    verify("EAGLE3", "NGRAM").fails_with(DIFFERS, &["the method"]);
    verify("topk 1", "topk 2").fails_with(DIFFERS, &["topk is `2`"]);
    verify("python -m sglang.launch_server --model-path", "vllm serve")
        .fails_with(DIFFERS, &["the engine is `vllm`", "export"]);
}

#[test]
fn a_home_built_image_is_held_to_its_tag() {
    let compose = COMPOSE
        .replace("vllm/vllm-openai:v0.35.0", "acme/serving:2026-05")
        .replace("acme/tiny --", "vllm serve acme/tiny --");
    let site = Site::locked(FILE, &compose, "--engine vllm@0.35.0");
    site.verify_with(FILE, "2026-05", "2026-06")
        .fails_with(DIFFERS, &["acme/serving:2026-06"]);

    site.json_without_writing("upgrade --static --engine vllm@0.34.0")
        .exits(2)
        .says("--image");
    site.run("upgrade --static --engine vllm@0.34.0 --image acme/serving:latest")
        .exits(0);
    site.verify().fails_with(DIFFERS, &["acme/serving:latest"]);
    site.verify_with(FILE, "2026-05", "latest")
        .passes_with("record::not-covered");
}

#[test]
fn a_worker_is_held_to_the_record_as_its_leader_is() {
    let pod = |rank: usize| {
        let line = SCRIPT.replace("\\\n", "");
        let command = format!("{} --nnodes 2 --node-rank {rank}", line.trim());
        format!(
            "\n      spec:\n        containers:\n        - name: rank{rank}\n          \
             image: lmsysorg/sglang:v0.5.13 # {rank}\n          command: [sh, -c, '{command}']"
        )
    };
    let set = format!(
        "apiVersion: leaderworkerset.x-k8s.io/v1\nkind: LeaderWorkerSet\nmetadata: {{name: chat}}\n\
         spec:\n  leaderWorkerTemplate:\n    leaderTemplate:{}\n    workerTemplate:{}\n",
        pod(0),
        pod(1)
    );
    let site = Site::locked("set.yaml", &set, "");
    let run = site.verify_with("set.yaml", "v0.5.13 # 1", "v0.5.12 # 1");
    assert_eq!(place(&run), ("set.yaml", 16));
    run.fails_with(DIFFERS, &["v0.5.12"]);
    site.verify_with("set.yaml", "tokens 4 --nnodes 2 --node-rank 1", "tokens $N")
        .exits(3);
}

#[test]
fn every_format_shows_the_users_line_and_no_secret() {
    let site = Site::locked(FILE, COMPOSE, "");
    site.edit(FILE, "0.9 ", "0.8 ");
    site.edit(FILE, "INFO", "INFO\n      NCCL_ALGO: Ring");
    for (format, words) in [
        ("terminal", "compose.yaml:13:"),
        ("github", "file=compose.yaml,line=13"),
        ("sarif", "\"startLine\": 13"),
        ("markdown", "compose.yaml"),
        ("junit", "at compose.yaml:13"),
    ] {
        let run = site.run(&format!("verify --static --format {format}"));
        let text = run.exits(1).says(words).stdout;
        assert!(
            !text.contains("made-up") && !text.contains("MadeUp"),
            "{text}"
        );
    }
}

#[test]
fn what_the_gate_cannot_see_is_named() {
    let site = Site::locked("serve.sh", SCRIPT, "--engine sglang@0.5.13");
    site.verify().passes_with("deployment::no-release");

    let site = Site::locked(FILE, COMPOSE, "");
    let with_a_volume = |inside: &str| {
        let volumes = format!("    volumes: ['./ours:{inside}']\n    environment:");
        site.verify_with(FILE, "    environment:", &volumes)
            .exits(0)
    };
    with_a_volume("/usr/lib/python3/dist-packages/vllm/v1/eagle.py")
        .finds(&["record::not-covered"]);
    with_a_volume("/root/.cache/vllm").finds(&[]);
}
