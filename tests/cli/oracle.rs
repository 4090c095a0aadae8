//! Replays what the real engines answered, and compares it with what draftlock says.
//! oracle/README.md says how the answers are taken. `ORACLE_CASE=WORDS` narrows a run.

mod case;

use std::collections::BTreeMap;
use std::{env, fs};

use serde::Deserialize;
use serde_json::Value;

use self::case::Case;
use crate::support::{Run, repository_path};

/// A draft that keeps less of the sound draft's accepted tokens a step is damaged.
const KEPT_BY_A_SOUND_DRAFT: f64 = 0.8;
/// The same under another tree, where only a draft that has all but stopped can be told apart.
const ACCEPTED_BY_A_WORKING_DRAFT: f64 = 0.5;

/// Cases that we fail although the engine did well on two greedy prompts, each with the reason.
const EXCEPTIONS: &str = "fixtures/oracle/exceptions.tsv";

#[derive(Deserialize)]
struct Row {
    case: Case,
    answer: Answer,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Refused(String),
    Served(Served),
}

#[derive(Deserialize)]
struct Served {
    output_ids: Vec<Vec<u32>>,
    steps: usize,
    accepted: usize,
    weights: String,
    effective: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Refused,
    Damaged,
    Sound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Fails,
    FailsTest,
    Unproven,
    UnprovenByTest,
    Passes,
}

impl Served {
    fn accepted_a_step(&self) -> f64 {
        self.accepted as f64 / self.steps.max(1) as f64
    }
}

impl Row {
    fn served(&self) -> Option<&Served> {
        match &self.answer {
            Answer::Served(served) => Some(served),
            Answer::Refused(_) => None,
        }
    }

    /// What the engine did, beside what it did with the `sound` pair.
    fn outcome(&self, sound: Option<&Row>) -> (Outcome, String) {
        let own = match &self.answer {
            Answer::Refused(cause) => return (Outcome::Refused, cause.clone()),
            Answer::Served(served) => served,
        };
        let sound = sound.expect("the sound pair has an answer");
        let should_hold_the_same = self.case.keeps_the_values()
            && (&self.case.arguments, &self.case.env) == (&sound.case.arguments, &sound.case.env);
        let sound = sound.served().expect("the sound pair is served");
        let (rate, sound_rate) = (own.accepted_a_step(), sound.accepted_a_step());
        let least = if own.effective["tree"] == sound.effective["tree"] {
            KEPT_BY_A_SOUND_DRAFT * sound_rate
        } else {
            ACCEPTED_BY_A_WORKING_DRAFT
        };
        let accepts = format!("accepts {rate:.2} a step, against {sound_rate:.2}");
        if rate < least {
            (Outcome::Damaged, accepts)
        } else if should_hold_the_same && own.weights != sound.weights {
            (Outcome::Damaged, format!("holds other weights; {accepts}"))
        } else if own.output_ids != sound.output_ids {
            (Outcome::Damaged, format!("writes other tokens; {accepts}"))
        } else {
            (Outcome::Sound, accepts)
        }
    }
}

/// That of `check`, and of `test` for damage that `check` does not fail.
fn verdict(case: &Case, engine: &str, program: &str, outcome: Outcome) -> (Verdict, Run) {
    let (project, line) = (case.project(), case.line(program));
    let checked = project.launch(&format!("check --engine {engine}"), &line);
    let verdict = match checked.exit {
        Some(0) => Verdict::Passes,
        Some(1 | 2) => Verdict::Fails,
        Some(3) => Verdict::Unproven,
        _ => panic!("{}: {checked:?}", case.name),
    };
    if outcome != Outcome::Damaged || verdict != Verdict::Passes {
        return (verdict, checked);
    }
    let flags = "--prompts prompts.jsonl --max-new-tokens 24";
    let tested = project.launch(&format!("test --engine {engine} {flags}"), &line);
    match tested.exit {
        Some(0) => (Verdict::Passes, tested),
        Some(1) => (Verdict::FailsTest, tested),
        Some(3) => (Verdict::UnprovenByTest, tested),
        _ => panic!("{}: {tested:?}", case.name),
    }
}

/// The settings that the engine reported and we give otherwise.
fn differences(key: &str, theirs: &Value, ours: &Value) -> Vec<String> {
    match theirs {
        Value::Object(entries) => entries
            .iter()
            .flat_map(|(name, value)| differences(&format!("{key}.{name}"), value, &ours[name]))
            .collect(),
        _ if theirs == ours => Vec::new(),
        _ => vec![format!("{key} is {theirs}, and we say {ours}")],
    }
}

fn findings(run: &Run) -> String {
    let all = run.report["findings"].as_array().into_iter().flatten();
    let weighty = all.filter(|finding| finding["severity"] != "note");
    let lines = weighty.map(|finding| format!("\n    {}: {}", finding["code"], finding["message"]));
    lines.collect::<String>() + run.stderr.trim_end()
}

fn replay(name: &str, release: &str, program: &str, least: usize) {
    let file = repository_path(&format!("fixtures/oracle/{name}-{release}.jsonl"));
    let read = |line: &str| serde_json::from_str::<Row>(line).unwrap();
    let rows = Vec::from_iter(fs::read_to_string(file).unwrap().lines().map(read));
    let (engine, only) = (format!("{name}@{release}"), env::var("ORACLE_CASE"));
    let is_wanted = |row: &&Row| only.iter().all(|words| row.case.name.contains(words));

    let exceptions = fs::read_to_string(repository_path(EXCEPTIONS)).unwrap();
    let mut counts = BTreeMap::<_, usize>::new();
    let mut disagreements = Vec::new();
    for row in rows.iter().filter(is_wanted) {
        let sound_name = format!("{}: sound", row.case.pair);
        let sound = rows.iter().find(|row| row.case.name == sound_name);
        let (outcome, how) = row.outcome(sound);
        let (verdict, run) = verdict(&row.case, &engine, program, outcome);
        *counts.entry((outcome, verdict)).or_default() += 1;

        let mut faults = Vec::new();
        let listed = format!("\n{name}\t{}\t", row.case.name);
        let agrees = match outcome {
            _ if exceptions.contains(&listed) => {
                matches!(
                    (outcome, verdict),
                    (Outcome::Sound, Verdict::Fails) | (Outcome::Damaged, Verdict::Passes)
                )
            }
            // Or a mutation of this pair would agree for the wrong reason.
            Outcome::Sound if row.case.name == sound_name => verdict == Verdict::Passes,
            Outcome::Sound => verdict != Verdict::Fails,
            Outcome::Refused | Outcome::Damaged => verdict != Verdict::Passes,
        };
        if !agrees {
            faults.push(format!(
                "{outcome:?} ({how}), {verdict:?}{}",
                findings(&run)
            ));
        }
        let ours = &run.pair()["effective"];
        if let Some(served) = row.served().filter(|_| verdict == Verdict::Passes) {
            faults.extend(differences("effective", &served.effective, ours));
        }
        disagreements.extend(
            faults
                .iter()
                .map(|fault| format!("{}: {fault}", row.case.name)),
        );
    }
    println!("{engine}: {counts:?}");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(rows.len() >= least, "only {} answers", rows.len());
}

#[test]
fn every_verdict_agrees_with_the_answers_of_vllm() {
    replay("vllm", "0.35.0", "vllm serve", 300);
}

#[test]
fn every_verdict_agrees_with_the_answers_of_sglang() {
    replay("sglang", "1.0.1", "python3 -m sglang.launch_server", 150);
}
