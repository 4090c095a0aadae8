//! The engine can read each side's files, and its config class takes the config as it was meant.

use serde_json::{Number, Value};

use super::rope;
use super::side_config::Config;
use crate::checkpoint::{ConfigClass, D2T, Section};
use crate::engine::Case;
use crate::finding::{Code, Side};
use crate::pair::Reference;

/// transformers looks the name up in torch.
const DTYPES: [&str; 11] = [
    "bfloat16",
    "float16",
    "float32",
    "float64",
    "half",
    "float",
    "double",
    "float8_e4m3fn",
    "float8_e5m2",
    "int8",
    "uint8",
];
/// torch takes no `4096.0` for these, whatever transformers does.
const SIZE_ENDINGS: [&str; 4] = ["_size", "_heads", "_layers", "_dim"];

pub fn check(case: &mut Case) {
    for (files, model) in case.sides() {
        let Some(root) = &files.config else { continue };
        let has_its_own_class = root.get("speculators_config").is_some()
            || (case.flags.has("--trust-remote-code")
                && root
                    .section("auto_map")
                    .is_some_and(|map| map.get("AutoConfig").is_some()));
        let class = ConfigClass::of(&model.family).filter(|_| !has_its_own_class);
        let mut config = Config {
            case,
            files,
            model,
            class,
        };
        if !has_its_own_class {
            config.model_type(root);
        }
        config.architectures(root);
        config.dtype(root);
        config.types();
        config.counts();
        config.defaults();
        config.activation();
        rope::check(&mut config);
    }
}

fn dtype_meant_by(name: &str) -> Option<&'static str> {
    let name = name.trim_start_matches("torch.").to_lowercase();
    let short = [
        ("bf16", "bfloat16"),
        ("fp16", "float16"),
        ("fp32", "float32"),
    ];
    short
        .into_iter()
        .find_map(|(short, full)| [short, full].contains(&&*name).then_some(full))
}

/// An int as a float, and a whole float as an int.
fn as_the_other_type(number: &Number) -> Option<Value> {
    let value = number.as_f64().filter(|value| value.fract() == 0.0)?;
    Some(if number.is_f64() {
        (value as i64).into()
    } else {
        value.into()
    })
}

impl Config<'_, '_> {
    fn model_type(&mut self, root: &Section) {
        let pair = self.case.models.pair;
        let name = match (self.files.side, &pair.draft) {
            (Side::Draft, Some(draft)) => draft,
            _ => &pair.target,
        };
        // transformers 4 looks for a family in the model's name.
        let is_in_the_name = match name {
            Reference::Hub { repo, .. } => repo.to_string().contains(&self.model.family),
            Reference::Folder { name, .. } => name.contains(&self.model.family),
        };
        let is_guessed = is_in_the_name
            && !self.model.family.is_empty()
            && !self.case.release.checks_config_types();
        if root.text("model_type").is_none() && !is_guessed {
            let help = "set it to the family whose layers the model has, such as `llama`";
            let model = self.model;
            // A head's tensors have been held to Llama's layer.
            let fix = (model.is_head() && model.sizes.is_root() && self.case.weights_fit)
                .then(|| root.set("model_type", &*model.family));
            self.refuses(
                (root, "model_type"),
                "it has no `model_type`".to_owned(),
                help,
            )
            .fixed_by(fix);
        }
    }

    /// A head's class has a rule of its own.
    fn architectures(&mut self, root: &Section) {
        let is_needed =
            self.case.release.tables.configs.needs_architectures && !self.model.is_head();
        if is_needed && self.files.architecture().is_none() {
            let why = "it has no list of `architectures`".to_owned();
            self.refuses(
                (root, "architectures"),
                why,
                "list the model's class there, as in [\"LlamaForCausalLM\"]",
            );
        }
    }

    fn dtype(&mut self, root: &Section) {
        let sizes = &self.model.sizes;
        let is_parsed = !sizes.is_root() && self.class.is_some();
        for section in [Some(root), is_parsed.then_some(sizes)]
            .into_iter()
            .flatten()
        {
            let mut keys = ["dtype", "torch_dtype"].into_iter();
            if let Some((key, name)) = keys.find_map(|key| Some((key, section.text(key)?)))
                && !DTYPES.contains(&name)
            {
                let why = format!("`{key}` is `{name:.40}`, which is no name of a torch dtype");
                let fix = dtype_meant_by(name).map(|meant| section.set(key, meant));
                self.refuses(
                    (section, key),
                    why,
                    "set it to bfloat16, float16 or float32, written in full",
                )
                .fixed_by(fix);
            }
        }
    }

