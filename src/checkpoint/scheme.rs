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
    /// The key that says, at any depth, how numbers are stored, and the values that we know, with
    /// spaces between.
    pub formats: Option<(&'static str, &'static str)>,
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
    formats: None,
};
const OTHER: Scheme = Scheme {
    has_known_tensors: false,
    ..FP8
};

const MODELOPT_ALGORITHMS: &str = "FP8 FP8_PER_CHANNEL_PER_TOKEN FP8_PB_WO FP8_BLOCK_SCALES \
    W8A16_FP8 MXFP8 FP4 NVFP4 NVFP4_AWQ W4A16_NVFP4 W4A8_AWQ INT8_PB_WO MIXED_PRECISION";
const COMPRESSED_FORMATS: &str = "dense sparse-bitmask sparse-24-bitmask marlin-24 int-quantized \
    float-quantized naive-quantized pack-quantized mixed-precision nvfp4-pack-quantized \
    mxfp4-pack-quantized mxfp6-pack-quantized mxfp8-quantized";
const QUARK_DTYPES: &str = "int4 uint4 int8 uint8 fp4 fp6_e2m3 fp6_e3m2 fp8 fp8_e4m3 fp8_e4m3fn \
    fp8_e5m2 mxfp8_e4m3 float16 bfloat16 float32";

static SCHEMES: [Scheme; 12] = [
    FP8,
    Scheme {
        names: &["modelopt"],
        formats: Some(("quant_algo", MODELOPT_ALGORITHMS)),
        skip_keys: &["exclude_modules", "ignore"],
        targets: Some(("quantized_layers", Plain::Whole, Experts::Any)),
        matching: matching(Plain::Substring, Patterns::Globs, Experts::Any),
        ..FP8
    },
    Scheme {
        names: &["compressed-tensors"],
        formats: Some(("format", COMPRESSED_FORMATS)),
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
        formats: Some(("dtype", QUARK_DTYPES)),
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
