//! The servers that a scan finds in a script.

use super::engine::{listed, scanned, servers, shown};
use crate::deploy::shell::written;

fn assert_each(cases: &[(&str, &[&str])]) {
    for (script, expected) in cases {
        assert_eq!(
            listed(&[("a.sh", &format!(" {script}"))]),
            *expected,
            "{script}"
        );
    }
}

#[test]
fn only_the_branch_of_the_defaults_is_followed() {
    assert_each(&[
        (
            r#"D=a; [ -n "$X" ] && D=b; [ "${Y:-1}" = 1 ] || D=c; S $D"#,
            &["a"],
        ),
        (
            r#"D=$1; if [ -z "$D" ]; then D=a; fi; B=$Y; S $D ${B:-b}"#,
            &["a|b"],
        ),
        (
            r#"D=a; for o in "$@"; do D=$o; done; while (($#)); do D=$1; shift; done; S $D"#,
            &["a"],
        ),
        (
            r#"main() { case "$1" in x) S b;; *) S ${2:-a} "$@";; esac; }; main "$@""#,
            &["a"],
        ),
        (
            r#"[ -f .env ] && . .env; docker run -e X="${X:-}" -e Y ${O:-} i sh -c ' S ${X:-a} ${Y:-b}'"#,
            &["a|b"],
        ),
        (
            r#"if [[ "${BASH_SOURCE[0]}" == "$0" ]]; then S a; else S b; fi"#,
            &["a"],
        ),
        (r#"S $M --x "${Y:-}" $MORE"#, &["$M|--x|$Y|$MORE"]),
    ]);
}

#[test]
fn open_branches_are_joined_and_what_differs_is_named() {
    assert_each(&[
        (
            "D=a; if busy; then D=b; exit 1; fi; [ -d /x ] || { D=c; exit; }; S $D",
            &["a"],
        ),
        (
            "if [ -d /x ]; then M=a D=b; else M=c D=d; fi; S $M $D",
            &["$M|$D"],
        ),
        (
            "A=(a); big && A+=(--x); new && A+=(--y); A+=(b); S \"${A[@]}\"",
            &["a|$A|b"],
        ),
        ("A='a --k 1'; big && A='a --k 2'; S $A", &["a|--k|$A"]),
        ("A=(a); busy || A+=(--port 2); S \"${A[@]}\"", &["a"]),
        (
            "M=a; if [ -d /x ]; then M=b A='--draft c'; else A=; fi; S $M $A",
            &["a", "b|--draft|c"],
        ),
        ("if big; then S a; else S b; fi", &["a", "b"]),
        (
            "M=$(find /x); [ -n \"$M\" ] || exit; S $M $(date)",
            &["$M|$(date)"],
        ),
        (
            "for f in /x/*; do [ -f $f ] && M=$f && break; done; S $M",
            &["$M"],
        ),
        ("n=1; while more; do n=$((n + 1)); done; S $n", &["$n"]),
        (
            "n=0; while true; do n=$((n + 1)); ready && break; done; S $n",
            &["$n"],
        ),
        ("exec {log}>x; S a {lock}>y", &["a"]),
        ("while true; do S a; n=$((n + 1)); done", &["a"]),
        (
            "G=$(gpu); A=(); [ $G = x ] && A+=(--draft a); [ $G = y ] && A+=(--draft b); S m ${A[@]}",
            &["m|--draft|a", "m|--draft|b", "m"],
        ),
        (
            "T=; G=(); tty && T=-t; gpu && G=(--gpus 1); docker run $T ${G[@]} acme/engine a",
            &["a ?$G ?$T"],
        ),
        (
            "R=docker; old && R=podman; $R run --rm ours --draft a",
            &["--draft|a"],
        ),
        (
            "$PROGRAM serve a --draft b; $PROGRAM bench --draft b",
            &["a|--draft|b"],
        ),
        ("F=$(probe); S a ${F:+--fast}", &["a|--fast ?$F"]),
        ("big && export M=a; sh -c ' S ${M:-b}'", &["$M"]),
    ]);
}

#[test]
fn what_a_script_cannot_start_without_is_taken_to_be_given() {
    assert_each(&[
        (
            r#"[ -n "$M" ] || exit 1; [ -z "${D:-}" ] && exit; S $M $D ${K:-1} --draft"#,
            &["$M|$D|1|--draft"],
        ),
        (r#"[ $# -lt 2 ] && exit; S "$@" ${3:-c}"#, &["$1|$2|c"]),
        (r#"M=${M:?}; : "${D:?}"; S $M ${D:-a}"#, &["$M|$D"]),
        (r#"M=${M:-CHANGE}; [ $M = CHANGE ] && exit; S $M"#, &["$M"]),
        (
            "case ${1:-help} in start|up) S ${2:-a};; stop) kill 1;; *) echo no;; esac",
            &["a"],
        ),
        (
            "case $1 in x) M=a D=b;; y) M=c D=d;; *) exit 1;; esac; S $M $D",
            &["a|b", "c|d"],
        ),
        (
            "set -u; case $1 in x) M=a;; y) M=b;; *) exit;; esac; case $1 in y) D=d;; *) D=c; esac; S $M $D",
            &["a|c", "b|d"],
        ),
        ("[ -f .env ] || exit 1; . .env; S ${M:-a}", &["a ?.env"]),
    ]);
    let servers = scanned(
        &[("a.sh", "case $1 in x) S a --draft;; y) S b --draft;; esac")],
        &[],
    )
    .unwrap();
    assert_eq!(
        Vec::from_iter(servers.iter().flat_map(|one| one.name.as_deref())),
        ["x", "y"]
    );
}

#[test]
fn the_user_gives_what_is_open() {
    let script = "M=$(find /x); D=a; big && D=b; K=1; docker run i sh -c \" S $M $D $K \\$N\"";
    let given = [("M", "m"), ("D", "d"), ("K", "k"), ("N", "n")];
    assert_eq!(
        shown(&scanned(&[("a.sh", script)], &given).unwrap()[0]),
        "m|d|1|n"
    );
}

#[test]
fn a_loop_gives_each_model_and_replicas_are_one_server() {
    assert_each(&[
        ("for m in a b; do S $m & done", &["a", "b"]),
        ("for p in 1 2; do S a --port $p & done", &["a|--port|1"]),
        (
            "for m in a b; do docker run -v /$m:/m acme/engine /m; done",
            &["/m", "/m"],
        ),
    ]);
}

#[test]
fn several_servers_that_speculate_have_names_and_their_own_lines() {
    let script = "E=engine\n$E serve a --draft\nfor k in x y; do S $k --draft; done\n\
        docker run --name c ours --draft 1; docker run --name c ours --draft 2; S plain";
    let servers = scanned(&[("a.sh", script)], &[]).unwrap();
    let found = servers
        .iter()
        .map(|one| (one.name.as_deref().unwrap_or(""), one.at.position().0));
    assert_eq!(
        Vec::from_iter(found),
        [
            ("default", 1),
            ("x", 2),
            ("y", 2),
            ("c-1-of-2", 3),
            ("c-2-of-2", 3),
            ("", 3)
        ]
    );
}

#[test]
fn only_text_that_may_reach_a_program_counts_as_written() {
    for (script, is_written) in [
        (
            "say() { echo \"$*\"; }; say --draft; grep -e --draft x; echo --draft | tee log",
            false,
        ),
        (
            "case $1 in --draft) [ a = --draft ];; esac; cat <<EOF\n--draft\nEOF",
            false,
        ),
        ("flags() { echo --draft; }; tool $(flags)", true),
        ("cat <<EOF | sudo tee x\n--draft\nEOF", true),
        ("never() { A=(${X:---draft}); }", true),
    ] {
        let commands = written(&script.into(), &servers()).unwrap();
        let mut literals = commands.iter().flat_map(|command| &command.literals);
        assert_eq!(
            literals.any(|text| text.contains("--draft")),
            is_written,
            "{script}"
        );
    }
}

#[test]
fn a_server_that_would_be_misread_is_refused() {
    for (script, cause) in [
        (
            "A=$(echo --draft a | tr -s ' ' | sed s/a/b/); S m $A",
            "through `$A`",
        ),
        ("f() { big && echo --draft; }; S m $(f)", "through `$(...)`"),
        (
            ": \\ \n x\n S m \\\n a \\ \n --draft b",
            "backslash on line 4",
        ),
    ] {
        let refusal = scanned(&[("a.sh", script)], &[]).unwrap_err();
        assert!(refusal.contains(cause), "{script}: {refusal}");
    }
}

#[test]
fn json_that_jq_only_fills_in_is_read() {
    assert_each(&[
        (
            r#"S "$(jq -nc --arg m a/b --argjson k 3 '{model: $m, "k": $k, on: true}')""#,
            &[r#"{"model":"a/b","k":3,"on":true}"#],
        ),
        (
            r#"S "$(jq -n --arg k 3 '{k: ($k | tonumber)}')""#,
            &["$(jq...)"],
        ),
    ]);
}

#[test]
fn a_container_runs_its_image_or_its_command() {
    assert_each(&[
        ("docker run --new-switch acme/engine:1 a", &["a"]),
        (
            "docker run -d ours:1 org/a --draft b; docker run ours:1 --plain",
            &["org/a|--draft|b"],
        ),
        (
            "docker run ours:1 /start.sh --draft b; docker run ours:1 python a.py --draft b",
            &[],
        ),
        (
            "docker run $FLAGS --rm $IMAGE --draft b",
            &["--draft|b ?$FLAGS"],
        ),
        (
            "docker run --entrypoint python3 ours -m engine.server a",
            &["a"],
        ),
        (
            "docker run --entrypoint hf acme/engine download a; docker run acme/engine bash",
            &[],
        ),
        (
            "docker run -d --name c -e M=a ours sleep 9; docker exec -e D=b c bash -c ' S $M $D'",
            &["a|b"],
        ),
        (
            "echo ' S a' > /tmp/s.sh; docker run -v /tmp/s.sh:/s --entrypoint bash ours /s",
            &["a"],
        ),
        (
            "ssh box 'docker run acme/engine a'; sbatch <<EOF\n S b\nEOF",
            &["a", "b"],
        ),
        (
            "E=$(command -v engine); $E serve a; echo ' S b' | bash",
            &["a", "b"],
        ),
        (
            "F=$(mktemp); printf '#!/bin/sh\\n S a' > $F; cloud create --startup $F",
            &["a"],
        ),
    ]);
    let server = scanned(&[("a.sh", "docker run ours:1 --draft b")], &[])
        .unwrap()
        .remove(0);
    assert_eq!(server.process.place.image.unwrap(), "ours:1");
}

#[test]
fn the_scripts_of_the_repository_are_followed() {
    let library = (
        "lib/m.sh",
        "HERE=$(dirname \"${BASH_SOURCE[0]}\"); . $HERE/n.sh",
    );
    for start in [
        r#". "$(dirname "$0")/../lib/m.sh""#,
        r#"R=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." &>/dev/null && pwd -P); cd /; . $R/lib/m.sh"#,
        r#"source $(dirname $(dirname $(readlink -f $0)))/lib/m.sh"#,
        r#"cd "${0%/*}/../lib" || exit; . ./m.sh"#,
        r#"pushd "$(git rev-parse --show-toplevel)"; . "$PWD/lib/m.sh"; popd"#,
        "source lib/m.sh",
        "set -a; . .env",
        "cp ../lib/n.sh /tmp; sed s/a/b/ /tmp/n.sh; . /tmp/n.sh",
    ] {
        let script = format!("{start}; S $M");
        let files = [
            ("bin/a.sh", &*script),
            library,
            ("lib/n.sh", "M=a"),
            (".env", "M=a"),
            (".git/HEAD", ""),
        ];
        assert_eq!(listed(&files), ["a"], "{start}");
    }
    let inner = (
        "run",
        "#!/usr/bin/env bash\nbig || exec sudo $0 \"$@\"\n S ${M:-a} \"$@\"",
    );
    for (line, expected) in [
        ("M=b nohup ./run c", "b|c"),
        ("M=b; sbatch run", "a"),
        (
            "docker run -v $PWD:/app -w /app -e M=b ours bash run c",
            "b|c",
        ),
    ] {
        assert_eq!(listed(&[("a.sh", line), inner]), [expected], "{line}");
    }
    assert_eq!(
        listed(&[("a.sh", ". /etc/site.sh; S a")]),
        ["a ?/etc/site.sh"]
    );
}

#[test]
fn a_value_keeps_its_place_through_every_expansion() {
    let script =
        "M=x:org/name; printf -v J '[%s]' ${M#*:}; f() { echo $1; }; eval engine serve $(f $J)";
    let server = scanned(&[("a.sh", script)], &[]).unwrap().remove(0);
    assert_eq!(
        server.process.argv[2].sources(),
        [(27, "["), (4, "org/name"), (30, "]")]
    );
}

#[test]
fn open_branches_cost_no_more_than_their_number() {
    let switches =
        String::from_iter((0..1000).map(|n| format!("if probe; then A{}={n}; fi\n", n % 200)));
    assert_eq!(
        listed(&[("a.sh", &format!("{switches} S a $A7"))]),
        ["a|$A7"]
    );
    let drafts = String::from_iter((0..40).map(|n| format!("probe && A+=(--draft {n})\n")));
    let servers = listed(&[("a.sh", &format!("{drafts} S a ${{A[@]}}"))]);
    assert!(servers.len() <= 32 && servers.iter().any(|one| one.contains("$A")));
}
