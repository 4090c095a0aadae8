//! One side's config, and how a fault in it is reported.

use crate::checkpoint::{Checkpoint, ConfigClass, Model, Section};
use crate::engine::{Case, Reported};
use crate::finding::Code;

/// One side's config, as one release reads it.
pub struct Config<'c, 'a> {
    pub case: &'c mut Case<'a>,
    pub files: &'a Checkpoint,
    pub model: &'a Model,
    /// Absent where transformers' own class does not read it.
    pub class: Option<ConfigClass>,
}

impl Config<'_, '_> {
    /// Reports a fault of `key`, unless a flag gives that key another value.
    pub fn fault(
        &mut self,
        code: Code,
        (section, key): (&Section, &str),
        what: String,
        help: impl Into<String>,
    ) -> Reported<'_> {
        if self.is_overridden(key) {
            return Reported::NOTHING;
        }
        let label = section.label(key, "here");
        self.case.report(code, what, help).at(label)
    }

    pub fn refuses(
        &mut self,
        place: (&Section, &str),
        why: String,
        help: impl Into<String>,
    ) -> Reported<'_> {
        let what = format!("refuses the {}'s config: {why}", self.files.side);
        self.fault(Code::EngineConfig, place, what, help)
    }

    fn is_overridden(&self, key: &str) -> bool {
        let (flag, sides) = self.case.release.tables.configs.overrides;
        let given = self.case.flags.given.iter();
        let overrides = given.filter(|own| own.name.starts_with(flag));
        let mut words = overrides.flat_map(|own| own.values.iter().chain([&own.typed]));
        sides.contains(&self.files.side) && words.any(|word| word.contains(key))
    }
}
