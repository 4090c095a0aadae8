//! The gate's report as SARIF, JUnit, annotations and Markdown.

mod outputs;

use serde_json::{Value, json};

use crate::support::tiny::{eagle3, retrained};
use crate::support::{PAIR_FILE, Project, column, record_file};

const HOSTILE: &str = r"<b>x</b> | [a](http://b) 100%\n::error::planted \u001b[2J ##[error] ]]>";

/// `p` fails at line 9 and accepts a finding, `q r` is unproven, and `s` cannot be read.
fn project() -> Project {
    let project = Project::locked("");
    project.write("pairs/q r/pair.toml", project.read(PAIR_FILE));
    project.write("pairs/s/pair.toml", "[target]\nrepo = 1");
    project.add_to_pair_file(&format!(
        "[tree]\nsteps = 2\n[[mode]]\nbatch_size = 4\n[[allow]]\ncode = 'record::mode-not-run'\nreason = \"{HOSTILE}\""
    ));
    project
}

#[test]
fn the_exit_code_is_the_same_in_every_format_and_a_file_has_what_stdout_would() {
    let project = project();
    for format in ["json", "sarif", "junit", "github", "markdown"] {
        for (pairs, exit) in [("", 2), ("p", 1)] {
            let printed = project
                .run(&format!("verify {pairs} --format {format}"))
                .exits(exit);
            assert!(!printed.stdout.contains('\u{1b}'));
            project
                .run(&format!("verify {pairs} --report {format}=out/report"))
                .exits(exit)
                .says("fail: p");
            assert_eq!(project.read("out/report"), printed.stdout);
        }
    }
    project
        .run("log p --format sarif")
        .exits(2)
        .says("judges no pair");
    project
        .run("check p --report json=pairs")
        .exits(4)
        .says("cannot write pairs");
}

