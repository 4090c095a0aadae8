//! The releases of TensorRT-LLM whose source was read. `tables/of_trtllm.py` writes their tables.

use std::sync::LazyLock;

use crate::engine::release::ConfigReading;
use crate::engine::{EngineId, Span, Tables, generated};
use crate::finding::Side;

pub const ID: EngineId = EngineId("TensorRT-LLM");

pub static TABLES: Tables = Tables {
    id: ID,
    releases: LazyLock::new(|| generated::releases(include_str!("releases.tsv"))),
    confirmed: None,
    capabilities: LazyLock::new(|| generated::capabilities(include_str!("capabilities.tsv"))),
    listed: &[
        ("method", "every `decoding_type`"),
        ("mtp", "targets whose MTP layer it runs, by model type"),
        ("aux", "targets that give taps to EAGLE3"),
        ("option", "options of trtllm-serve"),
        ("setting", "keys of its YAML file"),
    ],
    workers: &[(Span::ALWAYS, "the PyTorch backend")],
    swapping_flags: &[],
    configs: ConfigReading {
        // It installs transformers 4, which checks no types.
        strict: Span::before(Span::ALWAYS.from),
        overrides: ("--model-kwargs", &[Side::Target]),
        needs_architectures: true,
        rope_types: &["none"],
        compares_rope_types: false,
    },
};
