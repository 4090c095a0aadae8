//! The draft's own flags have values that SGLang takes, and lead it to files that are there.

use std::path::Path;

use crate::deploy::open;
use crate::engine::case::Case;
use crate::engine::sglang::flags::{self, ATTENTION_MODE, DRAFT_LOAD_FORMAT, TOKEN_MAP, WINDOWS};
use crate::finding::{Code, Fix};
use crate::pair::Method;
use crate::support::text::join;

const SINK: &str = "--speculative-draft-sink-size";
const CHOICES: [(&str, &[&str]); 2] = [
    (ATTENTION_MODE, &["prefill", "decode"]),
    (
        "--speculative-draft-kv-cache-dtype",
        &["auto", "bf16", "bfloat16", "fp8_e4m3", "fp8_e5m2"],
    ),
];
const LEAST: [(&str, i64); 3] = [(WINDOWS[0], 1), (WINDOWS[1], 1), (SINK, 0)];
/// The files that a load format looks for (model_loader/loader.py).
const ENDINGS: [(&str, &str); 6] = [
    ("safetensors", ".safetensors"),
    ("fastsafetensors", ".safetensors"),
    ("instanttensor", ".safetensors"),
    ("runai_streamer", ".safetensors"),
    ("npcache", ".bin"),
    ("pt", ".pt"),
];

pub fn check(case: &mut Case) {
    let flags = case.flags;
    for (flag, choices) in CHOICES {
        let is_unknown = |value: &&str| !choices.contains(value) && !open::is_open(value);
        if let Some(value) = flags.text(flag).filter(is_unknown) {
            let help = format!("give one of {}", join(choices));
            case.report(Code::EngineFlags, format!("has no `{flag} {value}`"), help);
        }
    }
    for (flag, least) in LEAST {
        if let Some(value) = flags.number::<i64>(flag).filter(|value| *value < least) {
            let help = format!("give {least} or more, or remove the flag");
            case.report(Code::EngineFlags, format!("refuses `{flag} {value}`"), help);
        }
    }
    if flags.has(SINK) && flags.word_of(&WINDOWS).is_none() {
        let what = format!("refuses `{SINK}` without `{}`", WINDOWS[0]);
        case.report(Code::EngineFlags, what, "give both, or neither")
            .fixed_by([Fix::remove_flag(SINK)]);
    }
    load_format(case);
    token_map(case);
}

fn load_format(case: &mut Case) {
    let format = flags::draft_load_format(case.flags);
    let wanted = ENDINGS.iter().find(|(name, _)| Some(*name) == format);
    let Some(((format, ending), tensors)) = wanted.zip(case.models.draft_files.tensors.as_ref())
    else {
        return;
    };
    // It falls back on these for every format.
    let is_found = |file: &String| file.ends_with(ending) || file.ends_with(".pt");
    if !tensors.files().iter().any(is_found) {
        let what = format!(
            "looks for the draft's weights in `*{ending}` with the load format `{format}`, and \
             the draft has no such file"
        );
        let help = format!("pass `{DRAFT_LOAD_FORMAT} auto`");
        case.report(Code::EngineFlags, what, help);
    }
}

/// Only a model's folder that is here shows what the server will find in it.
fn token_map(case: &mut Case) {
    let is_read = matches!(case.models.draft.method(), Method::Eagle | Method::Nextn);
    let is_missing = |map: &&str| {
        let path = Path::new(map);
        map.contains('/') && path.with_file_name("config.json").exists() && !path.exists()
    };
    if let Some(map) = case
        .flags
        .text(TOKEN_MAP)
        .filter(is_missing)
        .filter(|_| is_read)
    {
        let what = format!("does not start with `{TOKEN_MAP} {map}`, since there is no such file");
        case.report(
            Code::EngineFlags,
            what,
            "correct the path, or remove the flag",
        );
    }
}
