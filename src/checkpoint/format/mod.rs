//! How weights are stored. A format turns a `quantization_config` into the packings that it allows,
//! and each module's tensors then show which of them it has, since checkpoints mix them.

mod auto_round;
mod awq;
mod compressed_tensors;
mod fp8;
mod ggml;
mod gptq;
mod grid;
mod lookup;
mod modelopt;
mod module;
mod mxfp4;
mod packed;
mod packing;
mod part;
mod permute;
mod quark;
mod read;
mod repack;
mod rows;
mod shape;
mod storage;
#[cfg(test)]
mod tests;

pub use lookup::Formats;
pub use module::is_for_activations;
pub use packing::{Packing, Packings};
pub use part::Piece;
pub use permute::Sources;
pub use read::Fetch;
pub use rows::{BLOCK, Rows, scale_of_block};
pub use storage::Storage;

use super::json::Section;
use crate::support::limits::PACKINGS;

/// Some values of `quant_method`, and what reads their settings.
type Format = (&'static [&'static str], fn(&Section) -> Packings);

const FORMATS: [Format; 10] = [
    (&["fp8", "deepseek_v4_fp8"], fp8::packings),
    (&["fbgemm_fp8"], fp8::of_fbgemm),
    (&["w4afp8"], fp8::of_w4afp8),
    (&["modelopt"], modelopt::packings),
    (&["compressed-tensors"], compressed_tensors::packings),
    (&["awq", "auto_awq", "awq_marlin"], awq::packings),
    (&["gptq", "auto_gptq", "gptq_marlin"], gptq::packings),
    (&["auto-round", "inc"], auto_round::packings),
    (&["mxfp4", "gpt_oss_mxfp4"], mxfp4::packings),
    (&["quark"], quark::packings),
];

/// Each once. The error is empty for a scheme that has no format.
pub fn packings(scheme: &str, settings: &Section) -> Packings {
    packing::refuse(settings, &["transform_config"])?;
    let mut formats = FORMATS.iter();
    let (_, read) = formats
        .find(|(names, _)| names.contains(&scheme))
        .ok_or("")?;
    let mut distinct = Vec::new();
    for packing in read(settings)? {
        if packing.block.contains(&0) {
            return Err("blocks of no size".to_owned());
        }
        if !distinct.contains(&packing) {
            distinct.push(packing);
        }
        if !PACKINGS.allows(distinct.len()) {
            return Err(format!("over {PACKINGS}"));
        }
    }
    Ok(distinct)
}
