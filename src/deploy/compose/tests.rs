//! The expected words and variables are those of `docker-compose config`.

use super::variables::{Interpolation, Values};
use crate::deploy::container::tests::{downloaded, fuzzed, lines, started, started_in};
use crate::deploy::container::{Budget, split};
use crate::deploy::open;
use crate::deploy::text::Text;
use crate::support::fuzz;
use crate::support::limits::{DEFAULT_NESTING, LAUNCH_VARIABLE_BYTES};

const ENV_FILE: &str = r#"# A comment.
A=one two # and another
B="x \"q\" \n $A \$A $$A" # c
C='as $A \' \n'
export D = spaced
E=a#b
F: colon
G="two
lines"
I=
K={"a": 1}
"#;

fn file(text: &str) -> Result<Values, String> {
    Interpolation::new(&Values::new(), &Budget::default()).file(&Text::in_a_file(text))
}

fn interpolated(text: &str) -> Result<String, String> {
    let done = Interpolation::new(&file(ENV_FILE)?, &Budget::default()).text(&text.into())?;
    Ok(open::spelled(&done))
}

#[test]
fn a_file_of_variables_has_quotes_comments_and_references() {
    let values = file(ENV_FILE).unwrap();
    let expected = [
        "one two",
        "x \"q\" \n one two $A $A",
        r"as $A ' \n",
        "spaced",
        "a#b",
        "colon",
        "two\nlines",
        "",
        r#"{"a": 1}"#,
    ];
    assert_eq!(Vec::from_iter(values.values().map(Text::as_str)), expected);
    assert_eq!(values["A"].sources(), [(15, "one two")]);
}

#[test]
fn each_operator_tells_unset_from_empty() {
    for (text, expected) in [
        ("$D/${D}x $$D $ $1", "spaced/spacedx $D $ $1"),
        ("${I:-${Z:-$D}} ${I-x}|${D:-x}", "spaced |spaced"),
        ("${D:+y} ${I:+y}|${I+y}", "y |y"),
        ("${D:?no} ${I?no}|${Z:?no} $Z", "spaced |$Z $Z"),
        (
            r#"${Z:-{"a":{"b":1}}} {"k":${Z:-3}}"#,
            r#"{"a":{"b":1}} {"k":3}"#,
        ),
        ("${Z:-{a}", "{a"),
    ] {
        assert_eq!(interpolated(text).unwrap(), expected, "{text}");
    }
    for text in ["${a b}", "${}", "${a"] {
        assert!(interpolated(text).is_err(), "{text}");
    }
}

#[test]
fn a_string_is_split_with_no_shell() {
    for (line, expected) in [
        (
            r#"a "b\"c" 'd\e' f\ g #h """#,
            &["a", "b\"c", r"d\e", "f g", "#h", ""][..],
        ),
        ("a \\\n b", &["a", "\n", "b"]),
        ("a $(b c) && d", &["a", "$(b c)"]),
        ("a 2>&1 b", &["a"]),
    ] {
        assert_eq!(split(&line.into()).unwrap(), expected, "{line}");
    }
    assert!(split(&r"a \ --b".into()).is_err());
    assert!(split(&"a (b)".into()).is_err());
    assert!(split(&"a 'b".into()).is_err());
}

#[test]
fn variables_that_multiply_or_nest_are_refused() {
    let doubling = format!("A=x\n{}", "A=$A$A\n".repeat(64));
    assert_eq!(
        file(&doubling).unwrap_err(),
        LAUNCH_VARIABLE_BYTES.refusal()
    );
    let nested = format!("{}x{}", "${Z:-".repeat(100), "}".repeat(100));
    assert_eq!(
        interpolated(&nested).unwrap_err(),
        DEFAULT_NESTING.refusal()
    );
}

#[test]
fn fuzzed_variables_and_commands() {
    let samples = [ENV_FILE, "A=${B:-{\"a\":${C-1}}} '$$x' \"${D:+y}\"\n"];
    fuzz::run(&samples, |_, bytes| {
        let values = file(&String::from_utf8_lossy(bytes));
        values
            .iter()
            .flat_map(Values::values)
            .for_each(|value| drop(split(value)));
        values.is_ok()
    });
}

