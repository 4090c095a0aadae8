//! Each option, YAML key and variable is one whose effect on a draft is known (commands/serve.py).

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use super::coverage::unaudited;
use super::sections::Section;
use crate::engine::FlagCase;
use crate::engine::trtllm::flags::{CONFIG, TENSOR};
use crate::engine::trtllm::launcher::LAUNCHER;
use crate::engine::trtllm::reader::READER;
use crate::finding::Code;

const EXPERTS: &str = "--moe-expert-parallel-size";
/// A rule reads these, or they change neither what is drafted nor what is accepted.
const AUDITED: &str = "--speculative-config --config --revision --tokenizer --chat-template \
    --host --port --log-level --otlp-traces-endpoint --trust-remote-code --gpus-per-node \
    --free-gpu-memory-fraction --reasoning-parser --tool-parser --num-postprocess-workers \
    --disable-overlap-scheduler --enable-chunked-prefill --enable-autotuner --print-iter-log \
    --enable-iter-perf-stats --enable-iter-req-stats --return-perf-metrics";
/// So it is with these, which take a whole number above 0.
const COUNTS: [&str; 6] = [
    TENSOR,
    EXPERTS,
    "--max-batch-size",
    "--max-num-tokens",
    "--max-seq-len",
    "--stream-interval",
];
/// And with these, at this value.
const USUAL: [(&str, &str); 6] = [
    ("--backend", "pytorch"),
    ("--dtype", "auto"),
    ("--enable-attention-dp", "false"),
    ("--pipeline-parallel-size", "1"),
    ("--context-parallel-size", "1"),
    ("--max-beam-width", "1"),
];

pub fn check(case: &mut FlagCase) {
    let flags = case.flags;
    for name in BTreeSet::from_iter(flags.given.iter().map(|flag| &*flag.name)) {
        let written = name.trim_start_matches('-').replace('-', "_");
        let value = flags.text(name);
        let given = flags.given.iter().filter(|flag| flag.name == name);
        if given
            .map(|flag| &flag.values)
            .collect::<Vec<_>>()
            .windows(2)
            .any(|two| two[0] != two[1])
        {
            let what = format!("is given two values for `{written}`, and its YAML file may win");
            case.report(Code::EngineNotAudited, what, "keep only one of them");
        } else if let Some(section) = Section::of(name) {
            section.check(case, &written);
        } else if COUNTS.contains(&name) {
            let is_a_count = |text: &str| text.parse::<NonZeroU64>().is_ok() || text.contains('$');
            if !value.is_some_and(|text| is_a_count(text) || text == "None") {
                let what = format!("takes a whole number above 0 for `{written}`");
                case.report(Code::EngineFlags, what, "give it one");
            }
        } else if !AUDITED.split(' ').any(|own| own == name)
            && !value.is_some_and(|value| USUAL.contains(&(name, value)))
        {
            unaudited(case, format!("is given `{written}`"));
        }
    }
    if flags.text(CONFIG).is_some() && flags.keys(CONFIG).is_empty() {
        unaudited(case, "is given a `speculative_config` with no keys");
    }
    experts(case);
    variables(case);
}

/// `MappingBase` in mapping.py, which deals the experts out among the tensor-parallel ranks.
fn experts(case: &mut FlagCase) {
    let flags = case.flags;
    let others = [
        "--context-parallel-size",
        "--moe-cluster-parallel-size",
        "--cluster-size",
    ];
    let is_plain = others
        .iter()
        .all(|flag| flags.text(flag).is_none_or(|size| size == "1"));
    let ranks = flags.text(TENSOR).unwrap_or("1").parse::<u64>().ok();
    let sizes = ranks.zip(flags.number::<NonZeroU64>(EXPERTS));
    if let Some((ranks, groups)) = sizes.filter(|(ranks, groups)| is_plain && *ranks % *groups != 0)
    {
        let what = format!(
            "refuses an expert-parallel size of {groups} at a tensor-parallel size of {ranks}"
        );
        case.report(
            Code::EngineFlags,
            what,
            "choose an `ep_size` that divides `tp_size`",
        );
    }
}

fn variables(case: &mut FlagCase) {
    let is_its_own = |name: &&String| {
        let mut starts = READER.program.variables.iter();
        starts.any(|start| name.starts_with(start))
            && ![LAUNCHER.harmless.variables, super::lossy::FORCED].contains(&name.as_str())
    };
    for name in case.flags.env.keys().filter(is_its_own) {
        unaudited(case, format!("is given the variable {name}"));
    }
}
