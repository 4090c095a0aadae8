//! The files and folders that an engine's flags and variables name.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::{
    FileEntry, Files, MOST_SMALL_FILE_BYTES, is_a_file_with_a_secret, served_names,
};
use super::mentions::{self, Mention};
use crate::checkpoint::{Checkpoint, json_object};
use crate::error::{Error, Result};
use crate::finding::{Code, Finding};
use crate::pair::{EngineTable, PAIRS_FOLDER, Reference};
use crate::source::{Hub, is_inside};
use crate::support::digest::Digest;
use crate::support::secrets::{self, SettingsFile};
use crate::support::text;

const AUTO_MAP: &str = "auto_map";

/// A file or folder that the engine is told to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamedFile {
    /// The flag or variable, or `auto_map` for another repository's code.
    pub setting: String,
    /// The last part of its path.
    pub name: String,
    /// By their paths, which begin with `name`. Empty if it could not be read, and so is not covered.
    /// A small text file is hashed with LF for CRLF, as Python reads it.
    pub files: Files,
    /// True if it holds a secret, so that it is never copied. A settings file is hashed without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

/// A named file as this machine has it.
pub struct Located {
    pub entry: NamedFile,
    /// The path as the setting gives it.
    pub value: String,
    /// Absent if nothing is there.
    pub path: Option<PathBuf>,
    /// What was hashed, if it is a small text file.
    pub text: Option<String>,
}

impl NamedFile {
    pub fn has_the_files_of(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|n| n.files.iter().map(|(name, f)| (name, &f.digest)));
        ours.eq(theirs)
    }

    /// The one of `others` that is to them what this is to `all`: two adapters may share a name.
    pub fn among<'a>(&self, all: &[Self], others: &'a [Located]) -> Option<&'a Located> {
        let is_alike = |other: &Self| (&other.setting, &other.name) == (&self.setting, &self.name);
        let mut alike = all.iter().filter(|other| is_alike(other));
        let place = alike.position(|other| std::ptr::eq(other, self))?;
        others
            .iter()
            .filter(|other| is_alike(&other.entry))
            .nth(place)
    }

    pub fn not_covered(&self, why: &str) -> Finding {
        let help = if self.setting == AUTO_MAP {
            "copy that code into the model, and name it there without the repository"
        } else {
            "keep it in the repository, and name it by its path from the folder that holds pairs/; in a container, mount it at that same path below the working folder; then run `draftlock lock`"
        };
        let message = format!("{self} {why}, so a change to it would pass the gate");
        Finding::new(Code::NotCovered, message, help)
    }
}

impl std::fmt::Display for NamedFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, which {} names,", self.name, self.setting)
    }
}

/// The folder that holds the `pairs/` in which this pair lies.
pub fn project_of(pair_folder: &Path) -> Option<PathBuf> {
    let real = pair_folder.canonicalize().ok()?;
    let pairs = real
        .ancestors()
        .find(|folder| folder.ends_with(PAIRS_FOLDER))?;
    pairs.parent().map(Path::to_owned)
}

/// A relative path is looked for beside the pair file, in its project, and in the working folder.
pub fn named_files(engine: Option<&EngineTable>, pair_folder: Option<&Path>) -> Vec<Located> {
    let Some(engine) = engine else {
        return Vec::new();
    };
    let places = [
        pair_folder.map(Path::to_owned),
        pair_folder.and_then(project_of),
        Some(".".into()),
    ];
    let locate = |mention: &Mention| locate(mention, places.iter().flatten());
    let mut found: Vec<Located> = mentions::of_engine(engine)
        .iter()
        .filter_map(locate)
        .collect();

    // What only looks like a path may be a secret, of which a record must not keep a part.
    let EngineTable { args, env, .. } = engine.publishable();
    let is_public = |name: &str| {
        args.iter()
            .chain(env.values())
            .any(|word| word.contains(name))
    };
    found.retain(|found| found.path.is_some() || is_public(&found.entry.name));

    let configs = found
        .iter()
        .filter(|found| found.entry.setting == "--config");
    let inner = configs.filter_map(|config| config.text.as_deref());
    let inner: Vec<Mention> = inner.flat_map(mentions::of_config).collect();
    found.extend(inner.iter().filter_map(locate));
    found
}

/// The other repositories whose code a model's configs name, as `owner/name--module.Class`. An engine
/// takes that code from the default branch, whatever the pair pins, so no record can cover it.
pub fn code_elsewhere(engine: &EngineTable, models: [&Checkpoint; 2]) -> Vec<NamedFile> {
    let trusts = |word: &String| word.replace('_', "-").starts_with("--trust-remote");
    let files = models.into_iter().flat_map(|model| &model.files);
    let configs =
        files.filter(|(name, _)| name.ends_with("config.json") && engine.args.iter().any(trusts));
    let maps = configs.filter_map(|(_, bytes)| json_object(bytes)?.shift_remove(AUTO_MAP));
    let mut repos = BTreeSet::new();
    for map in maps.map(|map| map.to_string()) {
        let classes = map.split('"').filter_map(|class| class.split_once("--"));
        repos.extend(classes.map(|(repo, _)| repo.to_owned()));
    }
    let entry = |name| NamedFile {
        setting: AUTO_MAP.to_owned(),
        name,
        files: Files::new(),
        redacted: false,
    };
    repos
        .into_iter()
        .filter(|repo| is_inside(repo))
        .map(entry)
        .collect()
}

