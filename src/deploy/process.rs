//! What every form of deployment comes down to.

use super::place::Place;
use super::text::Text;
use super::word::is_yaml;

/// A server that a deployment starts. Its words may hold values that are [open](super::open).
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessSpec {
    /// From the server's own program on, without what wraps it.
    pub argv: Vec<Text>,
    pub place: Place,
}

impl ProcessSpec {
    /// The texts of the files of settings that its arguments name, as far as they can be read.
    pub(super) fn settings(&self) -> impl Iterator<Item = Text> {
        let values = self.argv.iter().filter_map(|word| word.rsplit('=').next());
        let files = values.filter(|file| is_yaml(file) || file.ends_with(".ini"));
        files.filter_map(|file| self.place.read(&self.place.nearby(file)))
    }
}
