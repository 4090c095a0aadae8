//! Each row of the tables in `docs/limits.md`, overstepped with at most 2 GiB of memory.

mod manifests;
mod own_files;
mod scripts;
mod small_files;
mod weights;

use std::fs::File;
use std::process::Command;

use crate::support::tiny::eagle3;
use crate::support::{Project, Run, repository_path};

/// The row's name, the exit code, and a run that oversteps it.
type Case = (&'static str, i32, fn(&Project) -> Run);

fn hold_to_the_manual(heading: &str, cases: &[Case]) {
    let page = std::fs::read_to_string(repository_path("docs/limits.md")).unwrap();
    let (_, section) = page.split_once(&format!("## {heading}\n")).unwrap();
    let lines = section.lines().skip_while(|line| !line.starts_with("|--"));
    let rows = lines.skip(1).map_while(|line| line.strip_prefix("| "));
    let rows: Vec<Vec<&str>> = rows.map(|row| row.split(" | ").collect()).collect();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row[0])),
        Vec::from_iter(cases.iter().map(|case| case.0))
    );
    for (row, (what, exit, overstep)) in rows.iter().zip(cases) {
        let run = overstep(&Project::with_draft(&eagle3()));
        let said = run.stdout + &run.stderr;
        let limit = row[1].replace(',', "");
        let names_it = |lead: &str| {
            let mut rests = said.split(lead).skip(1);
            rests.any(|rest| {
                rest.strip_prefix(&limit)
                    .is_some_and(|end| !end.starts_with(char::is_numeric))
            })
        };
        let is_refused = run.exit == Some(*exit)
            && (names_it("limit of ") || names_it(" to ") || names_it("..="));
        assert!(
            is_refused && said.len() < 10_000,
            "{what}: {:?} {said:.2000}",
            run.exit
        );
    }
}

fn capped(project: &Project, arguments: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"ulimit -d 2097152 && exec "$0" "$@""#]);
    shell.arg(env!("CARGO_BIN_EXE_draftlock"));
    project.prepare(shell, arguments)
}

fn run(project: &Project, arguments: &str) -> Run {
    Run::of(&mut capped(project, arguments))
}

fn check_with(project: &Project, file: &str, bytes: impl AsRef<[u8]>) -> Run {
    project.write(file, bytes);
    run(project, "check")
}

/// Lengthens a file to 8 GiB, with zeros that take no room.
fn inflate(project: &Project, file: &str) {
    resize(project, file, 8 << 30);
}

fn resize(project: &Project, file: &str, size: u64) {
    let file = File::options()
        .append(true)
        .create(true)
        .open(project.path(file));
    file.unwrap().set_len(size).unwrap();
}

fn check_inflated(project: &Project, file: &str) -> Run {
    inflate(project, file);
    run(project, "check")
}

fn zeros(count: usize) -> String {
    format!("[{}0]", "0,".repeat(count - 1))
}
