//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};

use crate::engine::live::Address;
use crate::error::{Error, Result};
use crate::pair::{EngineTable, MOST_NEW_TOKENS, Method, ModeTable, Overrides, Pair, TreeTable};
use crate::record::Record;
use crate::record::artifacts::Artifacts;
use crate::runtime::DeviceChoice;
use crate::trial::{DEFAULT_MAX_NEW_TOKENS, DEFAULT_TIMEOUT_SECONDS, Plan, PromptSet, Servers};
use crate::workflow::Terms;

#[derive(Args)]
#[command(next_help_heading = "Settings, in place of the pair file's")]
pub struct Settings {
    /// EAGLE, EAGLE3, STANDALONE, MTP (or NEXTN), DFLASH or DSPARK [default: the pair file's, or what the
    /// tensors show; with no draft, MTP]
    #[arg(long)]
    method: Option<Method>,
    /// sglang or vllm, with its release, or for `check` with `all` [default: none; with no release, the newest known]
    #[arg(long, value_name = "NAME[@VERSION]")]
    engine: Option<EngineTable>,
    /// Draft passes in a round [default: 3]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Children tried for each node [default: 1]
    #[arg(long, value_name = "N")]
    topk: Option<usize>,
    /// Nodes verified in a round, the root included [default: steps + 1]
    #[arg(long, value_name = "N")]
    draft_tokens: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "When the pair is run")]
pub struct Running {
    /// Where to run the models
    #[arg(long, value_enum, ignore_case = true, default_value = "auto")]
    device: DeviceChoice,
    /// JSON Lines, or plain text with a prompt on each line [default: the built-in set]
    #[arg(long, value_name = "FILE")]
    pub prompts: Option<PathBuf>,
    /// Tokens to generate for each prompt [default: the pair file's, or 48]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_NEW_TOKENS as u64))]
    pub max_new_tokens: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "When the pair is run")]
pub struct Testing {
    #[command(flatten)]
    pub running: Running,
    /// Stream the target a layer at a time over fixed transcripts, and generate nothing [default:
    /// when it does not fit in memory]
    #[arg(long, conflicts_with = "server")]
    probe: bool,
    /// Search longer for a better way to read the draft, and show every way that was tried
    #[arg(long, conflicts_with = "server")]
    diagnose: bool,
    #[command(flatten)]
    serving: Serving,
}

#[derive(Args)]
#[command(next_help_heading = "On a live engine")]
pub struct Serving {
    /// A running SGLang, vLLM or llama.cpp to use in place of the embedded runtime. Its API key is
    /// read from DRAFTLOCK_SERVER_KEY
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// The same engine and target with no draft. Its API key is read from DRAFTLOCK_BASELINE_KEY
    #[arg(long, value_name = "URL", requires = "server")]
    baseline: Option<String>,
    /// The time in which a server must finish each reply [default: 120]
    #[arg(long, value_name = "SECONDS", requires = "server")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    server_timeout: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "A mode of decoding")]
pub struct ModeFlags {
    /// 0 is greedy [default: 0, or 1 beside --top-k or --top-p]
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    temperature: Option<f64>,
    /// Sample from the K likeliest tokens; the tree's is --topk
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// Sample from the likeliest tokens that make up this share
    #[arg(long, value_name = "P")]
    top_p: Option<f64>,
    /// Prompts that are decoded together [default: 1]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// The chat template's thinking switch [default: the template's own]
    #[arg(long, value_enum, ignore_case = true)]
    thinking: Option<Switch>,
    /// Lengthen each prompt to this many tokens
    #[arg(long, value_name = "N")]
    prompt_tokens: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "When the pair is recorded")]
pub struct Recording {
    /// Pass although acceptance has dropped or cannot be compared, as long as it is above the floor
    #[arg(long, requires = "reason")]
    accept_drop: bool,
    /// Why, to be kept in the record
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: Option<String>,
    /// Copy the prompts into artifacts/ and bundles [default: only their digest is kept]
    #[arg(long)]
    keep_prompts: bool,
}

#[derive(Args)]
#[command(next_help_heading = "General")]
pub struct Strictness {
    /// Fail on warnings too
    #[arg(long)]
    pub deny_warnings: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Switch {
    #[value(alias = "true")]
    On,
    #[value(alias = "false")]
    Off,
}

impl Recording {
    pub fn terms<'a>(&'a self, strictness: &Strictness, allowed: &'a [String]) -> Terms<'a> {
        Terms {
            reason: self.reason.as_deref(),
            accepts_a_drop: self.accept_drop,
            keeps_prompts: self.keep_prompts,
            deny_warnings: strictness.deny_warnings,
            allowed,
        }
    }
}

impl ModeFlags {
    pub fn mode(&self) -> Result<ModeTable> {
        let mode = ModeTable {
            temperature: self.temperature,
            top_k: self.top_k,
            top_p: self.top_p,
            batch_size: self.batch_size,
            thinking: self.thinking.map(|switch| switch == Switch::On),
            prompt_tokens: self.prompt_tokens,
        };
        mode.fault().map_or(Ok(mode), |(key, fault)| {
            let flag = format!("--{}", key.replace('_', "-"));
            Err(Error::input(fault.replace(&format!("`{key}`"), &flag)))
        })
    }
}

impl Settings {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            method: self.method,
            engine: self.engine.clone(),
            tree: TreeTable {
                steps: self.steps,
                topk: self.topk,
                draft_tokens: self.draft_tokens,
            },
        }
    }
}

