//! An engine's table of what its classes do with modules, beyond what the scheme says.

use super::subject::{Class, Subject};
use crate::checkpoint::modules::Module;
use crate::checkpoint::skip_list::ModuleList;
use crate::engine::version::Span;

const ALL: &[&str] = &["*"];
/// The modules of the decoder layers.
pub const IN_LAYERS: &[&str] = &["layers"];

/// How an engine builds modules.
pub struct Forms {
    /// Of two rows that say the same kind of thing about a module, the later counts.
    pub rows: &'static [&'static [Row]],
    /// Whether a draft is built from the target's `quantization_config`, and not from its own.
    pub takes_the_targets_scheme: fn(&Subject) -> bool,
    /// Changes a skip list into what the release makes of it.
    pub reads: fn(&Subject, &mut ModuleList),
}

/// On these releases, when this holds, these classes do this with these modules.
pub struct Row {
    /// With none, every class.
    pub classes: &'static [Class],
    pub releases: Span,
    pub when: fn(&Subject) -> bool,
    /// `ALL`, `IN_LAYERS`, or the last parts of names as they are stored.
    pub modules: &'static [&'static str],
    pub does: Does,
    /// The file of the engine's own package that shows it.
    pub source: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Does {
    /// Builds it in floating point, whatever the scheme says.
    Float,
    /// Builds it as the scheme and its lists say, as it does with no row.
    AsListed,
    /// Builds it in the form in which it is stored.
    AsStored,
    /// Builds it quantised, whatever the lists say.
    Quantised,
    /// Looks for it in the lists under any of these names. `{stored}` is its name in the files,
    /// `{name}` its name within its layer and `{last}` the last part. `{layer}` is the number of
    /// its layer, and `{after}` that number when the target's layers come first.
    Names(&'static [&'static str]),
    Fuses(Fusing),
    /// Refuses a module that is neither among the scheme's targets nor on its skip list.
    NeedsATarget,
    /// Does not read which modules the scheme is for.
    IgnoresTargets,
    /// Multiplies by its stored weight, and so passes over its scheme.
    ReadsRaw,
    /// The same for the target's module, where the draft borrows it.
    BorrowsRaw,
    /// May build it in a way that the other rows do not describe, so a fault is only a doubt.
    Unsure,
}

/// How a list may name `qkv_proj` or `gate_up_proj`, which an engine makes of several modules.
#[derive(Clone, Copy, PartialEq)]
pub enum Fusing {
    Either,
    WholeName,
    Parts,
}

impl Row {
    /// What a row has where it says nothing else.
    pub const USUAL: Self = Self {
        classes: &[],
        releases: Span::ALWAYS,
        when: |_| true,
        modules: ALL,
        does: Does::Float,
        source: "",
    };

    pub(super) fn covers(&self, module: &Module, is_in_a_layer: bool) -> bool {
        let is_its_end =
            |end: &&str| *end == module.part() || (end.contains('.') && module.name.ends_with(end));
        self.modules == ALL
            || (self.modules == IN_LAYERS && is_in_a_layer)
            || self.modules.iter().any(is_its_end)
    }
}

impl Forms {
    pub(super) fn rows_for(&self, subject: &Subject) -> Vec<&'static Row> {
        let class = subject.class();
        let holds = |row: &&Row| {
            (row.classes.is_empty() || row.classes.contains(&class))
                && subject.release.has(row.releases)
                && (row.when)(subject)
        };
        self.rows.iter().copied().flatten().filter(holds).collect()
    }
}
