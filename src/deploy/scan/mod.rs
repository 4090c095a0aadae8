//! Finds the servers under a path, and the files that switch speculation on for none of them.

mod candidates;
mod mentions;
mod repeats;
mod used;
mod words;

use std::path::{Path, PathBuf};

use self::mentions::{Marks, Mention};
use self::used::Used;
use super::form::{Input, STANDARD_INPUT, Search, Started};
use super::forms::FORMS;
use super::text::Text;
use super::walk;
use crate::error::{Error, Result};
use crate::finding::Label;
use crate::support::limits::DEPLOYMENT_FILE_BYTES;
use crate::support::{bounded, secrets, text, threads};

#[derive(Default)]
pub struct Found {
    /// Speculative or not, by file and line.
    pub started: Vec<Started>,
    pub unread: Vec<Unread>,
}

/// A file that switches speculation on, and could not be read as a server.
pub struct Unread {
    pub at: Label,
    pub reason: String,
}

/// What one file holds.
#[derive(Default)]
struct Reading {
    started: Vec<Started>,
    mentions: Vec<Mention>,
    /// Why a mention may be a part of no server.
    reason: String,
}

impl Search {
    /// `path` is a folder, a file, or `-` for standard input.
    pub fn under(&self, path: &Path, excluded: &[String]) -> Result<Found> {
        let marks = Marks::of(&self.servers);
        let mut unread = Vec::new();
        let readings = if path.is_dir() {
            let listing = walk::list(path, excluded, None)?;
            let failures = listing.failures.into_iter();
            unread.extend(failures.map(|(path, cause)| self.unread(&path, &cause)));
            let files = candidates::among(listing.files, &self.servers);
            let read = |path: &PathBuf| match self.files.read(path) {
                Ok(text) => Ok(read(&Input::new(self, path, text), &marks).0),
                Err(cause) => Err(self.undecoded(path, &cause, &marks)),
            };
            let mut readings = Vec::new();
            for result in threads::map_on_cores(&files, read) {
                match result {
                    Ok(reading) => readings.push(reading),
                    Err(failure) => unread.extend(failure),
                }
            }
            readings
        } else {
            vec![read(&Input::new(self, path, self.named(path)?), &marks).0]
        };
        let mut found = settle(readings, &marks);
        found.unread.extend(unread);
        found.unread.sort_by_key(|one| one.at.document.file.clone());
        Ok(found)
    }

    /// Every server that one file starts, as a scan of its repository reads it.
    pub fn in_file(&self, path: &Path) -> Result<Found> {
        let marks = Marks::of(&self.servers);
        let input = Input::new(self, path, self.named(path)?);
        let (reading, failure) = read(&input, &marks);
        let mut found = settle(vec![reading], &marks);
        let at = input.label([]);
        let failure = failure.filter(|_| found.unread.is_empty());
        found
            .unread
            .extend(failure.map(|reason| Unread { at, reason }));
        Ok(found)
    }

    /// A file that the user names may be a pipe.
    fn named(&self, path: &Path) -> Result<Text> {
        let bytes = if path == Path::new(STANDARD_INPUT) {
            bounded::read_all(std::io::stdin().lock(), DEPLOYMENT_FILE_BYTES)
        } else if path.is_file() {
            return self
                .files
                .read(path)
                .map_err(|e| Error::unreadable(path, e));
        } else {
            bounded::read(path, DEPLOYMENT_FILE_BYTES)
        };
        let bytes = bytes.map_err(|cause| Error::unreadable(path, cause))?;
        let document = self.files.document(path, &bytes);
        Ok(Text::of(&document.map_err(|e| Error::unreadable(path, e))?))
    }

    /// Nothing for a file that is no text, and plainly holds no speculation either.
    fn undecoded(&self, path: &Path, cause: &str, marks: &Marks) -> Option<Unread> {
        let bytes = bounded::read(path, DEPLOYMENT_FILE_BYTES);
        let is_plain = bytes.is_ok_and(|b| marks.words.find(text::decode_lossy(&b)).is_none());
        (!is_plain).then(|| self.unread(path, cause))
    }

    fn unread(&self, path: &Path, cause: &str) -> Unread {
        Unread {
            at: Label::new(&self.files.titled(path, String::new()), 0..0, ""),
            reason: format!("it cannot be read: {cause}"),
        }
    }
}

