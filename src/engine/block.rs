//! Whether a release runs a block draft as it was trained. Each engine says what it will do.

use super::case::{Case, UNTRIED, use_a_release_in};
use super::version::Span;
use crate::checkpoint::block::{Dflash, FEATURES, Feature, Mask, Place, Stated};
use crate::finding::{Code, Fix};
use crate::support::text::join;

/// In this place, on these releases, an engine obeys these keys, which have spaces between.
pub type Honoured = (Place, Span, &'static str);

impl Case<'_> {
    pub(super) fn is_block_draft_that(&self, holds: impl FnOnce(&Dflash) -> bool) -> bool {
        self.models.draft.dflash().is_some_and(holds)
    }

    /// Reports each setting that is on, and that the release finds in none of its places.
    pub(super) fn check_block_keys(&mut self, draft: &Dflash, table: &[Honoured]) {
        for feature in FEATURES {
            let is_on = |key: &Stated| (feature.is_on)(key.value, draft.variant);
            let stated = Vec::from_iter(draft.keys.all(feature.names).filter(is_on));
            let mut spans = stated.iter().filter_map(|key| span_of(table, key));
            if let Some(first) = stated.first().filter(|_| !spans.any(|span| self.has(span))) {
                self.report_unread(draft, table, feature, first);
            }
        }
    }

    fn report_unread(
        &mut self,
        draft: &Dflash,
        table: &[Honoured],
        feature: &Feature,
        key: &Stated,
    ) {
        let is_a_name = |name: &&str| feature.names.split(' ').any(|own| own == *name);
        let elsewhere = table.iter().find_map(|(place, span, names)| {
            let name = names
                .split(' ')
                .find(is_a_name)
                .filter(|_| self.has(*span))?;
            match place {
                Place::Nested if !draft.keys.is_speculators() => {
                    Some(format!("dflash_config.{name}"))
                }
                Place::Top => Some(self.models.draft.sizes.path_to(name)),
                _ => None,
            }
        });
        let (help, fix) = match (elsewhere, span_of(table, key)) {
            (Some(path), _) => (
                format!("set `{path}` to {} in a copy of the draft", key.value),
                feature
                    .is_vital
                    .then(|| self.draft_config().set(&path, key.value.clone())),
            ),
            (None, Some(span)) => (use_a_release_in(span), self.upgrade_to(span)),
            (None, None) => ("use another engine, or a draft without it".to_owned(), None),
        };
        let what = format!(
            "does not read `{}`, so it builds the draft without {}",
            key.path(),
            feature.what
        );
        let code = if feature.is_vital {
            Code::EngineIgnores
        } else {
            Code::EngineOverrides
        };
        self.report(code, what, help).at(key.label()).fixed_by(fix);
    }

    /// `predicts` is whether the release takes a token from the anchor's position.
    pub(super) fn check_anchor(
        &mut self,
        draft: &Dflash,
        predicts: bool,
        mend: (String, Option<Fix>),
    ) {
        if predicts == draft.anchor.predicts {
            return;
        }
        let stated = draft.keys.first(Dflash::ANCHOR_KEYS);
        let trained = match stated {
            Some(key) => format!("`{}` is {}", key.path(), key.value),
            None if draft.anchor.is_guessed => "its config suggests otherwise".to_owned(),
            None => format!("{} is trained otherwise", draft.variant.name()),
        };
        let (takes, shift) = if predicts {
            ("a", "early")
        } else {
            ("no", "late")
        };
        let what = format!(
            "takes {takes} token from the anchor of the draft's block, though {trained}, so each \
             position is read one {shift} and next to nothing is accepted"
        );
        let (code, (help, fix)) = if draft.anchor.is_guessed {
            let help = "set `sample_from_anchor` in the draft's config to what it was trained with";
            (Code::EngineAmbiguous, (help.to_owned(), None))
        } else {
            (Code::EngineIgnores, mend)
        };
        self.report(code, what, help)
            .at(stated.and_then(|key| key.label()))
            .fixed_by(fix);
    }

    /// `used` has what the release lets each layer see. `windows` is where it has any.
    pub(super) fn check_masks(&mut self, draft: &Dflash, used: &[Mask], windows: Span) {
        let trained = draft.keys.masks(used.len());
        let differing = |differs: &dyn Fn(Mask, Mask) -> bool| {
            Vec::from_iter((0..used.len()).filter(|layer| differs(trained[*layer], used[*layer])))
        };
        let longest = self.effective.context_length.unwrap_or(usize::MAX);
        let seen = |mask: Mask| mask.window.unwrap_or(usize::MAX).min(longest);
        let layers = differing(&|trained, used| seen(trained) != seen(used));
        if let Some(first) = layers.first() {
            self.report_window(draft, &layers, [trained[*first], used[*first]], windows);
        }
        let layers = differing(&|trained, used| trained.is_causal != used.is_causal);
        if let Some(first) = layers.first() {
            self.report_causality(draft, &layers, used[*first].is_causal);
        }
    }

    fn report_window(&mut self, draft: &Dflash, layers: &[usize], masks: [Mask; 2], span: Span) {
        let [trained, used] = masks.map(|mask| match mask.window {
            Some(window) => format!("a sliding window of {window}"),
            None => "full attention".to_owned(),
        });
        let what = format!(
            "runs the draft's layers {} with {used}, and they were trained with {trained}, so \
             acceptance falls on long prompts",
            join(layers)
        );
        let help = if self.has(span) {
            "state the window with `layer_types`, `use_sliding_window` and `sliding_window`"
                .to_owned()
        } else {
            use_a_release_in(span)
        };
        let stated = draft.keys.first("use_swa layer_types");
        let fix = self.upgrade_to(span);
        self.report(Code::EngineOverrides, what, help)
            .at(stated.and_then(|key| key.label()))
            .fixed_by(fix);
    }

    /// Only a key that says so outright is sure enough to fail a pair.
    fn report_causality(&mut self, draft: &Dflash, layers: &[usize], is_causal: bool) {
        let stated = draft.keys.causality();
        let (code, trained) = match stated {
            Some(key) => (
                Code::EngineIgnores,
                format!("`{}` is {}", key.path(), key.value),
            ),
            None => (
                Code::EngineOverrides,
                "its config implies the opposite".to_owned(),
            ),
        };
        let attention = if is_causal { "causal" } else { "non-causal" };
        let what = format!(
            "runs the draft's layers {} with {attention} attention, though {trained}, so less is \
             accepted",
            join(layers)
        );
        let help = "`draftlock check --engine NAME@all` shows the releases that run it as it was \
                    trained; each engine has its own key, `is_causal` or `dflash_config.causal`";
        let stated = stated.or(draft.keys.first("sliding_window_non_causal layer_types"));
        self.report(code, what, help)
            .at(stated.and_then(|key| key.label()));
    }

    pub(super) fn refuse_windowless(&mut self, draft: &Dflash) {
        let what = "refuses a draft with sliding layers, since it finds no size for their window";
        let help = "set `use_sliding_window` to true and `sliding_window` to the trained size";
        let stated = draft.keys.first("use_sliding_window layer_types");
        self.packaging(what, help)
            .at(stated.and_then(|key| key.label()));
    }

    /// For a draft whose class has code of its own, which `span` says the releases of.
    pub(super) fn check_other_block_class(&mut self, span: Option<Span>) {
        let class = self.models.draft_files.architecture().unwrap_or("none");
        let label = self.draft_key("architectures");
        let fix = span.and_then(|span| self.upgrade_to(span));
        let reported = if span.is_some_and(|span| self.has(span)) {
            let what = format!("has its own code for {class}, which draftlock does not audit");
            self.report(Code::EngineNotAudited, what, UNTRIED)
        } else {
            let help = span.map_or("use another engine or draft".to_owned(), use_a_release_in);
            self.report(Code::EnginePackaging, format!("has no class {class}"), help)
        };
        reported.at(label).fixed_by(fix);
    }
}

pub(super) fn span_of(table: &[Honoured], key: &Stated) -> Option<Span> {
    let is_its_row = |(place, _, names): &&Honoured| {
        *place == key.place && names.split(' ').any(|name| name == key.key)
    };
    table.iter().find(is_its_row).map(|(_, span, _)| *span)
}
