//! Pair files, launch lines, prompts, records, bundles and the settings of a run.

use tar::{EntryType, Header};

use super::{capped, check_inflated, check_with, hold_to_the_manual, inflate, run};
use crate::support::tiny::{TARGET, eagle3, target};
use crate::support::{PAIR_FILE, Project, Run, record_file};

fn with_line(project: &Project, line: &str) -> Run {
    Run::of(capped(project, "check --command").arg(line))
}

fn with_prompts(project: &Project, text: String) -> Run {
    project.write("prompts", text);
    run(project, "test --prompts prompts")
}

fn with_mode(project: &Project, line: &str) -> Run {
    check_with(
        project,
        PAIR_FILE,
        format!("{}[[mode]]\n{line}", project.read(PAIR_FILE)),
    )
}

fn with_bundle(project: &Project, first_entry: EntryType) -> Run {
    let mut header = Header::new_gnu();
    header.set_path("bundle.json").unwrap();
    header.set_entry_type(first_entry);
    header.set_size(7 << 30);
    header.set_cksum();
    project.write("p.tar", header.as_bytes());
    inflate(project, "p.tar");
    run(project, "restore --from p.tar")
}

#[test]
fn each_limit_on_the_users_input_holds() {
    hold_to_the_manual(
        "Your own input",
        &[
            ("A pair file", 2, |p| check_inflated(p, PAIR_FILE)),
            ("A launch line", 2, |p| with_line(p, &"a ".repeat(40_000))),
            ("Its variables, written out", 2, |p| {
                with_line(p, &format!("A=a{}", "; A=$A$A".repeat(40)))
            }),
            ("Its shells, one inside another", 2, |p| {
                let wrap =
                    |line: String, _| format!("bash -c {}", shlex::try_quote(&line).unwrap());
                with_line(p, &(0..4).fold("vllm serve acme/tiny".to_owned(), wrap))
            }),
            ("Its brackets and blocks, one inside another", 2, |p| {
                with_line(p, &"$(".repeat(100))
            }),
            ("Ways through its branches", 2, |p| {
                with_line(
                    p,
                    &String::from_iter((0..20).map(|n| format!("x && A{n}=1\n"))),
                )
            }),
            ("Steps in following it", 2, |p| {
                with_line(
                    p,
                    &("for a in 1 2 3 4 5 6 7 8; do ".repeat(9) + ":" + &"; done".repeat(9)),
                )
            }),
            ("A prompt file", 2, |p| {
                inflate(p, "prompts");
                run(p, "test --prompts prompts")
            }),
            ("Entries in it", 2, |p| {
                with_prompts(p, "a\n".repeat(1_000_001))
            }),
            ("One prompt", 2, |p| {
                with_prompts(p, "a".repeat((16 << 20) + 1))
            }),
            ("A record", 2, |p| {
                p.write(&record_file(1), "{");
                inflate(p, &record_file(1));
                run(p, "show")
            }),
            ("A bundle's manifest or record", 2, |p| {
                with_bundle(p, EntryType::Regular)
            }),
            ("The tar headers before one of its files", 2, |p| {
                with_bundle(p, EntryType::GNULongName)
            }),
            (
                "Files and folders below `pairs/`, or in a recorded model",
                2,
                |p| {
                    // Each folder has two links to the next, which doubles the paths at every level.
                    for level in 0..17 {
                        p.write(&format!("tree/{level}/file"), "");
                        for name in ["a", "b"] {
                            let link = p.path(&format!("tree/{level}/{name}"));
                            std::os::unix::fs::symlink(format!("../{}", level + 1), link).unwrap();
                        }
                    }
                    std::os::unix::fs::symlink("../tree/0", p.path("draft/tree")).unwrap();
                    run(p, "lock --static")
                },
            ),
            ("`steps`", 1, |p| run(p, "test --steps 1000000000000")),
            ("`topk`", 1, |p| run(p, "test --topk 1000000000000")),
            ("`draft_tokens`", 1, |p| {
                run(p, "test --draft-tokens 1000000000000")
            }),
            ("`max_new_tokens`", 2, |p| {
                run(p, "test --max-new-tokens 1048577")
            }),
            ("`prompt_tokens`", 2, |p| {
                with_mode(p, "prompt_tokens = 16777217")
            }),
            ("`batch_size`", 2, |p| with_mode(p, "batch_size = 4097")),
        ],
    );
}

#[test]
fn a_record_that_could_not_be_read_back_is_not_written() {
    // Each of these marks takes two bytes in a card, and six in a record.
    let card = format!("{TARGET}\nlicense: {}", "\u{61c}".repeat(6 << 20));
    let project = Project::with_pair(&target().with_card(&card), &eagle3().with_card(&card));
    let refused = run(&project, "lock --static").exits(2);
    refused.says("0001.json was not written: it is over the limit of 64 MiB");
    assert!(project.list("pairs/p/records").is_empty());
}

#[test]
fn a_stream_that_never_ends_is_cut_off() {
    let project = Project::empty();
    run(&project, "check /dev/zero")
        .exits(2)
        .says("limit of 64 KiB");
}

#[test]
fn deep_nesting_in_a_pair_file_or_a_prompt_is_refused() {
    let project = Project::locked("--static");
    let deep = "[".repeat(20_000);
    let prompt = format!("{{\"messages\": {deep}{}}}", "]".repeat(20_000));
    with_prompts(&project, prompt)
        .exits(2)
        .says("levels of nesting");
    check_with(&project, PAIR_FILE, format!("a = {deep}"))
        .exits(2)
        .says("recurs");
}
