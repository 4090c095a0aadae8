//! Histories that were merged, forked, lost or shared.

use crate::support::tiny::eagle3;
use crate::support::{PAIR_FILE, Project, record_file};

const HEAD: &str = "pairs/p/head";

#[test]
fn each_trace_of_a_merge_is_called_that_and_left_alone() {
    let project = Project::locked("--static");
    let base = project.contents("pairs");
    let branch = |steps: &[usize]| {
        project.remove("pairs");
        base.iter()
            .for_each(|(path, bytes)| project.write(path, bytes));
        for steps in steps {
            project
                .run(&format!("upgrade --static --steps {steps}"))
                .exits(0);
        }
        [record_file(2), HEAD.to_owned(), PAIR_FILE.to_owned()].map(|file| project.read(&file))
    };
    let [their_record, their_head, their_file] = branch(&[4]);
    let [record, head, file] = branch(&[2]);
    let conflict =
        |ours, theirs| format!("<<<<<<< HEAD\r\n{ours}=======\r\n{theirs}>>>>>>> topic\r\n");
    let sound = project.contents("pairs");
    for (path, text) in [
        (record_file(2), conflict(&record, &their_record)),
        (PAIR_FILE.to_owned(), conflict(&file, &their_file)),
        (HEAD.to_owned(), format!("{head}{their_head}")),
        (HEAD.to_owned(), their_head.clone()),
        (record_file(3), their_record.clone()),
    ] {
        project.write(&path, text);
        assert_ne!(project.json("verify --static").says("merge").exit, Some(0));
        project
            .json_without_writing("lock --static")
            .exits(2)
            .says("merge");
        project.remove("pairs");
        sound
            .iter()
            .for_each(|(path, bytes)| project.write(path, bytes));
    }
}

#[test]
fn a_lost_history_is_started_again_only_on_purpose() {
    let project = Project::locked("--static");
    project.run("export --as bundle -o p.tar").exits(0);
    project.remove("pairs/p/records");
    project
        .json("verify --static")
        .fails_with("record::broken-chain", &["history is lost"]);
    for command in [
        "lock --static",
        "restore --from p.tar",
        "export --as vllm",
        "log",
    ] {
        project
            .json_without_writing(command)
            .exits(2)
            .says("history is lost");
    }
    project.remove(HEAD);
    project
        .run("lock --static")
        .exits(0)
        .says("starts a new one");
}

#[test]
fn a_folders_history_is_that_of_one_pair_file() {
    let project = Project::locked("--static");
    project.write("pairs/p/canary.toml", project.read(PAIR_FILE));
    for command in ["upgrade --static --steps 2", "restore --to 1"] {
        let run = project.json_without_writing(&format!("{command} pairs/p/canary.toml"));
        run.exits(2).says("would share its history");
    }
}

#[test]
fn a_pair_file_that_is_a_link_stays_one() {
    let project = Project::locked("--static");
    project.write("pairs/shared/chat.toml", project.read(PAIR_FILE));
    project.remove(PAIR_FILE);
    std::os::unix::fs::symlink("../shared/chat.toml", project.path(PAIR_FILE)).unwrap();
    for (command, has_the_tree) in [("upgrade --static --steps 2", true), ("restore", false)] {
        project.run(command).exits(0);
        assert!(project.path(PAIR_FILE).is_symlink());
        assert_eq!(
            project.read("pairs/shared/chat.toml").contains("steps = 2"),
            has_the_tree
        );
        project.run("verify --static").exits(0);
    }
}

#[test]
fn no_pair_file_is_written_or_read_past_its_limit() {
    let project = Project::with_draft(&eagle3());
    project.add_to_pair_file("[evidence]\nurl = \"https://example.com/+\"");
    let room = (64 << 10) - project.read(PAIR_FILE).len();
    project.edit(PAIR_FILE, "+", &"a/".repeat(room / 2));
    project.run("lock --static").exits(0);
    project
        .json_without_writing("upgrade --static --steps 2")
        .exits(2)
        .says("limit of 64 KiB");
    project.add_to_pair_file(&"#".repeat(100));
    project
        .json_without_writing("restore --to 1")
        .exits(2)
        .says("limit of 64 KiB");
}

#[test]
fn records_with_no_head_are_not_taken_for_a_whole_history_in_silence() {
    let project = Project::locked("--static");
    project.remove(HEAD);
    for command in ["verify --static", "lock --static"] {
        project
            .run(command)
            .exits(0)
            .says("nothing shows that record 1 is the newest");
    }
    assert_eq!(project.run("verify --static").exits(0).stderr, "");
}
