//! Each method's tensors, around the layers that a family describes.

mod assistant;
mod block;
mod eagle;
mod language;
mod mtp;
mod stack;
mod stages;
mod taps;
mod xpress;

use self::stack::Stack;
use super::family::parts::Config;
use super::family::{Describe, Family, assistant_layer};
use super::model::{Kind, Model};
use super::spec::ModelSpec;
use crate::finding::Finding;

/// Absent where we do not know what is inside a layer.
pub fn describe(
    model: &Model,
    family: &Family,
    config: &Config,
) -> Result<Option<ModelSpec>, Finding> {
    let of_an_assistant = model.assistant().filter(|_| model.is_known());
    let of_an_assistant = of_an_assistant.map(|_| assistant_layer as Describe);
    let Some(describe) = of_an_assistant.or(family.describe) else {
        return Ok(None);
    };
    let stack = Stack {
        model,
        config,
        describe,
    };
    Ok(Some(match &model.kind {
        Kind::Language => language::describe(&stack, family)?,
        Kind::Eagle(head) => eagle::describe(&stack, *head)?,
        Kind::Eagle3(head) => taps::eagle3(&stack, head)?,
        Kind::Dflash(dflash) if dflash.is_in_its_target => stages::describe(&stack, dflash)?,
        Kind::Dflash(dflash) => block::describe(&stack, dflash)?,
        Kind::Mtp(module) => mtp::describe(&stack, module)?,
        Kind::Assistant(own) => assistant::describe(&stack, own)?,
        Kind::Compiled(_) => return Ok(None),
    }))
}
