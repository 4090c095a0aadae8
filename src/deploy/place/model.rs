//! What a model's path holds, and the commands and addresses that say so.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::deploy::open;
use crate::deploy::text::Text;
use crate::deploy::word::{is_flag, program_of};
use crate::pair::is_commit;

const CLIENTS: [&str; 2] = ["hf", "huggingface-cli"];
const REVISION: &str = "--revision";
/// The options of a download that take no value.
const SWITCHES: &str =
    "--quiet -q --force-download --no-force-download --resume-download --no-quiet";
const CLONE_URL: &str = "https://huggingface.co/";

#[derive(Clone, Debug, PartialEq)]
pub enum Model {
    /// The name of a repository, which the engine downloads itself.
    Named,
    Download(Download),
    /// A folder or a file beside the deployment files.
    Folder(PathBuf),
    Unknown,
}

/// A repository of the hub that is put there before the engine starts.
#[derive(Clone, Debug, PartialEq)]
pub struct Download {
    pub repository: Text,
    pub revision: Option<Text>,
    pub pin: Pin,
    /// A file or a folder of the repository, or nothing for the whole of it.
    pub within: String,
    /// The command that downloads it, if there is one.
    pub words: Vec<Text>,
}

/// How a revision is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin {
    Flag(&'static str),
    /// After the repository, with this between them.
    After(char),
    /// As a folder of the hub cache.
    Path,
    None,
}

impl Download {
    fn whole(repository: Text, revision: Option<Text>, pin: Pin) -> Self {
        Self {
            repository,
            revision,
            pin,
            within: String::new(),
            words: Vec::new(),
        }
    }

    /// From `hf://owner/name`, with any revision after `:` or `@`.
    pub fn at_uri(uri: &Text) -> Option<Self> {
        let rest = uri.strip_prefix("hf://")?.trim_end_matches('/');
        let separator = if rest.contains('@') { '@' } else { ':' };
        let (repository, revision) = rest.split_once(separator).unzip();
        Some(Self::whole(
            uri.part(repository.unwrap_or(rest)),
            revision.map(|revision| uri.part(revision)),
            Pin::After(separator),
        ))
    }

    pub(super) fn in_the_cache(path: &Text) -> Option<Self> {
        let (_, rest) = path.split_once("models--")?;
        let (folder, rest) = rest.split_once("/snapshots/")?;
        let (owner, name) = folder.split_once("--")?;
        let (commit, within) = rest.split_once('/').unwrap_or((rest, ""));
        let repository = Text::joined([&path.part(owner), &path.part(name)], "/");
        (is_commit(commit) || open::is_open(commit)).then(|| Self {
            within: within.trim_end_matches('/').to_owned(),
            ..Self::whole(repository, Some(path.part(commit)), Pin::Path)
        })
    }

    /// What a command downloads, each with the path that it is put at.
    pub(super) fn made_by(words: &[Text]) -> Vec<(String, Self)> {
        let mut downloads = by_the_client(words).unwrap_or_default();
        downloads.extend(by_git(words));
        downloads.extend(words.iter().flat_map(by_python));
        downloads
    }
}

fn by_the_client(words: &[Text]) -> Option<Vec<(String, Download)>> {
    let downloads =
        |pair: &[Text]| CLIENTS.contains(&program_of(&pair[0])) && pair[1] == "download";
    let words = &words[words.windows(2).position(downloads)?..];
    let mut operands = Vec::new();
    let mut options = Vec::new();
    for group in words[2..].chunk_by(|_, next| !is_flag(next)) {
        let (first, rest) = group.split_first()?;
        match (first.split_once('='), rest) {
            _ if !is_flag(first) => operands.extend(group),
            (Some((name, value)), _) => {
                options.push((name, first.part(value)));
                operands.extend(rest);
            }
            _ if SWITCHES.split(' ').any(|switch| first == switch) => operands.extend(rest),
            _ if first == "--include" || first == "--exclude" => {}
            (None, [value, rest @ ..]) => {
                options.push((first, value.clone()));
                operands.extend(rest);
            }
            (None, []) => {}
        }
    }
    let option = |name: &str| Some(options.iter().rfind(|(own, _)| *own == name)?.1.clone());
    let folder = option("--local-dir")?;
    let (repository, files) = operands.split_first()?;
    let whole = Download {
        words: words.to_vec(),
        ..Download::whole((*repository).clone(), option(REVISION), Pin::Flag(REVISION))
    };
    let one = |file: &&Text| {
        let within = file.to_string();
        (
            format!("{folder}/{file}"),
            Download {
                within,
                ..whole.clone()
            },
        )
    };
    Some(match files {
        [] => vec![(folder.to_string(), whole)],
        _ => files.iter().map(one).collect(),
    })
}

fn by_git(words: &[Text]) -> Option<(String, Download)> {
    let clone = words.iter().position(|word| word == "clone")?;
    let at = words.iter().position(|word| word.starts_with(CLONE_URL))?;
    let url = &words[at];
    let repository = url[CLONE_URL.len()..]
        .trim_end_matches('/')
        .trim_end_matches(".git");
    let folder = words.get(at + 1).filter(|word| !is_flag(word));
    let folder = folder.map_or(repository.rsplit('/').next()?, Text::as_str);
    let is_a_branch = |pair: &&[Text]| pair[0] == "-b" || pair[0] == "--branch";
    let branch = words[clone..].windows(2).find(is_a_branch);
    let revision = branch.map(|pair| pair[1].clone());
    Some((
        folder.to_owned(),
        Download::whole(url.part(repository), revision, Pin::None),
    ))
}

/// Only calls whose every argument is a plain string or a constant.
fn by_python(code: &Text) -> Vec<(String, Download)> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let argument = r#"\s*(?:(\w+)\s*=\s*)?(?:'([^'\\]*)'|"([^"\\]*)"|True|False|\d+)\s*"#;
        let call = format!(r"snapshot_download\((?:{argument},?)+\s*\)");
        [&call, argument].map(|pattern| Regex::new(pattern).expect("the pattern is a constant"))
    });
    let [calls, arguments] = &*PATTERNS;
    let read = |call: regex::Match| {
        let argument = |name: &str| {
            let mut all = arguments.captures_iter(call.as_str());
            let own = all.find(|one| one.get(1).map_or("repo_id", |key| key.as_str()) == name)?;
            Some(code.part(own.get(2).or(own.get(3))?.as_str()))
        };
        let download = Download::whole(argument("repo_id")?, argument("revision"), Pin::None);
        Some((argument("local_dir")?.to_string(), download))
    };
    if !code.contains("snapshot_download(") {
        return Vec::new();
    }
    calls.find_iter(code).filter_map(read).collect()
}
