//! `verify --scan`.

use std::fs::File;

use super::{COMPOSE, SCRIPT, Site, place};
use crate::support::Run;

const NO_PAIR: &str = "deployment::no-pair";

#[test]
fn a_server_with_no_pair_fails_with_the_line_that_makes_one() {
    let site = Site::locked("compose.yaml", COMPOSE, "");
    site.json("verify --static --scan .").finds(&[]).exits(0);

    let (_, service) = COMPOSE.split_once("  chat:").unwrap();
    site.deploy("compose.yaml", &format!("{COMPOSE}  code:{service}"));
    site.verify().exits(0);
    let line = "init NAME --from compose.yaml --name code";
    let run = site
        .json("verify --static --scan .")
        .fails_with(NO_PAIR, &[line]);
    assert_eq!(place(&run), ("compose.yaml", 22));
    site.run("verify --static --scan . --format github")
        .says("file=compose.yaml,line=22");
    site.run("verify --static --scan .")
        .says("of 2 results: 1 failed");

    site.run(&line.replace("NAME", "code")).exits(0);
    // The other pair has no record and is not verified, and its server is still its own.
    site.json("verify p --static --scan .").finds(&[]).exits(0);
}

#[test]
fn only_what_could_be_a_pair_is_asked_to_have_one() {
    let site = Site::locked("compose.yaml", COMPOSE, "");
    site.write("plain.sh", "vllm serve acme/tiny\n");
    site.write(
        "ngram.sh",
        r#"vllm serve acme/tiny -sc '{"method": "ngram", "num_speculative_tokens": 3}'"#,
    );
    site.deploy("examples/serve.sh", SCRIPT);
    let scan = |flags: &str| site.json(&format!("verify --static --scan . {flags}"));
    scan("").finds(&[NO_PAIR]).exits(1);
    scan("--exclude examples").finds(&[]).exits(0);

    site.write(
        "chart/templates/a.yaml",
        "args: {{ .Values.more }} --speculative-algorithm {{ .Values.a }}\n",
    );
    scan("--exclude examples")
        .finds(&["deployment::unread"])
        .exits(3);
    site.run("verify --static --scan absent").exits(2);
}

#[test]
fn with_no_pair_the_servers_are_the_answer_and_an_empty_gate_does_not_pass() {
    let site = Site::with("compose.yaml", COMPOSE);
    site.json("verify --scan .")
        .fails_with(NO_PAIR, &["`chat`"]);
    site.json("verify absent --scan .").exits(2);
    site.remove("compose.yaml");
    site.json("verify --scan .").exits(2).says("no pair under");
}

#[test]
fn what_is_rendered_belongs_to_the_pair_that_it_starts() {
    let site = Site::locked("compose.yaml", COMPOSE, "");
    let rendered = |text: &str| {
        site.deploy("rendered", text);
        let mut command = site.command("verify --static --format json --scan -");
        Run::of(command.stdin(File::open(site.path("rendered")).unwrap()))
    };
    rendered(&COMPOSE.replace("chat:", "release-chat:"))
        .finds(&[])
        .exits(0);
    rendered(&COMPOSE.replace("0.9 ", "0.8 "))
        .fails_with(NO_PAIR, &["differs from p in `--gpu-memory-utilization`"]);
    rendered(&COMPOSE.replace("v0.35.0", "${TAG}")).exits(3);
}
