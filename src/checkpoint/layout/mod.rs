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
use super::family::Family;
use super::family::parts::Config;
use super::model::{Kind, Model};
use super::spec::ModelSpec;
use crate::finding::Finding;

/// Absent where we do not know what is inside a layer.
pub fn describe(
    model: &Model,
    family: &Family,
    config: &Config,
) -> Result<Option<ModelSpec>, Finding> {
    if let Some(own) = model.assistant().filter(|_| model.is_known()) {
        return assistant::describe(model, config, own).map(Some);
    }
    let Some(describe) = family.describe else {
        return Ok(None);
    };
    let stack = Stack {
        model,
        config,
        describe,
    };
    Ok(Some(match &model.kind {
        Kind::Language => language::describe(&stack)?,
        Kind::Eagle(head) => eagle::describe(&stack, *head)?,
        Kind::Eagle3(head) => taps::eagle3(&stack, head)?,
        Kind::Dflash(dflash) if dflash.is_in_its_target => stages::describe(&stack, dflash)?,
        Kind::Dflash(dflash) => block::describe(&stack, dflash)?,
        Kind::Mtp(module) => mtp::describe(&stack, module)?,
        Kind::Assistant(_) | Kind::Compiled(_) => return Ok(None),
    }))
}
