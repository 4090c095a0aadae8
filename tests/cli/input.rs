//! Pair files, prompt files and arguments as people give them, and several pairs in one run.

mod failed_downloads;
mod habits;
#[cfg(target_os = "linux")]
mod limits;
mod names;
#[cfg(target_os = "linux")]
mod stopping;

use crate::support::tiny::eagle3;
use crate::support::{PAIR_FILE, Project, column};

#[test]
fn a_pair_is_its_folder_its_file_or_its_name() {
    let project = Project::with_draft(&eagle3());
    let expected = project.json("check").exits(0).report;
    for pair in ["pairs/p", "pairs/p/", PAIR_FILE, "p"] {
        assert_eq!(project.json(&format!("check {pair}")).report, expected);
    }
    let text = format!("\u{feff}method = 'eagle-3'\n\n{}", project.read(PAIR_FILE));
    project.write(PAIR_FILE, text.replace('\n', "\r\n"));
    assert_eq!(project.json("check").report, expected);
}

#[test]
fn a_bad_pair_file_is_named_with_the_cause() {
    let project = Project::with_draft(&eagle3());
    let sound = project.read(PAIR_FILE);
    for (text, cause) in [
        (
            format!("{sound}[tree]\ndraft_token = 4"),
            "did you mean `draft_tokens`?",
        ),
        (format!("{sound}[Tree]"), "did you mean `tree`?"),
        (format!("{sound}steps = 3"), "`steps` belongs under [tree]"),
        (format!("{sound}method = 'EAGLE3'"), "belongs at the top"),
        (format!("{sound}top_p = 0.9"), "belongs under [[mode]]"),
        (format!("{sound}[tree]\nsteps = -1"), "pair.toml:8:9"),
        (format!("{sound}[test]\nfloor = nan"), "1.0 or more"),
        (
            format!("{sound}[evidence]\nurl = 'trust me'"),
            "http(s) address",
        ),
        (
            format!("{sound}[[allow]]\ncode = 'x'\nreason = ' '"),
            "needs a reason",
        ),
        (format!("{sound}repo = 'acme/draft'"), "or `path` alone"),
        (format!("method = 'medusa'\n{sound}"), "unknown method"),
        (
            format!("schema_version = 2\nnew = 1\n{sound}"),
            "newer draftlock",
        ),
        (
            sound.replace("../../draft", "draft"),
            "relative to the pair file",
        ),
        (String::new(), "missing field `target`"),
    ] {
        project.write(PAIR_FILE, text);
        let run = project.json("check").exits(2).says(PAIR_FILE).says(cause);
        assert_eq!(run.report["errors"][0]["kind"], "input");
    }
}

#[test]
fn a_bad_prompt_file_is_named_before_anything_is_fetched() {
    let project = Project::with_draft(&eagle3());
    project.write("p.jsonl", "{\"prompt\": \"Hi\"}\n{\"question\": \"Hi\"}\n");
    project
        .run("test --prompts p.jsonl")
        .exits(2)
        .says("p.jsonl: line 2");
    project
        .run("test --prompts absent.txt")
        .exits(2)
        .says("absent.txt");
    assert_eq!(project.hub.take_requests().len(), 0);
}

#[test]
fn a_gate_with_nothing_to_judge_does_not_pass() {
    let project = Project::empty();
    for arguments in [
        "check",
        "test",
        "lock",
        "show",
        "check absent",
        "show absent",
    ] {
        project.run(arguments).exits(2);
    }
    project
        .run("check --draft acme/tiny")
        .exits(2)
        .says("--target");
    project
        .run("check --target ./absent --draft ./absent")
        .exits(2)
        .says("no folder");
}

#[test]
fn with_several_pairs_the_exit_code_is_the_first_of_2_1_4_3_0() {
    let project = Project::with_draft(&eagle3());
    let sound = project.read(PAIR_FILE);
    for (name, text, exit, verdict) in [
        (
            "q",
            format!("{sound}[engine]\nname = 'tgi'"),
            3,
            Some("unproven"),
        ),
        ("r", sound.replace("acme/tiny", "acme/absent"), 4, None),
        ("s", format!("method = 'EAGLE'\n{sound}"), 1, Some("fail")),
        ("t", "nonsense".to_owned(), 2, None),
    ] {
        project.write(&format!("pairs/{name}/pair.toml"), text);
        project.run("check").exits(exit).says("pass: p");
        let run = project.json("check").exits(exit);
        assert_eq!(run.report["exit_code"], exit);
        assert_eq!(run.report["verdict"].as_str(), verdict);
    }
    let report = project.json("check").report;
    assert_eq!(column(&report["pairs"], "name"), ["p", "q", "s"]);
    assert_eq!(column(&report["errors"], "pair"), ["r", "t"]);
}
