//! How a server of SGLang is recognised, and the pair that its flags name.

use super::flags::{
    ALGORITHM, BLOCK_SIZE, DRAFT, DRAFT_REVISION, DRAFT_TOKENS, DSPARK_BLOCK_SIZE, MODEL, STEPS,
    THRESHOLDS, TOPK, context_length,
};
use crate::deploy::{Image, Program, open};
use crate::engine::flags::Flags;
use crate::engine::reader::{ConfigFile, Count, MTP, NGRAM, Reader, Stated, method_name};
use crate::engine::version::Version;

const PUBLISHER: &str = "lmsysorg";
const CONTEXT_LENGTH: &str = "--context-length";

pub static READER: Reader = Reader {
    program: Program {
        commands: &[
            "sglang serve",
            "sglang.launch_server",
            "sglang_router.launch_server",
            "dynamo.sglang",
        ],
        package: "sglang",
        is_in_image,
        entrypoint: None,
        started_by: |_, _| None,
        operator_flags: None,
        variables: &["SGLANG_", "SGL_"],
        marks: &["speculative-algo", "speculative_algo"],
    },
    is_official: |image| image.owner.ends_with(PUBLISHER),
    image_names: &["sglang", "lmsysorg-sglang", "lmsysorg_sglang"],
    version_in: Version::parse_dotted,
    config: Some(ConfigFile {
        flags: &["--config"],
        is_strict: true,
        switched_off: |_| None,
    }),
    stated,
};

/// A mirror may join the publisher's name to the image's.
fn is_in_image(image: &Image) -> bool {
    let name = image.name.trim_start_matches(PUBLISHER);
    name.trim_start_matches(['-', '_']) == "sglang"
}

pub fn stated(flags: &Flags) -> Stated {
    let word = |flag| flags.word(flag).cloned();
    let count = |flag| flags.word(flag).map(Count::of);
    let method = word(ALGORITHM).filter(|name| !name.eq_ignore_ascii_case("none"));
    let draft = word(DRAFT);
    let name = match method.as_ref().and_then(|name| method_name(name)) {
        Some(name) if name == "EAGLE" && draft.is_none() => Some(MTP.to_owned()),
        name => name,
    };
    let block = count(BLOCK_SIZE).or(count(DSPARK_BLOCK_SIZE).map(Count::with_the_root));
    Stated {
        switch: method.as_ref().and(flags.typed(ALGORITHM)).cloned(),
        target: word(MODEL).or(flags.positional.first().cloned()),
        revision: word("--revision"),
        draft,
        draft_revision: word(DRAFT_REVISION),
        method,
        is_draftless: name.as_deref() == Some(NGRAM),
        method_name: name,
        tree: [count(STEPS), count(TOPK), count(DRAFT_TOKENS).or(block)],
        config: None,
        refusal: refusal(flags),
    }
}

fn refusal(flags: &Flags) -> Option<(&'static str, String)> {
    let is_known = |flag: &str| flags.has(flag) && !flags.text(flag).is_some_and(open::is_open);
    let is_no_number = |flag: &&str| is_known(flag) && flags.number::<f64>(flag).is_none();
    if let Some(flag) = THRESHOLDS.into_iter().find(is_no_number) {
        return Some((flag, format!("{flag} takes a number")));
    }
    if is_known(CONTEXT_LENGTH) && context_length(flags).is_none() {
        let cause = format!("{CONTEXT_LENGTH} takes a number of tokens");
        return Some((CONTEXT_LENGTH, cause));
    }
    let mut counts = [STEPS, TOPK, DRAFT_TOKENS, BLOCK_SIZE, DSPARK_BLOCK_SIZE].into_iter();
    counts.find_map(|flag| {
        let text = flags.word(flag).filter(|n| Count::of(n).is_malformed())?;
        Some((flag, format!("{flag} takes a whole number, not `{text}`")))
    })
}
