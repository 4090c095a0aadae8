//! Finds the target that a card's text names. Cards also name data sets, trainers and rivals, so
//! only a few plain turns of phrase count.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const NAME: &str = r"[A-Za-z0-9][\w.-]*/[\w.-]*[A-Za-z0-9]";

/// How far a sentence is followed to each side of a name, so that a card with no stops is not read
/// again for every name in it.
const SENTENCE_BYTES: usize = 2000;

const SITE_SECTIONS: [&str; 6] = [
    "datasets",
    "collections",
    "papers",
    "docs",
    "spaces",
    "blog",
];

/// The group that took part in a match is the name.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let thing = "draft|drafter|head|speculator|eagle[\\w.-]*|dflash|module|trained|designed|built";
    let leads = [
        r"\b(?:target|verifier|base)(?:[ _]model)?[*\s]*(?:is|was|:|\|)".to_owned(),
        format!(
            r"\b(?:{thing})\b(?:(?:[^.|\n]|\.\d){{0,70}}?)\s(?:for|of|against|to accelerate|targeting)"
        ),
        r"\b(?:use|used|paired|pairs|together|conjunction)\s+with".to_owned(),
        r"(?:--model(?:-path)?[ =]|vllm serve|sglang serve|\bLLM\(\s*(?:model\s*=)?)".to_owned(),
    ];
    let filler = r"(?:\s+(?:use|with|the|target|base|model))*[\s*:\\]*";
    let hub = r"https?://(?:huggingface\.co|hf\.co)/";
    let names = [
        format!(r"\[[^\]\n]*\]\({hub}({NAME})[^)\s]*\)"),
        format!(r"<?{hub}({NAME})"),
        format!(r#"[`"']({NAME})(?:@\w+)?[`"']"#),
        // Bare, it needs a size such as 8B to be told from "SGLang/vLLM".
        r"([A-Za-z0-9][\w.-]*/[\w.-]*\d[BM]\b(?:[\w.-]*[A-Za-z0-9])?)".to_owned(),
    ];
    let pattern = format!("(?i)(?:{}){filler}(?:{})", leads.join("|"), names.join("|"));
    Regex::new(&pattern).expect("the pattern is a constant")
});

static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"not|never|cannot|unlike|instead|see|also|other|another|separate|collapses?|fails?|regenerat\w+|\w+n't";
    Regex::new(&format!(r"(?i)\b(?:{words})\b")).expect("the pattern is a constant")
});

static COMMIT: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[\s`*,()\]]+(?:at\s+)?(?:commit|revision)[\s`*:\[]+";
    Regex::new(&format!(
        r"^(?:@|/tree/|/commit/|{word})([0-9a-f]{{7,40}})\b"
    ))
    .expect("the pattern is a constant")
});

/// Where the text names a target.
pub fn targets(text: &str) -> Vec<Range<usize>> {
    let [opened, closed] =
        ["<!--", "-->"].map(|mark| Vec::from_iter(text.match_indices(mark).map(|(at, _)| at)));
    let named = STATEMENT.captures_iter(text).filter_map(|found| {
        let at = found.get_match().start();
        let name = found.iter().skip(1).flatten().next()?;
        let from = text.floor_char_boundary(at.saturating_sub(SENTENCE_BYTES));
        let to = text.floor_char_boundary(name.end() + SENTENCE_BYTES);
        let lead = &text[from..at];
        let tail = &text[name.end()..to];
        let stops = [". ", "\n"];
        let start = stops
            .iter()
            .filter_map(|stop| Some(lead.rfind(stop)? + stop.len()))
            .max();
        let end = stops
            .iter()
            .filter_map(|stop| tail.find(stop))
            .min()
            .unwrap_or(tail.len());
        let sentence = &text[from + start.unwrap_or(0)..name.end() + end];
        let last = |marks: &[usize]| marks[..marks.partition_point(|m| *m < at)].last().copied();
        let is_commented_out = last(&opened) > last(&closed);
        // A card may also show how its training data was generated.
        let is_a_launch = ["serve", "--model", "LLM("]
            .iter()
            .any(|word| found[0].contains(word));
        let speculates = tail[..tail.floor_char_boundary(600)]
            .split("```")
            .next()
            .is_some_and(|t| t.contains("spec"));
        let is_a_page = SITE_SECTIONS.contains(&name.as_str().split('/').next()?);
        let is_no_target =
            is_a_page || names_a_draft(name.as_str()) || (is_a_launch && !speculates);
        (!is_no_target && !is_commented_out && !DENIAL.is_match(sentence)).then(|| name.range())
    });
    named.collect()
}

