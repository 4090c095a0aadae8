//! The YAML, JSON and TOML files that a scan reads.

use super::{hold_to_the_manual, inflate, run};
use crate::support::{Project, Run};

const ON: &str = "--speculative-algorithm";

fn scan(project: &Project, text: String) -> Run {
    project.write("deploy/a.yaml", text);
    run(project, "scan --list deploy/a.yaml")
}

fn pod(variables: &str, containers: usize) -> String {
    let container =
        format!("    - {{image: a/b, command: [sglang, serve, {ON}], env: [{variables}]}}\n");
    let containers = container.repeat(containers);
    format!("apiVersion: v1\nkind: Pod\nspec:\n  containers:\n{containers}")
}

fn service(rest: &str) -> String {
    format!("services:\n  a:\n    image: a/b\n    command: sglang serve {ON} {rest}\n")
}

#[test]
fn manifests_and_other_deployment_files() {
    hold_to_the_manual(
        "Manifests and other deployment files",
        &[
            ("A file, or standard input", 3, |p| {
                p.write("deploy/a.yaml", "");
                inflate(p, "deploy/a.yaml");
                run(p, "scan --list deploy")
            }),
            (
                "Values in one YAML document, with aliases written out",
                3,
                |p| {
                    let level = |n: usize| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1);
                    let levels = String::from_iter((0..30).map(level));
                    scan(p, format!("a0: &a0 {ON}\n{levels}"))
                },
            ),
            ("Their nesting", 3, |p| {
                scan(p, format!("{}{ON}{}", "[".repeat(100), "]".repeat(100)))
            }),
            (
                "Containers in one Kubernetes object, or services in one Compose file",
                3,
                |p| scan(p, pod("", 10_001)),
            ),
            ("One of their words or variables, written out", 3, |p| {
                let doubled = ", {name: A, value: $(A)$(A)}".repeat(30);
                scan(p, pod(&format!("{{name: A, value: a}}{doubled}"), 1))
            }),
            (
                "All the variables and mounted keys of one file, written out",
                3,
                |p| {
                    let long = "a".repeat(200_000);
                    let copies = ", {name: B, value: $(A)}".repeat(2000);
                    scan(p, pod(&format!("{{name: A, value: {long}}}{copies}"), 1))
                },
            ),
            ("Defaults in Compose, one inside another", 3, |p| {
                scan(p, service(&("${A:-".repeat(40) + &"}".repeat(40))))
            }),
            ("Services that extend one another", 3, |p| {
                scan(p, service("\n    extends: a"))
            }),
            ("Compose files that one includes or extends", 3, |p| {
                let names = Vec::from_iter((0..300).map(|n| format!("{n}.yml")));
                for name in &names {
                    p.write(&format!("deploy/{name}"), "services: {}");
                }
                scan(
                    p,
                    format!("include: [{}]\n{}", names.join(","), service("")),
                )
            }),
            ("Macros of llama-swap, one inside another", 3, |p| {
                let models = format!("models: {{m: {{cmd: '${{a}} {ON}'}}}}");
                scan(p, format!("macros: {{a: '${{a}}'}}\n{models}"))
            }),
        ],
    );
}