impl Serving {
    /// The addresses are parsed here, since clap's errors would repeat a password.
    pub fn servers(&self) -> Result<Option<Servers>> {
        let parse = |flag, text: &Option<String>, key_variable| {
            text.as_ref()
                .map(|text| Address::parse(flag, text, key_variable))
                .transpose()
        };
        let server = parse("--server", &self.server, "DRAFTLOCK_SERVER_KEY")?;
        let baseline = parse("--baseline", &self.baseline, "DRAFTLOCK_BASELINE_KEY")?;
        Ok(server.map(|server| Servers {
            server,
            baseline,
            timeout: Duration::from_secs(self.server_timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
        }))
    }
}

impl Running {
    /// A flag wins over the pair file's `[test]`.
    pub fn plan(&self, pair: &Pair) -> Result<Plan> {
        let file = self.prompts.clone().or(pair.prompt_file());
        let max_new_tokens = self.max_new_tokens.or(pair.intent.test.max_new_tokens);
        if self.device == DeviceChoice::Cuda {
            // Before anything is downloaded.
            self.device.open()?;
        }
        Ok(Plan {
            device: self.device,
            mode: ModeTable::default(),
            long_prompt: false,
            probe: None,
            diagnose: false,
            servers: None,
            prompts: file.map_or_else(|| Ok(PromptSet::built_in()), |f| PromptSet::read(&f))?,
            max_new_tokens: max_new_tokens.unwrap_or(DEFAULT_MAX_NEW_TOKENS),
        })
    }
}

impl Testing {
    pub fn plan(&self, pair: &Pair) -> Result<Plan> {
        Ok(Plan {
            probe: self.probe.then(|| "a probe was asked for".to_owned()),
            diagnose: self.diagnose,
            servers: self.serving.servers()?,
            ..self.running.plan(pair)?
        })
    }

    /// The plan of a trial that will be recorded, whose prompts `verify` looks for in the pair file.
    pub fn plan_to_record(&self, pair: &Pair) -> Result<Plan> {
        let plan = self.plan(pair)?;
        if let Some(file) = pair
            .prompt_file()
            .filter(|_| self.running.prompts.is_some())
            && PromptSet::read(&file)?.digest() != plan.prompts.digest()
        {
            let message = format!("--prompts differs from the pair file's, {}", file.display());
            return Err(Error::input(message).help("a record follows the pair file; edit that"));
        }
        Ok(Plan {
            prompts: plan.prompts.for_a_record(),
            ..plan
        })
    }

    /// The record's own prompts and length, since only then can the two trials be paired.
    pub fn plan_like(&self, pair: &Pair, record: &Record) -> Result<Plan> {
        let mut plan = self.plan_to_record(pair)?;
        let (Some(trial), Some(pair_folder)) = (&record.trial, &pair.folder) else {
            return Ok(plan);
        };
        let number = record.number;
        let set = &trial.prompt_set;
        let test = &pair.intent.test;
        if trial.is_live() != plan.servers.is_some() {
            let message = format!(
                "record {number} was measured on {}, and a live trial cannot be compared with an embedded one",
                trial.place()
            );
            return Err(Error::input(message).help(if trial.is_live() {
                "give --server, or first `lock` the present pair without it"
            } else {
                "leave out --server, or first `lock` the present pair with it"
            }));
        }
        if trial.probe.is_some() {
            plan.probe = Some(format!(
                "it is compared with record {number}, which is of a probe"
            ));
        }
        if self.running.prompts.is_none() && test.prompts.is_none() {
            plan.prompts = Artifacts { pair_folder }.prompts(record).ok_or_else(|| {
                Error::input(format!(
                    "record {number} was measured on {}, of which there is no copy",
                    set.name
                ))
                .help("give that file with --prompts; `lock --keep-prompts` keeps a copy for later runs")
            })?.for_a_record();
        }
        if self.running.max_new_tokens.is_none()
            && test.max_new_tokens == record.pair_file.test.max_new_tokens
        {
            plan.max_new_tokens = trial.max_new_tokens;
        }
        if (&plan.prompts.digest(), plan.max_new_tokens) != (&set.digest, trial.max_new_tokens) {
            let message = format!(
                "record {number} was measured on {} with {} new tokens, and a trial with other prompts \
                 or another length cannot be compared with it",
                set.name, trial.max_new_tokens
            );
            return Err(Error::input(message)
                .help("keep those, or first `lock` the present pair with the new ones"));
        }
        Ok(plan)
    }
}

/// For a flag that takes an operator's words.
pub fn reason(text: &str) -> std::result::Result<String, &'static str> {
    match text.trim() {
        "" => Err("a reason cannot be empty"),
        words => Ok(words.to_owned()),
    }
}
