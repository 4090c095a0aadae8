//! The engines of the list whose launch lines we can audit and write.

use crate::engine::flags::Flags;
use crate::engine::id::EngineId;
use crate::engine::interface::Engine;
use crate::engine::launcher::{Launcher, Named};
use crate::engine::list::{self, ENGINES};
use crate::engine::reader::Reader;
use crate::engine::version::Version;
use crate::pair::EngineTable;

#[derive(Clone, Copy)]
pub struct Launchable {
    engine: &'static dyn Engine,
    pub reader: &'static Reader,
    pub launcher: &'static Launcher,
}

impl Launchable {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        ENGINES.into_iter().filter_map(Self::of)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::of(list::named(name)?)
    }

    /// The one that a pair's launch line is for: its own, or else the first that loads its files.
    pub fn for_table(table: Option<&EngineTable>, is_gguf: bool) -> Self {
        let own = table.and_then(|table| Self::named(&table.name));
        let mut all = own.into_iter().chain(Self::all());
        let first = all.find(|own| own.loads_only_gguf() == is_gguf);
        first.expect("the list has one for each format")
    }

    pub(super) fn loads_only_gguf(self) -> bool {
        let rules = self.engine.rules();
        rules.is_some_and(|own| own.loads_only_gguf())
    }

    fn of(engine: &'static dyn Engine) -> Option<Self> {
        Some(Self {
            engine,
            reader: engine.reader(),
            launcher: engine.launcher()?,
        })
    }

    pub fn id(self) -> EngineId {
        self.engine.id()
    }

    /// With no release, arguments or variables.
    pub fn table(self) -> EngineTable {
        EngineTable {
            name: self.id().key(),
            version: None,
            image: None,
            args: Vec::new(),
            env: Default::default(),
        }
    }

    pub fn flags(self, arguments: &[String]) -> Flags {
        Flags::parse(self.engine.flags(), arguments, &Default::default())
    }

    pub(super) fn pair_in(self, table: &EngineTable) -> Result<Named, String> {
        (self.launcher.named)(&Flags::parse(self.engine.flags(), &table.args, &table.env))
    }

    pub(super) fn lists_builds(self) -> bool {
        let rules = self.engine.rules();
        rules.is_some_and(|own| own.tables().lists_builds())
    }

    pub(super) fn newest_release(self) -> Option<Version> {
        Some(self.engine.rules()?.tables().newest())
    }
}

impl PartialEq for Launchable {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}
