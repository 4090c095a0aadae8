//! `init --from`.

use super::{COMPOSE, SCRIPT, Site};
use crate::support::PAIR_FILE;

#[test]
fn a_pair_file_has_the_servers_settings_and_none_of_its_secrets() {
    let site = Site::locked("deploy/compose.yaml", COMPOSE, "");
    let file: toml::Value = toml::from_str(&site.read(PAIR_FILE)).unwrap();
    let text = |value: &toml::Value| value.as_str().unwrap().to_owned();
    assert_eq!(text(&file["draft"]["revision"]), site.draft);
    assert_eq!(text(&file["engine"]["version"]), "0.35.0");
    assert_eq!(text(&file["engine"]["image"]), "vllm/vllm-openai:v0.35.0");
    assert_eq!(text(&file["deployment"][0]["name"]), "chat");
    assert_eq!(
        text(&file["deployment"][0]["file"]),
        "../../deploy/compose.yaml"
    );
    for bytes in site.contents("pairs").values() {
        let text = String::from_utf8_lossy(bytes);
        assert!(!text.contains("made-up") && !text.contains("MadeUp"));
    }
    let mut elsewhere = site.command("verify --static ../pairs/p");
    crate::support::Run::of(elsewhere.current_dir(site.path("deploy"))).exits(0);
}

#[test]
fn the_variables_that_are_left_out_are_named_and_never_shown() {
    for name in ["HF_TOKEN", "SITE_SETTING"] {
        let site = Site::with("serve.sh", &format!("export {name}=Qx4Zr9Lw2Vb8\n{SCRIPT}"));
        let run = site.run("init p --from serve.sh").exits(0).says(name);
        assert!(!run.stdout.contains("Qx4Zr9"), "{}", run.stdout);
    }
}

#[test]
fn open_values_are_asked_for_and_then_kept() {
    let compose = COMPOSE
        .replace("acme/tiny --", "${MODEL} --")
        .replace("acme/tiny-eagle3", "/models/draft")
        .replace("v0.35.0", "${TAG}");
    let site = Site::with("compose.yaml", &compose);
    let mut flags = "init p --from compose.yaml --env HF_TOKEN=another-made-up-token".to_owned();
    for (asked, given) in [
        ("--env MODEL=", "acme/tiny"),
        ("--mount /models/draft=", "acme/tiny-eagle3"),
        ("--env TAG=", "v0.35.0"),
    ] {
        site.json_without_writing(&flags).exits(2).says(asked);
        flags += &format!(" {asked}{given}");
    }
    site.run(&format!("{flags} --mount /unused=acme/other"))
        .exits(0)
        .says("leaves out the secrets in --env HF_TOKEN");
    let file = site.read(PAIR_FILE);
    let mount = site.filled("\"/models/draft\" = \"acme/tiny-eagle3@@D\"");
    assert!(file.contains(&mount), "{file}");
    assert!(
        !file.contains("made-up") && !file.contains("unused"),
        "{file}"
    );
    site.run("lock --static").exits(0);
    site.verify().finds(&[]).exits(0);
}

#[test]
fn servers_with_no_name_are_counted_and_outlast_added_lines() {
    let second = SCRIPT
        .replace("steps 3", "steps 2")
        .replace("tokens 4", "tokens 3");
    let script = format!("{} --port 1 &\n{} --port 2\n", SCRIPT.trim(), second.trim());
    let site = Site::with("serve.sh", &script);
    site.json_without_writing("init p --from serve.sh")
        .exits(2)
        .says("`1-of-2` (line 1), `2-of-2` (line 5)");
    site.run("init p --from serve.sh --name chat")
        .exits(2)
        .says("no server called `chat`");
    site.run("init p --from serve.sh --name 2-of-2").exits(0);
    assert!(site.read(PAIR_FILE).contains("steps = 2"));
    site.run("lock --static").exits(0);

    site.deploy("serve.sh", &format!("# Both.\n\nexport A=1\n{script}"));
    site.verify().exits(0);
    site.deploy(
        "serve.sh",
        &format!("{} --dtype half --port 3 &\n{script}", SCRIPT.trim()),
    );
    site.verify()
        .fails_with("deployment::missing", &["`3-of-3`"]);
}

#[test]
fn the_only_speculative_server_needs_no_name() {
    let plain = "  embed:\n    image: vllm/vllm-openai:v0.35.0\n    command: acme/embedder\n";
    let site = Site::locked("compose.yaml", &format!("{COMPOSE}{plain}"), "");
    site.edit(PAIR_FILE, "name = \"chat\"", "");
    site.verify().finds(&[]).exits(0);
    site.run("upgrade --static --disable --reason slower")
        .exits(0);
    site.verify()
        .fails_with("deployment::differs", &["speculation is on"]);
}

#[test]
fn a_replica_that_drifts_is_not_hidden_by_one_that_does_not() {
    let script = format!("{0} --port 1 &\n{0} --port 2\n", SCRIPT.trim());
    let site = Site::locked("serve.sh", &script, "--engine sglang@0.5.13");
    site.verify_with("serve.sh", "--port 2", "--port 2 --dtype half")
        .fails_with("deployment::missing", &["several servers"]);
}

#[test]
fn a_fault_is_shown_at_the_server_and_is_the_next_step() {
    let site = Site::with(
        "serve.sh",
        &SCRIPT.replace("EAGLE3", "EAGLE3 --speculative-accept-threshold-acc 0.5"),
    );
    site.run("init p --from serve.sh --engine sglang@0.5.13")
        .exits(1)
        .says("serve.sh:")
        .says("next: fix the errors");
}

#[test]
fn what_cannot_become_a_pair_is_refused_with_the_cause() {
    let site = Site::with("compose.yaml", COMPOSE);
    site.write("plain.sh", "vllm serve acme/tiny\n");
    for (flags, words) in [
        ("--from plain.sh", "no server that has a draft"),
        ("--from absent.yaml", "no such file"),
        (
            "--from compose.yaml --engine vllm@0.34.0",
            "starts vllm 0.35.0",
        ),
        ("--from compose.yaml --engine sglang", "starts vllm"),
        (
            "--from compose.yaml --target acme/tiny",
            "cannot be used with",
        ),
        ("--name chat", "--from"),
    ] {
        site.json_without_writing(&format!("init p {flags}"))
            .exits(2)
            .says(words);
    }
}
