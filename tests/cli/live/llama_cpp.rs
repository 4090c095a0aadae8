//! The STANDALONE pair on a real llama-server. `.ci/llama-cpp` installs one, and runs these.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread::{scope, sleep};
use std::time::Duration;

use super::UNCONFIRMED;
use crate::support::{Project, Run, column};

const DRAFT: &str =
    "-md SmolLM2-135M-Instruct-Q8_0.gguf --spec-type draft-simple --spec-draft-p-min 0";
const PROMPTS: &str = "What is a tide?\nName three metals.\nWhy do we sleep?\nWhat is a verb?\n\
                       What is the capital of Peru?\nHow do bees make honey?\n";
const POLL_INTERVAL: Duration = Duration::from_millis(20);

struct LlamaServer {
    process: Child,
    address: String,
}

impl LlamaServer {
    fn start(flags: &str) -> Self {
        let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
        let free = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let flags = format!(
            "-m SmolLM2-360M-Instruct-Q8_0.gguf --host 127.0.0.1 --port {} -c 512 -np 1 -t 1 \
             --offline --no-ui --no-warmup --fit off {flags}",
            free.port()
        );
        let process = Command::new(variable("LLAMA_SERVER"))
            .args(flags.split_whitespace())
            .current_dir(variable("GGUF_FOLDER"))
            .envs([("OMP_NUM_THREADS", "1"), ("MKL_NUM_THREADS", "1")])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut server = Self {
            process: process.unwrap(),
            address: free.to_string(),
        };
        while !server.says("/health", r#""status":"ok""#) {
            assert_eq!(server.process.try_wait().unwrap(), None, "{flags}");
            sleep(POLL_INTERVAL);
        }
        server
    }

    fn speculating() -> Self {
        Self::start(&format!("{DRAFT} --spec-draft-n-max 3"))
    }

    fn says(&self, route: &str, words: &str) -> bool {
        let mut reply = String::new();
        let asked = TcpStream::connect(&self.address).and_then(|mut stream| {
            write!(
                stream,
                "GET {route} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
            )?;
            stream.read_to_string(&mut reply)
        });
        asked.is_ok() && reply.contains(words)
    }

    fn run(&self, command: &str) -> Run {
        let project = Project::online();
        project.copy("pairs/smollm2-standalone", "pairs/p");
        project.write("few.txt", PROMPTS);
        let address = &self.address;
        project.json(&format!("{command} --prompts few.txt --server {address}"))
    }
}

impl Drop for LlamaServer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
#[ignore = "needs llama-server"]
fn it_passes_with_the_draft_on_and_can_be_timed() {
    let server = LlamaServer::speculating();
    let plain = LlamaServer::start("");
    let beside = format!("--baseline {} --max-new-tokens 16", plain.address);
    let run = server
        .run(&format!("test {beside}"))
        .finds(&[UNCONFIRMED; 2])
        .exits(0);
    assert!(run.mode()["acceptance_length"]["low"].as_f64() > Some(1.5));
    assert!(
        column(&run.mode()["prompts"], "equals_plain")
            .iter()
            .any(|equal| equal == true)
    );

    let run = server.run(&format!("bench {beside} --repeats 1")).exits(0);
    assert!(
        run.pair()["bench"]["levels"][0]["pair"]["acceptance_length"]["mean"].as_f64() > Some(1.5)
    );
}

#[test]
#[ignore = "needs llama-server"]
fn a_healthy_server_that_is_not_speculating_fails_with_the_cause() {
    for (flags, cause) in [
        (
            &*DRAFT.replace("Instruct", "Instruct-altered"),
            "rejected for its vocabulary",
        ),
        ("--spec-type draft-simple", "none was given with -md"),
        ("", "no --spec-type"),
    ] {
        LlamaServer::start(flags)
            .run("test")
            .fails_with("server::not-speculating", &[cause]);
    }
}

#[test]
#[ignore = "needs llama-server"]
fn a_longer_draft_than_the_pairs_is_seen_in_the_counters() {
    let run = LlamaServer::start(&format!("{DRAFT} --spec-draft-n-max 5"))
        .run("test --max-new-tokens 10");
    run.fails_with("server::other-settings", &["longest draft had 5 tokens"]);
}

#[test]
#[ignore = "needs llama-server"]
fn a_server_that_hangs_or_dies_in_the_middle_of_a_run_is_exit_4() {
    for (signal, words) in [("-STOP", "in 10 s"), ("-KILL", "failed")] {
        let server = LlamaServer::speculating();
        scope(|scope| {
            let run = scope.spawn(|| server.run("test --server-timeout 10"));
            // Only the trial's own requests stream.
            while !server.says("/slots", r#""stream":true"#) && !run.is_finished() {
                sleep(POLL_INTERVAL);
            }
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill {signal} {}", server.process.id()))
                .status()
                .unwrap();
            run.join().unwrap().exits(4).says(words);
        });
    }
}

#[test]
#[ignore = "needs llama-server"]
fn a_gguf_pairs_own_line_is_locked_and_another_quantisation_fails() {
    let project = crate::gguf::project();
    let draft = crate::gguf::STANDALONE;
    for models in [&format!("target.gguf --draft {draft}"), "hybrid.gguf"] {
        let init = format!("init p --target {models} --engine llama.cpp@b9222 --steps 3");
        project.run(&init).exits(0);
        project.add_to_pair_file("[test]\nprompts = '../../prompts.jsonl'");
        let line = project.run("export p --as llama.cpp").exits(0).stdout;
        let flags = line.replace("llama-server", "--spec-draft-p-min 0");
        let lock = |flags: &str| {
            let server = LlamaServer::start(flags);
            project.json(&format!("lock --server {}", server.address))
        };
        if flags.contains("target.gguf") {
            let other = flags.replace("target.gguf", "target-Q4_1.gguf");
            lock(&other).fails_with("server::other-model", &["bytes"]);
            let with_ngrams = format!("{flags} --spec-type ngram-mod");
            lock(&with_ngrams).exits(3).says("draft alone");
        }
        lock(&flags).exits(0);
        project.remove("pairs");
    }
}
