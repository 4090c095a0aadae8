//! A deployment from its first scan to a restore that gives its file back.

use super::{DRAFT, Site};
use crate::support::tiny::retrained;

const KUBERNETES: &str = r#"# Chat traffic.
apiVersion: v1
kind: ConfigMap
metadata:
  name: chat-settings
data:
  DRAFT: acme/tiny-eagle3   # trained in May
  CONTEXT: "256"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: server
          image: lmsysorg/sglang:v0.5.12
          envFrom:
            - configMapRef: {name: chat-settings}
          command: [python3, -m, sglang.launch_server]
          args:
            - --model-path=acme/tiny
            - --context-length=$(CONTEXT)
            - --mem-fraction-static=0.85   # leaves room for the draft
            - --speculative-algorithm=EAGLE3
            - --speculative-draft-model-path=$(DRAFT)
            - --speculative-num-steps=3
            - --speculative-eagle-topk=1
            - --speculative-num-draft-tokens=4
"#;

const COMPOSE: &str = r#"# Chat traffic.
services:
  chat:
    image: "vllm/vllm-openai:v0.34.0"
    command:
      - acme/tiny
      - --max-model-len
      - ${CONTEXT}
      - --gpu-memory-utilization=0.85   # leaves room for the draft
      - --speculative-config
      - '{"method": "eagle3", "model": "${DRAFT}", "num_speculative_tokens": 3}'
"#;

/// `values` is the file that names the draft and the context length.
fn tell(site: &Site, file: &str, values: &str, [tag, newer]: [&str; 2], engine: &str) {
    let scanned = site.json("scan");
    assert_eq!(scanned.report["servers"][0]["draft"], DRAFT);
    assert!(scanned.report["servers"][0]["draft_revision"].is_null());
    scanned.says("revision::unpinned");

    site.run(&format!("init p --from {file}"))
        .exits(0)
        .says("draftlock lock p");
    site.run("lock").exits(0).says("draftlock sync");
    site.json("verify")
        .finds(&["deployment::unpinned"; 2])
        .exits(1);
    site.run("sync").exits(0);
    site.json("verify --scan .").finds(&[]).exits(0);
    let files = || [file, values].map(|name| site.read(name));
    let pinned = files();
    assert!(pinned[0].contains(&site.target) && pinned[0].contains(&site.draft));

    site.verify_with(file, "# Chat traffic.", "# Chat, and search too.\n")
        .exits(0);
    for (name, from, to) in [
        (file, "0.85", "0.9"),
        (values, "256", "128"),
        (values, DRAFT, "acme/other"),
        (file, tag, newer),
    ] {
        let run = site
            .verify_with(name, from, to)
            .fails_with("deployment::differs", &[to]);
        let line = site.read(name).lines().position(|line| line.contains(from));
        assert_eq!(super::place(&run), (name, 1 + line.unwrap() as u64));
    }

    let better = site.hub.publish("acme/retrained", &retrained(1));
    site.run(&format!(
        "upgrade --draft acme/retrained --engine {engine}@{newer}"
    ))
    .exits(0)
    .says("draftlock sync");
    site.json("verify").exits(1);
    site.run("sync").exits(0);
    site.json("verify").finds(&[]).exits(0);
    let [own, values] = files();
    assert!(own.contains(&better) && own.contains(newer) && values.contains("acme/retrained"));

    site.run("restore").exits(0).says("draftlock sync");
    site.json("verify").exits(1);
    site.run("sync").exits(0);
    assert_eq!(files(), pinned);
    site.json("verify --scan .").finds(&[]).exits(0);
}

#[test]
fn a_kubernetes_file_is_pinned_guarded_upgraded_and_given_back() {
    let file = "k8s/chat.yaml";
    let site = Site::with(file, KUBERNETES);
    tell(&site, file, file, ["0.5.12", "0.5.13"], "sglang");
}

#[test]
fn a_compose_file_is_pinned_guarded_upgraded_and_given_back() {
    let site = Site::with("compose.yaml", &COMPOSE.replace('\n', "\r\n"));
    site.write(
        ".env",
        "# For Compose.\nDRAFT=acme/tiny-eagle3\nCONTEXT=256\n",
    );
    tell(&site, "compose.yaml", ".env", ["0.34.0", "0.35.0"], "vllm");
}
