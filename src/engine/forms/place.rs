//! Where a module lies in its model, and the names that an engine may give it.

use super::subject::Subject;
use crate::checkpoint::Kind;
use crate::checkpoint::modules::Module;

/// Engines hold each group in one module.
const FUSED: [(&str, &[&str]); 2] = [
    ("qkv_proj", &["q_proj", "k_proj", "v_proj"]),
    ("gate_up_proj", &["gate_proj", "up_proj"]),
];

pub struct Place<'a> {
    stored: &'a str,
    /// Its name within its layer, or within the draft.
    name: &'a str,
    pub layer: Option<usize>,
    target_layers: usize,
}

impl<'a> Place<'a> {
    pub fn of(subject: &Subject, module: &Module<'a>) -> Self {
        let stored = module.name;
        let names = &subject.model.names;
        let top = stored.strip_prefix(&names.root).unwrap_or(stored);
        let first = |name| (0, name);
        let in_layer = match &subject.model.kind {
            Kind::Mtp(mtp) => {
                let within = stored.strip_prefix(&mtp.layer_prefix());
                within.filter(|name| name.contains('.')).map(first)
            }
            _ => (names.layer_of(stored)).or(top.strip_prefix("midlayer.").map(first)),
        };
        Self {
            stored,
            name: in_layer.map_or(top, |(_, name)| name),
            layer: in_layer.map(|(layer, _)| layer),
            target_layers: subject.models.target.layers,
        }
    }

    /// `template` is as in `Does::Names`.
    pub fn spelt(&self, template: &str) -> String {
        let layer = self.layer.unwrap_or(0);
        let after = layer.saturating_add(self.target_layers);
        let last = self.name.rsplit('.').next().unwrap_or(self.name);
        template
            .replace("{layer}", &layer.to_string())
            .replace("{after}", &after.to_string())
            .replace("{last}", last)
            .replace("{name}", self.name)
            .replace("{stored}", self.stored)
    }
}

/// The module that an engine fuses the one called `name` into, and the names of all its parts.
pub fn fused(name: &str) -> Option<(String, Vec<String>)> {
    let last = name.rsplit('.').next()?;
    let (whole, parts) = FUSED.iter().find(|(_, parts)| parts.contains(&last))?;
    let beside = |part: &&str| format!("{}{part}", &name[..name.len() - last.len()]);
    Some((beside(whole), parts.iter().map(beside).collect()))
}