/// With the cause, if its form could not read it.
fn read(input: &Input, marks: &Marks) -> (Reading, Option<String>) {
    let form = FORMS.iter().find(|form| (form.claims)(input));
    let (started, failure) = match form.map_or(Ok(Vec::new()), |form| (form.read)(input)) {
        Ok(started) => (started, None),
        Err(cause) => (Vec::new(), Some(cause)),
    };
    let broken = || Some(input.parsed().broken.first()?.1.clone());
    let failure = failure.or_else(|| input.is_data().then(broken)?);
    let failure = failure.map(|cause| secrets::redact(&cause));
    let reading = Reading {
        started,
        mentions: marks.in_file(input),
        reason: reason(input, failure.as_deref()),
    };
    (reading, failure)
}

fn reason(input: &Input, failure: Option<&str>) -> String {
    const RENDER: &str =
        "give what `helm template` or `kustomize build` prints to `draftlock scan -`";
    let is_a_template = input.has_extension(&["j2", "jinja", "tpl", "tmpl", "tftpl", "gotmpl"])
        || failure.is_some() && input.is_data() && input.text.contains("{{");
    let is_beside = |name| input.path.with_file_name(name).exists();
    match failure {
        _ if is_a_template => "it is a template; render it, and give the result to `draftlock scan -`".into(),
        Some(cause) => cause.to_owned(),
        None if input.has_extension(&["py", "ipynb"]) => {
            "it is Python, which is not run; give the line that it starts to `draftlock check --command`".into()
        }
        None if input.is_data() && (input.name().starts_with("values") || is_beside("Chart.yaml")) => {
            format!("it holds a chart's values; {RENDER}")
        }
        None if input.is_data() && is_beside("kustomization.yaml") => {
            format!("it is a part of a Kustomize overlay; {RENDER}")
        }
        None => "it switches speculation on, and no engine's command was found that takes the setting".into(),
    }
}

fn settle(mut readings: Vec<Reading>, marks: &Marks) -> Found {
    let started = readings.iter_mut().flat_map(|one| one.started.drain(..));
    let (started, repeats) = repeats::apart(started.collect());
    let used = Used::by(started.iter().chain(&repeats), &marks.words);
    let is_unused = |mention: &Mention| !mention.extent.iter().any(|text| used.has_any_of(text));
    let unread = readings.into_iter().filter_map(|reading| {
        let unused = reading.mentions.into_iter().filter(is_unused);
        Some(Unread {
            at: unused.min_by_key(|mention| mention.at.span.start)?.at,
            reason: reading.reason,
        })
    });
    Found {
        unread: unread.collect(),
        started,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::deploy::Files;
    use crate::engine::launch::{Given, Scanner};
    use crate::support::fuzz;

    #[test]
    fn fuzz_launchers_files_and_what_is_unread() {
        let names = [
            "llama-swap-macros/llama-swap/config.yaml",
            "launcher-command-string/endpoints/translate.yaml",
            "launcher-formats/task.yaml",
            "launcher-formats/recipe.yaml",
            "launcher-formats/jobs.toml",
            "launcher-formats/endpoint.json",
            "not-passed-over/recipes/r1-split.yaml",
            "not-passed-over/ray/agent_app.py",
        ];
        let samples = names.map(|name| fuzz::fixture(&format!("fixtures/deployments/{name}")));
        let search = Scanner::new(Files::default(), Given::default()).search;
        let marks = Marks::of(&search.servers);
        fuzz::run(&samples, |number, bytes| {
            let path = Path::new(names[number]);
            let Ok(document) = search.files.document(path, bytes) else {
                return false;
            };
            let (reading, _) = read(&Input::new(&search, path, Text::of(&document)), &marks);
            let Found { started, unread } = settle(vec![reading], &marks);
            let words = started.iter().flat_map(|one| &one.process.argv);
            for (word, piece) in words.flat_map(|w| w.pieces().iter().map(move |p| (w, p))) {
                assert_eq!(word[piece.in_text.clone()], document.text[piece.span()]);
            }
            !started.is_empty() || !unread.is_empty()
        });
    }
}
