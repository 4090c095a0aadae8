//! What a checkpoint says of its quantisation, and how to recognise the tensors of a scheme that
//! has no format.

use serde_json::Value;

use super::dtype::Dtype;
use super::json::Section;
use super::skip_entry::{Entry, Patterns};
use super::tensors::{TensorInfo, Tensors};
use crate::finding::{Fix, Label};
use crate::support::limits::PATTERNS;

/// Where ModelOpt, AutoGPTQ and AutoAWQ keep their settings, beside the config, and their schemes.
pub const SIDE_FILES: [(&str, &str); 3] = [
    ("hf_quant_config.json", "modelopt"),
    ("quantize_config.json", "gptq"),
    ("quant_config.json", "awq"),
];
/// It gives each tensor's format, in place of a `quantization_config`.
pub const MODELSLIM_FILE: &str = "quant_model_description.json";
const SKIP_KEYS: [&str; 4] = [
    "ignore",
    "exclude_modules",
    "modules_to_not_convert",
    "ignored_layers",
];
/// What a module's weight is called once it is packed into integers.
const PACKED: [&str; 2] = ["qweight", "weight_packed"];
/// How the names end of what an engine quantises activations and the KV cache by.
const FOR_ACTIVATIONS: [&str; 10] = [
    "input_scale",
    "input_scale_ub",
    "input_zero_point",
    "activation_scale",
    "output_scale",
    ".q_scale",
    ".k_scale",
    ".v_scale",
    ".kv_scale",
    ".prob_scale",
];
/// Schemes that apply to every linear module but those that they list.
const BLANKET_SCHEMES: [&str; 5] = ["fp8", "modelopt", "compressed-tensors", "awq", "gptq"];
/// The other schemes that SGLang or vLLM loads. They store their weights in more ways than we know.
const OTHER_SCHEMES: &str = "auto-round auto-round-int8 auto_awq auto_gptq awq_marlin bitsandbytes \
    blockwise_int8 deepseek_v4_fp8 experts_int8 fbgemm_fp8 gpt_oss_mxfp4 gptq_marlin humming inc \
    inkling2 minimax_m3_nvfp4 modelslim moe_wna16 mxfp4 mxfp8 mxfp_w4a8 petit_nvfp4 qoq quark \
    quark_int4fp8_moe quark_mxfp4 torchao w4afp8 w8a8_fp8 w8a8_int8";

#[derive(Clone, Debug, Default)]
pub struct Quantisation {
    /// Such as `fp8`, `awq` or `compressed-tensors`.
    pub scheme: String,
    /// Whether the scheme is ModelOpt's four-bit one.
    pub is_nvfp4: bool,
    /// Each list of modules to leave in floating point, by its key.
    lists: Vec<(&'static str, Vec<Entry>)>,
    /// GPTQ marks its own with `-:` among the keys of `dynamic`.
    pub(super) exceptions: Vec<Entry>,
    /// Whether the modules to quantise are themselves listed, so that no other one is.
    lists_its_modules: bool,
    pub(super) has_too_many_patterns: bool,
    section: Option<Section>,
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
        let list = |key: &'static str| {
            let entries = section.get(key)?.as_array()?.iter();
            Some((
                key,
                entries.filter_map(Value::as_str).map(Entry::new).collect(),
            ))
        };
        let lists: Vec<(_, Vec<Entry>)> = SKIP_KEYS.into_iter().filter_map(list).collect();
        let dynamic = section.section("dynamic");
        let exceptions: Vec<Entry> = dynamic
            .iter()
            .flat_map(Section::keys)
            .filter_map(|key| Some(Entry::new(format!("re:{}", key.strip_prefix("-:")?))))
            .collect();
        let entries = lists.iter().flat_map(|(_, list)| list).chain(&exceptions);
        let patterns = entries.filter(|entry| entry.kind() != Patterns::None);

        let groups = section.get("config_groups").and_then(Value::as_object);
        let targets = || {
            groups
                .into_iter()
                .flatten()
                .filter_map(|(_, g)| g["targets"].as_array())
        };
        let takes_every_linear = targets().flatten().any(|target| target == "Linear");
        let is_listed = |key: &&str| {
            section
                .get(key)
                .is_some_and(|v| v.is_array() || v.is_object())
        };
        Some(Self {
            has_too_many_patterns: !PATTERNS.allows(patterns.count()),
            lists_its_modules: ["quantized_layers", "modules_in_block_to_quantize"]
                .iter()
                .any(is_listed)
                || (targets().count() > 0 && !takes_every_linear),
            is_nvfp4: section
                .text("quant_algo")
                .is_some_and(|name| name.contains("FP4")),
            lists,
            exceptions,
            scheme,
            section: Some(section),
        })
    }

    /// What takes it out of the config. Absent if it lies in a file of its own.
    pub fn removal(&self) -> Option<Fix> {
        self.section.as_ref()?.removal()
    }

    pub fn modelslim() -> Self {
        Self {
            scheme: "modelslim".to_owned(),
            ..Self::default()
        }
    }

    pub fn is_blanket(&self) -> bool {
        BLANKET_SCHEMES.contains(&&*self.scheme)
    }

    pub fn is_known(&self) -> bool {
        self.is_blanket() || OTHER_SCHEMES.split(' ').any(|known| known == self.scheme)
    }

    /// Two of the schemes may be for the KV cache alone.
    pub fn is_for_weights(&self) -> bool {
        let get = |key| self.section.as_ref()?.get(key);
        let groups = get("config_groups").and_then(Value::as_object);
        let has_a_group = groups
            .into_iter()
            .flatten()
            .any(|(_, g)| !g["weights"].is_null());
        match &*self.scheme {
            "compressed-tensors" => has_a_group,
            "modelopt" => get("quant_algo").is_some(),
            _ => true,
        }
    }

    pub fn settings(&self) -> Option<&Section> {
        self.section.as_ref()
    }

    /// The key of what compressed-tensors does to weights besides quantising them, if anything.
    pub(super) fn rearrangement(&self) -> Option<&'static str> {
        let section = self.section.as_ref()?;
        let is_set = |key: &&str| {
            section
                .section(key)
                .is_some_and(|own| own.keys().next().is_some())
        };
        ["transform_config", "sparsity_config"]
            .into_iter()
            .find(is_set)
    }

    /// Whether no module is known to be quantised merely because no list spares it.
    pub(super) fn is_selective(&self) -> bool {
        self.lists_its_modules || self.has_too_many_patterns
    }

    pub(super) fn entries(&self, key: &str) -> &[Entry] {
        let list = self.lists.iter().find(|(name, _)| *name == key);
        list.map_or(&[], |(_, entries)| entries)
    }

    /// Points at the list under `key`, or else at the scheme.
    pub fn label(&self, key: Option<&str>) -> Option<Label> {
        let section = self.section.as_ref()?;
        key.and_then(|key| section.label(key, "these stay unquantised"))
            .or_else(|| section.label("quant_method", "the scheme"))
    }
}

pub fn is_packed(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::U8 | Dtype::I32 | Dtype::U32)
}

/// The runtime keeps activations and the KV cache in `f32`, and so has no use for these.
pub(super) fn is_for_activations(tensor: &str) -> bool {
    FOR_ACTIVATIONS.iter().any(|end| tensor.ends_with(end))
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
        self.with_prefix(module)
            .any(|(other, _)| scales(other) && !is_for_activations(other))
    }
}
