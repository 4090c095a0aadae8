//! The form in which a release builds a module, and whether the stored one fits it.

use super::place::{Place, fused};
use super::row::{Does, Forms, Fusing, Row};
use super::subject::{Class, Subject};
use crate::checkpoint::Tensors;
use crate::checkpoint::modules::{Form, Module};
use crate::checkpoint::quantisation::Quantisation;
use crate::checkpoint::scheme::Covers;
use crate::checkpoint::skip_list::{ModuleList, Plain};

/// Engines rename a multimodal model's modules, and its list may have any of these spellings.
const ROOTS: &[&str] = &[
    "model.layers.{layer}.{name}",
    "model.language_model.layers.{layer}.{name}",
    "language_model.model.layers.{layer}.{name}",
];
/// The linear layers that lie outside a draft's decoder layers.
const LINEAR: [&str; 8] = [
    "fc",
    "eh_proj",
    "e_proj",
    "h_proj",
    "input_proj",
    "pre_projection",
    "post_projection",
    "lm_head",
];
/// Too small for a block, so no exporter quantises them, and engines differ.
const SMALL: [&str; 4] = ["in_proj_a", "in_proj_b", "in_proj_ba", "weights_proj"];

/// Why a module is not built as it is stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Misfit {
    /// In floating point, and no list spares it.
    NotSkipped,
    /// In floating point, and its class takes no exception.
    AlwaysQuantised,
    /// In floating point, and we do not know what its scheme covers.
    UnknownScheme,
    /// Quantised, and on the skip list.
    Skipped,
    /// Quantised, and not among the modules that the scheme is for.
    NotSelected,
    AlwaysFloat,
    ReadRaw,
    /// In FP8, under a scheme that packs.
    OtherForm,
    NoInputScale,
    /// The skip list has some parts of a fused module, and not all.
    PartlySkipped,
    NoTarget,
}

pub struct Fault {
    pub misfit: Misfit,
    /// The row that brings it about, or else the one that names the module.
    pub row: Option<&'static Row>,
    /// What the engine calls the module, if a list that goes by the files would miss it.
    pub known_as: Option<String>,
    pub is_sure: bool,
}

/// What the rows say of one module.
struct Treatment {
    form: Option<&'static Row>,
    naming: Option<&'static Row>,
    raw: Option<&'static Row>,
    names: Vec<String>,
    /// Absent for a module that is fused with no other.
    fusing: Option<Fusing>,
    is_linear: bool,
    needs_a_target: bool,
    reads_the_selection: bool,
    is_sure: bool,
}

/// One quantised model, as one release reads its settings.
pub struct Builder<'a> {
    pub subject: Subject<'a>,
    pub quantisation: &'a Quantisation,
    pub tensors: &'a Tensors,
    pub skipped: ModuleList,
    covers: Covers,
    rows: Vec<&'static Row>,
}

impl<'a> Builder<'a> {
    pub fn new(forms: &Forms, subject: Subject<'a>) -> Option<Self> {
        let quantisation = subject.quantisation?;
        let mut skipped = quantisation.skipped.clone()?;
        (forms.reads)(&subject, &mut skipped);
        if subject.class() == Class::Whole {
            // Only what holds however a release matches a whole model's names is a fault.
            skipped.matching.plain = Plain::Substring;
        }
        Some(Self {
            subject,
            quantisation,
            tensors: subject.files.tensors.as_ref()?,
            skipped,
            covers: quantisation.known()?.covers,
            rows: forms.rows_for(&subject),
        })
    }

    pub fn fault(&self, module: &Module) -> Option<Fault> {
        let treatment = self.treatment(module);
        let is_float = module.form == Form::Float;
        let form = treatment.form.map_or(Does::AsListed, |row| row.does);
        let (misfit, row) = match form {
            Does::Float if is_float => return None,
            Does::Float => (Misfit::AlwaysFloat, treatment.form),
            _ if !is_float && treatment.raw.is_some() => (Misfit::ReadRaw, treatment.raw),
            Does::Quantised if is_float => (Misfit::AlwaysQuantised, treatment.form),
            Does::AsListed if treatment.is_linear => {
                (self.as_listed(module, &treatment)?, treatment.naming)
            }
            _ => return None,
        };
        let name = &treatment.names[0];
        let is_renamed = self.subject.class() != Class::Whole
            && (name != module.name || treatment.fusing == Some(Fusing::WholeName));
        let whole = treatment.fusing.and(fused(name));
        let name = whole.map_or(name.clone(), |(whole, _)| whole);
        Some(Fault {
            misfit,
            row,
            known_as: is_renamed.then_some(name),
            is_sure: treatment.is_sure && misfit != Misfit::UnknownScheme,
        })
    }

