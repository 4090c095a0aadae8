//! The checks that several engines need, each with its own facts.

use super::case::{Case, UNTRIED, use_a_release_in};
use crate::checkpoint::TapHead;
use crate::finding::{Code, Fix, Side};
use crate::support::text::join;

impl<'a> Case<'a> {
    /// Those that an engine's tables may list the target under.
    fn target_names(&self) -> Vec<&'a str> {
        let config = self.models.target_files.config.as_ref();
        let mut names = vec![self.models.target_class()];
        names.extend(config.and_then(|config| config.text("model_type")));
        // A release may have the decoder's family before it has the class that wraps it.
        let known = self.release.span("known", names[0]);
        if known.is_none_or(|span| self.release.version >= span.from) {
            names.push(&self.models.target.family);
        }
        names
    }

    pub(super) fn target_can(&self, capability: &str) -> bool {
        (self.target_names().iter()).any(|name| self.release.can(capability, name))
    }

    /// Whether the target's class can do `job`, which the engine's table calls `capability`.
    pub(super) fn require_of_target(&mut self, capability: &str, job: &str) {
        let class = self.models.target_class();
        let target = self.models.target_files;
        let config = target.config.as_ref();
        if self.target_can(capability) {
            return;
        }
        let label = config.and_then(|config| config.label("architectures", "the target's class"));
        let later =
            (self.target_names().iter()).find_map(|name| self.release.span(capability, name));
        let fit = if self.weights_fit {
            "; the weights themselves fit"
        } else {
            ""
        };
        if later.is_some() || self.release.can("known", class) {
            let help = later.map_or(
                "use another method, or the other engine".to_owned(),
                use_a_release_in,
            );
            let fix = later.and_then(|span| self.upgrade_to(span));
            self.report(
                Code::EngineTarget,
                format!("cannot {job} a {class} target{fit}"),
                help,
            )
            .at(label)
            .fixed_by(fix);
        } else {
            let what =
                format!("has no class {class} that draftlock knows of, so it may not {job} it");
            self.report(Code::EngineNotAudited, what, UNTRIED).at(label);
        }
    }

    /// Reports taps that are not the head's own. `asked` is what the engine takes the config to mean.
    /// `wanted` is the key and the ids that would give it the right ones.
    pub(super) fn compare_taps(
        &mut self,
        head: &TapHead,
        asked: &[i64],
        help: impl Into<String>,
        wanted: Option<(&str, Vec<i64>)>,
    ) {
        let layers = self.models.target.layers;
        let captured = &self.effective.taps;
        let trained = head.taps(layers);
        let is_said = |code| [Code::BadTaps, Code::TapOrder].contains(&code);
        if *captured == trained || self.findings.iter().any(|f| is_said(f.code)) {
            return;
        }
        let list = head.tap_lists.first();
        let declared = list.map_or("no ids".to_owned(), |l| {
            format!("`{}` {}", l.key, join(&l.written))
        });
        let outcome = if captured.len() == trained.len() {
            format!("the head was trained on {}", join(&trained))
        } else {
            format!(
                "the target's {layers} layers give only {}: {} values where `fc` takes {}",
                join(captured),
                captured.len() * head.target_hidden_size,
                trained.len() * head.target_hidden_size
            )
        };
        let what = format!(
            "makes taps {} of a config with {declared}, and {outcome}",
            join(asked)
        );
        let is_new =
            |(key, ids): &(&str, Vec<i64>)| head.list(key).is_none_or(|own| own.written != *ids);
        let fix = wanted
            .filter(is_new)
            .map(|(key, ids)| self.draft_config().set(key, ids));
        self.report(Code::EngineTaps, what, help)
            .at(list.and_then(|list| list.label.clone()))
            .fixed_by(fix);
    }

    /// Llama's layer takes `bias`, which a head has for `fc`, to mean biases in its attention.
    pub(super) fn check_unloaded_biases(&mut self, help: &str, fix: Option<Fix>) {
        let draft = self.models.draft;
        let name = draft.names.in_layer(0, "self_attn.o_proj.bias");
        let is_asked_for = draft.sizes.get("bias").is_some_and(|on| on == true);
        if is_asked_for && !self.models.is_latent() && !self.models.draft_ships(&name) {
            let what = format!(
                "takes `bias` for biases in the draft's attention, such as `{name}`, which the head \
                 lacks; they keep whatever was in memory, so that nothing may be accepted"
            );
            self.report(Code::EngineWeakens, what, help)
                .at(draft.sizes.label("bias", "here"))
                .fixed_by(fix);
        }
    }

    pub(super) fn check_overflow(&mut self, help: impl Into<String>) {
        if self.models.overflows_in_float16() && self.effective.dtype.draft == "float16" {
            let what = "runs a draft that was trained in bfloat16 in float16, where it may overflow \
                        and have nothing accepted";
            self.report(Code::EngineAmbiguous, what, help)
                .fixed_by([Fix::set_flag("--dtype", "bfloat16")]);
        }
    }

    /// For a refusal that `variable` lifts. A launch line may set it unseen, since few are kept.
    pub(super) fn refuses_without(
        &mut self,
        variable: &str,
        code: Code,
        what: &str,
        help: &str,
        fix: Option<Fix>,
    ) {
        if self.flags.switch(variable) != Some(true) {
            let code = if self.models.pair.is_launch_line {
                Code::EngineNotAudited
            } else {
                code
            };
            let what = format!("{what}, unless {variable}=1 is set");
            self.report(code, what, format!("{help}, or set that variable"))
                .fixed_by(fix);
        }
    }

    /// Engines differ on which of two tensors is the input norm of an EAGLE3 head's later layers.
    pub(super) fn check_later_layers(&mut self, head: &TapHead, used: &str, unused: &str) {
        let models = self.models;
        let names = &self.models.draft.names;
        let name = |layer, norm| names.in_layer(layer, &format!("{norm}.weight"));
        let Some(layer) = (1..head.layers).find(|layer| models.draft_ships(&name(*layer, unused)))
        else {
            return;
        };
        let used = name(layer, used);
        let unused = name(layer, unused);
        let what = format!("norms the input of each later layer with the like of `{used}`");
        let label = self.draft_tensor(&unused);
        let (code, what, help) = if models.draft_ships(&used) {
            (
                Code::EngineAmbiguous,
                format!("{what}, and not of `{unused}`, which the head has too"),
                "check which of the two it was trained with",
            )
        } else {
            (
                Code::EngineIgnores,
                format!("{what}, which the head lacks, so its trained `{unused}` is left unused"),
                "add each such norm under that name to a copy of the draft, or use the \
                 other engine",
            )
        };
        self.report(code, what, help).at(label);
    }

    /// Engines look for `use_aux_hidden_state` only inside `eagle_config`.
    pub(super) fn check_tapless(&mut self, head: &TapHead) {
        const KEY: &str = "use_aux_hidden_state";
        let nested = self.draft_config().section("eagle_config");
        let is_read = nested.is_some_and(|section| section.get(KEY).is_some_and(|on| on == false));
        if head.tap_count() == 0 && !is_read {
            let what = format!(
                "does not read `{KEY}` at the top level of the config, and feeds three states to \
                 a head that takes one"
            );
            let label = self.draft_key(KEY);
            let fix = self
                .draft_config()
                .set(&format!("eagle_config.{KEY}"), false);
            self.report(
                Code::EngineTaps,
                what,
                "set it to false inside `eagle_config`",
            )
            .at(label)
            .fixed_by([fix]);
        }
    }

    pub(super) fn refuse_root(&mut self) {
        let names = &self.models.draft.names;
        if !names.root.is_empty() {
            let what = format!("refuses tensors whose names begin with `{}`", names.root);
            let label = self.draft_tensor(&names.fc());
            let fix = self.rename_tensors(&names.root, "");
            self.packaging(what, "save the tensors without that prefix")
                .at(label)
                .fixed_by(fix);
        }
    }

    /// An engine builds as many layers as the config counts.
    pub(super) fn check_layer_count(&mut self, head: &TapHead) {
        let counted = self.models.draft.layers;
        if counted != head.layers {
            let what = format!(
                "goes by `num_hidden_layers`, which is {counted}, and the head has {}",
                head.layers
            );
            let label = self.models.draft.sizes.label("num_hidden_layers", "here");
            let fix = self
                .models
                .draft
                .sizes
                .set("num_hidden_layers", head.layers);
            self.packaging(what, format!("set it to {}", head.layers))
                .at(label)
                .fixed_by([fix]);
        }
    }

    pub(super) fn check_equal_vocab(&mut self) {
        let ours = self.models.target.vocab;
        let theirs = self.models.draft.vocab;
        if ours != theirs {
            let is_padding = self.findings.iter().any(|f| f.code == Code::VocabPadding);
            let but = if is_padding {
                ", although the tokenizers match"
            } else {
                ""
            };
            let what = format!(
                "refuses a draft whose `vocab_size` is {theirs} beside a target's of {ours}{but}"
            );
            let help = format!("resize the draft's embedding and head to {ours} rows");
            let label = self.models.draft.sizes.label("vocab_size", "the draft's");
            self.report(Code::EngineVocab, what, help).at(label);
        }
    }

    /// The draft's layer is cut into `shares`, one for each GPU.
    pub(super) fn check_shares(&mut self, shares: usize, help: &str) {
        let spec = self
            .models
            .draft
            .audited_spec()
            .filter(|spec| !spec.has_experts() && shares > 1);
        let Some((spec, heads)) = spec.zip(self.models.draft.heads()) else {
            return;
        };
        let sizes = [
            ("num_attention_heads", heads.queries, false),
            (
                "num_key_value_heads",
                heads.keys,
                shares.is_multiple_of(heads.keys),
            ),
            ("intermediate_size", spec.intermediate_size(), false),
        ];
        let uneven =
            |(_, size, is_replicated): &(&str, usize, bool)| size % shares != 0 && !is_replicated;
        if let Some((key, size, _)) = sizes.into_iter().find(uneven) {
            let what = format!(
                "runs the draft at a tensor-parallel size of {shares}, which does not divide its \
                 `{key}`, {size}"
            );
            let label = self.models.draft.sizes.label(key, "here");
            self.report(Code::EngineFlags, what, help).at(label);
        }
    }

    /// Whether a launch line pins the target and leaves the draft to follow its default branch.
    pub(super) fn lets_the_draft_float(&self) -> bool {
        let pair = self.models.pair;
        let revision = &self.effective.revision;
        let is_pinned = revision
            .target
            .as_ref()
            .is_some_and(|revision| revision != "main");
        pair.is_launch_line && is_pinned && revision.draft.as_deref() == Some("main")
    }

    pub(super) fn pin_the_draft(&self) -> Option<Fix> {
        let (_, commit) = self.models.draft_files.identity.clone()?;
        Some(Fix::SetRevision {
            side: Side::Draft,
            commit,
        })
    }

    pub(super) fn draft_commit(&self) -> &'a str {
        self.models
            .draft_files
            .identity
            .as_ref()
            .map_or("COMMIT", |(_, commit)| commit)
    }
}
