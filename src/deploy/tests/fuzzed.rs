//! No change to a sample makes its reader panic or hang.

use super::engine::scanned;
use crate::support::fuzz;

fn fuzzed(name: &str, samples: &[impl AsRef<[u8]>]) {
    fuzz::run(samples, |_, bytes| {
        let text = String::from_utf8_lossy(bytes);
        scanned(&[(name, &text)], &[]).is_ok()
    });
}

fn samples(paths: &[&str]) -> Vec<Vec<u8>> {
    let sample = |path| fuzz::fixture(&format!("fixtures/deployments/{path}"));
    paths.iter().map(sample).collect()
}

#[test]
fn fuzz_scripts() {
    let mut all = samples(&[
        "shell-branches/launch.sh",
        "shell-docker-run/bin/start-coder.sh",
        "slurm-srun/jobs/deepseek.sbatch",
    ]);
    all.extend(
        super::expansions::SCRIPTS
            .iter()
            .map(|(script, _)| format!(" {script}").into_bytes()),
    );
    fuzzed("a.sh", &all);
}

#[test]
fn fuzz_dockerfiles() {
    fuzzed(
        "Dockerfile",
        &samples(&["dockerfile/images/assistant/Dockerfile"]),
    );
}

#[test]
fn fuzz_units() {
    fuzzed(
        "a.service",
        &samples(&["systemd-unit/units/summariser.service"]),
    );
}