    fn types(&mut self) {
        let sizes = &self.model.sizes;
        let is_strict = self.case.release.checks_config_types();
        for key in self
            .class
            .iter()
            .flat_map(|class| class.keys())
            .collect::<Vec<_>>()
        {
            let Some(value) = sizes.raw(key.name).filter(|value| !key.takes(value)) else {
                continue;
            };
            let is_a_size =
                value.is_f64() && SIZE_ENDINGS.iter().any(|end| key.name.ends_with(end));
            if is_strict || is_a_size {
                let types = key.types.replace('|', " or ");
                let why = format!(
                    "`{}` is {:.40}, and its type must be {types}",
                    key.name,
                    value.to_string()
                );
                let help = match value {
                    Value::Null => "remove the key, or give it a value",
                    Value::Number(_) => "write an int with no decimal point, and a float with one",
                    _ => "give it a value of that type",
                };
                let fix = match value {
                    Value::Null => Some(sizes.unset(key.name)),
                    Value::Number(number) => as_the_other_type(number)
                        .filter(|other| key.takes(other))
                        .map(|other| sizes.set(key.name, other)),
                    _ => None,
                };
                self.refuses((sizes, key.name), why, help).fixed_by(fix);
            }
        }
    }

    fn counts(&mut self) {
        let model = self.model;
        let sizes = &self.model.sizes;
        if self.class.is_none() || !self.case.release.checks_config_types() {
            return;
        }
        let kinds = sizes.get("layer_types").and_then(Value::as_array);
        if let Some(kinds) =
            kinds.filter(|kinds| kinds.len() != model.layers && model.audited_spec().is_some())
        {
            let listed = kinds.len();
            let only = kinds
                .first()
                .filter(|first| kinds.iter().all(|kind| kind == *first));
            let fix = only.map(|kind| sizes.set("layer_types", vec![kind.clone(); model.layers]));
            let why = format!(
                "`layer_types` has {listed} entries, and `num_hidden_layers` is {}",
                model.layers
            );
            self.refuses(
                (sizes, "layer_types"),
                why,
                "keep one entry for each of the model's own layers",
            )
            .fixed_by(fix);
        }
        let heads = model.heads().map_or(1, |heads| heads.queries);
        if model.family == "llama" && !model.hidden.is_multiple_of(heads) {
            let why = format!(
                "{heads} attention heads do not divide a `hidden_size` of {}",
                model.hidden
            );
            let help =
                "use a `model_type` that allows it, such as `mistral` with a null `sliding_window`";
            self.refuses((sizes, "num_attention_heads"), why, help);
        }
    }

    /// For an absent size, some classes have a fixed number where Llama's derives one.
    fn defaults(&mut self) {
        let model = self.model;
        let sizes = &self.model.sizes;
        let fixed = |key: &str| {
            let default = self.class.and(ConfigClass::default(&model.family, key));
            default
                .filter(|_| sizes.raw(key).is_none())
                .map(|size| size as usize)
        };
        let faults = self.stored_sizes().into_iter().filter_map(|(key, stored)| {
            Some((
                key,
                stored?,
                fixed(key).filter(|default| Some(*default) != stored)?,
            ))
        });
        for (key, stored, default) in faults.collect::<Vec<_>>() {
            let what = format!(
                "takes an absent `{key}` for {default}, the default of `model_type` {}, and the {}'s \
                 weights have {stored}",
                model.family, self.files.side
            );
            self.fault(
                Code::EngineConfig,
                (sizes, key),
                what,
                format!("set `{key}` to {stored}"),
            )
            .fixed_by([sizes.set(key, stored)]);
        }
    }

    /// The sizes that a config may leave out, as the weights have them.
    fn stored_sizes(&self) -> [(&'static str, Option<usize>); 4] {
        let model = self.model;
        let sizes = &self.model.sizes;
        let axis = |name: &str, axis: usize| {
            let name = model.names.in_layer(0, &format!("self_attn.{name}.weight"));
            let info = self.files.tensors.as_ref()?.get(&name)?;
            info.shape
                .get(axis)
                .copied()
                .filter(|_| info.dtype.is_float())
        };
        let per = |all: Option<usize>, each: Option<usize>| all?.checked_div(each?);
        let (head_dim, kv_heads) = match model.heads() {
            _ if sizes.get("kv_lora_rank").is_some() => (None, None),
            Some(heads) => (Some(heads.size), Some(heads.keys)),
            None => {
                let head_dim = per(axis("o_proj", 1), sizes.index("num_attention_heads"));
                (head_dim, per(axis("k_proj", 0), head_dim))
            }
        };
        [
            ("head_dim", head_dim),
            ("num_key_value_heads", kv_heads),
            ("hidden_size", Some(model.hidden)),
            ("vocab_size", self.needed_vocab()),
        ]
    }

    /// A head that maps its ids and borrows its embedding only needs there to be enough of them.
    fn needed_vocab(&self) -> Option<usize> {
        let model = self.model;
        let ships = |name: &str| self.case.models.draft_ships(name);
        let default = ConfigClass::default(&model.family, "vocab_size");
        let is_enough = model.eagle3().is_some()
            && ships(D2T)
            && !ships(&model.names.embedding())
            && default.is_some_and(|size| size as usize >= model.vocab);
        (!is_enough).then_some(model.vocab)
    }

    fn activation(&mut self) {
        let sizes = &self.model.sizes;
        if let Some(name) = sizes
            .text("hidden_act")
            .filter(|name| *name != "silu" && self.model.audited_spec().is_some())
        {
            let why = format!(
                "`hidden_act` is `{name:.40}`, and it builds these layers only with `silu`"
            );
            let help =
                "set it to `silu` if the model was trained with that; else no release runs it";
            self.refuses((sizes, "hidden_act"), why, help);
        }
    }
}
