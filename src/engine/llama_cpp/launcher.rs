//! llama.cpp's launch lines: the pair that one amounts to, and how one is written.

use super::flags::{DRAFT, LENGTH, MODEL, OF_THE_PAIR, TYPE};
use super::reader::{SERVER, stated};
use super::releases::{TABLES, build_of};
use super::types::{self, spelling};
use crate::deploy::Text;
use crate::engine::launcher::{Harmless, Launch, Launcher, Named, PairFlags, Words};
use crate::engine::{Flags, Release};
use crate::pair::Method;

pub static LAUNCHER: Launcher = Launcher {
    examples: &[SERVER],
    model_flags: MODEL.flags,
    speculation_flag: Some("--spec-type or --model-draft"),
    keywords: &["none", "auto"],
    input_variables: &[],
    harmless: Harmless {
        flags: "--host --port --log-file --log-verbosity --threads-http",
        switches: "--no-webui --log-disable --log-timestamps --log-prefix",
        variables: "LLAMA_ARG_HOST LLAMA_ARG_PORT",
        unread_flags: "--alias -a --n-gpu-layers --gpu-layers -ngl --n-gpu-layers-draft \
            --gpu-layers-draft --spec-draft-ngl -ngld --ctx-size -c --parallel -np --threads -t \
            --threads-batch -tb --batch-size -b --ubatch-size -ub --tensor-split -ts --n-cpu-moe \
            --temp --top-k --top-p --min-p",
        aliases: &[
            "--alias -a",
            "--n-gpu-layers --gpu-layers -ngl",
            "--n-gpu-layers-draft --gpu-layers-draft --spec-draft-ngl -ngld",
            "--ctx-size -c",
            "--parallel -np",
            "--threads -t",
            "--threads-batch -tb",
            "--batch-size -b",
            "--ubatch-size -ub",
            "--tensor-split -ts",
            "--flash-attn -fa",
            "--cache-type-k -ctk",
            "--cache-type-v -ctv",
        ],
    },
    pair_flags: PairFlags {
        target: MODEL.flags,
        revision: &[],
        method: TYPE.flags,
        draft: DRAFT.flags,
        draft_revision: &[],
        steps: LENGTH.flags,
        // A chain follows from its steps.
        topk: &[],
        draft_tokens: &[],
        drafted_tokens: &[],
        method_name: |method| spelling(method).to_owned(),
    },
    named,
    command,
};

fn named(flags: &Flags) -> Result<Named, String> {
    let mut stated = stated(flags);
    // With no model named, these are a pair file's further flags, and n-grams run beside its draft.
    if stated.is_draftless && stated.target.is_none() {
        (stated.is_draftless, stated.method) = (false, None);
    }
    let method: Option<Method> = stated.method_name.as_ref().and_then(|own| own.parse().ok());
    let names_the_pair = |flag: &str| OF_THE_PAIR.iter().any(|own| own.flags.contains(&flag));
    let mut rest = flags.words(names_the_pair);
    // What a pair file cannot say stays as it was typed, so that the rules still see it.
    let mut others = types::asked(flags);
    others.retain(|name| method.map(spelling) != Some(name));
    if !others.is_empty() {
        let list = Text::joined(&others, ",").to_string();
        rest.extend([TYPE.flags[0].to_owned(), list]);
    }
    Ok(Named {
        method,
        ..Named::of(stated, rest)?
    })
}

/// In the spelling of the build that is to run it.
fn command(launch: &Launch, flags: &Flags) -> Result<Vec<String>, String> {
    let mut release = Release::newest(&TABLES);
    let build = launch.release.as_deref().and_then(build_of);
    release.version = build.unwrap_or(release.version);
    let mut words = Words::of(&[SERVER, MODEL.flags[0], &launch.target.name]);
    let mut types = types::asked(flags);
    if let Some(speculation) = &launch.speculation {
        let tree = speculation.tree;
        if tree.topk > 1 {
            return Err(format!(
                "llama.cpp drafts one chain, and the tree is {tree}"
            ));
        }
        if let Some(draft) = &speculation.draft {
            words.flag(DRAFT.flags[0], &draft.name);
        }
        let name = spelling(speculation.method);
        // The oldest builds have no name for the only method that they run.
        if speculation.method != Method::Standalone || release.can("method", name) {
            types.insert(0, name.into());
        }
        let length = LENGTH.flags.iter().find(|flag| release.takes(flag));
        words.flag(length.unwrap_or(&LENGTH.flags[0]), tree.depth());
    }
    if !types.is_empty() {
        words.flag(TYPE.flags[0], Text::joined(&types, ","));
    }
    Ok(words.and(flags.words(|flag| flag == TYPE.flags[0])))
}