pub fn names_a_draft(name: &str) -> bool {
    let name = name.to_lowercase();
    ["eagle", "speculator", "dflash", "draft"]
        .iter()
        .any(|word| name.contains(word))
}

/// The commit that the text gives beside the name of a repository.
pub fn commit_of(repo: &str, text: &str) -> Option<String> {
    let repo = repo.to_lowercase();
    let text = text.to_lowercase();
    let mut after_each_mention = text
        .match_indices(&repo)
        .map(|(at, _)| &text[at + repo.len()..]);
    after_each_mention.find_map(|rest| Some(COMMIT.captures(rest)?[1].to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(text: &str) -> Vec<&str> {
        targets(text).into_iter().map(|span| &text[span]).collect()
    }

    #[test]
    fn plain_statements_name_a_target() {
        for text in [
            "An EAGLE3 draft model for acme/Chat-8B-v1.",
            "This speculator is designed for use with `acme/Chat-8B-v1`.",
            "Draft head trained on ShareGPT for [Chat](https://huggingface.co/acme/Chat-8B-v1).",
            "- **Target model:** https://huggingface.co/acme/Chat-8B-v1",
            "| Verifier | `acme/Chat-8B-v1` |",
            "Its target is\n`acme/Chat-8B-v1` at commit `12fd25f`.",
            "It must be used in conjunction with the target model acme/Chat-8B-v1",
            "A head trained with SpecForge v0.1 on 1.4M samples for `acme/Chat-8B-v1`.",
            "LLM(model=\"acme/Chat-8B-v1\", speculative_config=...)",
            "python -m sglang.launch_server --model-path acme/Chat-8B-v1 \\\n \
             --speculative-draft-model-path a/b-8B",
        ] {
            assert_eq!(named(text), ["acme/Chat-8B-v1"], "{text}");
        }
    }

    #[test]
    fn other_mentions_name_none() {
        for text in [
            "A draft model for SGLang/vLLM, trained on `HuggingFaceH4/ultrachat_200k`.",
            "Built with [SpecForge](https://github.com/sgl-project/SpecForge).",
            "This head is not meant for `acme/Chat-8B`. Do not use with acme/Chat-70B.",
            "See also our draft for `acme/Chat-70B`.",
            "Use with `acme/Chat-8B` is not supported. <!-- A draft for `acme/Chat-1B` -->",
            "A draft for https://huggingface.co/collections/acme/chat",
            "To make the data: vllm serve acme/Chat-70B",
            "It is faster than `acme/Chat-1B`.",
            "vllm serve acme/Chat-8B-speculator.eagle3",
        ] {
            assert!(named(text).is_empty(), "{text}");
        }
    }

    #[test]
    fn only_a_commit_beside_the_name_is_the_targets() {
        for text in [
            "For\n`a/b` at commit `12fd25f`.",
            "[a/b](https://huggingface.co/a/b) at commit `12fd25f`",
            "https://huggingface.co/a/b/tree/12fd25f",
        ] {
            assert_eq!(commit_of("a/b", text).unwrap(), "12fd25f");
        }
        assert_eq!(
            commit_of("a/b", "For a/b, with x/trainer at commit 12fd25f."),
            None
        );
    }
}
