//! What a user writes or keeps: references, launch lines, pair files, prompts, records and bundles.

use std::fs;
use std::path::Path;

use crate::engine::launch;
use crate::pair::{self, PairFile, parse_hub};
use crate::record::bundle::Bundle;
use crate::record::{History, Record};
use crate::source::is_inside;
use crate::support::digest::Digest;
use crate::support::fuzz::{self, fixture};
use crate::trial::PromptSet;

#[test]
fn fuzz_references() {
    let samples = [
        "acme/chat-8b",
        "acme/chat-8b@0123456789abcdef0123456789abcdef01234567",
        "https://huggingface.co/acme/chat/tree/refs%2Fpr%2F3?x=1#y",
        "hf.co/acme/chat/blob/v1.0/config.json",
    ];
    fuzz::run(&samples, |_, bytes| {
        let Ok((repo, revision)) = parse_hub(&String::from_utf8_lossy(bytes)) else {
            return false;
        };
        // Both become parts of paths in the cache.
        assert!(is_inside(&repo.to_string()) && revision.as_deref().is_none_or(is_inside));
        true
    });
}

#[test]
fn fuzz_launch_lines() {
    let samples = [
        "export SGLANG_ENABLE_SPEC_V2=1\nM=${M:-acme/chat}; A=(--tp 2 \"--port=$P\")\n\
         python -m sglang.launch_server --model-path $M --speculative-algorithm EAGLE3 \\\n\
         --speculative-draft-model-path a/b --speculative-num-steps 3 \"${A[@]}\" 2>&1 | tee log",
        "vllm serve acme/chat --revision v1 -tp 2 --api-key k \\\n--speculative-config \
         '{\"method\": \"eagle3\", \"model\": \"a/b\", \"num_speculative_tokens\": 3}'",
        "docker run -e X=1 -v /a:/b --mount type=bind,src=/c,dst=/d vllm/vllm-openai:v0.11.0 \
         --model acme/chat --speculative-config.method mtp --speculative-config.num_speculative_tokens 2",
        "cd x && bash -c 'sglang serve --model-path a/b --speculative-algorithm NEXTN' # `date`",
        "f() { case $1 in a|b) K=$((2 * 2));; esac; }; for x in a $B; do f $x || break; done\n\
         if [[ -n ${C:-} ]]; then J=$(cat <<E\n{}\nE\n); fi; vllm serve a/b --spec-model c/d --spec-tokens $K",
        r#"["vllm", "serve", "a/b", "--speculative-config", "{\"model\": \"c/d\"}"]"#,
    ];
    fuzz::run(&samples, |_, bytes| {
        let pair = launch::parse(&String::from_utf8_lossy(bytes));
        pair.is_ok_and(|line| line.pair.is_launch_line)
    });
}

#[test]
fn fuzz_pair_files() {
    let whole = r#"schema_version = 1
method = "EAGLE-3" # ours
target = { repo = "acme/chat", revision = "v1" }
[draft]
repo = "https://hf.co/acme/head"
[engine]
name = "sglang"
version = "0.5.13"
args = ["--api-key", "é", "--speculative-num-steps", "3"]
env = { HF_TOKEN = "x" }
[tree]
steps = 3
[test]
floor = 1.5
[[allow]]
code = "provenance::missing"
reason = """ours"""
[[mode]]
temperature = 0.7
batch_size = 2
"#;
    let samples = [whole.into(), fixture("pairs/smollm2-eagle3/pair.toml")];
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("pairs/smollm2-eagle3/pair.toml");
    fuzz::run(&samples, |_, bytes| {
        let Ok(pair) = pair::Pair::parse(&file, bytes).and_then(launch::absorb) else {
            return false;
        };
        // An upgrade changes a value in place, and must lose none of the others.
        let mut wanted = pair.intent;
        wanted.tree.steps = Some(9);
        if let Ok(edited) = pair::edit::rewrite(&file, bytes, &wanted) {
            assert_eq!(PairFile::parse(&file, &edited).unwrap(), wanted);
        }
        true
    });
}

#[test]
fn fuzz_prompt_files() {
    let samples = [
        "Hi\n\n  And then?\n",
        "{\"question_id\": 81, \"category\": \"é\", \"turns\": [\"Hi\", \"So\"]}\n\
         {\"input_ids\": [1, 2], \"output_ids\": [3]}\n{\"id\": \"a\", \"prompt\": \"Hi\"}\n",
        "[\n{\"messages\": [{\"role\": \"user\", \"content\": [{\"text\": \"Hi\"}], \"n\": 1}]},\n\
         {\"conversations\": [{\"from\": \"human\", \"value\": \"Hi\"},\n\
         {\"from\": \"gpt\", \"value\": \"Yo\"}]},\n{\"conversations\": []}\n]",
    ];
    let read = |bytes: &[u8]| PromptSet::from_bytes("prompts", Path::new("prompts"), bytes);
    fuzz::run(&samples, |_, bytes| {
        let Ok(set) = read(bytes) else { return false };
        // A record keeps the text, and must get the same prompts back from it.
        let saved = read(set.text.as_bytes()).unwrap();
        assert_eq!((saved.digest(), saved.prompts), (set.digest(), set.prompts));
        true
    });
}

#[test]
fn fuzz_records() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("records/0001.json");
    fs::create_dir(file.parent().unwrap()).unwrap();
    // Each is sealed again after it is changed, or nothing would get past that check.
    let blank = "0".repeat(64);
    let samples = ["1-trials", "1-history", "2-rare-keys"].map(|name| {
        let bytes = fixture(&format!("tests/formats/{name}/records/0001.json"));
        let record: Record = serde_json::from_slice(&bytes).unwrap();
        String::from_utf8_lossy(&bytes).replace(record.digest.hex(), &blank)
    });
    fuzz::run(&samples, |_, bytes| {
        let text = String::from_utf8_lossy(bytes).replacen(&blank, Digest::sha256(bytes).hex(), 1);
        let head = format!("0001 {}", Digest::sha256(text.as_bytes()));
        fs::write(scratch.path().join("head"), head).unwrap();
        fs::write(&file, text).unwrap();
        let Ok(history) = History::read(scratch.path()) else {
            return false;
        };
        assert_eq!(history.get(None).unwrap().record.number, 1);
        assert!(history.previous().is_none());
        true
    });
}

#[test]
fn fuzz_bundles() {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("pair.tar");
    let bundle = fixture("tests/formats/1-bundle.tar");
    // The manifest, the record and the first files; the rest is mostly weights.
    let (opening, rest) = bundle.split_at(12 << 10);
    fuzz::run(&[opening], |_, bytes| {
        fs::write(&file, [bytes, rest].concat()).unwrap();
        let unpacked = Bundle::open(&file).and_then(|bundle| bundle.unpack(scratch.path()));
        let is_sound = unpacked.map(drop).is_ok();
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
        is_sound
    });
}
