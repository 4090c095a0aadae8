//! What a bundle holds, and what its entries are called.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::audit::FileEntry;
use crate::checkpoint::Role;
use crate::finding::Side;
use crate::record::{Record, Tool};

pub const SCHEMA_VERSION: u32 = 1;
pub const MANIFEST: &str = "bundle.json";
pub const RECORD: &str = "record.json";
pub const PROMPTS: &str = "prompts";

/// The first entry of a bundle.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The version of this format.
    pub schema_version: u32,
    pub tool: Tool,
    /// The pair's name.
    pub name: String,
    /// The sides whose weights it holds. It holds the other files of both.
    pub weights: Vec<Side>,
    /// Whether it holds the prompts of the record's trial.
    pub prompts: bool,
    /// The entries that it would have, and lacks: those that may not be passed on, or were not there.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub left_out: BTreeSet<String>,
}

/// A recorded file, as a bundle holds it.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub owner: Owner,
    pub name: &'a str,
    pub file: &'a FileEntry,
}

#[derive(Clone, Copy)]
pub enum Owner {
    Model(Side),
    /// An index into the record's named files.
    Named(usize),
}

impl Manifest {
    pub(super) fn members<'a>(&self, record: &'a Record) -> Vec<Member<'a>> {
        let models = record
            .deployment
            .models()
            .map(|(side, model)| (Owner::Model(side), &model.files));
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
    pub fn prefix(self) -> String {
        match self {
            Self::Model(side) => format!("{side}/"),
            Self::Named(index) => format!("{}/{index}/", Side::Pair),
        }
    }
}

impl Member<'_> {
    pub fn entry_name(&self) -> String {
        self.owner.prefix() + self.name
    }
}
