//! What the names of two repositories suggest. A name is a hint, and proves nothing by itself.

use crate::pair::RepoId;

const FORMATS: &str =
    "fp nvfp mxfp bf int w4a w8a awq gptq bnb 4bit 8bit quantized quantised quant unsloth";
const STAGES: [&str; 5] = ["base", "pt", "instruct", "it", "chat"];

/// The words of a name, up to the first that names a number format; the rest is that format's details.
fn stem(repo: &RepoId) -> Vec<String> {
    let is_format = |word: &&str| {
        let mut rests = FORMATS
            .split(' ')
            .filter_map(|format| word.strip_prefix(format));
        rests.any(|rest| rest.chars().all(|c| c.is_ascii_digit()))
    };
    let name = repo.name.to_lowercase();
    let words = name.trim_start_matches("meta-").split(['-', '_', '.']);
    words
        .take_while(|word| !is_format(word))
        .map(str::to_owned)
        .collect()
}

/// Whether two names differ only in their owner or their number format.
pub fn look_alike(one: &RepoId, other: &RepoId) -> bool {
    stem(one) == stem(other)
}

/// Whether `child` claims no training beyond `parent`: it adds no word, and drops no stage.
pub fn keeps_the_name(child: &RepoId, parent: &RepoId) -> bool {
    let child = stem(child);
    let parent = stem(parent);
    let mut stages = parent.iter().filter(|word| STAGES.contains(&word.as_str()));
    child.iter().all(|word| parent.contains(word)) && stages.all(|stage| child.contains(stage))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_number_formats_and_owners_are_passed_over() {
        let alike =
            |one, other| look_alike(&RepoId::parse(one).unwrap(), &RepoId::parse(other).unwrap());
        assert!(alike(
            "google/gemma-4-31B-it",
            "nvidia/Gemma-4-31B-IT-NVFP4"
        ));
        assert!(alike(
            "a/Meta-Llama-3.1-8B-quantized.w4a16",
            "b/Llama-3.1-8B"
        ));
        assert!(alike("a/Qwen3-8B-GPTQ-Int4-Int8Mix", "b/Qwen3-8B"));
        assert!(!alike("a/Llama-3.1-8B", "a/Llama-3.1-8B-Instruct"));
        assert!(!alike("a/Llama-3.1-8B", "a/Llama-3-8B"));
    }

    #[test]
    fn a_quantisation_adds_no_word_and_drops_no_stage() {
        let keeps = |child, parent| {
            keeps_the_name(
                &RepoId::parse(child).unwrap(),
                &RepoId::parse(parent).unwrap(),
            )
        };
        assert!(keeps("x/Tiny-AWQ", "a/tiny-8B"));
        assert!(!keeps("x/Tiny-Medical-FP8", "a/tiny-8B"));
        assert!(!keeps("x/Tiny-8B-FP8", "a/tiny-8B-Base"));
    }
}
