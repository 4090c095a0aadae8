//! GPTQ, as AutoGPTQ and GPTQModel write it.

use serde_json::Value;

use super::packing::{Block, Packing, Packings, ZeroPoints, by_group, integers, refuse};
use super::part::Order;
use crate::checkpoint::dtype::{Dtype, Precision};
use crate::checkpoint::json::Section;

/// What a config may say of a module besides its bits and groups.
#[derive(Clone, Copy)]
pub struct Options {
    pub is_first_format: bool,
    pub is_symmetric: bool,
    pub is_reordered: bool,
}

pub fn packings(settings: &Section) -> Packings {
    refuse(settings, &["is_marlin_format", "rotation", "adapter"])?;
    let format = settings
        .text("checkpoint_format")
        .or(settings.text("format"));
    let is_first_format = match format.map(str::to_lowercase).as_deref() {
        None | Some("gptq") => true,
        Some("gptq_v2") => false,
        Some(other) => return Err(other.to_owned()),
    };
    let with = |changes: &Value| {
        let get = |key| changes.get(key).or(settings.get(key));
        let flag = |key| get(key).and_then(Value::as_bool);
        let options = Options {
            is_first_format,
            is_symmetric: flag("sym").unwrap_or(true),
            is_reordered: flag("desc_act").unwrap_or(false),
        };
        let precision = integers(get("bits").and_then(Value::as_u64))?;
        let block = by_group(get("group_size").and_then(Value::as_i64))?;
        Ok(packing(precision, block, options))
    };
    let dynamic = settings.get("dynamic").and_then(Value::as_object);
    let changes = dynamic.into_iter().flatten();
    let changes = changes.filter_map(|(modules, own)| (!modules.starts_with("-:")).then_some(own));
    [&Value::Null]
        .into_iter()
        .chain(changes)
        .map(with)
        .collect()
}

pub fn packing(precision: Precision, block: Block, options: Options) -> Packing {
    Packing {
        codes: ".qweight",
        order: Some(Order::ByInput),
        scales: &[".scales"],
        zero_points: Some(ZeroPoints {
            end: ".qzeros",
            order: Order::OutputsAcross,
            is_less_one: options.is_first_format,
            is_required: !options.is_symmetric,
        }),
        group_index: Some((".g_idx", options.is_reordered)),
        ..Packing::new(Dtype::I32, precision, block)
    }
}
