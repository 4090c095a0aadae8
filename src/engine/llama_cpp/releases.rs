//! The builds of llama.cpp that were read. `tables/of_llama_cpp.py` writes their tables.

use std::sync::LazyLock;

use crate::engine::release::ConfigReading;
use crate::engine::{EngineId, Span, Tables, Version, generated};

pub const ID: EngineId = EngineId("llama.cpp");

/// Each numbered release is a build under another name.
const NUMBERED: [(Version, u32); 12] = [
    (Version::new(0, 1, 2), 10485),
    (Version::new(0, 2, 0), 10566),
    (Version::new(0, 3, 0), 10621),
    (Version::new(0, 4, 0), 10809),
    (Version::new(0, 4, 1), 10964),
    (Version::new(0, 5, 0), 11146),
    (Version::new(0, 6, 0), 11429),
    (Version::new(0, 7, 0), 11669),
    (Version::new(0, 8, 0), 11960),
    (Version::new(0, 9, 0), 12110),
    (Version::new(1, 0, 0), 12359),
    (Version::new(1, 1, 0), 12774),
];

pub static TABLES: Tables = Tables {
    id: ID,
    releases: LazyLock::new(|| generated::releases(include_str!("releases.tsv"))),
    confirmed: Some(Version::build(11312)),
    capabilities: LazyLock::new(|| generated::capabilities(include_str!("capabilities.tsv"))),
    listed: &[
        ("method", "every `--spec-type`"),
        ("mtp", "architectures whose MTP layer it runs"),
        ("aux", "architectures that give taps to EAGLE3 and DFlash"),
        ("length", "its default draft length"),
    ],
    workers: &[(Span::ALWAYS, "llama-server")],
    swapping_flags: &[],
    // It reads no config.
    configs: ConfigReading {
        strict: Span::before(Span::ALWAYS.from),
        overrides: ("--override-kv", &[]),
        needs_architectures: false,
        rope_types: &[],
        compares_rope_types: false,
    },
};

/// The build that `b9222`, `9222` or `v1.0.0` means. A release after the known ones stays as it is.
pub fn build_of(text: &str) -> Option<Version> {
    let version = (text.parse().ok().map(Version::build)).or(Version::parse(text))?;
    let numbered = NUMBERED.iter().find(|(own, _)| *own == version);
    let is_later = NUMBERED.iter().all(|(own, _)| *own < version);
    let other = (version.major().is_none() || is_later).then_some(version);
    numbered.map(|(_, build)| Version::build(*build)).or(other)
}
