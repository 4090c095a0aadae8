//! Launch scripts with branches, open values, files of their own and a release to be read.

use serde_json::json;

use super::project;
use crate::support::tiny::eagle3;
use crate::support::{PAIR_FILE, Project};

const SERVE: &str = "sglang serve acme/tiny --speculative-algorithm EAGLE3 \
                     --speculative-draft-model-path 'my drafts/head'";
const LOSSY: &str = "--speculative-accept-threshold-acc 0.4";

#[test]
fn an_open_address_cuts_nothing_off() {
    let project = project();
    for script in [
        format!("H=`hostname -i`\nsrun bash -lc \"{SERVE} --host $H --port ${{P}} {LOSSY}\""),
        format!("ssh box \"sh -c \\\"{SERVE} --node-rank $RANK {LOSSY}\\\"\""),
        format!("tmux new -d \"{SERVE} --api-key $(cat key | head -1) {LOSSY}\""),
    ] {
        project
            .launch("check", &script)
            .fails_with("engine::lossy", &["0.4"]);
    }
}

#[test]
fn what_is_decided_when_the_script_runs_is_unproven_and_gets_no_pair_file() {
    let project = project();
    for (script, named) in [
        (format!("{SERVE} \"$@\""), "`$@`"),
        (format!("{SERVE} --port 1 ${{MORE:-}}"), "`$MORE`"),
        (format!("{SERVE} --api-key k ${{MORE-\"\"}}"), "`$MORE`"),
        (format!("{SERVE} ${{FAST:+{LOSSY}}}"), "`$FAST`"),
        (
            format!("go() {{ {SERVE} \"$@\"; }}; go --port 1 \"$@\""),
            "`$@`",
        ),
        (
            format!("A=; [ -f fast ] && A='{LOSSY}'; {SERVE} $A"),
            "threshold-acc",
        ),
        (
            format!("case ${{M:-exact}} in exact) {SERVE};; *) {SERVE} {LOSSY};; esac"),
            "threshold-acc",
        ),
        (
            format!("if [ -e x ]; then export SGLANG_SIMULATE_ACC_LEN=3; fi; {SERVE}"),
            "SIMULATE",
        ),
        (
            format!("if x; then sglang serve acme/tiny; else {SERVE}; fi"),
            "branches",
        ),
        (format!("SGLANG_SIMULATE_ACC_LEN=$N {SERVE}"), "`$N`"),
        (format!(". ./site.sh; {SERVE}"), "site.sh"),
        (
            format!("docker run --env-file site.env lmsysorg/sglang {SERVE}"),
            "site.env",
        ),
    ] {
        let run = project.launch("check", &script).exits(3);
        run.says("engine::unresolved").says(named);
        project.launch("init p", &script).exits(2).says(named);
        assert!(!project.path(PAIR_FILE).exists());
    }
}

#[test]
fn a_branch_that_changes_nothing_served_is_no_alarm() {
    let project = project();
    for script in [
        format!("if [ -z \"$P\" ]; then P=80; fi; {SERVE} --port $P ${{K:+--api-key $K}}"),
        format!("A=(); [ \"$M\" = 1 ] && A+=(--enable-metrics); {SERVE} \"${{A[@]}}\""),
        format!("M=exact; if [ $M = fast ]; then {SERVE} {LOSSY}; else {SERVE}; fi"),
        format!(". venv/bin/activate; which sglang || exit 1; until {SERVE}; do sleep 1; done"),
        format!("for n in 0 1; do ssh n$n \"{SERVE} --node-rank $n\" & done"),
    ] {
        let run = project.launch("check --engine sglang@1.0.1", &script);
        run.finds(&["revision::unpinned"]).exits(0);
    }
    let run = project.launch("check", &format!("{SERVE} --dtype ${{KIND:-auto}}"));
    run.passes_with("engine::default-value").says("`$KIND`");
}

