//! `restore` from a pair's own history.

use crate::support::tiny::{TARGET, eagle3, retrained, sibling};
use crate::support::{PAIR_FILE, Project};
use crate::verify::PROMPTS;

fn steps(project: &Project) -> u64 {
    project.json("check").pair()["tree"]["effective"]["steps"]
        .as_u64()
        .unwrap()
}

#[test]
fn each_restore_goes_further_back_and_never_to_a_pair_just_abandoned() {
    let project = Project::locked("--static");
    let upgrade = |steps| {
        project
            .run(&format!("upgrade --static --steps {steps}"))
            .exits(0)
    };
    let restore = |flags: &str| {
        project.run(&format!("restore {flags}")).exits(0);
        project.json("verify --static").exits(0);
        steps(&project)
    };
    project
        .json_without_writing("restore")
        .exits(2)
        .says("no earlier pair");
    upgrade(4);
    // The same pair, now measured.
    project.run("lock").exits(0);
    upgrade(5);
    assert_eq!([restore(""), restore("")], [4, 3]);
    assert_eq!(project.record(5)["restores"]["record"], 3);
    assert_eq!(project.record(5)["trial"], project.record(3)["trial"]);
    project
        .json_without_writing("restore")
        .exits(2)
        .says("no earlier pair");

    upgrade(6);
    assert_eq!(restore(""), 3);
    project.json_without_writing("restore").exits(2);
    assert_eq!(restore("--to 4"), 5);
    project.json_without_writing("restore --to 4").exits(0);
    project
        .json_without_writing("restore --to 99")
        .exits(2)
        .says("from 1 to 9");
}

#[test]
fn it_brings_back_models_flags_tree_and_prompts_together() {
    let project = Project::with_draft(&eagle3());
    let engine = "[engine]\nname = 'sglang'\nversion = '0.5.13'\nargs = ['--tp', '2']";
    project.add_to_pair_file(&format!("{engine}\n[test]\nprompts = 'mine.txt'"));
    project.write("pairs/p/mine.txt", PROMPTS);
    project.run("lock --keep-prompts").exits(0);
    let line = project.run("export --as sglang").exits(0).stdout;

    project.save("new", &retrained(1));
    project.hub.publish(TARGET, &sibling());
    project.edit("pairs/p/mine.txt", "tide", "tie");
    project
        .run("upgrade --static --target acme/tiny --draft new --engine vllm --steps 2 --together")
        .exits(0);
    project.add_to_pair_file("[[mode]]\nbatch_size = 1");
    project.remove("new");

    let restored = project.json("restore --reason latency").finds(&[]).exits(0);
    assert_eq!(restored.pair()["launch"], line.trim_end());
    let first = project.record(1);
    let third = project.record(3);
    for key in [
        "target",
        "draft",
        "tokenizer",
        "engine",
        "effective",
        "tree",
        "trial",
    ] {
        assert_eq!(first[key], third[key], "{key}");
    }
    assert!(
        project.read(PAIR_FILE).contains("[[mode]]")
            && project.read("pairs/p/mine.txt").contains("tie?")
    );
    project.json("verify --rerun").finds(&[]).exits(0);
}

#[test]
fn what_can_no_longer_be_had_is_not_restored() {
    let project = Project::locked("--static");
    project.hub.publish(TARGET, &sibling());
    project.run("upgrade --static --target acme/tiny").exits(0);

    project.save("draft", &retrained(1));
    project
        .json_without_writing("restore")
        .fails_with("record::files-differ", &["--from"]);
    project.save("draft", &eagle3());
    project
        .hub
        .forget(project.record(1)["target"]["commit"].as_str().unwrap());
    project
        .json_without_writing("restore")
        .fails_with("record::gone", &[]);
    project.hub.stop();
    project.json_without_writing("restore").exits(4);
    project
        .json("restore --offline")
        .passes_with("record::not-confirmed");
}

#[test]
fn a_pair_file_that_no_record_has_is_kept_and_gives_way_to_the_newest() {
    let project = Project::locked("--static");
    project.run("upgrade --static --steps 4").exits(0);
    for (number, text) in [
        (3, project.read(PAIR_FILE).replace("= 4", "= 9")),
        (4, "[target".to_owned()),
    ] {
        project.write(PAIR_FILE, &text);
        project
            .run("restore")
            .exits(0)
            .says(&format!("pair.toml.before-000{number}"));
        assert_eq!(
            project.read(&format!("{PAIR_FILE}.before-000{number}")),
            text
        );
        assert_eq!(steps(&project), 4);
    }
    project.remove(PAIR_FILE);
    project.run("restore p").exits(0);
    project.json("verify --static").exits(0);
    project.run("restore p").exits(0);
    assert_eq!(steps(&project), 3);
}

#[test]
fn secrets_stay_in_the_pair_file_and_out_of_all_else() {
    let project = Project::with_draft(&eagle3());
    let args = "args = ['--api-key', 's3cret', '--download-dir', '/srv/models', '--tp', '2']";
    project.add_to_pair_file(&format!(
        "[engine]\nname = 'sglang'\n{args}\nenv = {{ HF_TOKEN = 's3cret' }}"
    ));
    project.run("lock --static").exits(0);
    let first = project.read(PAIR_FILE);
    project.edit(PAIR_FILE, "'2'", "'1'");
    let runs = [
        project.run("upgrade --static").exits(0),
        project
            .run("restore")
            .exits(0)
            .says("--download-dir /srv/models --tp-size 2"),
        project
            .run("export --as sglang")
            .exits(0)
            .says("leaves out the engine's keys"),
        project.run("diff").exits(0),
    ];
    assert!(!format!("{runs:?}").contains("s3cret"));
    assert_eq!(project.read(PAIR_FILE), first.replace("'2'", "\"2\""));

    let last = project.read(PAIR_FILE);
    project.run("upgrade --static --engine vllm").exits(0);
    assert_eq!(project.read(&format!("{PAIR_FILE}.before-0004")), last);
    project
        .run("restore")
        .exits(0)
        .says("lacks the folder or value in --download-dir");
    project
        .json("verify --static")
        .passes_with("record::left-out");
    project.write(PAIR_FILE, last.replace("s3cret", "an0ther"));
    project.json("verify --static").exits(0);
}

#[test]
fn a_line_for_an_engine_that_would_refuse_the_pair_comes_with_a_warning() {
    let project = Project::with_draft(&crate::support::tiny::eagle());
    project.run("lock --static").exits(0);
    project.run("upgrade p --static --steps 2").exits(0);
    let run = project.json("restore").passes_with("record::not-confirmed");
    run.says("may not start the pair: SGLang");
}
