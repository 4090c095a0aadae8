//! What a checkpoint says of its quantisation, and how to recognise the tensors of a scheme that
//! has no format.

use serde_json::Value;

use super::dtype::{Dtype, Precision};
use super::format::{self, Packing, Packings, is_for_activations};
use super::json::Section;
use super::scheme::{self, Scheme};
use super::skip_list::ModuleList;
use super::tensors::Tensors;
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
/// What a module's weight is called once it is packed into integers.
pub(super) const PACKED: [&str; 2] = ["qweight", "weight_packed"];

#[derive(Clone, Debug)]
pub struct Quantisation {
    /// Such as `fp8`, `awq` or `compressed-tensors`.
    pub scheme: String,
    /// The modules to leave in floating point. Absent for a scheme that we do not know.
    pub skipped: Option<ModuleList>,
    /// The only modules to quantise, where it names them.
    pub selected: Option<ModuleList>,
    /// A format of its scheme that we do not know, which leaves the whole scheme unknown.
    pub unknown_format: Option<String>,
    pub(super) has_too_many_patterns: bool,
    packings: Packings,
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
        let (section, unnamed) = in_config.map(|section| (section, "modelopt")).or(beside)?;
        let section = section.section("quantization").unwrap_or(section);
        let scheme = match section.text("quant_method").unwrap_or(unnamed) {
            method if method.starts_with("modelopt") => "modelopt".to_owned(),
            method => method.to_lowercase(),
        };
        let known = scheme::named(&scheme);
        let unknown_format = known.and_then(|known| {
            let mut entries = section
                .keys()
                .filter_map(|key| Some((key, section.get(key)?)));
            entries.find_map(|(key, value)| unknown_format(known, key, value))
        });
        let known = known.filter(|_| unknown_format.is_none());
        let skipped = known.map(|known| ModuleList::skipped(known, &section));
        let selected = known.and_then(|known| ModuleList::selected(known, &section));
        let patterns = skipped.iter().chain(&selected).map(ModuleList::patterns);
        let has_too_many_patterns = !PATTERNS.allows(patterns.sum::<usize>());
        Some(Self {
            packings: format::packings(&scheme, &section),
            has_too_many_patterns,
            skipped: skipped.filter(|_| !has_too_many_patterns),
            selected,
            unknown_format,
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
            skipped: None,
            selected: None,
            unknown_format: None,
            has_too_many_patterns: false,
            packings: Err(String::new()),
            section: None,
        }
    }

    pub fn known(&self) -> Option<&'static Scheme> {
        scheme::named(&self.scheme).filter(|_| self.unknown_format.is_none())
    }

    pub fn has_known_tensors(&self) -> bool {
        self.known().is_some_and(|scheme| scheme.has_known_tensors)
    }

    /// Whether ModelOpt's `quant_algo` holds this word, such as `FP4` or `MIXED`.
    pub fn has_algorithm(&self, word: &str) -> bool {
        let name = self.settings().and_then(|own| own.text("quant_algo"));
        self.scheme == "modelopt" && name.is_some_and(|name| name.to_uppercase().contains(word))
    }

    /// Whether it says that no weight is quantised, as one for the KV cache alone does.
    pub fn spares_every_weight(&self) -> bool {
        let has = |key| self.settings().is_some_and(|own| own.raw(key).is_some());
        let keys = [
            "quant_algo",
            "config_groups",
            "kv_cache_scheme",
            "kv_cache_quant_algo",
        ];
        !self.is_for_weights() && keys.into_iter().any(has)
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

    /// Empty unless a format accounts for all that it does to the weights.
    pub fn packings(&self) -> &[Packing] {
        self.packings.as_deref().unwrap_or_default()
    }

    pub fn is_fp8(&self) -> bool {
        let is_fp8 = |own: &Packing| own.precision == Precision::E4m3;
        !self.packings().is_empty() && self.packings().iter().all(is_fp8)
    }

    /// What keeps the model from being run, if anything. It follows "the model has".
    pub fn obstacle(&self) -> Option<String> {
        let detail = match self.packings.as_ref().err()? {
            detail if detail.is_empty() => String::new(),
            detail => format!(", {detail:.40}"),
        };
        Some(format!("quantised weights ({:.40}{detail})", self.scheme))
    }

    /// Points at the list under `key`, or else at the scheme.
    pub fn label(&self, key: Option<&str>) -> Option<Label> {
        let section = self.section.as_ref()?;
        key.and_then(|key| section.label(key, "these stay unquantised"))
            .or_else(|| section.label("quant_method", "the scheme"))
    }
}

/// The first format that we do not know in the `value` of a `key`.
fn unknown_format(scheme: &Scheme, key: &str, value: &Value) -> Option<String> {
    let (format_key, known) = scheme.formats?;
    match value {
        Value::String(name) if key == format_key => {
            let is_known = known.split(' ').any(|own| own.eq_ignore_ascii_case(name));
            (!is_known).then(|| name.clone())
        }
        Value::Object(map) => map.iter().find_map(|(k, v)| unknown_format(scheme, k, v)),
        Value::Array(items) => items.iter().find_map(|v| unknown_format(scheme, key, v)),
        _ => None,
    }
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
        || last.ends_with("_blocks")
        || tensor.contains(".weight.")
}

impl Tensors {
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
