//! A launch line, of which every way is followed.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::engine::{PROGRAM, servers};
use crate::deploy::open;
use crate::deploy::shell::processes;

/// The arguments of each server that may start, with `|` between them. `S` starts one.
fn started(script: &str) -> Result<Vec<String>, String> {
    let ways = processes(&script.replace("S ", "engine serve "), &servers())?;
    let mut all: Vec<String> = ways
        .iter()
        .flatten()
        .map(|process| open::spelled(&PROGRAM.arguments(&process.argv).unwrap().join("|")))
        .collect();
    all.dedup();
    Ok(all)
}

#[test]
fn words_are_what_a_shell_would_pass() {
    for (script, expected) in [
        (r#"A='x y'; S $A "$A" '$A' \$A """#, "x|y|x y|$A|$A|"),
        ("S a \\ \r\n b\\ c # d", "a|b c"),
        ("(S a 2>&1 b >>log c&)", "a|b|c"),
        (
            "B=(1\n'2 3'); B+=(4); E=(); S \"${B[@]}\" \"${E[@]}\" $B ${B[2]}",
            "1|2 3|4|1|4",
        ),
        (
            "E=; S ${B:-1 2} ${E:+2} ${C:=3} $C ${E:-${C}4}",
            "1|2|3|3|34",
        ),
        (r#"J=${J:-'{"a":1}'}; S "$J" $'a\'b'"#, r#"{"a":1}|a'b"#),
        (
            "K=16; S $((K - 1)) $(( (2 + $K) * 3 / 4 % 5 )) $((2 ** -(-3)))",
            "15|3|8",
        ),
        (
            "S $((K + 1)) $((1 / 0)) $(date +%s) ${K%/}",
            "$K|$(...)|$(date...)|$K",
        ),
        (
            "A=1; J=$(cat <<EOF\n{\"a\": $A}\nEOF\n); S \"$J\"",
            r#"{"a": 1}"#,
        ),
        ("cat <<'EOF'\nS no\nEOF\nS yes", "yes"),
        (
            "A=1; (A=2); A=3 | :; f() { local A=4; B=$1; }; f 5; S $A $B",
            "1|5",
        ),
        (
            "H=$(hostname); bash -c \"S $H:1 \\$X b\"",
            "$(hostname):1|$X|b",
        ),
        ("sh -c 'S \"$@\" c' _ a b", "a|b|c"),
        ("python -mengine.server a", "a"),
        ("tmux new -d 'cd x && S a'", "a"),
        ("docker run --entrypoint engine acme/engine serve a", "a"),
        ("ssh box 'S a' b", "a|b"),
        ("C='S a'; eval \"$C\" b", "a|b"),
        ("bash <<EOF\nS a\nEOF", "a"),
        ("ID=$(docker run -d acme/engine a)", "a"),
        ("set -- a b; shift; S \"$@\"", "b"),
        ("A=1; read -r A; S $A", "$A"),
    ] {
        assert_eq!(started(script).unwrap(), [expected], "{script}");
    }
}

#[test]
fn each_branch_that_can_be_taken_is_followed() {
    for (script, expected) in [
        (
            "if [ -d x ]; then D=a; elif y; then D=b; else D=c; fi; S $D",
            &["b", "c", "a"][..],
        ),
        (
            "M=2; if [[ $M -gt 1 ]]; then D=a; else D=b; fi; S $D",
            &["a"],
        ),
        (
            "if [ -n \"$X\" ]; then D=a; else D=b; fi; S $D",
            &["b", "a"],
        ),
        ("D=a; [[ -n $X && $Y > 1 ]] && D=b; S $D", &["a", "b"]),
        (
            "M=y; case $M in x) D=a;; y|z) D=b;; *) D=c;; esac; S $D",
            &["b"],
        ),
        (
            "case ${M:-y} in x) D=a;; y) D=b;; *) exit 1;; esac; S $D",
            &["b", "a"],
        ),
        (
            "for D in a b; do probe $D && break; done; S $D",
            &["a", "b"],
        ),
        ("A=(); for D in a b; do A+=($D); done; S ${A[@]}", &["a|b"]),
        ("D=a; while more; do D=b; done; S $D", &["a", "b"]),
        ("while true; do S a; sleep 1; done", &["a"]),
        ("cd x && export D=a; ready || exit 1; S $D", &["a"]),
        ("if x; then exec S a; fi; S b", &["a", "b"]),
    ] {
        assert_eq!(started(script).unwrap(), expected, "{script}");
    }
}

#[test]
fn a_script_that_grows_without_end_is_refused() {
    let switches: String = (0..20).map(|n| format!("x && A{n}=1\n")).collect();
    for script in [
        format!("B=(1){}", "; B+=(${B[@]})".repeat(40)),
        "f() { f; }; f".to_owned(),
        "$(".repeat(5000),
        format!(
            "{}:{}",
            "for a in 1 2 3 4 5 6 7 8; do ".repeat(9),
            "; done".repeat(9)
        ),
        switches,
    ] {
        assert!(
            started(&script).unwrap_err().contains("limit"),
            "{script:.40}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_text_panics_or_hangs(
        text in r#"(S |if |then |fi|case |esac|for |do |done|\[\[ |[Aé1 =+$@{}()\[\]:'"`\\#<>&|;\n-]){0,24}"#
    ) {
        if let Ok(servers) = started(&text) {
            prop_assert!(servers.is_empty() || text.contains("S "));
        }
    }
}
