//! The words of a command that no build's parser takes (common/arg.cpp).

use super::flags::{DRAFT, DRAFT_REPOSITORY, MODEL, REPOSITORY, Setting};
use crate::deploy::{Text, open};
use crate::engine::Flags;
use crate::engine::flags::Flag;
use crate::pair::is_gguf;

const WITH_TWO_VALUES: [&str; 5] = [
    "--lora-scaled",
    "--control-vector-scaled",
    "--control-vector-layer-range",
    "--spec-replace",
    "--spec-draft-replace",
];

/// It quotes no value, since any might be a key.
pub fn refused(flags: &Flags) -> Option<(Text, String)> {
    let is_known = |word: &&Text| !open::is_open(word);
    let stray = flags.positional.iter().find(is_known).map(|word| {
        let cause =
            "it takes no word before its first flag, and its image already runs llama-server";
        (word.clone(), cause.to_owned())
    });
    let of_a_flag = |flag: &Flag| {
        let name = &flag.name;
        let most = 1 + usize::from(WITH_TWO_VALUES.contains(&&**name));
        let cause = if flag.is_joined {
            format!("it takes `{name}` and its value only as two words, with no `=`")
        } else {
            flag.values.iter().skip(most).find(is_known)?;
            format!("a word after the value of `{name}` belongs to no flag")
        };
        Some((flag.typed.clone(), cause))
    };
    let of_a_model = |setting: Setting, is_refused: fn(&str) -> bool, form: &str| {
        let value = setting.value(flags).filter(is_known)?;
        let cause = format!("`{}` takes only {form}", setting.name_in(flags)?);
        is_refused(value).then(|| (value.clone(), cause))
    };
    let of_a_path = |own| of_a_model(own, |text| text.contains("://"), "a path");
    let of_a_repository = |own| {
        let has_more = |text: &str| text.contains('@') || text.contains("://") || is_gguf(text);
        of_a_model(
            own,
            has_more,
            "OWNER/REPO or OWNER/REPO:QUANT, with no revision or file",
        )
    };
    stray
        .or_else(|| flags.given.iter().find_map(of_a_flag))
        .or_else(|| [MODEL, DRAFT].into_iter().find_map(of_a_path))
        .or_else(|| {
            [REPOSITORY, DRAFT_REPOSITORY]
                .into_iter()
                .find_map(of_a_repository)
        })
}
