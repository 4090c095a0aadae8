//! Reads pair files, with errors that point into the file.

mod discover;
mod spare;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

pub use discover::discover;
pub use spare::require_spare;

use super::declared::key_label;
use super::file::SCHEMA_VERSION;
use super::reference::is_a_model;
use super::reference::{check_revision, parse_hub};
use super::{Evidence, FILE_NAME, ModelTable, PAIRS_FOLDER, Pair, PairFile, Reference};
use super::{MOST_NEW_TOKENS, RESTORED_FOLDER, folder_of, relative_path};
use crate::error::{Error, Result};
use crate::finding::{Document, Label, Side};
use crate::support::limits::PAIR_FILE_BYTES;
use crate::support::{bounded, secrets, sniff, text};

/// The pair file that `path` stands for: a folder, the file itself, or a name under `pairs/`.
pub fn locate(path: &Path) -> PathBuf {
    let by_name = Path::new(PAIRS_FOLDER).join(path);
    // A pair is often called after its draft, whose folder may be right here.
    if !path.is_file() && !path.join(FILE_NAME).exists() && by_name.is_dir() {
        by_name.join(FILE_NAME)
    } else if path.is_dir() {
        path.join(FILE_NAME)
    } else {
        path.to_owned()
    }
}

/// A pair is called after its folder.
pub fn name_of(path: &Path) -> String {
    let file = locate(path);
    let folder = folder_of(&file).canonicalize().ok();
    let folder = folder.filter(|_| file.exists() || file.ends_with(FILE_NAME));
    let name = folder.as_deref().and_then(Path::file_name);
    name.unwrap_or(path.as_os_str()).to_string_lossy().into()
}

impl Pair {
    pub fn load(path: &Path) -> Result<Self> {
        let file = locate(path);
        let bytes = bounded::read(&file, PAIR_FILE_BYTES)
            .map_err(|cause| Error::unreadable(&file, cause))?;
        Self::parse(&file, &bytes)
    }

    /// The same pair with speculation on.
    pub fn enabled(mut self) -> Result<Self> {
        if self.intent.disabled.take().is_some()
            && let Some((folder, document)) = self.folder.clone().zip(self.document.clone())
            && let Some(table) = &self.intent.draft
        {
            self.draft = Some(Reader { folder, document }.reference("draft", table)?);
        }
        Ok(self)
    }

    /// The pair that `file` would be if it held `bytes`.
    pub fn parse(file: &Path, bytes: &[u8]) -> Result<Self> {
        let (reader, intent) = Reader::read(file, bytes)?;
        // A draft that is not in use need not be there.
        let draft = intent.draft.as_ref().filter(|_| intent.disabled.is_none());
        Ok(Self {
            target: reader.reference("target", &intent.target)?,
            draft: draft
                .map(|table| reader.reference("draft", table))
                .transpose()?,
            is_launch_line: false,
            launch_findings: Vec::new(),
            deployment: Default::default(),
            intent,
            folder: Some(reader.folder),
            document: Some(reader.document),
            overridden: Vec::new(),
        })
    }
}

impl PairFile {
    /// The settings alone, whether or not the folders that they name exist.
    pub fn parse(file: &Path, bytes: &[u8]) -> Result<Self> {
        Ok(Reader::read(file, bytes)?.1)
    }
}

struct Reader {
    folder: PathBuf,
    document: Arc<Document>,
}

impl Reader {
    fn read(file: &Path, bytes: &[u8]) -> Result<(Self, PairFile)> {
        PAIR_FILE_BYTES
            .check(bytes.len())
            .map_err(|cause| Error::unreadable(file, cause))?;
        if let Some(what) = sniff::certain(bytes) {
            return Err(Error::unreadable(file, what));
        }
        let source = text::decode(bytes).map_err(|cause| Error::unreadable(file, cause))?;
        let name = file.file_name().unwrap_or_default();
        let reader = Self {
            folder: folder_of(file),
            document: Arc::new(Document {
                side: Side::Pair,
                file: name.to_string_lossy().into(),
                title: file.display().to_string(),
                text: secrets::mask(&source),
                verbatim: true,
                line_ends: Default::default(),
            }),
        };
        let intent = reader.parse(&source)?;
        reader.check_values(&intent)?;
        Ok((reader, intent))
    }

    fn error(&self, key: &[&str], cause: impl std::fmt::Display) -> Error {
        let error = Error::input(format!("{}: {cause}", self.document.title));
        error.at(key_label(&self.document, key, "here"))
    }

