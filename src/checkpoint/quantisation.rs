//! What a checkpoint says of its quantisation, and how quantised weights are stored.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use safetensors::Dtype;
use serde_json::Value;

use super::{Section, TensorInfo, Tensors};
use crate::finding::Label;
use crate::support::limits::PATTERNS;

/// Where ModelOpt, AutoGPTQ and AutoAWQ keep their settings, beside the config, and their schemes.
pub const SIDE_FILES: [(&str, &str); 3] = [
    ("hf_quant_config.json", "modelopt"),
    ("quantize_config.json", "gptq"),
    ("quant_config.json", "awq"),
];
const SKIP_KEYS: [&str; 5] = [
    "ignore",
    "exclude_modules",
    "modules_to_not_convert",
    "ignored_layers",
    "llm_int8_skip_modules",
];
/// What a module's weight is called once it is packed into integers.
const PACKED: [&str; 2] = ["qweight", "weight_packed"];
const MOST_PATTERN_BYTES: usize = 1 << 15;

#[derive(Clone, Debug)]
pub struct Quantisation {
    /// Such as `fp8`, `awq` or `compressed-tensors`.
    pub scheme: String,
    /// Whether the scheme is ModelOpt's four-bit one.
    pub is_nvfp4: bool,
    /// The key that lists the modules left in floating point, or that would.
    pub skip_key: &'static str,
    skipped: Vec<Pattern>,
    /// Whether the modules to quantise are themselves listed, so that no other one is.
    is_selective: bool,
    /// Whether there are too many patterns to try, so that no module is known to be covered.
    pub(super) is_too_large: bool,
    pub label: Option<Label>,
}

#[derive(Clone, Debug)]
enum Pattern {
    Part(String),
    Whole(String),
    /// Compiled when it is first used, which for a target is never.
    Expression(String, OnceLock<Option<Regex>>),
}

impl Quantisation {
    /// `beside` is a side file, with the scheme that it stands for.
    pub fn read(config: Option<&Section>, beside: Option<(Section, &str)>) -> Option<Self> {
        let holders = config
            .into_iter()
            .flat_map(|c| [Some(c.clone()), c.section("text_config")]);
        let in_config = holders.flatten().find_map(|c| {
            c.section("quantization_config")
                .or(c.section("compression_config"))
        });
        let beside =
            beside.map(|(file, scheme)| (file.section("quantization").unwrap_or(file), scheme));
        let (section, unnamed) = in_config.map(|section| (section, "modelopt")).or(beside)?;
        let scheme = match section.text("quant_method").unwrap_or(unnamed) {
            method if method.starts_with("modelopt") => "modelopt".to_owned(),
            method => method.to_lowercase(),
        };
        let usual_key = match &*scheme {
            "compressed-tensors" => "ignore",
            "modelopt" => "exclude_modules",
            _ => "modules_to_not_convert",
        };
        let skip_key = SKIP_KEYS.into_iter().find(|key| section.get(key).is_some());
        let entries = SKIP_KEYS
            .iter()
            .filter_map(|key| section.get(key)?.as_array())
            .flatten();
        let groups = section.get("config_groups").and_then(Value::as_object);
        let targets = || {
            groups
                .into_iter()
                .flatten()
                .filter_map(|(_, g)| g["targets"].as_array())
        };
        let takes_every_linear = targets().flatten().any(|target| target == "Linear");
        let lists = ["quantized_layers", "modules_in_block_to_quantize"];
        let is_listed = |key: &&str| {
            section
                .get(key)
                .is_some_and(|v| v.is_array() || v.is_object())
        };
        // GPTQ marks its exceptions with `-:` among the keys of `dynamic`.
        let dynamic = section
            .get("dynamic")
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        let dynamic = dynamic.filter_map(|(key, _)| {
            Some(Pattern::parse(
                &format!("re:{}", key.strip_prefix("-:")?),
                &scheme,
            ))
        });
        let skipped = entries.filter_map(|entry| Some(Pattern::parse(entry.as_str()?, &scheme)));
        let skipped: Vec<Pattern> = skipped.chain(dynamic).collect();
        let expressions = skipped
            .iter()
            .filter(|p| matches!(p, Pattern::Expression(..)));
        let is_too_large = !PATTERNS.allows(expressions.count());
        Some(Self {
            is_too_large,
            label: (skip_key.and_then(|key| section.label(key, "these stay unquantised")))
                .or_else(|| section.label("quant_method", "the scheme")),
            is_selective: is_too_large
                || lists.iter().any(is_listed)
                || (targets().count() > 0 && !takes_every_linear),
            is_nvfp4: section
                .text("quant_algo")
                .is_some_and(|name| name.contains("FP4")),
            skip_key: skip_key.unwrap_or(usual_key),
            skipped,
            scheme,
        })
    }

    /// Whether a linear module of this name is to be quantised.
    pub fn covers(&self, module: &str) -> bool {
        let matches = |pattern: &Pattern| match pattern {
            Pattern::Part(part) => module.contains(part),
            Pattern::Whole(name) => module == name,
            Pattern::Expression(source, compiled) => {
                let compile = || {
                    let mut builder = RegexBuilder::new(source);
                    (builder
                        .unicode(false)
                        .size_limit(MOST_PATTERN_BYTES)
                        .build())
                    .ok()
                };
                let compiled = compiled.get_or_init(compile).as_ref();
                compiled.is_some_and(|expression| expression.is_match(module.as_bytes()))
            }
        };
        !self.is_selective && !self.skipped.iter().any(matches)
    }
}

impl Pattern {
    /// Lists hold names, parts of names, globs, and regular expressions after `re:`. compressed-tensors
    /// takes only the first and the last.
    fn parse(entry: &str, scheme: &str) -> Self {
        let expression = match entry.strip_prefix("re:") {
            Some(expression) => format!("^(?:{expression})"),
            None if scheme == "compressed-tensors" => return Self::Whole(entry.to_owned()),
            None if entry.contains('*') => regex::escape(entry).replace(r"\*", ".*"),
            None => return Self::Part(entry.to_owned()),
        };
        Self::Expression(expression, OnceLock::new())
    }
}

pub fn is_float(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::BF16 | Dtype::F16 | Dtype::F32 | Dtype::F64)
}

pub fn is_packed(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::U8 | Dtype::I32 | Dtype::U32)
}

/// Whether a tensor is a scale, a zero point or the like, or the packed weight itself.
pub fn is_companion(tensor: &str) -> bool {
    let last = tensor.rsplit('.').next().unwrap_or(tensor);
    let is_statistic = ["scale", "zero", "absmax", "quant_", "g_idx", "SCB"]
        .iter()
        .any(|w| last.contains(w));
    is_statistic
        || last.starts_with("weight_")
        || PACKED.contains(&last)
        || tensor.contains(".weight.")
}

impl Tensors {
    /// What stands for the weight called `name` once it is packed.
    pub fn packed(&self, name: &str) -> Option<&TensorInfo> {
        let module = name.strip_suffix("weight")?;
        PACKED
            .iter()
            .find_map(|packed| self.get(&format!("{module}{packed}")))
    }

    /// Whether the module of the weight called `name` has anything to scale it by.
    pub fn has_scale(&self, name: &str) -> bool {
        let module = name.strip_suffix("weight").unwrap_or(name);
        let scales = |other: &str| {
            ["scale", "absmax", "SCB"]
                .iter()
                .any(|w| other[module.len()..].contains(w))
        };
        self.with_prefix(module).any(|(other, _)| scales(other))
    }
}
