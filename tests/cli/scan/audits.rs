//! Each server's verdict, and what the hub is asked for it.

use super::{DRAFT, project};
use crate::support::dialects::deepseek;
use crate::support::tiny::{TARGET, eagle3, retrained, target};
use crate::support::{Project, Run};

const SCAN: &str = "scan deploy --engine sglang@1.0.1 --engine vllm@0.35.0";

fn vllm(target: &str, config: &str) -> String {
    format!("vllm serve {target} --speculative-config '{{{config}}}'")
}

#[test]
fn a_sound_server_passes_as_it_does_in_check_and_the_next_command_is_given() {
    let (project, serve) = project();
    project.write("deploy/chat.sh", &serve);
    let scanned = project.json(SCAN).finds(&[]).exits(0);
    let checked = project.launch("check --engine sglang@1.0.1", &serve);
    assert_eq!(scanned.pair()["effective"], checked.pair()["effective"]);
    assert_eq!(scanned.verdicts(), ["chat.sh pass"]);
    let run = project.run(SCAN).says("init NAME --from deploy/chat.sh");
    let heading = run.stdout.lines().next().unwrap().split_whitespace();
    assert!(heading.eq(["file", "engine", "target", "draft", "method", "verdict"]));

    project
        .json("scan deploy")
        .finds(&["engine::assumed-release"]);
    project.run("scan deploy --deny-warnings").exits(1);
}

#[test]
fn one_servers_trouble_never_hides_anothers_verdict() {
    let (project, serve) = project();
    project.write("deploy/sound.sh", &serve);
    let mtp = r#""method": "mtp", "num_speculative_tokens": 1"#;
    for (script, verdict, exit, words) in [
        (vllm("$MODEL", mtp), "unproven", 3, "--env MODEL=VALUE"),
        (
            vllm("/models/t", mtp),
            "unproven",
            3,
            "--mount /models/t=REF",
        ),
        (vllm("gs://b/t", mtp), "unproven", 3, "--mount gs://b/t=REF"),
        (
            vllm("a/t", &mtp.replace("mtp", "dfly")),
            "unproven",
            3,
            "DFLY",
        ),
        (vllm("a/t a/u", mtp), "unproven", 3, "belongs to no flag"),
        (
            format!("{serve} --tp-size $GPUS"),
            "unproven",
            3,
            "--env GPUS=VALUE",
        ),
        (
            "llama-server -m t -md d".into(),
            "unproven",
            3,
            "which model the draft `d` is",
        ),
        (
            vllm("a/t", &mtp.replace("mtp", "egle3")),
            "fail",
            1,
            "no method `egle3`",
        ),
        (vllm("a/t", "method: mtp"), "fail", 1, "not a JSON object"),
        (vllm(TARGET, mtp), "fail", 1, "method::no-mtp"),
        (vllm("a/absent", mtp), "none", 4, "a/absent"),
    ] {
        project.write("deploy/other.sh", &script);
        let run = project.json(SCAN).exits(exit).says(words);
        let expected = [format!("other.sh {verdict}"), "sound.sh pass".to_owned()];
        assert_eq!(run.verdicts(), expected, "{script}");
        project.run(SCAN).exits(exit).says(words).says("1 passed");
    }
}

#[test]
fn an_open_flag_does_not_hide_a_fault_of_the_pair() {
    let (project, serve) = project();
    let line = serve.replace("EAGLE3", "EAGLE");
    project.write("deploy/chat.sh", format!("{line} --tp-size $GPUS"));
    project.json(SCAN).exits(1).says("method::mismatch");
}

