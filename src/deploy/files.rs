//! The deployment files, each read once. An edit can be tried on them before it is written.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fmt, fs};

use super::open;
use super::text::Text;
use crate::finding::{Document, Side};
use crate::support::limits::DEPLOYMENT_FILE_BYTES;
use crate::support::{bounded, text};

#[derive(Clone, Default)]
pub struct Files(Arc<Shelf>);

#[derive(Default)]
struct Shelf {
    /// Reports name the files from here.
    root: PathBuf,
    /// By their real paths, so that a file has one document under all its names.
    documents: Mutex<HashMap<PathBuf, Result<Arc<Document>, String>>>,
    /// What is read in place of the files at these real paths.
    overlay: HashMap<PathBuf, Vec<u8>>,
}

impl Files {
    pub fn under(root: &Path) -> Self {
        Self(Arc::new(Shelf {
            root: root.to_owned(),
            ..Shelf::default()
        }))
    }

    /// The same files, read afresh, with other bytes for some.
    pub fn showing(&self, overlay: HashMap<PathBuf, Vec<u8>>) -> Self {
        Self(Arc::new(Shelf {
            root: self.0.root.clone(),
            overlay,
            ..Shelf::default()
        }))
    }

    /// With line feeds alone and no byte-order mark. The document's title is `path`.
    pub fn read(&self, path: &Path) -> Result<Text, String> {
        let real = fs::canonicalize(path).map_err(|cause| cause.to_string())?;
        let documents = || self.0.documents.lock().expect("no holder panics");
        let known = documents().get(&real).cloned();
        let document = known.unwrap_or_else(|| {
            let edited = self.0.overlay.get(&real);
            let loaded = edited.map_or_else(|| self.load(path), |bytes| self.document(path, bytes));
            documents().entry(real).or_insert(loaded).clone()
        });
        Ok(Text::of(&document?))
    }

    /// Reads a file that was found by its real path, and names it as the scanned files are named.
    pub fn read_from_here(&self, real: &Path) -> Result<Text, String> {
        let working = std::env::current_dir()
            .ok()
            .filter(|_| self.0.root.is_relative());
        let path = working.and_then(|working| pathdiff::diff_paths(real, working));
        self.read(path.as_deref().unwrap_or(real))
    }

    /// The top of the repository that a real path lies in. Outside git that is the folder of the
    /// pairs, or else the one that is scanned.
    pub fn repository(&self, folder: &Path) -> PathBuf {
        let scanned = Path::new(".").join(&self.0.root).canonicalize().ok();
        let holding = |name: &str| folder.ancestors().find(|top| top.join(name).exists());
        let scanned = scanned.as_deref().filter(|top| folder.starts_with(top));
        let top = holding(".git").or_else(|| holding("pairs")).or(scanned);
        top.unwrap_or(folder).to_owned()
    }

    fn load(&self, path: &Path) -> Result<Arc<Document>, String> {
        // A pipe or a device might never end.
        if !path.is_file() {
            return Err("it is not a file".to_owned());
        }
        let bytes = bounded::read(path, DEPLOYMENT_FILE_BYTES).map_err(|e| e.to_string())?;
        self.document(path, &bytes)
    }

    pub fn document(&self, path: &Path, bytes: &[u8]) -> Result<Arc<Document>, String> {
        let text = text::decode(bytes)?;
        if open::is_open(&text) {
            return Err("it holds a code point that is no character".to_owned());
        }
        Ok(self.titled(path, text))
    }

    pub fn titled(&self, path: &Path, text: String) -> Arc<Document> {
        let name = pathdiff::diff_paths(path, &self.0.root).unwrap_or_else(|| path.to_owned());
        Arc::new(Document {
            side: Side::Deployment,
            file: name.display().to_string(),
            title: path.display().to_string(),
            text,
            verbatim: true,
            line_ends: Default::default(),
        })
    }
}

impl PartialEq for Files {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the files under {:?}", self.0.root)
    }
}
