//! Repackages a head: its class, the names of its tensors, and where its config keeps each key.

use serde_json::{Map, Value, json};

use crate::audit::Audit;
use crate::checkpoint::write::ConfigFile;
use crate::checkpoint::{Kind, Model, Norm, TapList, names_a_draft};
use crate::finding::{Fix, Layout};
use crate::provenance::claims;

/// The key that marks the speculators format.
pub const SPECULATORS: &str = "speculators_config";
const LAYER: &str = "transformer_layer_config";
/// These mean nothing outside that format.
const OF_SPECULATORS: [&str; 5] = [
    SPECULATORS,
    "speculators_model_type",
    "speculators_version",
    "embed_requires_grad",
    "has_no_defaults_at_init",
];
/// That format keeps these at the top level, beside the switches, and all else in `LAYER`.
const OF_THE_HEAD: [&str; 8] = [
    "architectures",
    "bias",
    "draft_vocab_size",
    "eagle_config",
    "num_aux_hidden_states",
    "target_hidden_size",
    "use_aux_hidden_state",
    TapList::TOP,
];

/// The error says why the layout has no place for this draft.
pub fn require_fit(draft: &Model, layout: Layout) -> Result<(), &'static str> {
    let is_latent = draft
        .audited_spec()
        .is_some_and(|spec| spec.has_latent_attention());
    let family = if draft.has_qk_norms() {
        "qwen3"
    } else {
        "llama"
    };
    Err(match (&draft.kind, layout) {
        (Kind::Eagle(_) | Kind::Eagle3(_), _) if draft.quantised => {
            "a quantised head is not repackaged, since its settings name its modules"
        }
        (Kind::Eagle(_) | Kind::Eagle3(_), _) if is_latent || !draft.is_known() => {
            "this head's layer is none that the layout has"
        }
        _ if draft.is_parallel() => "that layout is for EAGLE3 heads, and this is a P-EAGLE head",
        (Kind::Eagle3(_), Layout::Speculators) if draft.family != family => {
            "that layout has only Llama's layer and Qwen3's"
        }
        (Kind::Eagle3(_), Layout::Speculators) => return Ok(()),
        (Kind::Eagle3(_), _) if draft.has_qk_norms() => "that layout has no `q_norm` or `k_norm`",
        (Kind::Eagle3(_), _) => return Ok(()),
        (Kind::Eagle(_), Layout::Eagle) => return Ok(()),
        (Kind::Eagle(_), _) => "that layout is for EAGLE3 heads, and this is an EAGLE head",
        _ => "only EAGLE and EAGLE3 heads have layouts",
    })
}

fn class(draft: &Model, layout: Layout) -> &'static str {
    match layout {
        Layout::Eagle if draft.eagle3().is_none() && draft.family == "qwen2" => "Qwen2ForCausalLM",
        Layout::Eagle => "LlamaForCausalLM",
        Layout::Specforge => "LlamaForCausalLMEagle3",
        Layout::Speculators => "Eagle3DraftModel",
    }
}

