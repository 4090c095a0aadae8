//! What the files of a folder define for other files to name, gathered once for a whole scan.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use super::data::Node;

/// By kind and name, each with the real path of its folder.
pub type Catalog = HashMap<(String, String), Vec<(PathBuf, Node)>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Extent {
    Folder(PathBuf),
    Tree(PathBuf),
    /// Only these files of a tree.
    Kustomizations(PathBuf),
}

#[derive(Default)]
pub struct Catalogs(Mutex<HashMap<Extent, Arc<OnceLock<Arc<Catalog>>>>>);

impl Catalogs {
    pub(super) fn of(&self, extent: &Extent, gather: impl FnOnce() -> Catalog) -> Arc<Catalog> {
        let mut all = self.0.lock().expect("no holder panics");
        let own = Arc::clone(all.entry(extent.clone()).or_default());
        drop(all);
        Arc::clone(own.get_or_init(|| Arc::new(gather())))
    }
}
