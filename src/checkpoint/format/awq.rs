//! AWQ, in its GEMM layout.

use serde_json::Value;

use super::packing::{Block, Packing, Packings, ZeroPoints, by_group, integers};
use super::part::Order;
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::json::Section;

pub fn packings(settings: &Section) -> Packings {
    let mut layouts = ["version", "format", "checkpoint_format"]
        .iter()
        .filter_map(|key| settings.text(key));
    if let Some(other) = layouts.find(|name| !name.eq_ignore_ascii_case("gemm")) {
        return Err(other.to_owned());
    }
    // The second name of each is that of `quant_config.json`.
    let either = |one, other| settings.get(one).or(settings.get(other));
    let precision = integers(either("bits", "w_bit").and_then(Value::as_u64))?;
    let block = by_group(either("group_size", "q_group_size").and_then(Value::as_i64))?;
    Ok(vec![packing(precision, block)?])
}

pub fn packing(precision: Precision, block: Block) -> Result<Packing, String> {
    if precision != Precision::U4 {
        return Err(format!("AWQ in {} bits", precision.bits()));
    }
    Ok(Packing {
        codes: ".qweight",
        order: Some(Order::Awq),
        scales: &[".scales"],
        zero_points: Some(ZeroPoints {
            end: ".qzeros",
            order: Order::Awq,
            is_less_one: false,
            is_required: true,
        }),
        ..Packing::new(Dtype::I32, precision, block)
    })
}