    fn treatment(&self, module: &Module) -> Treatment {
        let place = Place::of(&self.subject, module);
        let mut templates = match self.subject.class() {
            Class::Whole => ROOTS,
            _ => &["{stored}"],
        };
        let is_stored = |part: &String| self.tensors.module(&format!("{part}.weight")).is_some();
        let is_fused = module.part() != "experts"
            && fused(module.name).is_some_and(|(_, parts)| parts.iter().all(is_stored));
        let mut treatment = Treatment {
            form: None,
            naming: None,
            raw: None,
            names: Vec::new(),
            fusing: is_fused.then_some(Fusing::Either),
            is_linear: is_linear(module.part(), place.layer.is_some()),
            needs_a_target: false,
            reads_the_selection: true,
            is_sure: true,
        };
        let rows = self.rows.iter().copied();
        for row in rows.filter(|row| row.covers(module, place.layer.is_some())) {
            match row.does {
                Does::Float | Does::AsListed | Does::AsStored | Does::Quantised => {
                    treatment.form = Some(row);
                }
                Does::Names(names) => (templates, treatment.naming) = (names, Some(row)),
                Does::Fuses(fusing) => treatment.fusing = is_fused.then_some(fusing),
                Does::NeedsATarget => treatment.needs_a_target = true,
                Does::IgnoresTargets => treatment.reads_the_selection = false,
                Does::ReadsRaw => treatment.raw = Some(row),
                Does::Unsure => treatment.is_sure = false,
                Does::BorrowsRaw => {}
            }
        }
        treatment.names = templates.iter().map(|name| place.spelt(name)).collect();
        treatment
    }

    fn as_listed(&self, module: &Module, treatment: &Treatment) -> Option<Misfit> {
        let is_float = module.form == Form::Float;
        match self.covers {
            Covers::Unknown => return is_float.then_some(Misfit::UnknownScheme),
            Covers::Experts if module.part() != "experts" => {
                return (!is_float).then_some(Misfit::NotSelected);
            }
            Covers::Experts | Covers::Linear => {}
        }
        let is_whole = self.subject.class() == Class::Whole;
        if is_whole && !is_float {
            let is_skipped = self.skipped.surely_names(module.name);
            return (is_skipped.then_some(Misfit::Skipped)).or_else(|| self.other_form(module));
        }
        let skipped = listing(&self.skipped, treatment);
        let selection = self.quantisation.selected.as_ref();
        let selection = selection.filter(|_| treatment.reads_the_selection);
        let is_selected = selection.is_none_or(|list| listing(list, treatment) != Some(false));
        match (skipped, is_selected, is_float) {
            (None, ..) => (!is_whole).then_some(Misfit::PartlySkipped),
            (Some(true), _, true) => None,
            (Some(true), _, false) => Some(Misfit::Skipped),
            (_, false, _) if treatment.needs_a_target && !is_whole => Some(Misfit::NoTarget),
            (_, false, true) => None,
            (_, false, false) => Some(Misfit::NotSelected),
            (_, true, true) => Some(Misfit::NotSkipped),
            (_, true, false) => self.other_form(module),
        }
    }

    /// For a module that is both stored and built quantised.
    fn other_form(&self, module: &Module) -> Option<Misfit> {
        if module.form != Form::Fp8 {
            return None;
        }
        if self.subject.has(&["awq", "gptq"]) || self.subject.has_algorithm("FP4") {
            return Some(Misfit::OtherForm);
        }
        let is_static = self.quantisation.settings()?.text("activation_scheme") == Some("static");
        let has = |scale| (self.tensors.get(&format!("{}.{scale}", module.name))).is_some();
        (is_static && !has("input_scale") && !has("activation_scale"))
            .then_some(Misfit::NoInputScale)
    }
}

fn is_linear(part: &str, is_in_a_layer: bool) -> bool {
    let is_a_projection = part.contains("_proj") && !SMALL.contains(&part);
    LINEAR.contains(&part)
        || (is_in_a_layer && (is_a_projection || ["experts", "wq_b"].contains(&part)))
}

/// Whether a list names the module. Absent if it names only some of the parts that are fused.
fn listing(list: &ModuleList, treatment: &Treatment) -> Option<bool> {
    let under = |name: &String| {
        let Some((fusing, (whole, parts))) = treatment.fusing.zip(fused(name)) else {
            return Some(list.names(name));
        };
        let is_named_whole = fusing != Fusing::Parts && list.names(&whole);
        if is_named_whole || fusing == Fusing::WholeName {
            return Some(is_named_whole);
        }
        let named = parts.iter().filter(|part| list.names(part)).count();
        (named == 0 || named == parts.len()).then_some(named > 0)
    };
    let answers = Vec::from_iter(treatment.names.iter().map(under));
    let is_named = answers.contains(&Some(true));
    (is_named || !answers.contains(&None)).then_some(is_named)
}
