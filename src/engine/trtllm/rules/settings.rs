//! Each option, YAML key and variable is one whose effect on a draft is known (commands/serve.py).

use std::collections::BTreeSet;

use super::coverage::unaudited;
use super::keys::refuse_unknown;
use crate::engine::FlagCase;
use crate::engine::flags::object_of;
use crate::engine::trtllm::flags::CONFIG;
use crate::engine::trtllm::launcher::LAUNCHER;
use crate::engine::trtllm::reader::READER;
use crate::finding::Code;

/// A rule reads these, or they change neither what is drafted nor what is accepted.
const AUDITED: &str = "--speculative-config --config --revision --tokenizer --chat-template \
    --host --port --log-level --otlp-traces-endpoint --trust-remote-code --gpus-per-node \
    --free-gpu-memory-fraction --reasoning-parser --tool-parser --num-postprocess-workers \
    --disable-overlap-scheduler --enable-chunked-prefill --enable-autotuner --print-iter-log \
    --enable-iter-perf-stats --enable-iter-req-stats --return-perf-metrics";
/// So it is with these, which take a whole number.
const COUNTS: [&str; 6] = [
    "--tensor-parallel-size",
    "--moe-expert-parallel-size",
    "--max-batch-size",
    "--max-num-tokens",
    "--max-seq-len",
    "--stream-interval",
];
/// And with these, whose keys the tables list.
const SECTIONS: [&str; 3] = ["--kv-cache-config", "--cuda-graph-config", "--moe-config"];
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
        } else if SECTIONS.contains(&name) {
            refuse_unknown(case, &written, &object_of(&flags.keys(name)));
        } else if COUNTS.contains(&name) {
            let is_a_count = |text: &str| text.parse::<u64>().is_ok() || text.contains('$');
            if !value.is_some_and(|text| is_a_count(text) || text == "None") {
                let what = format!("takes a whole number for `{written}`");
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
    variables(case);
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
