//! The quantisation schemes, and how engines usually read what each says of its modules.

use super::skip_entry::{Experts, Matching, Patterns, Plain};

#[derive(Debug)]
pub struct Scheme {
    /// Its values of `quant_method`, the usual one first.
    pub names: &'static [&'static str],
    pub covers: Covers,
    /// Where it lists the modules that stay in floating point. The first with entries is read.
    pub skip_keys: &'static [&'static str],
    pub matching: Matching,
    /// The key that may name the only modules to quantise, and how its entries are matched.
    pub targets: Option<(&'static str, Plain, Experts)>,
    /// Whether we know every way in which it stores a weight.
    pub has_known_tensors: bool,
}

/// The modules that a scheme quantises, unless its settings spare them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Covers {
    Linear,
    Experts,
    /// An engine loads the scheme, and we do not know which modules it builds so.
    Unknown,
}

const fn matching(plain: Plain, patterns: Patterns, experts: Experts) -> Matching {
    Matching {
        plain,
        patterns,
        experts,
    }
}

const FP8: Scheme = Scheme {
    names: &["fp8"],
    covers: Covers::Linear,
    skip_keys: &["ignored_layers", "modules_to_not_convert"],
    matching: matching(Plain::Whole, Patterns::None, Experts::Any),
    targets: None,
    has_known_tensors: true,
};
const OTHER: Scheme = Scheme {
    has_known_tensors: false,
    ..FP8
};

static SCHEMES: [Scheme; 12] = [
    FP8,
    Scheme {
        names: &["modelopt"],
        skip_keys: &["exclude_modules", "ignore"],
        targets: Some(("quantized_layers", Plain::Whole, Experts::Any)),
        matching: matching(Plain::Substring, Patterns::Globs, Experts::Any),
        ..FP8
    },
    Scheme {
        names: &["compressed-tensors"],
        skip_keys: &["ignore"],
        targets: Some(("config_groups", Plain::Whole, Experts::First)),
        matching: matching(Plain::Whole, Patterns::Expressions, Experts::First),
        ..FP8
    },
    Scheme {
        names: &["awq", "auto_awq", "awq_marlin"],
        skip_keys: &["modules_to_not_convert"],
        matching: matching(Plain::Substring, Patterns::None, Experts::Together),
        ..FP8
    },
    Scheme {
        names: &["gptq", "auto_gptq", "gptq_marlin"],
        skip_keys: &["dynamic"],
        targets: Some((
            "modules_in_block_to_quantize",
            Plain::Substring,
            Experts::First,
        )),
        matching: matching(Plain::Whole, Patterns::Expressions, Experts::Together),
        ..FP8
    },
    Scheme {
        names: &["auto-round", "inc"],
        skip_keys: &["extra_config"],
        targets: Some(("block_name_to_quantize", Plain::Start, Experts::Any)),
        matching: matching(Plain::LastParts, Patterns::Expressions, Experts::Any),
        ..OTHER
    },
    Scheme {
        names: &["quark"],
        skip_keys: &["exclude"],
        matching: matching(Plain::Whole, Patterns::Expressions, Experts::Any),
        ..OTHER
    },
    Scheme {
        names: &["bitsandbytes"],
        skip_keys: &["llm_int8_skip_modules"],
        matching: matching(Plain::PartOrFirstParts, Patterns::None, Experts::Together),
        ..OTHER
    },
    Scheme {
        names: &["w8a8_int8"],
        skip_keys: &["ignore"],
        matching: matching(Plain::Whole, Patterns::Expressions, Experts::Together),
        ..OTHER
    },
    Scheme {
        names: &[
            "mxfp8",
            "fbgemm_fp8",
            "blockwise_int8",
            "deepseek_v4_fp8",
            "w4afp8",
        ],
        ..OTHER
    },
    Scheme {
        names: &["mxfp4", "gpt_oss_mxfp4"],
        covers: Covers::Experts,
        ..OTHER
    },
    Scheme {
        names: &[
            "auto-round-int8",
            "experts_int8",
            "humming",
            "inkling2",
            "minimax_m3_nvfp4",
            "modelslim",
            "moe_wna16",
            "mxfp_w4a8",
            "petit_nvfp4",
            "qoq",
            "quark_int4fp8_moe",
            "quark_mxfp4",
            "torchao",
            "w8a8_fp8",
        ],
        covers: Covers::Unknown,
        ..OTHER
    },
];

/// The scheme of a `quant_method`, or of an engine's flag.
pub fn named(name: &str) -> Option<&'static Scheme> {
    let name = if name.starts_with("modelopt") {
        "modelopt"
    } else {
        name
    };
    SCHEMES.iter().find(|scheme| scheme.names.contains(&name))
}
