//! MiMo-7B: Qwen2's layer, and an MTP module.

use super::definition::{Depth, Family, Runs};
use super::qwen2;
use crate::checkpoint::mtp_style::MtpStyle;

pub const FAMILY: Family = Family {
    model_types: &["mimo"],
    describe: Some(qwen2::describe),
    audit: Depth::UnquantisedTensors,
    runs: Runs::UnlessAKeyIsForeign,
    mtp: Some(MtpStyle::Mimo),
    ..Family::OUTLINED
};
