//! A head reads the states that the target gives: their width, their number and their layers.

use super::{Skip, Subject, model_of, tensors_of};
use crate::checkpoint::{Eagle3, Model, Names, Tensors};
use crate::finding::{Code, Finding};
use crate::support::text::join;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let draft = model_of(subject.draft)?;
    if !draft.is_head() {
        return Ok(());
    }
    let interface = Interface {
        subject,
        target: model_of(subject.target)?,
        draft,
        tensors: tensors_of(subject.draft)?,
    };
    let mismatch = interface.width();
    if mismatch.is_none() {
        findings.extend(interface.borrowing());
    }
    if let Some(head) = draft.eagle3() {
        // Which taps are the default does not matter when nothing fits them.
        let taps = interface.taps(head).into_iter();
        findings.extend(taps.filter(|f| mismatch.is_none() || f.code != Code::DefaultTaps));
    }
    findings.extend(mismatch);
    Ok(())
}

struct Interface<'a> {
    subject: &'a Subject<'a>,
    target: &'a Model,
    draft: &'a Model,
    tensors: &'a Tensors,
}

impl Interface<'_> {
    /// Judged by what `fc` takes in, since a sound EAGLE3 head may be narrower than its target.
    fn width(&self) -> Option<Finding> {
        let (target, draft) = (self.target, self.draft);
        let (parts, declared) = match draft.eagle3() {
            Some(head) => (head.tap_count(), head.tap_width),
            None => (2, draft.hidden),
        };
        let needed = parts * target.hidden;
        let name = draft.names.fc();
        let shape = self.tensors.get(&name).map(|fc| &fc.shape[..]);
        let (rows, taken) = match shape {
            Some(&[rows, columns]) => (rows, columns),
            _ => (draft.hidden, parts * declared),
        };
        if taken == needed && declared == target.hidden {
            return None;
        }

        let fc_label = shape.map(|_| self.tensors.label(&name, format!("takes {taken} values")));
        let shapes = format!("`{name}` is [{rows}, {taken}] where [{rows}, {needed}] is needed");
        if let Some(head) = draft.eagle3()
            && declared == target.hidden
            && taken % declared == 0
        {
            let states = taken / declared;
            let taps = join(head.taps(target.layers));
            return Some(
                Finding::new(
                    Code::TapCount,
                    format!("the head takes {states} states, but its taps are {taps}: {shapes}"),
                    format!("name in the config the {states} layers that the head was trained on"),
                )
                .at(fc_label)
                .at(head.tap_lists.first().and_then(|list| list.label.clone())),
            );
        }

        let wide = target.hidden;
        let finding = if taken == needed {
            let key = draft
                .eagle3()
                .map_or("hidden_size", |_| "target_hidden_size");
            Finding::new(
                Code::HiddenWidth,
                format!(
                    "the head's config says that it reads states of width {declared}, but the \
                     target's, and those that `{name}` takes, have width {wide}"
                ),
                format!("set `{key}` to {wide} in the draft's config"),
            )
            .at(draft.sizes.label("hidden_size", "the head's width"))
        } else {
            let reads = match taken % parts {
                0 => format!("states of width {}", taken / parts),
                _ => format!("{taken} values"),
            };
            Finding::new(
                Code::HiddenWidth,
                format!("the head reads {reads}, but the target's have width {wide}: {shapes}"),
                format!(
                    "use a head trained for {}, or the target that this head was trained for",
                    self.subject.target.origin
                ),
            )
        };
        let target_label = target.sizes.label("hidden_size", "the target's width");
        Some(finding.at(fc_label).at(target_label))
    }

    fn borrowing(&self) -> Option<Finding> {
        let (own, theirs) = (self.draft.hidden, self.target.hidden);
        let borrows_head = self.draft.eagle3().is_some_and(|head| !head.own_head);
        let lacking = Some(self.draft.names.embedding())
            .filter(|name| self.tensors.get(name).is_none())
            .or(borrows_head.then(|| Names::HEAD.to_owned()))
            .filter(|_| own != theirs)?;
        let message = format!(
            "the head has width {own} and no `{lacking}`, and the target's has width {theirs}"
        );
        let help = "export the head again with the tensor that it was trained with";
        let label = self.tensors.label(&lacking, "absent");
        Some(Finding::new(Code::CannotBorrow, message, help).at(label))
    }

    fn taps(&self, head: &Eagle3) -> Vec<Finding> {
        let layers = self.target.layers;
        let taps = head.taps(layers);
        let default = Eagle3::default_taps(layers);
        let list = head.tap_lists.first();
        let named = match list {
            Some(list) if list.offset == 0 => format!("`{}` gives taps {}", list.key, join(&taps)),
            Some(list) => format!(
                "`{}` names the outputs of layers {}, which are taps {}",
                list.key,
                join(&list.written),
                join(&taps)
            ),
            None => format!("the config names no taps, so they are {}", join(&taps)),
        };
        let finding = |code, message: String, help: &str| {
            Finding::new(code, message, help).at(list.and_then(|list| list.label.clone()))
        };

        // Engines can capture the last layer's output on some families, but not on Llama's. Ids
        // that end there are taps as written.
        let highest = match (&self.target.block, list) {
            (None, Some(list)) => layers as i64 + list.offset,
            _ => layers as i64 - 1,
        };
        let fault = if let Some(tap) = taps.iter().find(|tap| !(0..=highest).contains(*tap)) {
            Some(format!("tap {tap} is outside the target's {layers} layers"))
        } else if !taps.is_sorted_by(|a, b| a < b) {
            let capture = "engines capture each layer once, in ascending order";
            Some(format!("on the target's {layers} layers, {capture}"))
        } else {
            None
        };
        if let Some(fault) = fault {
            let help = "name the distinct layers that the head was trained on, in ascending \
                        order; a tap is the input of a layer, counted from 0";
            let depth = (self.target.sizes).label("num_hidden_layers", "the target's depth");
            return vec![finding(Code::BadTaps, format!("{named}; {fault}"), help).at(depth)];
        }

        let mut findings = Vec::new();
        if let Some(other) = head.tap_lists.iter().find(|other| other.taps() != taps) {
            let message = format!("{named}, but `{}` gives {}", other.key, join(other.taps()));
            let help = "vLLM reads the first key and SGLang the second, whose ids are one lower; \
                        make them name the same layers";
            findings.push(finding(Code::TapsConflict, message, help).at(other.label.clone()));
        }
        let moved = |by: i64| default.iter().map(|tap| tap + by).eq(taps.iter().copied());
        if moved(1) || moved(-1) {
            let message = format!("{named}, each one away from the usual {}", join(&default));
            let help = "check the training recipe: the top-level key counts layer inputs, and \
                        the one in `eagle_config` layer outputs. A run hardly shows this slip";
            findings.push(finding(Code::TapsOffByOne, message, help));
        }
        if list.is_none() {
            let help = "nothing to do if the head was trained on these, as most are";
            findings.push(finding(Code::DefaultTaps, named, help));
        }
        findings
    }
}