fn locate<'a>(mention: &Mention, places: impl Iterator<Item = &'a PathBuf>) -> Option<Located> {
    let value = &mention.value;
    let written = match (value.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => value.into(),
    };
    let counts = |path: &PathBuf| {
        if mention.takes_a_path {
            path.is_file() || path.is_dir()
        } else {
            path.is_file() && value.contains(['/', '.'])
        }
    };
    let path = places
        .map(|place| place.join(&written))
        .find(counts)
        .filter(|_| !mention.is_a_keyword());
    if path.is_none() && !mention.is_a_path() {
        return None;
    }
    let name = written.file_name().unwrap_or("folder".as_ref());
    let mut found = Located {
        entry: NamedFile {
            setting: mention.setting.clone(),
            name: secrets::redact(&name.to_string_lossy()),
            files: Files::new(),
            redacted: false,
        },
        value: value.clone(),
        path: path.clone(),
        text: None,
    };
    if let Some(path) = &path {
        // One that cannot be read has no files, which is reported as not covered.
        found.entry.files = found.hash(path).unwrap_or_default();
    }
    Some(found).filter(|found| {
        !found
            .text
            .iter()
            .any(|text| text.contains("PRIVATE KEY-----"))
    })
}

impl Located {
    /// Where one of its `files` is.
    pub fn path_of(&self, file: &str) -> Option<PathBuf> {
        let path = self.path.clone()?;
        Some(
            file.split_once('/')
                .map_or(path.clone(), |(_, inside)| path.join(inside)),
        )
    }

    /// Only in these may a secret change unseen. In a template or in code, every word counts.
    fn holds_settings(&self) -> bool {
        let NamedFile { setting, name, .. } = &self.entry;
        let setting = setting.to_lowercase();
        let is_a_config = ["--config", "config_file", "config_path"]
            .iter()
            .any(|end| setting.ends_with(end));
        is_a_config || (SettingsFile::is_the_name_of_one(name) && !setting.contains("template"))
    }

    fn hash(&mut self, path: &Path) -> Result<Files> {
        let name = self.entry.name.clone();
        if path.is_dir() {
            let folder = path;
            let path = path.to_owned();
            let own = name.clone();
            let source =
                Hub::from_environment(true).open(&Reference::Folder { path, name: own })?;
            let entry =
                |file: &String| Ok((format!("{name}/{file}"), FileEntry::listed(&source, file)?));
            let names = served_names(&source)?;
            let has_a_secret = |file: &String| is_a_file_with_a_secret(file, &folder.join(file));
            self.entry.redacted = names
                .iter()
                .any(|file| !mentions::is_a_key(file) && has_a_secret(file));
            return names
                .iter()
                .filter(|name| !mentions::is_a_key(name))
                .map(entry)
                .collect();
        }
        let unreadable = |cause| Error::unreadable(path, cause);
        let size = path.metadata().map_err(unreadable)?.len();
        let bytes = (size <= MOST_SMALL_FILE_BYTES)
            .then(|| fs::read(path).ok())
            .flatten();
        let text = bytes
            .as_deref()
            .and_then(|bytes| str::from_utf8(bytes).ok());
        let Some(text) = text.filter(|text| !text.contains('\0')) else {
            if let Some(bytes) = bytes.as_deref().filter(|_| self.holds_settings()) {
                let text = text::decode_lossy(bytes);
                self.entry.redacted = SettingsFile::read(&text).may_hold_a_secret;
            }
            let digest = File::open(path).and_then(Digest::sha256_of);
            return Ok([(name, FileEntry::new(size, digest.map_err(unreadable)?))].into());
        };
        let text = text.replace("\r\n", "\n");
        let settings = self.holds_settings().then(|| SettingsFile::read(&text));
        self.entry.redacted = match &settings {
            Some(settings) => settings.may_hold_a_secret,
            None => secrets::holds_a_secret(&text),
        };
        let without_secrets = settings.and_then(|settings| settings.without_secrets);
        let hashed = without_secrets
            .as_ref()
            .filter(|_| self.entry.redacted)
            .unwrap_or(&text);
        let entry = FileEntry {
            // Other kinds of file may hold traffic or keys that no rule can tell.
            saved: self.entry.setting.ends_with("template") && !self.entry.redacted,
            ..FileEntry::new(hashed.len() as u64, Digest::sha256(hashed.as_bytes()))
        };
        self.text = Some(text);
        Ok([(name, entry)].into())
    }
}
