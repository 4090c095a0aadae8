//! A scratch project in which to run the program, and what a run gave.

pub mod blocks;
pub mod dialects;
pub mod engine;
pub mod gemma;
pub mod gptq;
pub mod hub;
pub mod model;
pub mod schema;
pub mod seeded;
#[path = "../../../src/support/shared.rs"]
pub mod shared;
pub mod stand_in;
pub mod targets;
pub mod tiny;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use self::hub::Hub;
use self::model::Model;

pub const PAIR_FILE: &str = "pairs/p/pair.toml";

pub fn record_file(number: usize) -> String {
    format!("pairs/p/records/{number:04}.json")
}

/// The text of an altered record, with its own digest made right again.
pub fn resealed(mut record: Value) -> String {
    record["digest"] = format!("sha256:{}", "0".repeat(64)).into();
    record["digest"] = format!("sha256:{}", hub::sha256(format!("{record:#}\n"))).into();
    format!("{record:#}\n")
}

pub fn repository_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A working folder with a hub cache and a loopback hub of its own.
pub struct Project {
    folder: TempDir,
    pub hub: Hub,
    uses_the_real_hub: bool,
}

impl Project {
    pub fn empty() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            hub: Hub::start(),
            uses_the_real_hub: false,
        }
    }

    /// Keeps the user's own hub settings and cache.
    pub fn online() -> Self {
        Self {
            uses_the_real_hub: true,
            ..Self::empty()
        }
    }

    /// The pair `p`: the target on the hub, and the draft in the folder `draft`.
    pub fn with_pair(target: &Model, draft: &Model) -> Self {
        let project = Self::empty();
        let commit = project.hub.publish(tiny::TARGET, target);
        project.save("draft", draft);
        let target = format!("repo = \"{}\"\nrevision = \"{commit}\"", tiny::TARGET);
        let text = format!("[target]\n{target}\n\n[draft]\npath = \"../../draft\"\n");
        project.write(PAIR_FILE, text);
        project
    }

    pub fn with_draft(draft: &Model) -> Self {
        Self::with_pair(&tiny::target(), draft)
    }

    /// As `with_draft`, after `lock` with `flags`.
    pub fn locked(flags: &str) -> Self {
        let project = Self::with_draft(&tiny::eagle3());
        project.run(&format!("lock {flags}")).exits(0);
        project
    }

    pub fn record(&self, number: usize) -> Value {
        let record = serde_json::from_str(&self.read(&record_file(number))).unwrap();
        schema::assert_valid("record", &record);
        record
    }

    /// Every file under `folder`, with its bytes.
    pub fn contents(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        if self.path(folder).is_file() {
            return [(folder.to_owned(), fs::read(self.path(folder)).unwrap())].into();
        }
        let inside = self.list(folder).into_iter();
        inside
            .flat_map(|name| self.contents(&format!("{folder}/{name}")))
            .collect()
    }

    /// Runs a command that must leave every byte under `pairs/` as it is.
    #[track_caller]
    pub fn json_without_writing(&self, arguments: &str) -> Run {
        let before = self.contents("pairs");
        let run = self.json(arguments);
        assert!(self.contents("pairs") == before, "`{arguments}` wrote");
        run
    }

    pub fn remove(&self, path: &str) {
        let path = self.path(path);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "no `{from}` in {text}");
        self.write(path, text.replace(from, to));
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
    }

    pub fn add_to_pair_file(&self, lines: &str) {
        self.write(PAIR_FILE, format!("{}\n{lines}\n", self.read(PAIR_FILE)));
    }

    pub fn save(&self, folder: &str, model: &Model) {
        for (name, bytes) in model.files() {
            self.write(&format!("{folder}/{name}"), bytes);
        }
    }

    /// Copies a file or folder of this repository to `to`.
    pub fn copy(&self, from: &str, to: &str) {
        let Ok(entries) = fs::read_dir(repository_path(from)) else {
            return self.write(to, fs::read(repository_path(from)).unwrap());
        };
        for name in entries.map(|entry| entry.unwrap().file_name()) {
            let name = name.display();
            self.copy(&format!("{from}/{name}"), &format!("{to}/{name}"));
        }
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<String> = entries
            .flatten()
            .map(|entry| entry.file_name().display().to_string())
            .collect();
        names.sort();
        names
    }

    /// `arguments` is split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        self.prepare(Command::new(env!("CARGO_BIN_EXE_draftlock")), arguments)
    }

    /// Gives any program, such as a shell that starts ours, this project's folder and variables.
    pub fn prepare(&self, mut command: Command, arguments: &str) -> Command {
        command
            .args(arguments.split_whitespace())
            .current_dir(self.path(""));
        if !self.uses_the_real_hub {
            command.env_clear();
            command
                .env("XDG_CACHE_HOME", self.path("cache"))
                .env("HF_HOME", self.path("hf"))
                .env("HF_ENDPOINT", &self.hub.endpoint);
        }
        command.env("NO_COLOR", "1");
        // The tests already fill the cores, and a model's other threads spin while they wait.
        command.env("RAYON_NUM_THREADS", "1");
        // The default device would be any card that this machine has.
        command.env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// `arguments`, and a launch line as one more.
    pub fn launch(&self, arguments: &str, line: &str) -> Run {
        Run::of(
            self.command(arguments)
                .args(["--format", "json", "--command", line]),
        )
    }

    /// As `json`, with the stand-in for a driver and these of its settings.
    pub fn on_a_gpu(&self, arguments: &str, settings: &[(&str, &str)]) -> Run {
        let mut command = self.command(&format!("{arguments} --format json"));
        command.env("LD_LIBRARY_PATH", &*stand_in::FOLDER);
        Run::of(command.envs(settings.iter().copied()))
    }

    pub fn json(&self, arguments: &str) -> Run {
        self.run(&format!("{arguments} --format json"))
    }
}

