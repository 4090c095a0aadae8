//! A real engine's server, started by its script in `oracle/`, and its own counters.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Project, repository_path};

/// Ends the server and its workers when standard input closes, as it does however the test ends.
const SUPERVISOR: &str = r#"("$@"; kill -KILL 0) </dev/null & read -r _; kill -KILL 0"#;
const STARTS_WITHIN: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Server {
    pub address: String,
    supervisor: Child,
    http: Client,
    /// For its log and its sockets.
    folder: TempDir,
}

impl Server {
    /// `engine` is `vllm` or `sglang`. Words such as `NAME=1` at the start of `line` are variables.
    pub fn start(project: &Project, engine: &str, line: &str) -> Self {
        let variable = format!("{}_ENV", engine.to_uppercase());
        let environment = std::env::var(&variable).unwrap_or_else(|_| panic!("set {variable}"));
        let free = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
        let free = free.unwrap();
        let words = || line.split_whitespace();
        let folder = tempfile::tempdir().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let supervisor = Command::new("sh")
            .args(["-c", SUPERVISOR, "sh"])
            .arg(repository_path(&format!("oracle/{engine}")))
            .args(["serve", &environment])
            .args(words().skip_while(|word| word.contains('=')))
            .args(["--port", &free.port().to_string()])
            .envs(words().map_while(|word| word.split_once('=')))
            .env("TMPDIR", folder.path())
            .current_dir(project.path(""))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        let mut server = Self {
            address: format!("http://{free}"),
            supervisor: supervisor.unwrap(),
            http: Client::builder().no_proxy().timeout(None).build().unwrap(),
            folder,
        };
        let start = Instant::now();
        while server.get("/health").is_err() {
            let is_running = server.supervisor.try_wait().unwrap().is_none();
            assert!(is_running && start.elapsed() < STARTS_WITHIN, "{line}");
            sleep(POLL_INTERVAL);
        }
        server
    }

    /// vLLM's verify steps and accepted drafts so far, from its metrics.
    pub fn totals(&self) -> [f64; 2] {
        let page = self.get("/metrics").unwrap();
        ["drafts", "accepted_tokens"].map(|name| {
            let series = format!("vllm:spec_decode_num_{name}_total{{");
            let line = page.lines().find(|line| line.starts_with(&series)).unwrap();
            line.rsplit(' ').next().unwrap().parse().unwrap()
        })
    }

    /// SGLang's verify steps and accepted drafts for these prompts, from its replies.
    pub fn counters_for(&self, prompts: &[Value], new_tokens: usize) -> [f64; 2] {
        let body = json!({
            "input_ids": prompts,
            "sampling_params": {"temperature": 0, "max_new_tokens": new_tokens},
        });
        let request = self.http.post(format!("{}/generate", self.address));
        let request = request.header("content-type", "application/json");
        let text = request.body(body.to_string()).send().unwrap().text();
        let replies: Vec<Value> = serde_json::from_str(&text.unwrap()).unwrap();
        ["spec_verify_ct", "spec_num_correct_drafts"].map(|name| {
            let counter = |reply: &Value| reply["meta_info"][name].as_f64().unwrap();
            replies.iter().map(counter).sum()
        })
    }

    fn get(&self, route: &str) -> reqwest::Result<String> {
        let reply = self.http.get(format!("{}{route}", self.address)).send()?;
        reply.error_for_status()?.text()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its standard input.
        let _ = self.supervisor.wait();
        if std::thread::panicking() {
            let log = fs::read(self.folder.path().join("log")).unwrap_or_default();
            eprintln!("{}", String::from_utf8_lossy(&log));
        }
    }
}
