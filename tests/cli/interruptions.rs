//! A kill or a full disk at each write, and eight writers at once.

use std::process::{Command, Stdio};

use crate::support::tiny::{eagle3, retrained};
use crate::support::{PAIR_FILE, Project, Run, column, repository_path};

/// Makes each write of `command` go wrong in turn, and asserts that the history is then whole, that
/// the gate passes no pair file at odds with it, and that `repair` leaves what an undisturbed run does.
fn survives(project: &Project, command: &str, repair: &str) {
    let library = project.path("faults.so");
    let mut compiler = Command::new("cc");
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(repository_path("tests/cli/support/faults.c"));
    Run::of(compiler.arg("-ldl")).exits(0);

    let before = project.contents("pairs");
    let state = || {
        let names: Vec<String> = project.contents("pairs").into_keys().collect();
        (
            names,
            project.read(PAIR_FILE),
            project.list("pairs/p/records").len(),
        )
    };
    let old = state();
    project.run(command).exits(0);
    let new = state();
    assert_eq!(new.2, old.2 + 1);

    for kind in ["kill", "full"] {
        let goes_wrong = |write: &usize| {
            project.remove("pairs");
            before
                .iter()
                .for_each(|(path, bytes)| project.write(path, bytes));
            let fault = format!("{kind} {write}");
            let run = Run::of(
                project
                    .command(command)
                    .env("LD_PRELOAD", &library)
                    .env("FAULT", &fault),
            );
            match (run.exit, kind) {
                (Some(0), _) => return false,
                (_, "full") => drop(run.exits(4).says("No space left")),
                (exit, _) => assert_eq!(exit, None, "{fault}"),
            }
            let count = project.json("log").exits(0).pair()["history"]
                .as_array()
                .unwrap()
                .len();
            let text = project.read(PAIR_FILE);
            assert!(
                [old.2, new.2].contains(&count) && [&old.1, &new.1].contains(&&text),
                "{fault}"
            );
            let gate = project.json_without_writing("verify --static --offline");
            let is_done = count == new.2 && gate.exit == Some(0);
            assert!(!is_done || text == new.1, "{fault}");
            assert!(count == new.2 || text == old.1, "{fault}");

            // A restore that got through all its writes is done, and another would go further back.
            if count == old.2 || (!is_done || repair != "restore") {
                project
                    .run(if count == old.2 { command } else { repair })
                    .exits(0);
            }
            assert_eq!(state(), new, "{fault}");
            project.json("verify --static --offline").exits(0);
            true
        };
        let writes = (1..).take_while(goes_wrong).count();
        assert!(writes >= 6, "only {writes} writes were reached");
    }
}

#[test]
fn a_first_lock_survives() {
    survives(
        &Project::with_draft(&eagle3()),
        "lock --static",
        "lock --static",
    );
}

#[test]
fn an_upgrade_survives_and_any_writer_repairs_it() {
    for repair in ["upgrade --static --draft new", "lock --static"] {
        let project = Project::locked("--static");
        project.save("new", &retrained(1).set("rope_theta", 500));
        survives(&project, "upgrade --static --draft new", repair);
    }
}

fn with_upgrades(count: usize) -> Project {
    let project = Project::locked("--static");
    for steps in 4..4 + count {
        project
            .run(&format!("upgrade --static --steps {steps}"))
            .exits(0);
    }
    project
}

#[test]
fn a_restore_survives_and_goes_no_further_when_it_is_repeated() {
    survives(&with_upgrades(2), "restore", "restore");
}

#[test]
fn a_restore_from_a_bundle_survives() {
    let project = Project::locked("--static");
    project
        .run("export --as bundle --with-target -o p.tar")
        .exits(0);
    project.save("draft", &retrained(1));
    project.run("upgrade --static").exits(0);
    survives(&project, "restore --from p.tar", "restore --from p.tar");
}

#[test]
fn eight_writers_at_once_each_get_their_own_number() {
    let project = with_upgrades(3);
    let commands = [
        "upgrade --static --steps 10",
        "restore",
        "lock --static",
        "upgrade --static --steps 11",
        "restore --to 2",
        "upgrade --static --steps 12",
        "restore",
        "upgrade --static --steps 13",
    ];
    let start = |command: &str| {
        let mut command = project.command(&format!("{command} --format json"));
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let mut written = Vec::new();
    for child in commands.map(start) {
        let report: serde_json::Value =
            serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        // A restore may find that the others have left nothing to go back to.
        assert!(
            report["exit_code"] == 0 || report.to_string().contains("no earlier pair"),
            "{report}"
        );
        let pair = &report["pairs"][0];
        written.extend(pair.get("written").map(|_| pair["record"].clone()));
    }
    written.sort_by_key(|record| record["number"].as_u64());
    assert!(written.len() >= 4);
    assert_eq!(
        written,
        (5..5 + written.len())
            .map(|number| project.record(number))
            .collect::<Vec<_>>()
    );
    let log = project.json("log").exits(0);
    assert_eq!(
        column(&log.pair()["history"], "number").len(),
        4 + written.len()
    );
    project.json("verify --static").finds(&[]).exits(0);
}