#[test]
fn a_service_is_laid_over_the_one_that_it_extends() {
    let own = "services:
      chat:
        extends: {file: common/base.yaml, service: base}
        environment: {B: own}
        env_file: [missing.env]";
    let base = "services:
      root: {image: 'IMAGE', env_file: base.env, environment: [B=base, C=$C]}
      base: {extends: root, entrypoint: [sh, -c, 'vllm serve $$A $$B $$C $GIVEN']}";
    let files = [
        ("compose.yaml", own),
        (".env", "C=dotenv\nGIVEN=dotenv"),
        ("common/base.yaml", base),
        ("common/base.env", "A=file\nB=file"),
    ];
    assert_eq!(lines(&files), ["chat: file own dotenv given ?missing.env"]);
    let circle = "services: {a: {extends: b}, b: {extends: a}}";
    assert!(
        started(&[("compose.yaml", circle)])
            .unwrap_err()
            .contains("over the limit")
    );
}

#[test]
fn a_server_belongs_to_the_last_file_that_gives_its_command() {
    let base = ("compose.yaml", "services:
      a: {image: 'IMAGE', entrypoint: [sh, -c, 'vllm serve $${X:-none} $$Y'], environment: {X: x, Y: y}}
      b: {image: 'IMAGE', command: base}");
    let over = (
        "compose.override.yaml",
        "services:
      a:
        environment: !override {Y: over}
      b: {command: over}",
    );
    let other = (
        "compose.prod.yaml",
        "services: {a: {ports: [80]}, b: {command: prod}}",
    );
    assert_eq!(lines(&[base, over, other]), ["a: none over"]);
    assert_eq!(lines(&[over, base, other]), ["b: over"]);
    assert_eq!(lines(&[other, base, over]), ["b: prod"]);
    let newer = ("compose.new.yaml", "services: {b: {image: 'IMAGE'}}");
    assert_eq!(lines(&[newer, base]), ["b: base"]);
}

#[test]
fn an_included_file_reads_the_same_by_itself() {
    let outer = ("compose.yaml", "include: [models/chat.yaml]");
    let inner = (
        "models/chat.yaml",
        "services: {chat: {image: 'IMAGE', command: $A $B}}",
    );
    let variables = [(".env", "A=outer"), ("models/.env", "A=inner\nB=inner")];
    for files in [[outer, inner], [inner, outer]] {
        assert_eq!(lines(&[files, variables].concat()), ["chat: outer inner"]);
    }
    let circle = [("compose.yaml", "include: [compose.yaml]")];
    assert!(started(&circle).unwrap_err().contains("over the limit"));
}

#[test]
fn configs_and_shared_volumes_reach_the_server() {
    let file = "services:
      fetch: {image: a, command: hf download acme/chat --local-dir /out/chat, volumes: ['m:/out']}
      chat:
        image: 'IMAGE'
        command: /models/chat
        depends_on: [fetch]
        volumes: ['m:/models:ro']
        configs: [a, {source: b, target: /etc/b.yaml}]
    \nconfigs: {a: {file: a.yaml}, b: {content: 'seed: ${SEED:-1}'}}";
    let files = [("compose.yaml", file), ("a.yaml", "text")];
    assert_eq!(downloaded(&files, "/models/chat"), "acme/chat@");
    let root = tempfile::tempdir().unwrap();
    let place = &started_in(&root, &files).unwrap()[0].process.place;
    assert_eq!(place.read("/a").unwrap(), "text");
    assert_eq!(place.read("/etc/b.yaml").unwrap(), "seed: 1");
}

#[test]
fn fuzzed_files() {
    let fixtures = [
        "compose-anchors/prod/docker-compose.yml",
        "compose-entrypoint-script/docker-compose.yml",
        "compose-env-defaults/compose.yaml",
        "compose-mounted-config/stack/compose.yml",
    ];
    fuzzed("compose.yaml", &fixtures);
}
