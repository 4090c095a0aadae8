//! From a config and a list of tensors to a `Model`.

use std::sync::LazyLock;

use regex::Regex;

use super::classify::{self, Class};
use super::files::{Dialect, Files, sizes_in, unknown_layout};
use super::mobilint::is_bundle;
use super::mtp;
use crate::checkpoint::assistant::Assistant;
use crate::checkpoint::block::Dflash;
use crate::checkpoint::family::parts::{Config, ConfigClass, foreign_keys, unknown_keys};
use crate::checkpoint::family::{self, Depth, Family, Runs};
use crate::checkpoint::layout;
use crate::checkpoint::model::{Familiarity, Kind, Model};
use crate::checkpoint::spec::axis;
use crate::checkpoint::tensors::Tensors;
use crate::checkpoint::token_map::T2D;
use crate::finding::{Finding, Fix, Side};
use crate::support::limits::{LARGEST_COUNT, LAYERS};

/// What DistributedDataParallel and `torch.compile` put before every name.
const WRAPPERS: [&str; 2] = ["module.", "_orig_mod."];

static DRAFT_CLASS: LazyLock<Regex> = LazyLock::new(|| {
    let plain = "(Eagle3?)?(Llama|Qwen2|Qwen3|Mistral|DeepseekV[23])ForCausalLM(Eagle3?)?";
    Regex::new(&format!(
        "^({plain}|Eagle3Speculator|(Eagle3|PEagle)DraftModel|PEagleSpeculator)$"
    ))
    .expect("the pattern is a constant")
});

/// `class` is given where the caller has already picked the tensors for it.
pub fn describe(files: Files, class: Option<Class>) -> Result<Model, Finding> {
    let dialect = Dialect {
        files,
        sizes: sizes_in(files.config),
        names: classify::names(files.tensors),
    };
    let class = class.unwrap_or_else(|| match files.tensors {
        _ if is_bundle(files.config) => Class::Compiled,
        Some(tensors) => classify::classify(files.config, tensors, &dialect.names),
        None => Class::Language,
    });
    let unknown =
        |reason: &str| -> Result<Model, Finding> { Err(unknown_layout(files.side, reason)) };
    let is_a_classifier = files
        .architecture
        .is_some_and(|name| name.ends_with("Classification"));
    let mut model = match class {
        Class::Foreign(what) => unknown(&format!("it looks like {what}")),
        Class::Unknown if files.side == Side::Draft => {
            unknown("its tensors are those of no draft that we know")
                .map_err(|finding| finding.fixed_by(files.tensors.and_then(unwrapped)))
        }
        Class::Language if is_a_classifier => unknown("it is a classifier, and writes no text"),
        Class::Unknown => dialect.outline(Class::Language),
        class => dialect.outline(class),
    }?;
    dialect.fill_in(&mut model)?;
    Ok(model)
}

/// For tensors that were saved from inside a trainer's wrapper.
fn unwrapped(tensors: &Tensors) -> Option<Fix> {
    let is_on_all = |prefix: &&str| tensors.by_name.keys().all(|name| name.starts_with(prefix));
    let prefix = WRAPPERS.into_iter().find(is_on_all)?;
    Some(Fix::rename_tensors(prefix, ""))
}

