//! Where in the repository a finding is shown: a deployment file or a pair's own, if it has any.

use std::path::Path;

use crate::checkpoint::CONFIG;
use crate::finding::{Location, Side};
use crate::pair::{folder_of, relative_path};
use crate::report::json::PairReport;
use crate::source::Origin;
use crate::support::limits::RECORD_BYTES;
use crate::support::{bounded, text};

pub struct Place {
    /// From the root of the git repository, or else from the working folder.
    pub path: String,
    /// Counted from 1.
    pub line: usize,
    pub column: usize,
    pub end_column: usize,
}

impl Place {
    /// A fault in a model's own files is shown where the pair file names that model.
    pub fn of(pair_file: Option<&str>, locations: &[Location]) -> Option<Self> {
        if let Some(place) = locations.iter().find_map(Self::in_a_deployment) {
            return Some(place);
        }
        let pair_file = Path::new(pair_file?);
        let own = locations
            .iter()
            .find(|location| location.side == Side::Pair);
        let file = own.map_or(pair_file.to_owned(), |own| {
            folder_of(pair_file).join(&own.file)
        });
        let source = text::decode(&bounded::read(&file, RECORD_BYTES).ok()?).unwrap_or_default();
        let table = locations
            .first()
            .map(|location| format!("[{}]", location.side));
        let of_the_table = source.lines().position(|line| {
            table
                .as_ref()
                .is_some_and(|t| line.trim_start().starts_with(t))
        });
        let line = own
            .and_then(|own| own.line)
            .or(of_the_table.map(|index| index + 1))
            .unwrap_or(1);
        let column = own.and_then(|own| own.column).unwrap_or(1);
        let length = source
            .lines()
            .nth(line - 1)
            .map_or(0, |text| text.chars().count());

        Some(Self {
            path: from_the_root(&file)?,
            end_column: length.max(column) + 1,
            line,
            column,
        })
    }

    /// Standard input stands under its own name.
    fn in_a_deployment(location: &Location) -> Option<Self> {
        let (path, end_column) = location.opened.clone()?;
        Some(Self {
            path: from_the_root(Path::new(&path)).unwrap_or(path),
            line: location.line?,
            column: location.column?,
            end_column,
        })
    }

    /// For a pair with no pair file, since code scanning refuses a result that has no place. A model
    /// that is not in the repository stands under its own name.
    pub fn in_a_model(pair: &PairReport, location: Option<&Location>) -> Self {
        let model = pair
            .deployment
            .as_ref()
            .map(|d| match location.map(|l| l.side) {
                Some(Side::Target) => &d.target,
                _ => d.draft.as_ref().unwrap_or(&d.target),
            });
        let folder = match model.map(|model| &model.origin) {
            Some(Origin::Hub { repo, .. }) => repo.clone(),
            Some(origin @ Origin::Folder { path }) => from_the_root(Path::new(path))
                .filter(|path| !path.starts_with(".."))
                .unwrap_or_else(|| origin.short()),
            None => pair.name.clone(),
        };
        let location = location.filter(|location| location.side != Side::Pair);
        let column = location.and_then(|l| l.column).unwrap_or(1);
        let file = location.map_or(CONFIG, |l| &l.file);
        Self {
            path: format!("{folder}/{file}")
                .trim_start_matches("./")
                .to_owned(),
            line: location.and_then(|l| l.line).unwrap_or(1),
            end_column: column + 1,
            column,
        }
    }
}

fn from_the_root(path: &Path) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    let root = here.ancestors().find(|folder| folder.join(".git").exists());
    relative_path(path, root.unwrap_or(&here)).ok()
}