#[test]
fn arithmetic_and_the_scripts_own_files_are_read() {
    let project = project();
    let tree = |n: &str| {
        format!(
            "--speculative-num-steps {n} --speculative-eagle-topk 1 --speculative-num-draft-tokens $(({n} + 1))"
        )
    };
    project.write("depth.sh", "DEPTH=$((2 * 3 - 1))\n");
    project.write(
        "serve.yaml",
        "speculative-num-steps: 2\nspeculative_eagle_topk: 1\nspeculative-num-draft-tokens: 6\n",
    );
    for script in [
        format!("source depth.sh; {SERVE} {}", tree("$DEPTH")),
        format!("{SERVE} --speculative-num-steps 5 --config serve.yaml"),
        "cat > new.yml <<EOF\nmodel: acme/tiny\nspeculative-config:\n  method: eagle3\n  \
         model: my drafts/head\n  num_speculative_tokens: 5\nEOF\nvllm serve --config new.yml"
            .to_owned(),
    ] {
        assert_eq!(
            project.launch("check", &script).exits(0).pair()["tree"]["effective"],
            json!({"steps": 5, "topk": 1, "draft_tokens": 6}),
            "{script}"
        );
    }
    project.write("site.env", "# ours\nSGLANG_SIMULATE_ACC_LEN=3\n");
    for start in [
        "docker run --env-file site.env lmsysorg/sglang",
        "set -a; . ./site.env; set +a;",
        "srun -e $LOG --export=ALL,SGLANG_SIMULATE_ACC_LEN=3",
    ] {
        let run = project.launch("check", &format!("{start} {SERVE}"));
        run.fails_with("engine::simulated", &[]);
    }
}

#[test]
fn a_config_file_that_cannot_be_read_is_unproven() {
    let project = project();
    project.write("serve.yaml", "port: 1\n");
    for script in [
        "vllm serve --config absent.yaml".to_owned(),
        "vllm serve acme/tiny --config absent.yaml".to_owned(),
        "sglang serve acme/tiny --config absent.yaml".to_owned(),
        format!("docker run lmsysorg/sglang {SERVE} --config serve.yaml"),
        format!("envsubst < in > serve.yaml; {SERVE} --config ./serve.yaml"),
    ] {
        project.launch("check", &script).exits(3).says("--config");
    }
}

#[test]
fn the_release_is_read_from_an_image_or_an_install_or_said_to_be_assumed() {
    let project = project();
    for (start, release) in [
        (
            "docker run eu.example.com:5000/cache/sglang:0.5.14-cu130@sha256:00",
            Some("0.5.14"),
        ),
        ("podman run lmsysorg-sglang:v0.5.13.post1", Some("0.5.13")),
        (
            "srun --container-image=docker://lmsysorg/sglang:v0.5.14",
            Some("0.5.14"),
        ),
        (
            "python -m pip install -q 'sglang[all]==0.5.13' vllm==0.27.1 &&",
            Some("0.5.13"),
        ),
        (
            "uv pip install wheels/sglang-0.5.14-py3-none-any.whl;",
            Some("0.5.14"),
        ),
        ("uvx --from sglang==0.5.13", Some("0.5.13")),
        ("pip install sglang==0.5.13; pip install -U sglang;", None),
        ("pip install 'sglang>=0.5.13' sglang-router==0.5.13;", None),
        (
            "pip install sglang==0.5.13; docker run lmsysorg/sglang:dev",
            None,
        ),
        ("docker run nvcr.io/nvidia/sglang:25.10-py3", None),
    ] {
        let run = project.launch("check", &format!("{start} {SERVE}"));
        assert_eq!(run.pair()["engine"]["version"], json!(release), "{start}");
        let is_said = run.stdout.contains("names no release");
        assert_eq!(is_said, release.is_none(), "{start}");
    }
}

#[test]
fn init_keeps_what_an_engine_reads_and_names_the_rest() {
    let project = project();
    let line = format!(
        "NCCL_ALGO=Ring SGLANG_SET_CPU_AFFINITY=1 TEAM=search CUDA_VISIBLE_DEVICES=$G {SERVE} --port $PORT"
    );
    project
        .launch("init p --engine sglang@1.0.1", &line)
        .finds(&["engine::left-out"])
        .says("the value of --port, CUDA_VISIBLE_DEVICES, TEAM")
        .exits(0);
    let file: toml::Table = project.read(PAIR_FILE).parse().unwrap();
    assert_eq!(
        json!(file["engine"]["env"]),
        json!({"NCCL_ALGO": "Ring", "SGLANG_SET_CPU_AFFINITY": "1"})
    );
    let run = project.launch("init q", &format!("{SERVE} {LOSSY}"));
    run.fails_with("engine::lossy", &[]);
    let run = project.launch("init r", &format!("{SERVE} --tp 1 oops"));
    run.exits(2).says("`oops` belongs to no flag");
}

