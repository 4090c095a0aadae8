//! Where in the repository a finding is shown: always a committed file, and never a model's.

use std::path::Path;

use crate::finding::{Location, Side};
use crate::pair::{folder_of, relative_path};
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

        let here = std::env::current_dir().ok()?;
        let root = here.ancestors().find(|folder| folder.join(".git").exists());
        Some(Self {
            path: relative_path(&file, root.unwrap_or(&here)).ok()?,
            end_column: length.max(column) + 1,
            line,
            column,
        })
    }
}
