//! AutoRound's whole numbers, which it packs as GPTQ or AWQ does.

use serde_json::Value;

use super::packing::{Packings, by_group, integers, refuse};
use super::{awq, gptq};
use crate::checkpoint::json::Section;

pub fn packings(settings: &Section) -> Packings {
    refuse(settings, &["rotation_config", "hadamard_config"])?;
    // Early releases named only a backend.
    let backend = settings.text("backend").filter(|name| *name != "auto");
    let format = settings.text("packing_format").or(backend);
    let format = format.unwrap_or("auto_round:auto_gptq");
    let is_gptq = format == "auto_round" || format.contains("gptq");

    let with = |changes: &Value| {
        let own = |key| changes.get(key).filter(|value| !value.is_null());
        let get = |key| own(key).or(settings.get(key));
        let bits = get("bits").and_then(Value::as_u64);
        if bits >= Some(16) {
            return Ok(None);
        }
        let kind = get("data_type").and_then(Value::as_str).unwrap_or("int");
        if !kind.starts_with("int") {
            return Err(kind.to_owned());
        }
        let precision = integers(bits)?;
        let block = by_group(get("group_size").and_then(Value::as_i64))?;
        let options = gptq::Options {
            is_first_format: format.contains("gptq") && !format.contains("gptqmodel"),
            is_symmetric: get("sym").is_none_or(|value| *value == true),
            is_reordered: false,
        };
        match format {
            _ if format.contains("awq") => awq::packing(precision, block).map(Some),
            _ if is_gptq => Ok(Some(gptq::packing(precision, block, options))),
            other => Err(other.to_owned()),
        }
    };
    let extra = settings.get("extra_config").and_then(Value::as_object);
    let changes = extra.into_iter().flat_map(|all| all.values());
    let each = [&Value::Null].into_iter().chain(changes).map(with);
    each.filter_map(Result::transpose).collect()
}
