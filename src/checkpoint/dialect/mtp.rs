//! Finds the multi-token-prediction layer among a checkpoint's tensors.

use super::files::unknown_layout;
use crate::checkpoint::family;
use crate::checkpoint::{Model, Mtp, MtpStyle, Names, Tensors};
use crate::finding::{Code, Finding, Side};

const COUNT_KEYS: [&str; 3] = [
    "num_nextn_predict_layers",
    "mtp_num_hidden_layers",
    "num_mtp_modules",
];

/// Where each style keeps its first module. DeepSeek's is numbered as one more decoder layer.
fn candidates(names: &Names, after_layers: usize) -> [Mtp; 3] {
    [
        (
            MtpStyle::DeepSeek,
            names.top(&format!("layers.{after_layers}.")),
        ),
        (MtpStyle::Qwen, "mtp.".to_owned()),
        (MtpStyle::Mimo, names.top("mtp_layers.0.")),
    ]
    .map(|(style, prefix)| Mtp { style, prefix })
}

/// By its projection or a norm before it, so that losing one does not hide the layer.
fn is_in(mtp: &Mtp, tensors: &Tensors) -> bool {
    let mut marks = mtp.norms().into_iter().take(2).chain([mtp.projection()]);
    marks.any(|mark| tensors.with_prefix(&format!("{mark}.")).next().is_some())
}

/// Whether a tensor of a whole model belongs to one of its MTP modules.
pub fn owns(model: &Model, tensor: &str) -> bool {
    match model.names.layer_of(tensor) {
        Some((layer, _)) => (model.layers..model.layers + promised(model).1).contains(&layer),
        None => tensor
            .split('.')
            .any(|part| part.starts_with("mtp") || part.starts_with("nextn")),
    }
}

/// The key that counts the MTP modules, and its value.
pub fn promised(model: &Model) -> (Option<&'static str>, usize) {
    let key = COUNT_KEYS
        .into_iter()
        .find(|key| model.sizes.get(key).is_some());
    (key, key.and_then(|key| model.sizes.index(key)).unwrap_or(0))
}

/// A checkpoint that is an MTP layer and no more: it has no final norm of a decoder.
pub fn exported(tensors: &Tensors, names: &Names) -> Option<Mtp> {
    let layers = tensors
        .by_name
        .keys()
        .filter_map(|name| names.layer_of(name));
    let first = layers.map(|(layer, _)| layer).min();
    let is_whole = tensors.get(&names.top("norm.weight")).is_some();
    let mut found = candidates(names, first.unwrap_or(0))
        .into_iter()
        .filter(|mtp| is_in(mtp, tensors));
    found.find(|mtp| match mtp.style {
        MtpStyle::DeepSeek => first == Some(0) || !is_whole,
        MtpStyle::Qwen | MtpStyle::Mimo => first.is_none() && !is_whole,
    })
}

/// The first MTP module of a whole model.
pub fn inside(owner: Side, model: &Model, tensors: &Tensors) -> Result<Mtp, Finding> {
    let [deepseek, qwen, mimo] = candidates(&model.names, model.layers);
    let (key, count) = promised(model);
    let stated = match key {
        Some(key) => format!("its config has `{key}` {count}"),
        None => format!("its config has no `{}`", COUNT_KEYS[0]),
    };
    let label = key.and_then(|key| model.sizes.label(key, "counts the MTP layers"));
    let absent =
        |message: String, help: &str| Finding::new(Code::NoMtp, message, help).at(label.clone());

    if let Some(mtp) = [&deepseek, &qwen, &mimo]
        .into_iter()
        .find(|mtp| is_in(mtp, tensors))
    {
        // Only Qwen3-Next has a module that no key counts.
        if count == 0 && (key.is_some() || mtp.style != MtpStyle::Qwen) {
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
    if let Some(tensor) = tensors.by_name.keys().find(|name| owns(model, name)) {
        let reason = format!("its MTP tensors, such as `{tensor}`, are in no style that we know");
        return Err(unknown_layout(Side::Draft, &reason));
    }
    let style = family::of(&model.family).and_then(|family| family.mtp);
    let usual = [qwen, mimo]
        .into_iter()
        .find(|mtp| Some(mtp.style) == style);
    let prefix = usual.unwrap_or(deepseek).prefix;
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
