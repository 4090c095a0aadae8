//! The server's dtype, context length and quantisation against the pair's.

use super::Served;
use crate::support::engine::{Launch, Quirk};

const DIFFERS: &str = "server::other-settings";
const DEFAULTS: &str = "server::other-defaults";

/// A pair on the engine of `launch`, with these flags.
fn on_engine(pick: fn(&Served) -> Launch, flags: &str) -> (Served, Launch) {
    let served = Served::new();
    let launch = pick(&served);
    let args: Vec<&str> = flags.split_whitespace().collect();
    served.project.add_to_pair_file(&format!(
        "[engine]\nname = {:?}\nversion = {:?}\nargs = {args:?}",
        launch.engine, launch.release
    ));
    (served, launch)
}

const SGLANG: fn(&Served) -> Launch = |served| served.sglang.clone();
const VLLM: fn(&Served) -> Launch = |served| served.vllm.clone();

#[test]
fn a_setting_that_the_pair_states_must_be_the_servers() {
    for (engine, flags, quirk, words) in [
        (
            SGLANG,
            "--dtype half",
            Quirk::Reports("dtype", "float16"),
            "dtype is bfloat16, and the pair's is float16",
        ),
        (
            VLLM,
            "--dtype float16",
            Quirk::Reports("dtype", "torch.float16"),
            "dtype is bfloat16",
        ),
        (
            SGLANG,
            "--context-length 400",
            Quirk::ContextOf(400),
            "context length is 512, and the pair's is 400",
        ),
        (
            VLLM,
            "--max-model-len 400",
            Quirk::ContextOf(400),
            "context length is 512",
        ),
        (
            VLLM,
            "--quantization fp8",
            Quirk::Quantised,
            "quantisation is none, and the pair's is fp8",
        ),
        (
            SGLANG,
            "--kv-cache-dtype fp8_e4m3",
            Quirk::Reports("kv_cache_dtype", "fp8_e4m3"),
            "KV cache dtype is auto",
        ),
    ] {
        let (served, launch) = on_engine(engine, flags);
        served
            .run("lock", launch.clone())
            .fails_with(DIFFERS, &[words]);
        assert_eq!(served.project.list("pairs/p/records"), [""; 0]);
        served.run("lock", launch.with(quirk)).exits(0);
    }
}

#[test]
fn a_server_that_departs_from_the_pairs_defaults_is_not_recorded() {
    for engine in [SGLANG, VLLM] {
        let (served, launch) = on_engine(engine, "");
        for (quirk, words) in [
            (
                Quirk::Reports("dtype", "float16"),
                "float16, and the pair's is bfloat16 by default",
            ),
            (
                Quirk::ContextOf(300),
                "300, and the pair's is 512 by default",
            ),
            (Quirk::Quantised, "quantisation is fp8"),
            (
                Quirk::Reports("speculative_draft_model_quantization", "fp8"),
                "draft quantisation is fp8",
            ),
            (
                Quirk::Reports("kv_cache_dtype", "fp8"),
                "KV cache dtype is fp8",
            ),
        ] {
            let run = served.run("lock", launch.clone().with(quirk));
            run.finds(&[DEFAULTS]).says(words).exits(3);
        }
        assert_eq!(served.project.list("pairs/p/records"), [""; 0]);
        served.run("lock", launch).finds(&[]).exits(0);
        let record = served.project.record(1);
        assert_eq!(record["trial"]["server"]["context_length"], 512);
        assert_eq!(record["effective"]["context_length"], 512);
    }
}

#[test]
fn a_pair_that_names_no_engine_has_only_its_files_quantisation() {
    let served = Served::new();
    for launch in served.both() {
        let other = launch
            .clone()
            .with(Quirk::ContextOf(300))
            .with(Quirk::Reports("dtype", "float32"));
        let run = served.run("test", other).finds(&[]).exits(0);
        assert_eq!(run.pair()["trial"]["dtype"]["compute"], "float32");
        served
            .run("test", launch.with(Quirk::Quantised))
            .finds(&[DEFAULTS])
            .exits(3);
    }
}
