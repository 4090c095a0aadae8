//! The very bytes that an edit leaves, in styles that the samples lack.

use std::fs;

use super::wanted::{Wanted, make};
use crate::engine::launch::edit::change::{Change, Name};

const COMPOSE: &str = "services:\n  chat:\n    image: vllm/vllm-openai:v0.30.0\n";

/// The file with one setting changed, or else why it cannot be.
fn edited(file: &str, text: &str, name: &str, value: Option<&str>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(file);
    fs::write(&file, text).unwrap();
    let name = match name {
        "image" => Name::Image,
        flag if flag.is_empty() || flag.starts_with('-') => Name::Flag(flag.to_owned()),
        variable => Name::Variable(variable.to_owned()),
    };
    let wanted = Wanted {
        file,
        server: 0,
        change: Change::new(name, value),
    };
    make(folder.path(), &[], &wanted).map(|()| fs::read_to_string(&wanted.file).unwrap())
}

/// Each text has what is to go between `«` and `|`, and what is to come between that and `»`.
#[track_caller]
fn assert_edits(file: &str, start: &str, cases: &[(&str, Option<&str>, &str)]) {
    let marks = regex::Regex::new(r"«([^|]*)\|([^»]*)»").unwrap();
    let mut faults = Vec::new();
    for (name, value, text) in cases {
        let [before, after] =
            ["$1", "$2"].map(|side| format!("{start}{}", marks.replace_all(text, side)));
        let result = edited(file, &before, name, *value);
        faults.extend((result.as_ref() != Ok(&after)).then(|| format!("{text:?}: {result:?}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_script_keeps_its_comments_and_continuations() {
    let cases = [
        ("--seed", None, "vllm serve a/b \\\n  «--seed 1 |»-tp 2\n"),
        (
            "--seed",
            None,
            "vllm serve a/b« \\\n  --seed \"$(date +%s)\"|» >log &\n",
        ),
        (
            "--seed",
            None,
            "vllm serve a/b« --seed 1|» -tp 2« --seed=2|»\n",
        ),
        (
            "--seed",
            None,
            "A=(\n  «--seed 1  |»# lucky\n  -tp 2\n)\nvllm serve a/b \"${A[@]}\"\n",
        ),
        (
            "--seed",
            None,
            "A=\"«--seed 1 |»-tp 2\"\nvllm serve a/b $A\n",
        ),
        (
            "--seed",
            Some("1"),
            "A=(\n  -tp 2  # two cards«|\n  --seed 1»\n)\nvllm serve a/b \"${A[@]}\"\n",
        ),
        (
            "--seed",
            Some("1"),
            "M=a/b\nvllm serve \"$M\"«| --seed 1» # é\n",
        ),
        ("--x", Some("a; b"), "vllm serve a/b --x «c|'a; b'»\n"),
        (
            "--x",
            Some("{\"a\":1,\"b\":2}"),
            "ssh gpu 'vllm serve a/b -tp 2«| --x \"{\\\"a\\\":1,\\\"b\\\":2}\"»'\n",
        ),
        ("", Some("c/d"), "O=«a|c»\nN=«b|d»\nvllm serve $O/$N\n"),
        (
            "image",
            Some("vllm/vllm-openai:v0.30.10-cu129"),
            "V=0.30.«1|10»\ndocker run vllm/vllm-openai:v$V-cu129 a/b\n",
        ),
        (
            "VLLM_B",
            Some("2"),
            "export VLLM_A=1«|\nexport VLLM_B=2»\nvllm serve a/b\n",
        ),
        (
            "VLLM_A",
            None,
            "docker run \\\n  -e VLLM_B=1« \\\n  -e VLLM_A=1|» \\\n  vllm/vllm-openai a/b\n",
        ),
        (
            "--speculative-config.model",
            None,
            "vllm serve a/b -sc '{«\"model\": \"c/d\", |»\"method\": \"mtp\"}'\n",
        ),
        (
            "--speculative-config.revision",
            Some("\"c\""),
            "vllm serve a/b -sc '{\"method\":\"mtp\",\"revision\":«null|\"c\"»}'\n",
        ),
    ];
    assert_edits("serve.sh", "", &cases);
}

#[test]
fn a_list_keeps_its_comments_and_gets_only_strings() {
    let cases = [
        (
            "--seed",
            None,
            "    command:\n      - a/b«\n      - --seed  # lucky\n      - \"1\"|\n      # lucky»\n",
        ),
        (
            "--seed",
            None,
            "    command: [«--seed, \"1\", |»--model, a/b]\n",
        ),
        (
            "--seed",
            Some("1"),
            "    command: [a/b, --dtype, auto«|, --seed, \"1\"»]\n",
        ),
        (
            "--seed",
            Some("1"),
            "    command: [\n      \"a/b\",\n      \"-tp\", \"2\",  # cards«|\n      \"--seed\", \"1\",»\n    ]\n",
        ),
        (
            "--max-model-len",
            Some("256"),
            "    command:\n      - a/b\n      - --max-model-len\n      - «auto|\"256\"»\n",
        ),
        (
            "VLLM_B",
            Some("on"),
            "    environment:\n      VLLM_A: x«|\n      VLLM_B: \"on\"»\n    command: a/b\n",
        ),
    ];
    assert_edits("compose.yaml", COMPOSE, &cases);
}

#[test]
fn a_value_that_could_become_syntax_is_refused() {
    for value in [
        "$(id)", "a `id`", "a*", "{a,b}", "it's so", "a\nb: c", "a ${B}", "a %i", "",
    ] {
        let refusal = edited("serve.sh", "vllm serve a/b --x c\n", "--x", Some(value));
        assert!(refusal.unwrap_err().contains("signs"), "{value}");
    }
}
