//! Scripts with no open value, whose servers must get the words that bash gives them.

use std::process::Command;

use super::engine::listed;

pub const SCRIPTS: &[(&str, &str)] = &[
    (
        r#"A=(a b c); unset "A[1]"; A+=(d); S "${A[@]}" ${A[2]}"#,
        "a|c|d|c",
    ),
    (
        "add() { local -n r=$1; r+=(b); }; pick() { local -n r=$1; r=${r}d; }; A=(a) M=c; add A; pick M; S ${A[@]} $M ${r:-e}",
        "a|b|cd|e",
    ),
    (
        "M=org/name-7b.q4.gguf; S ${M#*/} ${M##*.} ${M%.*} ${M%%.*} ${#M}",
        "name-7b.q4.gguf|gguf|org/name-7b.q4|org/name-7b|19",
    ),
    (
        r#"M=a/b/c; S ${M/\//-} "${M//\//--}" ${M/#a/x} ${M/%c} ${M//[ab]}"#,
        "a-b/c|a--b--c|x/b/c|a/b/|//c",
    ),
    (
        "M=Abc; S ${M^^} ${M,,} ${M,} ${M:1} ${M:0:2} ${M: -1} ${M:1:-1}",
        "ABC|abc|abc|bc|Ab|c|b",
    ),
    (
        r#"P='*'; M='*a'; S "${M#"$P"}" "${M##$P}" "${M#'*'}""#,
        "a||a",
    ),
    (
        r#"A=(a 'b c' d); A[3]=e; i=1; S ${#A[@]} "${A[i]}" ${A[-1]} "${A[@]:2}" ${!A[@]}"#,
        "4|b c|e|d|e|0|1|2|3",
    ),
    (
        r#"declare -A M=([x]=1 ['y z']="2 3"); k=x; M[w]=4; M[$k]+=5; S ${M[$k]} "${M[y z]}" ${M[w]} ${M[v]:-6}"#,
        "15|2 3|4|6",
    ),
    (
        r#"E=(); B=(1 2); S ${E[@]+"${E[@]}"} ${B[@]+"${B[@]}"} "${B[@]/#/-x}" "$(IFS=,; echo "${B[*]}")""#,
        "1|2|-x1|-x2|1,2",
    ),
    (
        "A_x=1; k=x; n=A_$k; S ${!n} ${X:---a b} ${X:+c} ${X-d}",
        "1|--a|b|d",
    ),
    (
        r#"A=1 B=$A; E=${E:-}; S $B $E "$@" ${1:-c} $# "x${E}y""#,
        "1|c|0|xy",
    ),
    (
        "n=3; ((n++)); ((n *= 2)); let m=n-1; S $n $m $((n > 7 ? 1 : 2)) $((1 << 3 | 1)) $((10#08))",
        "8|7|1|9|8",
    ),
    (
        "A=(); for ((i = 0; i < 3; i++)); do [ $i = 1 ] && continue; A+=($i); done; S ${A[@]}",
        "0|2",
    ),
    (
        "for i in {1..2} x{a,b} $(seq 2); do A+=$i; done; S $A",
        "12xaxb12",
    ),
    (
        "for a in 1 2; do for b in 3 4; do A+=$a$b; [ $a = 1 ] && continue 2; break 2; done; done; S $A",
        "1323",
    ),
    ("n=0; until [ $n -ge 3 ]; do n=$((n + 1)); done; S $n", "3"),
    (
        r#"M=x-FP8; if [[ $M == *FP8* && ! ( -n ${X:-} || $M = y ) ]]; then S a; else S b; fi"#,
        "a",
    ),
    (
        r#"M=ab; [[ $M == "a*" ]] || [ $M = 'a*' -o -z $M ] || S c"#,
        "c",
    ),
    (
        r#"[[ v1.22 =~ ^v([0-9]+)\.(2|3)+$ ]] && S ${BASH_REMATCH[1]}"#,
        "1",
    ),
    (
        "case 12x in ''|*[!0-9]*) A=a;; *) A=b;; esac; case Q in [[:lower:]]) ;; ?) A+=c; esac; S $A",
        "ac",
    ),
    (
        r#"printf -v J '{"m":"%s","k":%d}' a 3; S "$J" "$(printf '%s,' b c)" $(printf 'x%%\n')"#,
        r#"{"m":"a","k":3}|b,c,|x%"#,
    ),
    (
        "K=2; read -r -d '' J <<EOF || true\n{\"k\":\n $K}\nEOF\n S \"$J\"",
        "{\"k\":\n 2}",
    ),
    (
        r#"IFS=, read -ra A <<< "a,b c"; IFS=: read -r x y <<< 1:2:3; S "${A[@]}" $x $y"#,
        "a|b c|1|2:3",
    ),
    (
        "while IFS== read -r k v; do export \"$k=$v\"; done <<-EOF\n\tA=1\n\tB=2\n\tEOF\n S $A $B",
        "1|2",
    ),
    (
        r#"mapfile -t A < <(printf '%s\n' 'a b' c); S "${A[@]}""#,
        "a b|c",
    ),
    (
        r#"f() { echo noise >&2; [ "$1" = a ] && echo "--x $2" || echo --y; }; S $(f a 1) `f b` `# note`"#,
        "--x|1|--y",
    ),
    (
        r#"f() { while [ $# -gt 0 ]; do case $1 in --k) K=$2; shift 2;; --m=*) M=${1#*=}; shift;; *) exit 1;; esac; done; }; K=1; f "$@"; f --m=a --k 2; S $M $K"#,
        "a|2",
    ),
    (
        r#"set -- -k 4 -v rest; while getopts k:v o; do case $o in k) K=$OPTARG;; v) V=1;; esac; done; shift $((OPTIND - 1)); S $K $V "$@""#,
        "4|1|rest",
    ),
    (
        r#"C=(engine serve 'a b' "c'd"); bash -c "$(printf '%q ' "${C[@]}")""#,
        "a b|c'd",
    ),
    (
        r#"C="engine serve --j '{\"a\": 1}'"; eval "$C" b"#,
        r#"--j|{"a": 1}|b"#,
    ),
    (
        "F=$(mktemp); echo A=1 > $F; { echo B=2; } >> $F; echo C=3 | tee -a $F >/dev/null; . $F; S $A $B $C $(< $F)",
        "1|2|3|A=1|B=2|C=3",
    ),
    (
        "cat > in.sh <<'EOF'\n S $1 ${A:-no} ${B:-no}\nEOF\nA=a; B=b; export A; bash -euo pipefail in.sh c",
        "c|a|no",
    ),
    (
        "printf '# x\\nA=1\\n' > e; export $(grep -v '^#' e | xargs); source <(echo B=2); S $A $B",
        "1|2",
    ),
    (
        "S $(basename /a/b.gguf .gguf) $(dirname /a/b/) $(echo Ab | tr '[:upper:]' '[:lower:]')",
        "b|/a|ab",
    ),
    (
        "IFS=$'\\n\\t'; A='a b'; f() { declare A=c; }; f; S $A",
        "a b",
    ),
    (
        "A=1 # cat <<EOF\ncat <<A <<B >/dev/null; S x\n S y\nA\n S z\nB",
        "x",
    ),
];

#[test]
fn a_scan_expands_words_as_bash_does() {
    for (script, expected) in SCRIPTS {
        assert_eq!(
            listed(&[("a.sh", &format!(" {script}"))]),
            [*expected],
            "{script}"
        );
    }
}

#[test]
fn bash_agrees() {
    let is_recent = Command::new("bash").args(["-c", "declare -A a"]).output();
    if !is_recent.is_ok_and(|run| run.status.success()) {
        return println!("SKIPPED bash_agrees: it needs bash 4");
    }
    let engine = r#"engine() { shift; local IFS='|'; printf %s "$*"; }; export -f engine;"#;
    for (script, expected) in SCRIPTS {
        let folder = tempfile::tempdir().unwrap();
        let line = format!("{engine} {script}").replace(" S ", " engine serve ");
        let mut bash = Command::new("bash");
        bash.args(["-c", &line]).current_dir(&folder).env_clear();
        let run = bash.env("TMPDIR", folder.path()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&run.stdout), *expected, "{script}");
    }
}
