//! What a model is described from.

use crate::checkpoint::json::Section;
use crate::checkpoint::model::Names;
use crate::checkpoint::quantisation::Quantisation;
use crate::checkpoint::tensors::Tensors;
use crate::finding::{Code, Finding, Side};

const NESTED_SIZES: [&str; 3] = ["text_config", "llm_config", "transformer_layer_config"];

#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub side: Side,
    pub config: &'a Section,
    pub generation_config: Option<&'a Section>,
    /// The class that an engine will look for.
    pub architecture: Option<&'a str>,
    /// Without them a target is taken at its config's word, which is enough to judge a head.
    pub tensors: Option<&'a Tensors>,
    pub quantisation: Option<&'a Quantisation>,
}

/// The files, and the way in which their producer spells things.
pub(super) struct Dialect<'a> {
    pub files: Files<'a>,
    /// The part of the config that holds the sizes.
    pub sizes: Section,
    pub names: Names,
}

/// The part of a config that holds the sizes.
pub(super) fn sizes_in(config: &Section) -> Section {
    let nested = NESTED_SIZES.iter().find_map(|key| config.section(key));
    nested.unwrap_or_else(|| config.clone())
}

pub fn unknown_layout(side: Side, reason: &str) -> Finding {
    Finding::new(
        Code::UnknownArchitecture,
        format!("the {side}'s layout is unknown: {reason}"),
        "the manual lists the layouts that are audited; measure this pair on its engine",
    )
}

impl Dialect<'_> {
    pub(super) fn has(&self, tensor: &str) -> bool {
        self.files.tensors.is_some_and(|all| all.has_weight(tensor))
    }

    pub(super) fn stored_layers(&self) -> Option<usize> {
        let names = self.files.tensors?.by_name.keys();
        let layers = names.filter_map(|name| self.names.layer_of(name));
        layers.map(|(layer, _)| layer.saturating_add(1)).max()
    }
}
