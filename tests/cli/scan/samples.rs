//! Each repository of `fixtures/deployments` gives its `expected.json`, however its files were saved.

use std::fs;

use serde_json::Value;

use super::agrees;
use crate::support::{Project, Run, repository_path};

const SAMPLES: &str = "fixtures/deployments";

type Save = fn(&str) -> Vec<u8>;

const WAYS: [(&str, Save); 6] = [
    ("as it is", |text| text.into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("a byte-order mark", |text| format!("\u{feff}{text}").into()),
    ("UTF-16", |text| {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }),
    ("no last newline", |text| text.trim_end_matches('\n').into()),
    ("trailing spaces", with_trailing_spaces),
];

/// A space after a backslash or a here-document's last word would change what a shell does.
fn with_trailing_spaces(text: &str) -> Vec<u8> {
    let pad = |line: &str| {
        let is_a_delimiter = line
            .trim()
            .chars()
            .all(|c| c.is_ascii_uppercase() || c == '_');
        let is_kept = is_a_delimiter || line.ends_with('\\');
        format!("{line}{}\n", if is_kept { "" } else { "  " })
    };
    String::from_iter(text.lines().map(pad)).into()
}

/// Whether each expected server has a found one of its own, with none left over.
fn pair_off(expected: &[Value], found: &[Value]) -> bool {
    let Some((first, rest)) = expected.split_first() else {
        return found.is_empty();
    };
    (0..found.len()).any(|at| {
        agrees(first, &found[at]) && pair_off(rest, &[&found[..at], &found[at + 1..]].concat())
    })
}

fn holds(expected: &Value, run: &Run) -> bool {
    let list = |key: &str| expected[key].as_array();
    let words = |key| list(key).into_iter().flatten().filter_map(Value::as_str);
    list("servers").is_none_or(|servers| pair_off(servers, &run.servers()))
        && words("mentions").all(|word| run.stdout.contains(word))
        && !words("hides").any(|word| run.stdout.contains(word))
}

#[test]
fn each_sample_gives_its_servers_however_it_was_saved() {
    let project = Project::empty();
    let mut faults = Vec::new();
    let entries = fs::read_dir(repository_path(SAMPLES)).unwrap().flatten();
    let samples = Vec::from_iter(entries.filter(|entry| entry.path().is_dir()));
    assert!(samples.len() >= 27);
    for name in samples.iter().map(|entry| entry.file_name()) {
        let name = name.to_str().unwrap();
        project.copy(&format!("{SAMPLES}/{name}"), name);
        let file = format!("{name}/expected.json");
        let expected: Value = serde_json::from_str(&project.read(&file)).unwrap();
        project.remove(&file);
        let files = project.contents(name);
        let arguments = expected["args"].as_array().into_iter().flatten();
        let mut first = None;
        for (way, save) in WAYS {
            for (path, bytes) in &files {
                project.write(path, save(str::from_utf8(bytes).unwrap()));
            }
            let mut command = project.command(&format!("scan --list --format json {name}"));
            let run = Run::of(command.args(arguments.clone().filter_map(Value::as_str)));
            let unread = run.report["unread"].as_array().unwrap().iter();
            let unread =
                Vec::from_iter(unread.map(|own| (own["file"].clone(), own["line"].clone())));
            let found = (run.servers(), unread, run.exit);
            if !holds(&expected, &run) || *first.get_or_insert(found.clone()) != found {
                faults.push(format!("{name}, {way}: {found:?}"));
                break;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert!(project.hub.take_requests().is_empty());
}