#[test]
fn sarif_points_at_committed_files_from_the_repositorys_root() {
    let project = project();
    project.write(".git/HEAD", "");
    let mut from_inside = project.command("verify p s --format sarif");
    from_inside.arg("q r").current_dir(project.path("pairs"));
    let log = crate::support::Run::of(&mut from_inside).exits(2).report;
    let run = &log["runs"][0];
    let results = &log["runs"][0]["results"];
    let result = |code: &str| {
        results
            .as_array()
            .unwrap()
            .iter()
            .find(|r| r["ruleId"] == code)
            .unwrap()
    };
    let place = |code| &result(code)["locations"][0]["physicalLocation"];

    let region = json!({"startLine": 9, "startColumn": 9, "endLine": 9, "endColumn": 10});
    assert_eq!(
        *place("record::pair-file-differs"),
        json!({"artifactLocation": {"uri": PAIR_FILE}, "region": region})
    );
    assert_eq!(
        place("record::missing")["artifactLocation"]["uri"],
        "pairs/q%20r/pair.toml"
    );
    assert_eq!(result("record::missing")["level"], "error");
    assert_eq!(
        result("record::mode-not-run")["suppressions"][0]["kind"],
        "inSource"
    );
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    let rules = column(&run["tool"]["driver"]["rules"], "id");
    assert!(
        column(results, "ruleId")
            .iter()
            .all(|id| rules.contains(id))
    );
    let mut fingerprints: Vec<String> = column(results, "partialFingerprints")
        .iter()
        .map(Value::to_string)
        .collect();
    fingerprints.sort();
    assert!(fingerprints.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn junit_shows_no_pair_as_green_that_did_not_pass() {
    let project = project();
    let xml = project.run("verify --format junit").stdout;
    let report = quick_junit::Report::deserialize_from_str(&xml).unwrap();
    let suites: Vec<_> = report
        .test_suites
        .iter()
        .map(|s| (s.name.as_str(), s.failures, s.errors))
        .collect();
    assert_eq!(suites, [("p", 2, 0), ("q r", 0, 2), ("s", 0, 1)]);
    assert!(xml.contains("type=\"record::pair-file-differs\"") && !xml.contains("<b>"));
}

#[test]
fn no_text_of_a_pair_becomes_a_command_or_markup() {
    let project = project();
    let annotations = project.run("verify --format github").stdout;
    let expected = "::error file=pairs/p/pair.toml,line=9,col=9,title=p%3A error[record%3A%3Apair-file-differs]::since";
    assert!(
        annotations.lines().any(|line| line.starts_with(expected)),
        "{annotations}"
    );
    assert!(annotations.contains("100%25%0A?:error::planted") && !annotations.contains("##["));

    let markdown = project.run("verify --format markdown").stdout;
    assert!(markdown.starts_with("## draftlock verify: stopped with exit code 2\n"));
    assert!(
        markdown.contains("| p | **fail** | 1 | acme/tiny\\@")
            && markdown.contains("### s: not judged")
    );
    assert!(
        markdown.contains(r"accepted: \<b\>x\</b\> \| \[a\](http\://b) 100% ?:error"),
        "{markdown}"
    );
}

#[test]
fn sarif_says_of_every_result_whether_it_is_accepted_and_code_scanning_gets_only_the_rest() {
    let project = project();
    let results = |format: &str| {
        project.run(&format!("verify --format {format}")).report["runs"][0]["results"].take()
    };
    let all = results("sarif");
    let open = results("code-scanning");
    assert!(column(&all, "suppressions").iter().all(Value::is_array));
    let mut expected = column(&all, "ruleId");
    expected.retain(|id| id != "record::mode-not-run");
    assert_eq!(expected.len() + 1, all.as_array().unwrap().len());
    assert_eq!(column(&open, "ruleId"), expected);
    assert!(
        column(&open, "partialFingerprints")
            .iter()
            .all(Value::is_null)
    );
}

#[test]
fn with_no_pair_file_sarif_points_into_the_model() {
    let draft = eagle3().set("hidden_size", 32);
    let project = Project::with_draft(&draft);
    project.hub.publish("acme/head", &draft);
    for draft in ["draft", "acme/head"] {
        let run = project.run(&format!(
            "check --target acme/tiny --draft {draft} --format sarif"
        ));
        let locations = column(&run.exits(1).report["runs"][0]["results"], "locations");
        let uri = |list: &Value| {
            list[0]["physicalLocation"]["artifactLocation"]["uri"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        let uris: Vec<String> = locations.iter().map(uri).collect();
        assert!(uris.contains(&format!("{draft}/config.json")), "{uris:?}");
    }
}

#[test]
fn a_figure_is_shown_as_the_records_beside_a_new_one_and_never_for_other_files() {
    let project = Project::locked("");
    let mean = &project.record(1)["trial"]["modes"][0]["acceptance_length"]["mean"];
    let figure = format!("{:.2}", mean.as_f64().unwrap());
    let row = |command: &str| {
        let text = project.run(&format!("{command} --format markdown")).stdout;
        text.lines()
            .find(|line| line.starts_with("| p |"))
            .unwrap()
            .to_owned()
    };
    assert!(row("verify").contains(&figure) && row("verify").ends_with(") in record 1 |"));
    let rerun = "verify --rerun --report junit=a --report sarif=b --report github=c";
    assert!(row(rerun).ends_with(&format!("; was {figure} in record 1 |")));
    for file in ["a", "b", "c"] {
        assert!(
            project
                .read(file)
                .contains(&format!("{figure} against {figure} in record 1"))
        );
    }
    project.save("draft", &retrained(1));
    assert!(row("verify").ends_with("| not measured as the pair is now |"));
}

#[test]
fn no_json_holds_a_direction_mark_or_a_ci_command() {
    let project = Project::with_draft(&eagle3().with_file("a\u{200f}##vso[x].py", ""));
    let runs = [
        "lock --static --format json",
        "show --format json",
        "export --as in-toto",
        "export --as cyclonedx",
    ];
    let printed = runs.map(|command| project.run(command).exits(0).stdout);
    for text in printed.into_iter().chain([project.read(&record_file(1))]) {
        assert!(
            text.contains(r"a\u200f#\u0023vso[x].py") && !text.contains('\u{200f}'),
            "{text}"
        );
    }
}

#[test]
fn a_usage_error_comes_in_the_format_that_was_asked_for_and_repeats_no_secret() {
    let project = Project::empty();
    let key = "hf_0123456789abcdefghijklmnopqrstuvwx";
    for (arguments, command, cause) in [
        ("--format=JSON verify --stattic", "verify", "--stattic"),
        ("export --format json", "export", "--as"),
        ("chek --format json", "", "chek"),
        (
            &format!("check --steps {key} --format json"),
            "check",
            "--steps",
        ),
        (
            "check --report json=pair.toml --format json",
            "check",
            "belongs to a pair",
        ),
    ] {
        let run = project.run(arguments).exits(2);
        let error = &run.report["errors"][0];
        assert!(
            run.report["command"] == command
                && run.report["exit_code"] == 2
                && error["kind"] == "input",
            "{run:?}"
        );
        assert!(error["message"].as_str().unwrap().contains(cause));
        assert!(!format!("{run:?}").contains(key));
    }
    assert!(
        !project
            .run(&format!("check --steps {key}"))
            .exits(2)
            .stderr
            .contains(key)
    );
    project
        .run("check --format json --help")
        .exits(0)
        .says("Usage:");
}

#[test]
fn an_excerpt_of_a_config_shows_no_part_of_a_token() {
    let project = Project::with_draft(&eagle3().set("hidden_size", 32));
    let key = r#""hidden_size": 32"#;
    let token =
        r#""note": "fetched for this run with the token hf_ZyXwVuTsRqPoNmLkJiHgFeDcBa01234567""#;
    project.edit("draft/config.json", key, &format!("{key}, {token}"));
    let run = project.run("check").exits(1).says("with the token ***");
    assert!(!run.stdout.contains("hf_Z"), "{}", run.stdout);
}
