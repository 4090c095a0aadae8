//! One record and its files in a tar archive, from which a pair comes back with no network.
//!
//! The entries are the manifest, the record, perhaps `prompts`, and then `target/FILE` and
//! `draft/FILE` for the files that the record lists.

mod archive;
mod pack;
mod unpack;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use pack::Packing;
pub use unpack::{Bundle, Unpacked};

use super::{Record, Tool};
use crate::audit::{FileEntry, ModelEntry};
use crate::checkpoint::Role;
use crate::finding::Side;

const SCHEMA_VERSION: u32 = 1;
const MANIFEST: &str = "bundle.json";
const RECORD: &str = "record.json";
const PROMPTS: &str = "prompts";

/// The first entry of a bundle.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The version of this format.
    schema_version: u32,
    tool: Tool,
    /// The pair's name.
    pub name: String,
    /// The sides whose weights it holds. It holds the other files of both.
    pub weights: Vec<Side>,
    /// Whether it holds the prompts of the record's trial.
    prompts: bool,
}

/// A model's file, as a bundle holds it.
#[derive(Clone, Copy)]
struct Member<'a> {
    side: Side,
    model: &'a ModelEntry,
    name: &'a str,
    file: &'a FileEntry,
}

impl Manifest {
    fn members<'a>(&self, record: &'a Record) -> Vec<Member<'a>> {
        let all = record.deployment.models().flat_map(|(side, model)| {
            (model.files.iter()).map(move |(name, file)| Member {
                side,
                model,
                name,
                file,
            })
        });
        all.filter(|member| self.weights.contains(&member.side) || !member.is_weights())
            .collect()
    }
}

impl Member<'_> {
    fn is_weights(&self) -> bool {
        Role::of(self.name) == Role::Weights
    }

    fn entry_name(&self) -> String {
        format!("{}/{}", self.side, self.name)
    }
}