impl Dialect<'_> {
    /// All that can be said without knowing what is inside a layer.
    fn outline(&self, class: Class) -> Result<Model, Finding> {
        let sizes = &self.sizes;
        let is_language = matches!(class, Class::Language);
        let stated = sizes
            .text("model_type")
            .or(self.files.config.text("model_type"));
        let model_type = stated.unwrap_or(if is_language { "" } else { "llama" });
        let familiarity = self.familiarity(&class, model_type);
        let is_sized = ["hidden_size", "num_hidden_layers"].map(|key| sizes.get(key).is_some());
        if familiarity == Familiarity::Unknown && is_sized.contains(&false) {
            let reason = format!("its `model_type` is {}", stated.unwrap_or("absent"));
            let finding = unknown_layout(self.files.side, &reason);
            return Err(finding.at(sizes.label("model_type", "not known")));
        }

        // A multimodal model's config leaves out whatever equals its class's default.
        let is_multimodal = is_language && !sizes.is_root();
        let embedding = self
            .files
            .tensors
            .and_then(|t| t.get(&self.names.embedding()));
        let stored = |axis: usize| {
            embedding?
                .shape
                .get(axis)
                .copied()
                .filter(|size| (1..=LARGEST_COUNT).contains(size))
        };
        let hidden = self.size("hidden_size", stored(1).filter(|_| is_multimodal))?;
        let counted = family::of(model_type).and_then(|family| (family.layers)(sizes));
        let layers = match counted {
            Some(layers) => layers,
            None => self.size(
                "num_hidden_layers",
                self.stored_layers().filter(|_| is_multimodal),
            )?,
        };
        // A block draft may have no tensor that shows it.
        let usual = ConfigClass::default(model_type, "vocab_size").map(|size| size as usize);
        let usual = usual.filter(|_| matches!(class, Class::Dflash));
        // An EAGLE3 head that borrows its embedding has no use for ids past those of its `t2d`.
        let mapped = (self.files.tensors)
            .filter(|_| matches!(class, Class::Eagle3) && embedding.is_none())
            .and_then(|tensors| tensors.get(T2D)?.shape.first().copied())
            .filter(|size| (1..=LARGEST_COUNT).contains(size));
        let vocab = self.size("vocab_size", stored(0).or(usual).or(mapped))?;
        let vocab = mapped.map_or(vocab, |size| size.min(vocab));
        if !LAYERS.allows(layers) {
            let fault = format!("is {layers}, over the limit of {LAYERS}");
            return Err(sizes.bad_value(
                "num_hidden_layers",
                &fault,
                "the number of layers in the weights",
            ));
        }

        let kind = match class {
            Class::Eagle => Kind::Eagle(self.eagle()?),
            Class::Eagle3 => Kind::Eagle3(self.eagle3(hidden, layers, vocab)?),
            Class::Dflash => Kind::Dflash(self.dflash(hidden, layers, vocab)?),
            Class::Mtp(mtp) => Kind::Mtp(mtp),
            Class::Assistant => Kind::Assistant(self.assistant(layers, vocab)?),
            Class::Compiled => Kind::Compiled(self.bundle(vocab)?),
            _ => Kind::Language,
        };
        let mut tied = [
            sizes.flag("tie_word_embeddings")?,
            self.files.config.flag("tie_word_embeddings")?,
        ];
        if let Kind::Assistant(_) = kind {
            tied = [tied[1], Some(true)];
        } else if self.is_its_familys_own_wrapper(model_type) {
            tied.reverse();
        }
        let ties_by_default =
            is_language && family::of(model_type).is_some_and(|own| own.ties_by_default);
        Ok(Model {
            family: model_type.to_owned(),
            hidden,
            layers,
            vocab,
            max_positions: sizes.count("max_position_embeddings")?,
            tied: tied[0].or(tied[1]).unwrap_or(ties_by_default),
            quantised: self.files.quantisation.is_some(),
            familiarity,
            spec: None,
            is_audited_by_tensor: false,
            unsupported: Vec::new(),
            unknown_switches: self.unknown_switches(&kind),
            kind,
            names: self.names.clone(),
            sizes: sizes.clone(),
        })
    }

    /// Adds what the family knows of the layers, and what the runtime could not run.
    fn fill_in(&self, model: &mut Model) -> Result<(), Finding> {
        let is_known = model.familiarity != Familiarity::Unknown;
        let layers_of = if model.has_its_familys_layers() {
            &*model.family
        } else {
            "qwen3"
        };
        let family = family::of(layers_of)
            .filter(|_| is_known)
            .unwrap_or(&Family::OUTLINED);
        let config = Config {
            sizes: &self.sizes,
            model_type: &model.family,
            hidden: axis(model.hidden, &["hidden_size"]),
            layers: model.layers,
            tensors: self.files.tensors,
            has_zero_centred_norms: family.has_zero_centred_norms
                || model.dflash().is_some_and(Dflash::has_zero_centred_norms),
            epsilon_key: family.epsilon_key,
            defaults: family.defaults,
            unsupported: Default::default(),
        };
        let of_the_family = match family.runs {
            Runs::Never => Some(format!("`model_type` {}", model.family)),
            Runs::UnlessAKeyIsForeign => None,
            // A head's keys are its trainer's, and `unknown_switches` has judged them.
            Runs::IfEveryKeyIsKnown(_)
                if matches!(model.kind, Kind::Eagle(_) | Kind::Eagle3(_)) =>
            {
                None
            }
            Runs::IfEveryKeyIsKnown(own) => unknown_keys(&self.sizes, own),
        };
        // A block draft's layout reads those keys in its own way.
        let mut foreign = foreign_keys(&self.sizes, family.runs.own_keys())?;
        foreign.retain(|_| model.dflash().is_none());
        for what in of_the_family.into_iter().chain(foreign) {
            config.cannot_run(what);
        }
        // Engines differ on which of several they run at each step.
        if let (Kind::Mtp(_), (_, modules @ 2..)) = (&model.kind, mtp::promised(model)) {
            config.cannot_run(format!("{modules} MTP layers"));
        }
        // It has MiMo's names, and its projection reads the embedding first.
        if self.files.config.text("speculators_model_type") == Some("mtp") {
            config.cannot_run("an MTP layer in the speculators format");
        }
        if let Some(obstacle) = self.files.quantisation.and_then(|own| own.obstacle()) {
            config.cannot_run(obstacle);
        }

        let is_multimodal = !model.is_head() && !self.sizes.is_root();
        if is_multimodal && !self.is_its_familys_own_wrapper(&model.family) {
            config.cannot_run("a multimodal layout");
        }
        let is_audited_by_tensor = model.is_head()
            || match family.audit {
                Depth::Outline => false,
                Depth::UnquantisedTensors => !is_multimodal && !model.quantised,
                Depth::Tensors => !is_multimodal,
            };
        if is_audited_by_tensor || config.unsupported.borrow().is_empty() {
            match layout::describe(model, family, &config) {
                Ok(spec) => model.spec = spec,
                Err(finding) if is_audited_by_tensor => return Err(finding),
                Err(finding) => {
                    config.cannot_run(format!("a config that cannot be used: {}", finding.message))
                }
            }
        }
        model.is_audited_by_tensor = is_audited_by_tensor;
        model.unsupported = config.unsupported.into_inner();
        Ok(())
    }

    /// Whether a multimodal model is of its text model's family, which then says how it is run.
    fn is_its_familys_own_wrapper(&self, model_type: &str) -> bool {
        let family = family::of(model_type).filter(|family| !matches!(family.runs, Runs::Never));
        let outer = self.files.config.text("model_type");
        family.zip(outer).is_some_and(|(family, outer)| {
            family::stem(outer) == family::stem(model_type) || family.wrappers.contains(&outer)
        })
    }

    fn familiarity(&self, class: &Class, model_type: &str) -> Familiarity {
        match (class, family::of(model_type)) {
            (Class::Assistant, _) if Assistant::is_of_its_family(model_type) => Familiarity::Known,
            (Class::Compiled, _) | (Class::Language, Some(_)) => Familiarity::Known,
            (Class::Mtp(_), Some(family)) if family.mtp.is_some() => Familiarity::Known,
            (Class::Dflash, Some(_)) => self.block_familiarity(),
            (Class::Eagle | Class::Eagle3, Some(family)) if family.makes_heads => {
                let is_ours = self
                    .files
                    .architecture
                    .is_none_or(|name| DRAFT_CLASS.is_match(name));
                match self.files.config.text("speculators_model_type") {
                    None | Some("eagle3" | "peagle") if is_ours => Familiarity::Known,
                    None | Some("eagle" | "eagle3" | "peagle") => Familiarity::OtherClass,
                    Some(_) => Familiarity::Unknown,
                }
            }
            _ => Familiarity::Unknown,
        }
    }

    fn size(&self, key: &str, stored: Option<usize>) -> Result<usize, Finding> {
        match (self.sizes.count(key)?, stored) {
            (None, Some(size)) => Ok(size),
            _ => self.sizes.required_count(key),
        }
    }
}
