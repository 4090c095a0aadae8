//! A draft's KV cache beside a latent or a hybrid target, on vLLM.

use serde_json::json;

use super::defects::{EVERY_VLLM, assert_table, example};
use super::{args, check_with};
use crate::support::Project;
use crate::support::blocks::dspark;
use crate::support::dialects::dflash;
use crate::support::targets::nemotron_3;
use crate::support::tiny::{eagle3, target};

const LATENT: &str = "--kv-cache-dtype fp8_ds_mla";
const PREFIXES: &str = "--enable-prefix-caching";

#[test]
fn caches_on_vllm() {
    let hybrid = |head: usize| {
        target()
            .of_class("Qwen3NextForCausalLM")
            .set("head_dim", head)
    };
    let page =
        |releases, head| example("KV cache page", releases, eagle3()).with_target(hybrid(head));
    let mamba = |releases, draft, flags: &str| {
        example("Mamba cache mode", releases, draft)
            .with_target(nemotron_3())
            .with_args(flags)
    };
    let mode = |name| format!("{PREFIXES} --mamba-cache-mode {name}");
    let sparse = || target().set("index_topk", 8);
    let flash_mla =
        |releases| example("FlashMLA", releases, eagle3()).with_args("--kv-cache-dtype fp8");

    #[rustfmt::skip]
    let rows = [
        example("only latent", EVERY_VLLM, eagle3()).with_args(LATENT),
        flash_mla(EVERY_VLLM).with_target(sparse()),
        page("+0.19.1 +0.25.1 -0.26.0", 8),
        mamba("+0.19.1 -0.20.0 -0.27.1", eagle3(), PREFIXES),
    ];
    assert_table("vllm", "cache_defects", &rows);

    let sliding = dflash().nesting(json!({"use_swa": true, "swa_window_size": 8}));
    let own = format!(r#"{LATENT} -sc {{"kv_cache_dtype":"auto"}}"#);
    #[rustfmt::skip]
    let neighbours = [
        example("only latent", "-0.26.0", dflash()).with_args(&own),
        flash_mla("-0.36.0"),
        page("-0.23.0", 32),
        page("+0.23.0 -0.24.0", 24),
        mamba("+0.25.0 +0.27.1 -0.28.0", dspark("vanilla"), PREFIXES),
        mamba("+0.21.0 -0.22.0 +0.29.0 -0.30.0", eagle3(), &mode("all")),
        example("KV cache page", "+0.24.0 -0.25.0", sliding).with_target(hybrid(8)),
        mamba("-0.19.1", eagle3(), &mode("align")),
    ];
    for example in neighbours {
        example.assert_on("vllm");
    }
}

#[test]
fn the_newer_runner_refuses_to_cache_every_state() {
    let project = Project::with_pair(&nemotron_3(), &dspark("vanilla"));
    let lines = args(&format!("{PREFIXES} --mamba-cache-mode all"));
    check_with(&project, "vllm@0.30.0", &lines).says("cannot run `--mamba-cache-mode all`");
}
