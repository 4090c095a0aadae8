//! The HTML and Markdown reports.

use serde_json::json;

use super::BRIEFLY;
use crate::support::tiny::{eagle3, target};
use crate::support::{PAIR_FILE, Project, Run};

const MARKUP: &str = "<img src=x onerror=\"a('b')\">*c*[d](e)|`f`&amp;";

/// The draft's folder, the pair's name, the prompt file, its ids, its categories and its text are markup.
fn project() -> Project {
    let project = Project::with_pair(&target(), &eagle3());
    project.save(MARKUP, &eagle3());
    let path = json!(format!("../../{MARKUP}")).to_string();
    let text = project.read(PAIR_FILE).replace("\"../../draft\"", &path);
    let prompts = json!(format!("{MARKUP}.jsonl"));
    project.remove("pairs/p");
    project.write(
        &format!("pairs/{MARKUP}/pair.toml"),
        format!("{text}[test]\nprompts = {prompts}\n"),
    );
    let line = |number| {
        let text = format!("{MARKUP}{number}");
        format!(
            "{}\n",
            json!({"id": text, "category": MARKUP, "prompt": format!("{text}<b>{number}")})
        )
    };
    project.write(
        &format!("pairs/{MARKUP}/{MARKUP}.jsonl"),
        (0..8).map(line).collect::<String>(),
    );
    Run::of(project.command("lock --reason").arg(MARKUP)).exits(0);
    project
}

fn tags(page: &str) -> std::collections::BTreeSet<&str> {
    let name = |rest: &'_ str| rest.find([' ', '>']).unwrap();
    page.split('<')
        .skip(1)
        .map(|rest| rest[..name(rest)].trim_start_matches('/'))
        .collect()
}

#[test]
fn markup_in_names_and_prompts_stays_text_and_a_page_needs_nothing_else() {
    const OURS: &str = "!doctype html head meta title style body h1 h2 h3 article div strong p code b dl dt dd \
                        table tr th td figure figcaption svg polyline circle rect text span i footer";
    let project = project();
    for (command, parts) in [
        (
            "test".to_owned(),
            &["pass", "wrong-positions", "<rect class=\"accepted\""][..],
        ),
        (
            format!("bench {BRIEFLY} --concurrency 1,2"),
            &["Latency, ms", "draft-extend", "<rect class=\"accepted\""],
        ),
        (
            format!("sweep {BRIEFLY} --vary-steps 2"),
            &["2&#x2f;1&#x2f;3", "against plain"],
        ),
        ("log".to_owned(), &["history", "Acceptance length"]),
    ] {
        let run = project
            .run(&format!("{command} --format html --report markdown=r.md"))
            .exits(0);
        let page = &run.stdout;
        for part in parts
            .iter()
            .chain(&["&lt;img src=x", "prefers-color-scheme: dark"])
        {
            assert!(page.contains(part), "no `{part}` in {page}");
        }
        let foreign = tags(page)
            .into_iter()
            .find(|tag| !OURS.split_whitespace().any(|ours| ours == *tag));
        assert_eq!(foreign, None, "{command}");
        assert!(!page.contains("onerror=\"") && !page.contains("url(") && !page.contains("href"));

        let markdown = project.read("r.md");
        let escaped = "\\<img src=x onerror=\"a('b')\"\\>\\*c\\*\\[d\\](e)\\|\\`f\\`\\&amp;";
        // An indented line after an empty one is a code block.
        let prose = markdown
            .split("\n\n")
            .filter(|block| !block.starts_with("    "));
        let prose = prose.collect::<String>();
        assert!(
            prose.contains(escaped) && !prose.replace(escaped, "").contains("img src"),
            "{markdown}"
        );
    }
}

#[test]
fn a_page_shows_findings_and_errors() {
    let project = Project::with_draft(&eagle3());
    let run = project.run("check --steps 0 --format html").exits(1);
    run.says("<strong>fail").says("tree::bounds");
    let run = project.run("log <b>none --format html").exits(2);
    assert!(run.stdout.contains("Stopped") && run.stdout.contains("&lt;b&gt;none"));
}
