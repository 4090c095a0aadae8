//! Evidence and waivers hold only for what they were given for.

use crate::support::tiny::{TARGET, eagle3, retrained, sibling};
use crate::support::{PAIR_FILE, Project};

const OLD_ALLOW: &str = "policy::old-allow";

fn allow(project: &Project, code: &str, more: &str) {
    project.add_to_pair_file(&format!(
        "[[allow]]\ncode = '{code}'\nreason = 'seen on staging'\n{more}"
    ));
}

fn without_a_card() -> Project {
    Project::with_draft(&eagle3().without("README.md"))
}

#[test]
fn lock_does_not_carry_evidence_over_to_other_weights() {
    let project = without_a_card();
    project.add_to_pair_file("[evidence]\nurl = 'https://example.com/ours'");
    project.run("lock --static").exits(0);
    project.run("upgrade --disable --reason pause").exits(0);
    project.edit(PAIR_FILE, "[disabled]\nreason = \"pause\"", "");
    project.save("draft", &retrained(1).without("README.md"));
    let lapsed = ["provenance::missing", "provenance::old-evidence"];
    project
        .json_without_writing("lock --static")
        .finds(&lapsed)
        .exits(3);
    project
        .run("upgrade --static --evidence https://example.com/ours")
        .exits(0);
    project
        .json_without_writing("lock --static")
        .finds(&[])
        .exits(0);
}

#[test]
fn a_waiver_lapses_with_either_sides_weights_until_it_is_given_again() {
    let project = without_a_card();
    allow(&project, "provenance::missing", "");
    project.run("lock").exits(0);
    project.run("upgrade --steps 2").exits(0);

    project.hub.publish(TARGET, &sibling());
    project
        .json_without_writing("upgrade --target acme/tiny")
        .says(OLD_ALLOW)
        .exits(3);
    project.save("draft", &retrained(1).without("README.md"));
    project
        .json_without_writing("lock")
        .says(OLD_ALLOW)
        .exits(3);
    project.edit(PAIR_FILE, "seen on staging", "this one too");
    project.run("lock").exits(0);

    project.save("draft", &retrained(2).without("README.md"));
    project
        .run("upgrade --allow provenance::missing --reason again")
        .exits(0);
    project.run("verify --deny-warnings").exits(0);
}

#[test]
fn a_waiver_of_a_setting_outlasts_the_weights_and_not_the_setting() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file(
        "[engine]\nname = 'sglang'\nversion = '0.5.13'\nargs = ['--speculative-accept-threshold-acc', '0.9']",
    );
    allow(&project, "engine::lossy", "");
    project.run("lock --static").exits(0);
    project.save("draft", &retrained(1));
    project.run("lock --static").exits(0);
    project.edit(PAIR_FILE, "0.9", "0.1");
    project
        .json_without_writing("lock --static")
        .says(OLD_ALLOW)
        .exits(3);
}

#[test]
fn a_waiver_accepts_one_mode_and_lapses_with_the_weights() {
    let project = Project::with_draft(&eagle3());
    let not_run = "record::mode-not-run";
    project.add_to_pair_file("[[mode]]\nbatch_size = 8");
    allow(&project, not_run, "");
    project.run("lock --static").exits(0);
    project.json("verify --static").exits(0);

    project.edit(PAIR_FILE, "batch_size = 8", "batch_size = 64");
    project.json("verify --static").exits(3);
    project.add_to_pair_file("[[mode]]\nbatch_size = 8");
    project
        .json("verify --static")
        .exits(3)
        .says(r#"mode = \"greedy, batch 64\""#);
    allow(&project, not_run, "mode = 'greedy, batch 64'");
    project.json("verify --static --deny-warnings").exits(0);

    project.save("draft", &retrained(1));
    project
        .json_without_writing("lock --static")
        .says(OLD_ALLOW)
        .exits(3);
}

#[test]
fn a_waiver_that_was_written_after_the_record_is_for_that_records_weights() {
    let project = Project::locked("--static");
    project.add_to_pair_file("[[mode]]\nbatch_size = 8");
    allow(&project, "record::mode-not-run", "");
    project.save("new", &retrained(1));
    let upgrade = "upgrade --static --draft new";
    project
        .json_without_writing(upgrade)
        .says(OLD_ALLOW)
        .exits(3);
    project
        .run(&format!(
            "{upgrade} --allow record::mode-not-run --reason again"
        ))
        .exits(0);
    project
        .run("verify --static")
        .exits(0)
        .says("accepted: again");
}

#[test]
fn a_restore_does_not_bring_a_later_drafts_waiver_back_with_it() {
    let project = Project::locked("--static");
    project.save("new", &retrained(1));
    project.run("upgrade --static --draft new").exits(0);
    project.add_to_pair_file("[[mode]]\nbatch_size = 8");
    allow(&project, "record::mode-not-run", "");
    project.run("verify --static").exits(0);
    project.run("restore").exits(0);
    project
        .json("verify --static")
        .finds(&["record::mode-not-run"])
        .exits(3);
}

#[test]
fn new_target_weights_stay_untried_until_the_pair_is_run() {
    let project = Project::locked("--static");
    project.hub.publish(TARGET, &sibling());
    project.run("upgrade --static --target acme/tiny").exits(0);
    project.run("upgrade --static --steps 2").exits(0);
    project
        .json("verify --static --deny-warnings")
        .finds(&["provenance::untried-weights"])
        .exits(1);
    project.run("lock").exits(0);
    project.json("verify --deny-warnings").exits(0);
}
