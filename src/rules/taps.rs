//! The layers that a head reads are layers that the target has, each once and in order.

use std::collections::BTreeSet;

use super::{Skip, Subject, model_of};
use crate::checkpoint::{DefaultTaps, family};
use crate::finding::{Code, Finding};
use crate::support::text::join;

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<(), Skip> {
    let head = model_of(subject.draft)?.tap_head();
    let Some(head) = head.filter(|head| head.default_taps != DefaultTaps::None) else {
        return Ok(());
    };
    let target = model_of(subject.target)?;
    let layers = target.layers;
    let list = head.tap_lists.first();
    let taps = head.taps(layers);
    let default = head.default_taps.on(layers);
    let named = match list {
        Some(list) if list.written == taps => format!("`{}` gives taps {}", list.key, join(&taps)),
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
    let depth = || {
        target
            .sizes
            .label("num_hidden_layers", "the target's depth")
    };

    // The tap that counts the layers is the last one's output.
    let fault = if let Some(tap) = taps.iter().find(|tap| !(0..=layers as i64).contains(*tap)) {
        Some(format!("tap {tap} is outside the target's {layers} layers"))
    } else if BTreeSet::from_iter(&taps).len() < taps.len() {
        let capture = "engines capture each layer once";
        Some(format!("on the target's {layers} layers, {capture}"))
    } else {
        None
    };
    if let Some(fault) = fault {
        let help = "name the distinct layers that the head was trained on, in ascending order; a \
                    tap is the input of a layer, counted from 0";
        findings.push(finding(Code::BadTaps, format!("{named}; {fault}"), help).at(depth()));
        return Ok(());
    }

    if !taps.is_sorted() {
        let message = format!("{named}, and engines join the states in ascending order");
        let help = "sort the list if the head was trained in that order; if it was trained in the \
                    listed order, no engine runs it right";
        findings.push(finding(Code::TapOrder, message, help));
        return Ok(());
    }

    let depends_on_the_engine =
        family::is_dense(&target.family) && subject.pair.intent.engine.is_none();
    if taps.last() == Some(&(layers as i64)) && depends_on_the_engine {
        let message =
            format!("{named}; the target has {layers} layers, so the last is no layer's input");
        let help = "vLLM can capture the last layer's output, and SGLang cannot on this family; \
                    name the engine with --engine";
        findings.push(finding(Code::LastTap, message, help).at(depth()));
    }
    if let Some(other) = head
        .tap_lists
        .iter()
        .find(|other| other.taps(layers) != taps)
    {
        let message = format!(
            "{named}, but `{}` gives {}",
            other.key,
            join(other.taps(layers))
        );
        let help = "engines read different keys, and SGLang adds 1 to the ids in its own; make \
                    them name the same layers";
        findings.push(finding(Code::TapsConflict, message, help).at(other.label.clone()));
    }
    let moved = |by: i64| default.iter().map(|tap| tap + by).eq(taps.iter().copied());
    if moved(1) || moved(-1) {
        let message = format!("{named}, each one away from the usual {}", join(&default));
        let help = "check the training recipe: the top-level key counts layer inputs, and the one \
                    in `eagle_config` layer outputs. A run hardly shows this mistake";
        findings.push(finding(Code::TapsOffByOne, message, help));
    }
    // Which taps are the default does not matter when nothing fits them.
    if list.is_none() && findings.iter().all(|f| f.code != Code::HiddenWidth) {
        findings.push(if head.default_taps == DefaultTaps::Eagle3 {
            let help = "nothing to do if the head was trained on these, as most are";
            finding(Code::DefaultTaps, named, help)
        } else {
            let help = "that is a guess, and wrong for many block drafts; name the layers that it \
                        was trained on in `dflash_config.target_layer_ids`";
            finding(Code::GuessedTaps, named, help)
        });
    }
    Ok(())
}
