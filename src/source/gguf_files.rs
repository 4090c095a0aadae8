//! Which of a repository's files are the GGUF model that was asked for.

use std::sync::LazyLock;

use regex::Regex;

use super::listing::Listing;
use crate::pair::is_gguf;
use crate::support::text::some_of;

/// llama.cpp takes no file with one of these in its name for a model.
const NOT_MODELS: [&str; 6] = ["mmproj", "imatrix", "mtp-", "eagle3-", "dflash-", "dspark-"];
const USUAL_QUANTS: [&str; 2] = ["Q4_K_M", "Q8_0"];

static SPLIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(.+)-[0-9]{5}-of-([0-9]{5})\.gguf$").expect("the pattern is a constant")
});

/// The names of all the parts of a split model, in order, or else this file alone.
pub fn gguf_parts(file: &str) -> Vec<String> {
    let split = SPLIT.captures(file).map(|found| found.extract().1);
    let Some(([stem, count], parts @ 1..)) =
        split.and_then(|own @ [_, count]| Some((own, count.parse::<u32>().ok()?)))
    else {
        return vec![file.to_owned()];
    };
    let name = |part| format!("{stem}-{part:05}-of-{count}.gguf");
    (1..=parts).map(name).collect()
}

/// The file that `wanted` names, or that llama.cpp's `-hf` takes for that quantisation or for none.
pub fn choose<'a>(listing: &'a Listing, wanted: Option<&str>) -> Result<&'a str, String> {
    let is_first = |name: &&str| !SPLIT.is_match(name) || name.contains("-00001-of-");
    let all = listing.keys().map(String::as_str);
    let all = Vec::from_iter(all.filter(|name| is_gguf(name)).filter(is_first));
    let is_a_model = |name: &&str| {
        let last = name.rsplit('/').next().unwrap_or(name);
        !NOT_MODELS.iter().any(|word| last.contains(word))
    };
    let models = || all.iter().copied().filter(is_a_model);
    let in_quant = |quant: &str| {
        let marks = ['.', '-'].map(|end| format!("{quant}{end}").to_uppercase());
        models().find(|name| marks.iter().any(|mark| name.to_uppercase().contains(mark)))
    };
    let found = match wanted {
        Some(file) if is_gguf(file) => listing.get_key_value(file).map(|(name, _)| name.as_str()),
        Some(quant) => in_quant(quant),
        None => USUAL_QUANTS
            .into_iter()
            .find_map(in_quant)
            .or(models().next()),
    };
    found.ok_or_else(|| match &all[..] {
        [] => "it has no GGUF file".to_owned(),
        _ => format!("its GGUF files are {}", some_of(&all)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::listing::Entry;

    #[test]
    fn a_file_is_chosen_as_llama_cpp_chooses_it() {
        let entry = |name: &str| {
            (
                name.to_owned(),
                Entry {
                    size: 1,
                    digest: None,
                },
            )
        };
        let names = [
            "BF16/m-BF16-00002-of-00002.gguf",
            "BF16/m-BF16-00001-of-00002.gguf",
            "eagle3-m-Q4_K_M.gguf",
            "m-Q4_K_M.gguf",
            "m-Q4_K_M_L.gguf",
            "m-q8_0.gguf",
            "mmproj-Q2_K.gguf",
        ];
        let mut listing = Listing::from(names.map(entry));
        assert_eq!(choose(&listing, None), Ok(names[3]));
        assert_eq!(choose(&listing, Some("Q8_0")), Ok(names[5]));
        assert_eq!(choose(&listing, Some("bf16")), Ok(names[1]));
        assert_eq!(choose(&listing, Some(names[2])), Ok(names[2]));
        assert!(choose(&listing, Some("Q2_K")).is_err() && choose(&listing, Some("Q4_K")).is_err());
        listing.remove(names[3]);
        assert_eq!(choose(&listing, None), Ok(names[5]));
        assert_eq!(gguf_parts(names[0]), [names[1], names[0]]);
        assert_eq!(gguf_parts(names[5]), [names[5]]);
    }
}