#[test]
fn a_variable_reaches_the_server_in_each_wrappers_spelling() {
    let project = project();
    project.write("site.env", "export SGLANG_SIMULATE_ACC_LEN=\"2\"\n");
    for start in [
        "podman run --rm -dite {} lmsysorg/sglang",
        "sudo -E docker run -ie{} lmsysorg/sglang",
        "docker exec -e={} box",
        "nohup uv run --frozen --env-file=site.env",
        "#!/bin/sh\n#SBATCH -N 1 --export \"ALL,{}\" # for now\nsrun",
        "export APPTAINERENV_{}; singularity exec --nv a.sif",
        "apptainer run --env A=1,{} a.sif",
        "systemd-run --user -E {}",
        "kubectl run a --image lmsysorg/sglang --env {} --",
        "mpirun -np 1 -x {}",
        "builtin export {};",
    ] {
        let start = start.replace("{}", "SGLANG_SIMULATE_ACC_LEN=2");
        let run = project.launch("check", &format!("{start} {SERVE}"));
        run.fails_with("engine::simulated", &[]);
    }
}

#[test]
fn what_is_not_understood_before_the_server_is_unproven() {
    let project = project();
    for (start, named) in [
        ("nohup ./with-env.sh", "`./with-env.sh`"),
        ("timeout 1h direnv exec .", "`direnv`"),
        ("docker run --rm lmsysorg/sglang /init.sh", "`/init.sh`"),
        (
            "docker run --entrypoint /init.sh lmsysorg/sglang",
            "--entrypoint",
        ),
        ("docker compose run server", "`docker compose`"),
        (
            "ray job submit --runtime-env a.yaml --",
            "`ray --runtime-env`",
        ),
        (
            "systemd-run -p EnvironmentFile=/etc/site",
            "`systemd-run -p`",
        ),
        ("#PBS -v SGLANG_SIMULATE_ACC_LEN=2\n", "`#PBS`"),
        ("srun $OPTIONS", "`$OPTIONS`"),
        ("cat more | sudo xargs -r", "`xargs`"),
        ("V=$(vault env); eval \"$V\";", "`$(vault...)`"),
        ("while read -r L; do eval \"$L\"; done < site;", "`$L`"),
        ("eval \"$(grep ssh-agent site)\";", "`$(grep...)`"),
        ("declare -n R=A; A=; R=--x;", "`declare -n R`"),
    ] {
        let run = project.launch("check", &format!("{start} {SERVE}"));
        run.exits(3).says("engine::unresolved").says(named);
    }
}

#[test]
fn ordinary_wrappers_hooks_and_a_call_for_help_are_no_alarm() {
    let project = project();
    for start in [
        "sudo -u app -E nohup nice -n 5 timeout -k 9 2h taskset -c 0-7 numactl -N0 --membind 0",
        "exec env -u A B=1 stdbuf -oL uv run --no-sync --python 3.12",
        "docker run -itd --rm --gpus all --shm-size 32g -p 80:80 --ipc=host -w /opt/conda \
         --ulimit memlock=-1 --name $NAME -e HF_HOME $IMAGE",
        "#SBATCH --export=ALL\n##SBATCH --export=SGLANG_SIMULATE_ACC_LEN=2\nsrun -N1 -e log --exclusive",
        "ssh -tt -p 22 me@box conda run --no-capture-output -n serving",
        "eval \"$(\"$HOME/conda/bin/conda\" 'shell.bash' hook)\"; eval \"$(pyenv init -)\";",
        "$PYTHON -u -m sglang.launch_server -h | head; vllm serve --help=all; sglang serve --version;",
    ] {
        let run = project.launch("check --engine sglang@1.0.1", &format!("{start} {SERVE}"));
        run.finds(&["revision::unpinned"]).exits(0);
    }
}

#[test]
fn another_spelling_of_the_same_flags_is_no_drift() {
    let project = Project::with_draft(&eagle3());
    let first = "'--random-seed', '1'";
    let second = "'--random-seed', '2'";
    let json = r#"'--model-loader-extra-config', '{"a":"b c"}'"#;
    let locked = format!("{first}, {second}, {json}");
    project.add_to_pair_file(&format!("[engine]\nname = 'sglang'\nargs = [{locked}]"));
    project.run("lock --static").exits(0);
    for (changed, exit) in [
        (format!("{first}, {json}, '--random-seed=2'"), 0),
        (locked.replace(':', " : "), 0),
        (format!("'--nccl-init-addr', 'a:1', {locked}"), 0),
        (format!("{second}, {first}, {json}"), 1),
        (locked.replace("b c", "bc"), 1),
    ] {
        project.edit(PAIR_FILE, &locked, &changed);
        project.run("verify --static").exits(exit);
        project.edit(PAIR_FILE, &changed, &locked);
    }
}
