//! The drafts that SGLang gives a bare weight of the target's, without its scales.

use crate::checkpoint::block::Variant;
use crate::engine::forms::Class::*;
use crate::engine::forms::{Does, Row};
use crate::engine::sglang::releases::{V1_0_1, v};
use crate::engine::{Span, Version};

/// The other families whose MTP class has `set_lm_head_from_target`.
const SHARE_THE_MODULE: [(&str, Version); 3] = [
    ("qwen4_exp", v(20)),
    ("deepseek_v4", V1_0_1),
    ("nemotron_shortcut", V1_0_1),
];

const RAW_HEAD: Row = Row {
    modules: &["lm_head"],
    does: Does::BorrowsRaw,
    source: "sglang/srt/speculative/eagle_worker_v2.py",
    ..Row::USUAL
};

pub const BORROWED: &[Row] = &[
    Row {
        classes: &[
            Eagle,
            Eagle3,
            LatentEagle3,
            DeepSeekMtp,
            Glm4Mtp,
            Qwen3NextMtp,
            MimoMtp,
        ],
        ..RAW_HEAD
    },
    Row {
        classes: &[Qwen3_5Mtp],
        releases: Span::before(v(15)),
        ..RAW_HEAD
    },
    Row {
        classes: &[NemotronMtp],
        releases: Span::before(v(16)),
        ..RAW_HEAD
    },
    Row {
        classes: &[OtherMtp],
        when: |s| {
            let shares = |(family, from)| s.is_of(&[family]) && s.release.has(Span::from(from));
            !SHARE_THE_MODULE.into_iter().any(shares)
        },
        ..RAW_HEAD
    },
    Row {
        classes: &[Qwen3_5Mtp, NemotronMtp, OtherMtp],
        when: |s| s.release.flags.has("--speculative-token-map"),
        ..RAW_HEAD
    },
    Row {
        classes: &[Block],
        releases: Span::before(v(18)),
        when: |s| !s.is_variant(Variant::Dspark),
        source: "sglang/srt/speculative/dflash_worker_v2.py",
        ..RAW_HEAD
    },
    // https://github.com/sgl-project/sglang/issues/35354
    Row {
        classes: &[Block],
        releases: Span::before(v(19)),
        when: |s| s.is_variant(Variant::Dspark),
        source: "sglang/srt/models/dspark.py",
        ..RAW_HEAD
    },
    Row {
        classes: &[Block],
        when: |s| s.is_variant(Variant::Domino),
        source: "sglang/srt/speculative/dflash_worker_v2.py",
        ..RAW_HEAD
    },
    // https://github.com/sgl-project/sglang/pull/38366
    Row {
        when: |s| s.class() != Block,
        modules: &["embed_tokens"],
        ..RAW_HEAD
    },
];