#[derive(Debug)]
pub struct Run {
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Null unless stdout is one JSON document.
    pub report: Value,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let Output {
            status,
            stdout,
            stderr,
        } = command.output().unwrap();
        let report: Value = serde_json::from_slice(&stdout).unwrap_or_default();
        if report.get("command").is_some() {
            schema::assert_valid("report", &report);
        }
        Self {
            exit: status.code(),
            report,
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.exit, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.contains(text), "no `{text}` in:\n{all}");
        self
    }

    /// Asserts the codes of all the findings but notes, in order.
    #[track_caller]
    pub fn finds(self, expected: &[&str]) -> Self {
        let findings = self.report["findings"].as_array().unwrap().iter();
        let weighty = findings.filter(|finding| finding["severity"] != "note");
        let codes: Vec<&str> = weighty.map(|f| f["code"].as_str().unwrap()).collect();
        assert_eq!(codes, expected, "{}", self.stdout);
        self
    }

    /// Asserts a failure whose errors all have this code, and whose report holds each of `words`.
    #[track_caller]
    pub fn fails_with(self, code: &str, words: &[&str]) -> Self {
        let findings = self.report["findings"].as_array().unwrap().iter();
        let errors: Vec<&Value> = findings.filter(|f| f["severity"] == "error").collect();
        assert!(
            !errors.is_empty() && errors.iter().all(|f| f["code"] == code),
            "{code}: {}{}",
            self.stdout,
            self.stderr
        );
        let text: String = errors
            .iter()
            .map(|f| format!("{} {}", f["message"], f["help"]))
            .collect();
        for word in words {
            assert!(text.contains(word), "no `{word}` in {text}");
        }
        self.exits(1)
    }

    /// Asserts a pass with a warning or note of this code.
    #[track_caller]
    pub fn passes_with(self, code: &str) -> Self {
        self.says(&format!("\"code\": \"{code}\"")).exits(0)
    }

    pub fn pair(&self) -> &Value {
        &self.report["pairs"][0]
    }

    /// Each change as its part, role and key or file.
    pub fn changes(&self) -> Vec<String> {
        let words = |change: &Value| {
            let name = change.get("key").unwrap_or(&change["file"]);
            let parts = [&change["part"], &change["role"], name].map(Value::as_str);
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        self.pair()["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(words)
            .collect()
    }

    pub fn mode(&self) -> &Value {
        &self.pair()["trial"]["modes"][0]
    }

    /// One field of each result of `generate`.
    pub fn results(&self, field: &str) -> Vec<Value> {
        column(&self.report["results"], field)
    }
}

pub fn column(rows: &Value, field: &str) -> Vec<Value> {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| row[field].clone()).collect()
}