/// All but the moving of keys into `LAYER` or out of it.
pub fn preparation(audit: &Audit, layout: Layout) -> Vec<Fix> {
    let files = &audit.draft.checkpoint;
    let Some((draft, config)) = files.model.as_ref().zip(files.config.as_ref()) else {
        return Vec::new();
    };
    let names = &draft.names;
    let mut fixes = vec![
        config.set("architectures", [class(draft, layout)]),
        draft.sizes.set("model_type", &*draft.family),
    ];
    fixes.extend((!names.root.is_empty()).then(|| Fix::rename_tensors(&names.root, "")));
    let Some(head) = draft.eagle3() else {
        return fixes;
    };

    // `midlayer` can only be one layer.
    let has_a_midlayer = layout != Layout::Speculators && head.layers == 1;
    if has_a_midlayer != names.midlayer {
        let name = if has_a_midlayer {
            "midlayer."
        } else {
            "layers.0."
        };
        fixes.push(Fix::rename_tensors(names.in_layer(0, ""), names.top(name)));
    }
    fixes.push(draft.sizes.set("num_hidden_layers", head.layers));
    // Each of these has another default somewhere, so it is written out.
    let is_borrowed = !head.own_head && layout != Layout::Speculators;
    fixes.push(config.set(
        "draft_vocab_size",
        (!is_borrowed).then_some(head.draft_vocab),
    ));
    if layout == Layout::Speculators && head.switch(Norm::BeforeResidual).is_none() {
        fixes.push(config.set(Norm::BeforeResidual.usual_key(), false));
    }
    // vLLM gives a speculator's layer no defaults. These are Llama's and Qwen3's.
    for (key, default) in [("hidden_act", json!("silu")), ("rms_norm_eps", json!(1e-6))] {
        let is_needed = layout == Layout::Speculators && draft.sizes.get(key).is_none();
        fixes.extend(is_needed.then(|| draft.sizes.set(key, default)));
    }
    for switch in &head.switches {
        fixes.extend(switch.to_its_usual_place(config, &names.root, head.tap_count()));
    }

    let taps = audit.taps();
    if !head.tap_lists.is_empty() && !taps.is_empty() {
        fixes.extend(head.tap_lists.iter().map(|list| config.unset(list.key)));
        fixes.push(config.set(TapList::TOP, taps.clone()));
        let outputs = Vec::from_iter(taps.iter().map(|tap| tap - 1));
        fixes.extend((layout != Layout::Speculators).then(|| config.set(TapList::NESTED, outputs)));
    }
    fixes
}

fn is_of_the_head(key: &str) -> bool {
    OF_THE_HEAD.contains(&key) || Norm::ALL.iter().any(|norm| norm.usual_key() == key)
}

/// Moves the keys of the layer into `LAYER`, or out of it.
pub fn rearranged(config: ConfigFile, audit: &Audit, layout: Layout) -> ConfigFile {
    let mut keys = config.0;
    // The layer's own keys come before their namesakes at the top level.
    if let Some(Value::Object(layer)) = keys.shift_remove(LAYER) {
        let is_of_the_layer =
            |(key, value): &(String, Value)| !value.is_null() && !is_of_the_head(key);
        keys.extend(layer.into_iter().filter(is_of_the_layer));
    }
    let present = keys.get(SPECULATORS).cloned();
    keys.retain(|key, value| {
        let is_empty = value.is_null() || *value == json!({});
        let upsets_an_engine = is_empty && ["eagle_config", "target_hidden_size"].contains(&&**key);
        !upsets_an_engine && !OF_SPECULATORS.contains(&&**key)
    });
    if layout != Layout::Speculators {
        return ConfigFile(keys);
    }

    let unknown = audit
        .draft
        .checkpoint
        .model
        .iter()
        .flat_map(|model| &model.unknown_switches);
    let stays = |key: &str| is_of_the_head(key) || unknown.clone().any(|(_, own)| own == key);
    let (mut top, layer): (Map<_, _>, Map<_, _>) =
        keys.into_iter().partition(|(key, _)| stays(key));
    for key in ["dtype", "torch_dtype"] {
        top.extend(layer.get(key).map(|dtype| (key.to_owned(), dtype.clone())));
    }
    top.insert("speculators_model_type".into(), "eagle3".into());
    top.insert(
        SPECULATORS.into(),
        present.unwrap_or_else(|| speculators_config(audit)),
    );
    top.insert(LAYER.into(), layer.into());
    ConfigFile(top)
}

fn speculators_config(audit: &Audit) -> Value {
    let proposal = json!({
        "proposal_type": "greedy",
        "speculative_tokens": audit.effective_tree().steps,
        "verifier_accept_k": 1,
        "accept_tolerance": 0.0,
    });
    json!({
        "algorithm": "eagle3",
        "default_proposal_method": "greedy",
        "proposal_methods": [proposal],
        "verifier": {"name_or_path": verifier(audit), "architectures": []},
    })
}

/// The target that the draft itself names: this one, if it names several. Never one that it does not.
fn verifier(audit: &Audit) -> Option<String> {
    let claims = claims::stated(&audit.draft.checkpoint);
    let target = audit.target.checkpoint.identity.as_ref();
    let named = claims
        .into_iter()
        .filter(|claim| !names_a_draft(&claim.name))
        .filter_map(|claim| claim.repo);
    let closest = named.min_by_key(|repo| !target.is_some_and(|(own, _)| own.is(repo)));
    closest.map(|repo| repo.to_string())
}