#[test]
fn an_ngram_server_has_only_its_flags_judged() {
    let project = Project::empty();
    let ngram = r#""method": "ngram", "num_speculative_tokens": 4"#;
    let sglang = "sglang serve /models/t --speculative-algorithm NGRAM";
    for (script, codes) in [
        (vllm("/models/t", ngram), &[][..]),
        (sglang.to_owned(), &[]),
        (
            vllm("a/t", &format!("{ngram}, \"lookup\": 3")),
            &["engine::flags"],
        ),
        (vllm("a/t", r#""method": "ngram""#), &["engine::tree"]),
        (
            format!("{sglang} --speculative-ngram-size 3"),
            &["engine::flags"],
        ),
        (
            format!("SGLANG_SIMULATE_ACC_LEN=3 {sglang}"),
            &["engine::simulated"],
        ),
    ] {
        project.write("deploy/lookup.sh", script);
        project.json(SCAN).finds(codes).exits(codes.len() as i32);
    }
    assert!(project.hub.take_requests().is_empty());
}

#[test]
fn flags_from_before_the_rules_do_not_pass() {
    let (project, _) = project();
    let line =
        format!("vllm serve {TARGET} --speculative-model {DRAFT} --num-speculative-tokens 3");
    project.write("deploy/old.sh", line);
    project.json("scan deploy").exits(3);
    project
        .json(SCAN)
        .fails_with("engine::flags", &["--speculative-model"]);
}

#[test]
fn variables_and_mounts_settle_what_is_open() {
    let (project, _) = project();
    let commit = project.hub.publish("acme/deep", &deepseek());
    project.save("weights/head", &eagle3());
    let head = r#""method": "eagle3", "model": "s3://drafts/head", "num_speculative_tokens": 2"#;
    let mtp = r#""method": "mtp", "num_speculative_tokens": 1"#;
    project.write("deploy/chat.sh", vllm("$MODEL", head));
    project.write("deploy/deep.sh", vllm("$HOME/deep", mtp));
    project.json("scan deploy --list").exits(3);
    let given = format!(
        "--env MODEL={TARGET} --mount s3://drafts=weights --mount $HOME/deep=acme/deep@{commit}"
    );
    project
        .json(&format!("scan deploy --list {given}"))
        .exits(0);
    // vLLM opens no repository again for the MTP layer of a path, so that needs no revision.
    let run = project.json(&format!("{SCAN} {given}")).exits(0);
    assert_eq!(run.servers()[1]["target"], "$HOME/deep");
    assert_eq!(run.report["pairs"][1]["target"]["commit"], commit);
}

#[test]
fn the_engine_flag_is_only_for_servers_that_name_no_release() {
    let project = Project::empty();
    project.write(
        "deploy/a.sh",
        "docker run vllm/vllm-openai:v0.25.1 a/t --spec-method mtp",
    );
    project.write("deploy/b.sh", "vllm serve a/t --spec-method mtp");
    let servers = project.json(&format!("{SCAN} --list")).servers();
    assert_eq!(
        [&servers[0]["release"], &servers[1]["release"]],
        ["0.25.1", "0.35.0"]
    );
}

#[test]
fn only_bad_usage_is_exit_2() {
    let project = Project::empty();
    for (flags, words) in [
        ("absent", "no such file"),
        ("--env hunter2", "NAME=VALUE"),
        ("--mount /models", "FROM=TO"),
        ("--mount /models=./absent", "neither a folder"),
        ("--engine vllm", "give a release"),
        ("--engine tgi@3.0", "tensorrt-llm"),
        ("--list --format sarif", "no report in that format"),
    ] {
        let run = project.run(&format!("scan {flags}")).exits(2).says(words);
        assert!(!run.stderr.contains("hunter2"));
    }
    let line = "llama-server -m t.gguf -md d.gguf";
    project
        .launch("check", line)
        .exits(2)
        .says("no file t.gguf");
}

#[test]
fn a_file_that_cannot_be_read_keeps_the_scan_from_passing() {
    let (project, serve) = project();
    project.write("deploy/sound.sh", &serve);
    project.write("deploy/broken.sh", format!("{serve} 'unclosed"));
    let run = project.json(SCAN).finds(&["deployment::unread"]).exits(3);
    assert_eq!(run.report["unread"][0]["file"], "broken.sh");
    project.run("scan deploy --list").exits(3).says("unread");
    project.run(&format!("{SCAN} --exclude broken.*")).exits(0);
}

/// Five targets and five drafts for each of them, in `servers` files.
fn scan_of_a_fleet(servers: usize) -> (Run, usize) {
    let project = Project::empty();
    for model in 0..5 {
        project.hub.publish(&format!("acme/t{model}"), &target());
        let card = (0..5).map(|target| format!("acme/t{target}"));
        let draft = retrained(model).with_card(&format!("[{}]", Vec::from_iter(card).join(", ")));
        project.hub.publish(&format!("acme/d{model}"), &draft);
    }
    for server in 0..servers {
        let (target, draft) = (server % 5, (server + server / 5) % 5);
        let config =
            format!(r#""method": "eagle3", "model": "acme/d{draft}", "num_speculative_tokens": 2"#);
        let line = vllm(&format!("acme/t{target}"), &config);
        project.write(&format!("deploy/{server}.sh"), line);
    }
    let run = project.run(SCAN).exits(0);
    (run, project.hub.take_requests().len())
}

#[test]
fn servers_that_share_models_share_their_requests_and_their_findings() {
    let (_, of_five) = scan_of_a_fleet(5);
    let (run, of_a_hundred) = scan_of_a_fleet(100);
    assert!(of_a_hundred <= of_five, "{of_a_hundred} against {of_five}");
    let run = run.says("100 passed").says("in 20 servers");
    assert_eq!(run.stdout.matches("revision::unpinned").count(), 10);
}