    fn parse(&self, source: &str) -> Result<PairFile> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: u32,
        }
        // The version alone comes first, so that a newer file is not blamed for its syntax.
        if let Ok(Versioned { schema_version }) = toml::from_str(source)
            && schema_version != SCHEMA_VERSION
        {
            let cause = format!(
                "it has format {schema_version}, and this draftlock reads format {SCHEMA_VERSION}"
            );
            let error = self.error(&["schema_version"], cause);
            return Err(error.help("a newer format needs a newer draftlock"));
        }
        toml::from_str(source).map_err(|cause| {
            if let Some(conflict) = text::merge_conflict(source) {
                let help = "keep the settings of the branch whose records you keep";
                return self.error(&[], conflict).help(help);
            }
            let place = cause.span().filter(|span| span.end > 0);
            let is_secret = place
                .clone()
                .is_some_and(|span| source.get(span.clone()) != self.document.text.get(span));
            let label = place.map(|span| Label::new(&self.document, span, "here"));
            let message = super::parse_hints::in_plain_words(cause.message());
            let error = if is_secret {
                self.error(&[], super::parse_hints::without_the_value(&message))
            } else {
                self.error(&[], message)
            };
            let error = error.at(label);
            match super::parse_hints::advice(cause.message()) {
                Some(advice) => error.help(advice),
                None => error,
            }
        })
    }

    fn check_values(&self, intent: &PairFile) -> Result<()> {
        if let Some(Err(cause)) = intent.evidence.as_ref().map(|e| e.url.parse::<Evidence>()) {
            return Err(self.error(&["evidence", "url"], cause));
        }
        if let Some(engine) = intent
            .engine
            .as_ref()
            .filter(|own| own.means_every_release())
        {
            let error = self.error(
                &["engine", "version"],
                "a pair is for one release, not `all`",
            );
            let check = format!("`draftlock check --engine {}@all`", engine.name);
            return Err(error.help(format!(
                "give the one that is deployed; {check} tries them all"
            )));
        }
        let test = &intent.test;
        if test.floor.is_some_and(|f| !f.is_finite() || f < 1.0) {
            let cause = "`test.floor` is an acceptance length, so it is 1.0 or more";
            return Err(self.error(&["test", "floor"], cause));
        }
        let token_counts = 1..=MOST_NEW_TOKENS;
        if test
            .max_new_tokens
            .is_some_and(|count| !token_counts.contains(&count))
        {
            let cause = format!("`test.max_new_tokens` must be from 1 to {MOST_NEW_TOKENS}");
            return Err(self.error(&["test", "max_new_tokens"], cause));
        }
        for (index, mode) in intent.mode.iter().enumerate() {
            if let Some((key, cause)) = mode.fault() {
                return Err(self.error(&["mode", &index.to_string(), key], cause));
            }
        }
        if intent
            .disabled
            .as_ref()
            .is_some_and(|off| off.reason.trim().is_empty())
        {
            return Err(self.error(&["disabled", "reason"], "`[disabled]` needs a reason"));
        }
        match intent
            .allow
            .iter()
            .position(|allow| allow.reason.trim().is_empty())
        {
            Some(index) => {
                let key = ["allow", &index.to_string(), "reason"];
                Err(self.error(&key, "`[[allow]]` needs a reason"))
            }
            None => Ok(()),
        }
    }

    fn reference(&self, side: &str, table: &ModelTable) -> Result<Reference> {
        let error = |key: &str, cause: String| self.error(&[side, key], cause);
        match (&table.repo, &table.revision, &table.path) {
            (Some(repo), revision, None) => {
                let (repo, inline) = parse_hub(repo).map_err(|cause| error("repo", cause))?;
                let revision = revision.as_deref().map(check_revision).transpose();
                let revision = revision.map_err(|cause| error("revision", cause))?;
                if inline.is_some() && revision.is_some() && inline != revision {
                    let cause = "`repo` and `revision` name different revisions";
                    return Err(error("repo", cause.to_owned()));
                }
                let revision = revision.or(inline);
                Ok(Reference::Hub { repo, revision })
            }
            (None, None, Some(written)) => {
                let path = self.folder.join(written);
                let help = if Path::new(written).starts_with(RESTORED_FOLDER) {
                    "git does not carry what a bundle restored; run `restore --from` here too"
                } else {
                    "a path is relative to the pair file"
                };
                let no_folder =
                    || error("path", format!("no folder {}", path.display())).help(help);
                if !is_a_model(&path) {
                    return Err(no_folder());
                }
                // In a hub cache a file is a link, and only the link has its name.
                let path = match path
                    .parent()
                    .zip(path.file_name())
                    .filter(|_| path.is_file())
                {
                    Some((folder, file)) => folder.canonicalize().map(|own| own.join(file)),
                    None => path.canonicalize(),
                };
                let path = path.map_err(|_| no_folder())?;
                let name = if Path::new(written).is_absolute() {
                    relative_path(&path, &self.folder)?
                } else {
                    written.clone()
                };
                Ok(Reference::Folder { path, name })
            }
            _ => Err(self.error(
                &[side],
                format!("[{side}] takes either `repo` and `revision`, or `path` alone"),
            )),
        }
    }
}
