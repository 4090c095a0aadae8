//! The scripts, Dockerfiles and units that a scan reads.

use super::{hold_to_the_manual, run};
use crate::support::{Project, Run};

const SERVE: &str = "sglang serve acme/tiny --speculative-algorithm NEXTN";

fn scan(project: &Project, name: &str, text: String) -> Run {
    project.write(&format!("deploy/{name}"), text);
    run(project, "scan --list --format json deploy")
}

fn script(project: &Project, start: String) -> Run {
    scan(project, "serve.sh", format!("{start}\n{SERVE}"))
}

#[test]
fn scripts_dockerfiles_and_units() {
    hold_to_the_manual(
        "Scripts, Dockerfiles and units",
        &[
            ("A script, a Dockerfile or a unit", 3, |p| {
                script(p, "# note\n".repeat(200_000))
            }),
            ("Steps in following a script", 3, |p| {
                script(p, format!("A=a{}; B=${{A//*b/c}}", "; A=$A$A".repeat(16)))
            }),
            ("Its calls and blocks, one inside another", 3, |p| {
                script(p, "f() { f; }; f".to_owned())
            }),
            ("Scripts that source or run one another", 3, |p| {
                script(p, r#"sh "$0" "$@" more"#.to_owned())
            }),
            ("The servers of one script", 3, |p| {
                script(
                    p,
                    format!(
                        "for a in {{1..16}}; do for b in {{1..16}}; do {SERVE} --seed $a.$b; done; done"
                    ),
                )
            }),
            ("A Dockerfile's instructions", 3, |p| {
                scan(
                    p,
                    "Dockerfile",
                    format!("FROM os\n{}CMD {SERVE}", "EXPOSE 80\n".repeat(1000)),
                )
            }),
            ("A unit's settings", 3, |p| {
                scan(
                    p,
                    "a.service",
                    format!("[Service]\n{}ExecStart={SERVE}", "Nice=1\n".repeat(1000)),
                )
            }),
        ],
    );
}
