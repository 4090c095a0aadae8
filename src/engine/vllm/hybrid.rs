//! The prefix cache of a target with Gated DeltaNet layers.

use super::flags;
use super::releases::v;
use crate::checkpoint::Model;
use crate::engine::{Release, Span};

/// vllm/config/vllm.py; https://github.com/vllm-project/vllm/pull/36734
const A_BLOCK_MUST_FIT_A_BATCH: Span = Span::before(v(27));
const SMALLEST_KERNEL_BLOCK: usize = 16;

/// In these releases a hybrid caches prefixes only on request.
pub fn caches_prefixes(release: &Release, target: &Model) -> bool {
    target.sizes.get("linear_num_key_heads").is_some()
        && flags::is_set(&release.flags, "--enable-prefix-caching")
}

/// The tokens of a block that has to fit in one batch. Their keys and values take as many bytes as
/// one recurrent state, which grows with the draft (vllm/platforms/interface.py).
pub fn unsplit_block(release: &Release, target: &Model, drafted: usize) -> Option<usize> {
    if !release.has(A_BLOCK_MUST_FIT_A_BATCH) || !caches_prefixes(release, target) {
        return None;
    }
    let size = |key: &str| Some(target.sizes.index(key)? as f64);
    let flags = &release.flags;
    let stated = |flag: &str| flags.text(flag).filter(|dtype| *dtype != "auto");
    let bytes = |dtype: Option<&str>| match dtype {
        Some("float32") => 4.0,
        Some(dtype) if dtype.starts_with("fp8") => 1.0,
        _ => 2.0,
    };
    let history_dtype = stated("--mamba-cache-dtype").or(stated("--dtype"));
    let state_dtype = stated("--mamba-ssm-cache-dtype")
        .or(target.sizes.text("mamba_ssm_dtype"))
        .or(history_dtype);
    let key_width = size("linear_key_head_dim")?;
    let values = size("linear_num_value_heads")? * size("linear_value_head_dim")?;
    let channels = 2.0 * size("linear_num_key_heads")? * key_width + values;
    let history = channels * (size("linear_conv_kernel_dim")? - 1.0 + drafted as f64);
    let state = history * bytes(history_dtype) + values * key_width * bytes(state_dtype);

    // Heads are copied where there are more GPUs than heads.
    let heads = size("num_key_value_heads")?.max(flags::size(flags, flags::TENSOR) as f64);
    let cache_dtype = stated("--kv-cache-dtype").or(stated("--dtype"));
    let token = 2.0 * heads * size("head_dim")? * bytes(cache_dtype);
    ((state / token).ceil() as usize).checked_next_multiple_of(SMALLEST_KERNEL_BLOCK)
}
