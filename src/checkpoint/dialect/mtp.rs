//! Finds the multi-token-prediction layers among a checkpoint's tensors.

use super::files::{sizes_in, unknown_layout};
use crate::checkpoint::family;
use crate::checkpoint::mtp_style::Place;
use crate::checkpoint::{Model, Mtp, MtpStyle, Names, Section, Tensors};
use crate::finding::{Code, Finding, Side};

/// A quantiser may move the decoder of a multimodal model, and leave its MTP layers here.
const USUAL_ROOT: &str = "model.";

/// Where a model of this family may keep its first module, the family's own place first.
fn candidates(model_type: &str, names: &Names, after_layers: usize) -> Vec<Mtp> {
    let own = family::of(model_type).and_then(|family| family.mtp);
    let is_common = own.is_none_or(|own| MtpStyle::COMMON.contains(&own));
    let others = MtpStyle::COMMON.into_iter().filter(|_| is_common);
    let mut found = Vec::new();
    for style in own.into_iter().chain(others) {
        for place in style.places() {
            let prefixes = match place {
                Place::AfterLayers => [&names.root, USUAL_ROOT]
                    .map(|root| format!("{root}layers.{after_layers}."))
                    .into(),
                Place::UnderRoot(prefix) => vec![names.top(prefix)],
                Place::At(prefix) => vec![(*prefix).to_owned()],
            };
            found.extend(prefixes.into_iter().map(|prefix| Mtp { style, prefix }));
        }
    }
    found
}

/// By its projection or a norm before it, so that losing one does not hide the layer.
fn is_in(mtp: &Mtp, tensors: &Tensors) -> bool {
    let mut marks = mtp.norms().into_iter().take(2).chain([mtp.projection()]);
    marks.any(|mark| tensors.with_prefix(&format!("{mark}.")).next().is_some())
}

/// Whether a tensor of a whole model belongs to one of its MTP modules.
pub fn owns(model: &Model, tensor: &str) -> bool {
    let mut roots = [&model.names.root, USUAL_ROOT].into_iter();
    match roots.find_map(|root| Names::layer_under(root, tensor)) {
        Some((layer, _)) => (model.layers..model.layers + promised(model).1).contains(&layer),
        None => tensor
            .split('.')
            .any(|part| part.starts_with("mtp") || part.starts_with("nextn")),
    }
}

/// The key that counts the MTP modules, and its value.
pub fn promised(model: &Model) -> (Option<&'static str>, usize) {
    MtpStyle::count(&model.sizes)
}

/// A checkpoint that is an MTP layer and no more: it has no final norm of a decoder.
pub fn exported(config: &Section, tensors: &Tensors, names: &Names) -> Option<Mtp> {
    let layers = tensors
        .by_name
        .keys()
        .filter_map(|name| names.layer_of(name));
    let first = layers.map(|(layer, _)| layer).min();
    let is_whole = tensors.get(&names.top("norm.weight")).is_some();
    let sizes = sizes_in(config);
    let model_type = sizes.text("model_type").unwrap_or_default();
    let mut found = candidates(model_type, names, first.unwrap_or(0))
        .into_iter()
        .filter(|mtp| is_in(mtp, tensors));
    found.find(|mtp| match names.layer_of(&mtp.prefix) {
        Some(_) => first == Some(0) || !is_whole,
        None => first.is_none() && !is_whole,
    })
}

/// The first MTP module of a whole model.
pub fn inside(owner: Side, model: &Model, tensors: &Tensors) -> Result<Mtp, Finding> {
    let candidates = candidates(&model.family, &model.names, model.layers);
    let (key, count) = promised(model);
    let stated = match key {
        Some(key) => format!("its config has `{key}` {count}"),
        None => "its config has no `num_nextn_predict_layers`".to_owned(),
    };
    let label = key.and_then(|key| model.sizes.label(key, "counts the MTP layers"));
    let absent =
        |message: String, help: &str| Finding::new(Code::NoMtp, message, help).at(label.clone());

    if let Some(mtp) = candidates.iter().find(|mtp| is_in(mtp, tensors)) {
        // Only Qwen's and MiMo's modules are loaded where no key counts them.
        let is_uncounted = matches!(
            mtp.style,
            MtpStyle::Qwen | MtpStyle::Mimo | MtpStyle::MimoV2
        );
        if count == 0 && (key.is_some() || !is_uncounted) {
            let message = format!(
                "the {owner} has tensors under `{}`, but {stated}",
                mtp.prefix
            );
            return Err(absent(
                message,
                "restore the key that counts its MTP layers",
            ));
        }
        return Ok(mtp.clone());
    }
    let mut owned = tensors.by_name.keys().filter(|name| owns(model, name));
    if let Some(tensor) = owned.clone().find(|name| name.contains("markov_")) {
        let message =
            format!("the {owner} has no MTP layer: it keeps a DSpark draft there, with `{tensor}`");
        return Err(absent(message, "use the method DSPARK"));
    }
    if let Some(tensor) = owned.next() {
        let reason = format!("its MTP tensors, such as `{tensor}`, are in no style that we know");
        return Err(unknown_layout(Side::Draft, &reason));
    }
    let prefix = match &candidates[0] {
        usual if usual.prefix == model.names.root => usual.layer_prefix(),
        usual => usual.prefix.clone(),
    };
    Err(absent(
        format!("the {owner} has no MTP layer: {stated}, and it has no `{prefix}*` tensors"),
        match count {
            0 => "use a model that was trained with MTP, or give a separate draft",
            _ => {
                "a fine-tune or quantisation often drops them; use a copy that kept them, or \
                 give the original's MTP layer as the draft"
            }
        },
    ))
}
