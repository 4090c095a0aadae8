//! Bytes to facts: config dialects, tensor headers, tokenizer, card.

mod assistant;
mod block;
mod card;
mod claim;
mod container;
mod dialect;
mod dtype;
mod encoding;
mod facts;
pub mod family;
mod fault;
mod file_names;
pub mod format;
#[cfg(test)]
mod fuzz_tests;
mod head;
mod json;
mod layout;
mod model;
mod prose;
pub mod quantisation;
mod reader;
mod role;
pub mod samples;
mod skip_entry;
pub mod skip_list;
pub mod spec;
mod template;
mod tensors;
mod token_map;
mod unfinished;
mod unindexed;
mod vocabulary;
pub mod write;

pub use assistant::{Assistant, CachedLayer};
pub use block::{Dflash, Variant};
pub use card::Card;
pub use claim::{Claim, Witness};
pub use dialect::{mtp, unknown_layout};
pub use dtype::{Dtype, Precision};
pub use facts::Checkpoint;
pub use family::parts::ConfigClass;
pub use file_names::{CARD, CONFIG, TOKENIZER};
pub use head::{
    Bundle, DefaultTaps, MASK_HIDDEN, MASK_TOKEN_KEYS, Mtp, MtpStyle, MtpWiring, Norm, Switch,
    TapHead, TapList,
};
pub use json::{Section, json_object};
pub use model::{Eagle, Familiarity, Kind, Model, Names};
pub use prose::names_a_draft;
pub use reader::Reader;
pub use role::Role;
pub use template::{Chat, Template};
pub use tensors::{TensorInfo, Tensors};
pub use token_map::{D2T, T2D, TokenMap};
pub use vocabulary::Vocabulary;
