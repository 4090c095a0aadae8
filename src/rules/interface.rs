//! A head reads the hidden states that the target gives: their size and their number.

use super::vocab::is_lent_a_vocabulary;
use super::{Skip, Subject, model_of, tensors_of};
use crate::checkpoint::block::Dflash;
use crate::checkpoint::{Assistant, Kind, MASK_EMBEDDING, MASK_TOKEN_KEYS, Model, Names, Tensors};
use crate::finding::{Code, Finding};
use crate::support::text::join;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let draft = model_of(subject.draft)?;
    if !draft.is_head() || draft.bundle().is_some() {
        return Ok(());
    }
    let interface = Interface {
        subject,
        target: model_of(subject.target)?,
        draft,
        tensors: tensors_of(subject.draft)?,
    };
    let mismatch = interface.hidden_size();
    if mismatch.is_none() && draft.assistant().is_none() {
        findings.extend(interface.borrowing());
    }
    findings.extend(interface.mask_token());
    findings.extend(interface.mask_embedding());
    findings.extend(interface.parallel_token());
    findings.extend(interface.unclaimed_head());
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
    /// Judged by what `fc` reads, since a sound EAGLE3 head may have another hidden size than its target.
    fn hidden_size(&self) -> Option<Finding> {
        let target = self.target;
        let draft = self.draft;
        let (parts, declared) = match draft.tap_head() {
            Some(head) if head.tap_count() == 0 => return self.hidden_size_without_fc(),
            Some(head) => (head.tap_count(), head.target_hidden_size),
            None => match &draft.kind {
                Kind::Mtp(mtp) => (mtp.style.inputs(), draft.hidden),
                Kind::Assistant(assistant) => (2, assistant.backbone),
                _ => (2, draft.hidden),
            },
        };
        let needed = parts * target.hidden;
        let name = draft.input_projection();
        let formats = self.subject.draft.formats()?;
        let shape = formats.shape(&name, &[draft.hidden, needed]);
        let shape = shape.as_deref();
        let (rows, taken) = match shape {
            Some(&[rows, columns]) => (rows, columns),
            _ => (draft.hidden, parts * declared),
        };
        if taken == needed && declared == target.hidden {
            return None;
        }

        let fc_label = shape.map(|_| self.tensors.label(&name, format!("takes {taken} values")));
        let shapes = format!("`{name}` is [{rows}, {taken}] where [{rows}, {needed}] is needed");
        let streams = target.sizes.index("hc_mult").filter(|streams| *streams > 1);
        if let Some(streams) = streams.filter(|streams| taken == streams * needed) {
            let message = format!(
                "the head reads all {streams} streams of the target's hidden states, and engines \
                 give it their mean: {shapes}"
            );
            let help = "use a head that was trained on the mean of the streams";
            let label = target.sizes.label("hc_mult", "the number of streams");
            return Some(
                Finding::new(Code::HiddenWidth, message, help)
                    .at(fc_label)
                    .at(label),
            );
        }
        if let Some(head) = draft.tap_head()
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

        let theirs = target.hidden;
        let finding = if taken == needed {
            let own_key = (draft.tap_head().map(|_| "target_hidden_size"))
                .or(draft.assistant().map(|_| Assistant::BACKBONE));
            let key = own_key.unwrap_or("hidden_size");
            let fix = match (own_key, &self.subject.draft.config) {
                (Some(_), Some(config)) => Some(config.set(key, theirs)),
                _ => (rows == theirs).then(|| draft.sizes.set(key, theirs)),
            };
            Finding::new(
                Code::HiddenWidth,
                format!(
                    "the head's config expects hidden size {declared}, but the target has hidden size {theirs}, \
                     which is also what `{name}` reads"
                ),
                format!("set `{key}` to {theirs} in the draft's config"),
            )
            .at(draft.sizes.label("hidden_size", "the head's hidden size")).fixed_by(fix)
        } else {
            let reads = match taken % parts {
                0 => format!("hidden size {}", taken / parts),
                _ => format!("{taken} values"),
            };
            Finding::new(
                Code::HiddenWidth,
                format!(
                    "the head reads {reads}, but the target has hidden size {theirs}: {shapes}"
                ),
                format!(
                    "use a head trained for {}, or the target that this head was trained for",
                    self.subject.target.origin
                ),
            )
        };
        let target_label = target
            .sizes
            .label("hidden_size", "the target's hidden size");
        Some(finding.at(fc_label).at(target_label))
    }

    fn hidden_size_without_fc(&self) -> Option<Finding> {
        let own = self.draft.hidden;
        let theirs = self.target.hidden;
        (own != theirs).then(|| {
            let message = format!(
                "the head has hidden size {own} and no `fc`, but the target has hidden size {theirs}"
            );
            let finding = Finding::new(
                Code::HiddenWidth,
                message,
                "use a head trained for this target",
            );
            finding.at(self.target.sizes.label("hidden_size", "the target's hidden size"))
        })
    }

    fn borrowing(&self) -> Option<Finding> {
        let own = self.draft.hidden;
        let theirs = self.target.hidden;
        let borrows_head = self.draft.tap_head().is_some_and(|head| !head.own_head);
        let lacking = Some(self.draft.names.embedding())
            .filter(|name| !self.tensors.has_weight(name))
            .or(borrows_head.then(|| Names::HEAD.to_owned()))
            .filter(|_| own != theirs)?;
        let message = format!(
            "the head has hidden size {own} and no `{lacking}`, and the target has hidden size {theirs}"
        );
        let help = "export the head again with the tensor that it was trained with";
        let label = self.tensors.label(&lacking, "absent");
        Some(Finding::new(Code::CannotBorrow, message, help).at(label))
    }

    /// The config promises an output head of the whole vocabulary, and there is none. With an engine
    /// named, its own rule says what comes of that.
    fn unclaimed_head(&self) -> Option<Finding> {
        let is_borrowing =
            self.draft.eagle3().is_some_and(|head| !head.own_head) && !self.draft.tied;
        let label = self
            .subject
            .draft
            .config
            .as_ref()
            .filter(|c| c.get("draft_vocab_size").is_some())?
            .label("draft_vocab_size", "promises a head");
        (is_borrowing && self.subject.pair.intent.engine.is_none()).then(|| {
            let message = format!(
                "the draft sets `draft_vocab_size` and ships no `{}`; vLLM \
                            then uses the target's, and SGLang one that was never \
                            loaded",
                Names::HEAD
            );
            let help = "if it was trained with the target's head, set that key to null; else \
                        export it again";
            Finding::new(Code::BorrowedHead, message, help)
                .at(self.tensors.label(Names::HEAD, "absent"))
                .at(label)
        })
    }

    /// The token that a P-EAGLE head reads in each slot after its first.
    fn parallel_token(&self) -> Option<Finding> {
        let config = self.subject.draft.config.as_ref();
        let config = config.filter(|_| self.draft.is_parallel())?;
        let mut keys = MASK_TOKEN_KEYS.into_iter();
        let key = keys.find(|key| config.get(key).is_some())?;
        let vocab = self.draft.vocab;
        config.index(key).is_none_or(|id| id >= vocab).then(|| {
            let message = format!("the draft's `{key}` is the id of none of its {vocab} tokens");
            let help = "set it to the id that the draft was trained with";
            Finding::new(Code::MaskToken, message, help).at(config.label(key, "named here"))
        })
    }

    /// Both engines refuse to start.
    fn mask_embedding(&self) -> Option<Finding> {
        let draft = self
            .draft
            .dflash()
            .filter(|own| own.is_given_its_mask_embedding())?;
        let (id, label) = draft.mask_token_id.clone()?;
        let trained = self.subject.draft.mask_embedding.as_ref()?.token?;
        (trained != id as i64).then(|| {
            let message = format!(
                "the draft's `mask_token_id` is {id}, but its {MASK_EMBEDDING} is for token {trained}"
            );
            let stated = draft.keys.all(Dflash::MASK_TOKEN_KEYS);
            Finding::new(Code::MaskToken, message, format!("set it to {trained}"))
                .at(label)
                .fixed_by(stated.map(|key| key.section.set(key.key, trained)))
        })
    }

    fn mask_token(&self) -> Option<Finding> {
        let (id, label) = self.draft.dflash()?.mask_token_id.clone()?;
        let vocab = self.target.vocab;
        let is_the_only_fault = self.draft.vocab == vocab || is_lent_a_vocabulary(self.subject);
        (id >= vocab && is_the_only_fault).then(|| {
            let message =
                format!("the draft's `mask_token_id` is {id}, but the target has {vocab} tokens");
            let help = "set it to the id that the draft was trained with";
            Finding::new(Code::MaskToken, message, help).at(label)
        })
    }
}
