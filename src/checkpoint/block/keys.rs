//! Where a block draft's config states a setting. Producers put one key in different places, and
//! an engine looks in only some of them.

use serde_json::Value;

use crate::checkpoint::json::Section;
use crate::finding::{Finding, Label};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Inside `dflash_config`.
    Nested,
    /// Inside `dspark_config`.
    Dspark,
    /// Beside the sizes of the layers, which is the top level of a plain config.
    Top,
    /// At the top level of a config in the speculators format.
    Speculator,
    /// Among RoPE's parameters.
    Rope,
}

#[derive(Clone, Debug)]
pub struct BlockKeys(Vec<(Place, Section)>);

/// A key that has a value.
#[derive(Clone, Copy)]
pub struct Stated<'a> {
    pub place: Place,
    pub section: &'a Section,
    pub key: &'static str,
    pub value: &'a Value,
}

impl BlockKeys {
    pub fn new(config: &Section, sizes: &Section) -> Self {
        let outer = match config.get("speculators_config") {
            Some(_) => Place::Speculator,
            None => Place::Top,
        };
        let places = [
            (Place::Nested, config.section("dflash_config")),
            (outer, (!sizes.is_root()).then(|| config.clone())),
            (Place::Top, Some(sizes.clone())),
            (Place::Dspark, config.section("dspark_config")),
            (Place::Rope, sizes.section("rope_parameters")),
            (Place::Rope, sizes.section("rope_scaling")),
        ];
        let present = |(place, section): (Place, Option<Section>)| Some((place, section?));
        Self(places.into_iter().filter_map(present).collect())
    }

    pub fn is_speculators(&self) -> bool {
        self.0.iter().any(|(place, _)| *place == Place::Speculator)
    }

    /// `names` are those of one setting, with spaces between, and the one in force first.
    pub fn all(&self, names: &'static str) -> impl Iterator<Item = Stated<'_>> {
        names.split(' ').flat_map(move |key| {
            self.0.iter().filter_map(move |(place, section)| {
                Some(Stated {
                    place: *place,
                    section,
                    key,
                    value: section.get(key)?,
                })
            })
        })
    }

    pub fn first(&self, names: &'static str) -> Option<Stated<'_>> {
        self.all(names).next()
    }

    pub fn at(&self, place: Place, names: &'static str) -> Option<Stated<'_>> {
        self.all(names).find(|stated| stated.place == place)
    }

    pub fn is_null_at(&self, place: Place, key: &str) -> bool {
        let mut sections = self.0.iter().filter(|(own, _)| *own == place);
        sections.any(|(_, section)| section.raw(key).is_some_and(Value::is_null))
    }

    pub fn flag_at(&self, place: Place, names: &'static str) -> Option<bool> {
        self.at(place, names)?.value.as_bool()
    }

    pub fn text(&self, names: &'static str) -> Option<&str> {
        self.first(names)?.value.as_str()
    }

    pub fn flag(&self, names: &'static str) -> Result<Option<bool>, Finding> {
        let stated = self.first(names);
        stated.map_or(Ok(None), |stated| stated.section.flag(stated.key))
    }

    /// The size of a module, which 0 leaves out.
    pub fn size(&self, names: &'static str) -> Result<Option<usize>, Finding> {
        let stated = self.first(names).filter(|stated| *stated.value != 0);
        stated.map_or(Ok(None), |stated| stated.section.count(stated.key))
    }
}

impl Stated<'_> {
    pub fn path(&self) -> String {
        self.section.path_to(self.key)
    }

    pub fn index(&self) -> Option<usize> {
        self.section.index(self.key)
    }

    pub fn label(&self) -> Option<Label> {
        self.section.label(self.key, "set here")
    }
}
