//! gpt-oss's experts in MXFP4.

use super::packing::{BLOCKS, Packing, Packings};
use super::part::Order;
use crate::checkpoint::json::Section;

pub fn packings(_: &Section) -> Packings {
    Ok(vec![Packing {
        codes: BLOCKS,
        order: Some(Order::ByOutput),
        scales: &["_scales"],
        ..Packing::mxfp4()
    }])
}
