//! The parsers of a model's files, on changed copies of sound ones.

use super::card::Card;
use super::container::safetensors;
use crate::finding::{Document, Side};
use crate::support::fuzz::{self, fixture};

#[test]
fn fuzz_safetensors_headers() {
    let files = ["assorted", "head"].map(|f| fixture(&format!("fixtures/torch/{f}.safetensors")));
    let parts = files.each_ref().map(|file| {
        let (length, rest) = file.split_first_chunk().unwrap();
        rest.split_at(u64::from_le_bytes(*length) as usize)
    });
    fuzz::run(&parts.map(|(json, _)| json), |sample, json| {
        let size = (8 + json.len() + parts[sample].1.len()) as u64;
        // With no length before it, its own first bytes are taken for one.
        assert!(safetensors::list(json, size, 0).is_err());
        let opening = [&(json.len() as u64).to_le_bytes(), json].concat();
        let listing = safetensors::list(&opening, size, 0);
        for (_, info) in listing.iter().flatten() {
            assert!(info.bytes.start >= opening.len() as u64 && info.bytes.end <= size);
            if let Some(precision) = info.dtype.precision() {
                let bytes = info.shape.iter().product::<usize>() * precision.bytes();
                assert_eq!(info.bytes.end - info.bytes.start, bytes as u64);
            }
        }
        listing.is_ok()
    });
}

#[test]
fn fuzz_model_cards() {
    let samples = [
        "---\nlicense: other\nlicense_name: qwen\nbase_model:\n- acme/Chat-8B\n- &b /mnt/me/x\n\
         base_model_relation: quantized\ntags: [*b, {a: 1.5}]\n---\n# İ\n",
        "---\nbase_model: 'https://hf.co/acme/Chat-8B/tree/12fd25f'\n---\n<!-- A draft for `a/b-1B` -->",
        "An EAGLE3 draft for [Chat](https://huggingface.co/acme/Chat-8B) at commit `12fd25f`.\n\
         | Verifier | `acme/Chat-8B` |\n```\nvllm serve acme/Chat-8B --speculative-config x\n```\n",
    ];
    fuzz::run(&samples, |_, bytes| {
        let card = Card::parse(Document {
            side: Side::Draft,
            file: "README.md".into(),
            title: "README.md".into(),
            text: String::from_utf8_lossy(bytes).into(),
            verbatim: true,
            line_ends: Default::default(),
        });
        let claims = [card.base_models.clone(), card.in_prose()].concat();
        for label in claims.iter().flat_map(|claim| &claim.label) {
            assert!(label.document.text.get(label.span.clone()).is_some());
        }
        !claims.is_empty()
    });
}
