//! One record and its files in a tar archive, from which a pair comes back with no network.
//!
//! The entries are the manifest, the record, perhaps `prompts`, and then `target/FILE` and
//! `draft/FILE` for the files that the record lists, and `pair/N/FILE` for its Nth named file.

mod archive;
mod pack;
mod unpack;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use pack::Packing;
pub use unpack::{Bundle, Unpacked};

use super::{Record, Tool};
use crate::audit::FileEntry;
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
    /// The entries that it would have, and lacks: those that may not be passed on, or were not there.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    left_out: BTreeSet<String>,
}

/// A recorded file, as a bundle holds it.
#[derive(Clone, Copy)]
struct Member<'a> {
    owner: Owner,
    name: &'a str,
    file: &'a FileEntry,
}

#[derive(Clone, Copy)]
enum Owner {
    Model(Side),
    /// An index into the record's named files.
    Named(usize),
}

impl Manifest {
    fn members<'a>(&self, record: &'a Record) -> Vec<Member<'a>> {
        let models =
            (record.deployment.models()).map(|(side, model)| (Owner::Model(side), &model.files));
        let named = record.deployment.named_files.iter().flatten().enumerate();
        let owners = models.chain(named.map(|(index, named)| (Owner::Named(index), &named.files)));
        let all = owners.flat_map(|(owner, files)| {
            files
                .iter()
                .map(move |(name, file)| Member { owner, name, file })
        });
        let is_weights = |name: &str| match Role::of(name) {
            // Format 1 lists a file of no known kind only if it is a shard.
            Role::Other => record.is_of_format_1(),
            role => role == Role::Weights,
        };
        let is_held = |member: &Member| match member.owner {
            Owner::Model(side) => self.weights.contains(&side) || !is_weights(member.name),
            Owner::Named(_) => true,
        };
        all.filter(|member| is_held(member) && !self.left_out.contains(&member.entry_name()))
            .collect()
    }
}

impl Owner {
    fn prefix(self) -> String {
        match self {
            Self::Model(side) => format!("{side}/"),
            Self::Named(index) => format!("{}/{index}/", Side::Pair),
        }
    }
}

impl Member<'_> {
    fn entry_name(&self) -> String {
        self.owner.prefix() + self.name
    }
}
