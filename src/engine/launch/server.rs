//! One server's arguments and variables as an `[engine]` table, and what was open or left out.

use super::harmless;
use super::launchable::Launchable;
use super::reading::Reading;
use crate::deploy::{Place, Text, is_flag, open};
use crate::engine::id::EngineId;
use crate::engine::launcher::Misplaced;
use crate::error::{Error, Result};
use crate::pair::EngineTable;
use crate::support::secrets::{self, REDACTED};

/// The beginnings of the variables that the engines' libraries read. Beside an engine's own, no
/// other is kept, since any might be a key.
const OF_LIBRARIES: &str = "HF_ HUGGINGFACE_ TRANSFORMERS_ TOKENIZERS_ MODELSCOPE_ CUDA_ CUBLAS NCCL_ \
    GLOO_ TORCH PYTORCH_ PYTHON TRITON_ FLASHINFER_ FLASH_ATTENTION_ TRTLLM_ DG_ OMP_ HIP_ HSA_ ROCM_ \
    ROCR_ AITER_ ASCEND_ HCCL_ XLA_ NVSHMEM_ UCX_ MC_ MOONCAKE_ LMCACHE_ RUNAI_ RAY_ LD_";

pub struct Server {
    pub engine: Launchable,
    pub table: EngineTable,
    /// What could give it more flags or variables.
    pub open: Vec<String>,
    /// The open values of its flags, which `table` is without.
    pub unset: Vec<String>,
    /// The flag of a YAML file that could give it more.
    pub unread_config: Option<String>,
    /// The flags and variables whose secrets are left out.
    pub secrets: Vec<String>,
    /// Those that are left out for another cause, or whose values are.
    pub left_out: Vec<String>,
}

pub fn no_rules(engine: EngineId) -> Error {
    Error::unproven(format!("draftlock has no rules for {engine}")).help(
        "`draftlock check --target REF --draft REF` audits the models that it is given, or that \
         they were converted from",
    )
}

pub fn no_engine() -> Error {
    let names = Vec::from_iter(Launchable::all().map(|engine| engine.id().to_string()));
    let examples = Launchable::all().flat_map(|engine| engine.launcher.examples);
    let examples = Vec::from_iter(examples.map(|command| format!("`{command}`")));
    Error::input(format!("it starts neither {}", names.join(" nor ")))
        .help(format!("give a line with {}", examples.join(" or ")))
}

impl Server {
    /// With no release. `explained` are paths whose models are known, though a part of them is open.
    pub fn of(reading: &Reading, place: &Place, explained: &[&Text]) -> Result<Self> {
        let engine = reading
            .launchable()
            .ok_or_else(|| no_rules(reading.engine))?;
        let mut server = Self {
            engine,
            table: engine.table(),
            open: place.unread.iter().cloned().collect(),
            unset: Vec::new(),
            unread_config: reading.unread_config().map(|own| own.flag.to_string()),
            secrets: Vec::new(),
            left_out: Vec::new(),
        };
        let spell = |word: String, path: &&Text| word.replace(&***path, &open::spelled(path));
        let words = strings(&reading.arguments).into_iter();
        let words = Vec::from_iter(words.map(|word| explained.iter().fold(word, spell)));
        server.table.args = server.settled(&words);
        if let (Some(config), None) = (&reading.config, &server.unread_config) {
            let file = format!("the {} file, whose flags it has instead", config.flag);
            server.left_out.push(file);
        }
        for (name, value) in &place.environment {
            server.take_variable(name, value);
        }
        let (table, names) = server.table.without_secrets();
        server.table = table;
        server.secrets.extend(names);
        Ok(server)
    }

    /// The arguments with no open value in them.
    fn settled(&mut self, arguments: &[String]) -> Vec<String> {
        let redacted = secrets::redact_arguments(arguments);
        let mut settled = Vec::new();
        for (at, (word, hidden)) in arguments.iter().zip(redacted).enumerate() {
            let Some(first) = open::first(word) else {
                settled.push(word.clone());
                continue;
            };
            // Only a flag's first value is sure to be its own. The next may be more flags.
            let before = &arguments[at.saturating_sub(1)];
            let flag = match word.split_once('=') {
                _ if first == open::optional("@") => None,
                Some((flag, _)) if is_flag(word) => Some(flag),
                _ => Some(&**before).filter(|f| at > 0 && is_flag(f) && !f.contains('=')),
            };
            if flag.is_some() && !open::is_open(&hidden) {
                settled.push(hidden);
            } else if let Some(flag) = flag.filter(|flag| harmless::is_indifferent(flag)) {
                self.left_out.push(format!("the value of {flag}"));
                settled.push(open::spelled(word));
            } else {
                let usual = open::without_optional(word);
                if let Some(name) = open::first(&usual).map(open::spelled) {
                    self.unset.push(name);
                    if flag.is_some() && !is_flag(word) {
                        settled.pop_if(|last| last == before);
                    }
                    continue;
                }
                self.open.push(open::spelled(first));
                settled.extend(Some(usual).filter(|word| !word.is_empty()));
            }
        }
        settled
    }

    fn take_variable(&mut self, name: &str, value: &str) {
        let hidden = secrets::redact_value(name, value);
        let is_read = harmless::is_a_harmless_variable(name)
            || is_obeyed(name)
            || OF_LIBRARIES.split(' ').any(|start| name.starts_with(start));
        match open::first(&hidden) {
            _ if hidden == REDACTED => self.secrets.push(name.to_owned()),
            Some(first) if is_decisive(name) => self.open.push(open::spelled(first)),
            None if is_read => drop(self.table.env.insert(name.to_owned(), hidden)),
            _ if open::is_open(name) => self.open.push(open::spelled(name)),
            _ => self.left_out.push(name.to_owned()),
        }
    }
}

/// Whether it is a variable of an engine's, or the hub's address.
fn is_obeyed(name: &str) -> bool {
    let mut starts = Launchable::all().flat_map(|engine| engine.reader.program.variables);
    name.starts_with("HF_ENDPOINT") || starts.any(|start| name.starts_with(start))
}

/// Whether a variable could change the verdict.
fn is_decisive(name: &str) -> bool {
    let is_a_place = ["_DIR", "_ROOT", "_IP", "_PORT"]
        .iter()
        .any(|end| name.ends_with(end));
    is_obeyed(name) && !is_a_place && !harmless::is_a_harmless_variable(name)
}

/// Only what could change the verdict, as flags with their values and as variables.
pub fn decisive_settings(engine: &EngineTable) -> Vec<(String, String)> {
    let served = harmless::as_served(engine);
    let groups = served.args.chunk_by(|_, next| !is_flag(next));
    let flags = groups
        .filter(|group| !harmless::is_read_by_no_rule(&group[0]))
        .map(|group| {
            let name = group[0].split('=').next().filter(|name| is_flag(name));
            (name.unwrap_or("the model").to_owned(), group.join(" "))
        });
    let variables = served
        .env
        .clone()
        .into_iter()
        .filter(|(name, _)| is_decisive(name));
    let release = ("the release".to_owned(), engine.to_string());
    flags.chain(variables).chain([release]).collect()
}

fn strings(words: &[Text]) -> Vec<String> {
    words.iter().map(Text::to_string).collect()
}

/// Words that the engine would refuse, and that would otherwise be passed over.
pub fn refuse_typos(reading: &Reading) -> Result<()> {
    let Some(engine) = reading.launchable() else {
        return Ok(());
    };
    let (mut arguments, _) = secrets::without_secret_flags(&strings(&reading.typed));
    arguments.retain(|word| is_flag(word) || !open::is_open(word));
    let refusal = |word: &str, cause: String, help| {
        let written = reading.typed.iter().find(|own| *own == word);
        let label = written.and_then(|word| word.label("here"));
        Err(Error::input(cause).help(help).at(label))
    };
    let mut marks = arguments.iter().map(|word| (word, typographic_mark(word)));
    if let Some((word, Some(mark))) = marks.find(|(_, mark)| mark.is_some()) {
        let cause = format!("an argument has `{mark}`, which a shell takes for no dash or quote");
        return refusal(
            word,
            cause,
            "an editor or a chat put it there; type it again",
        );
    }
    if let Some((word, cause)) = misplaced(reading) {
        let help = "write it where the engine takes it, with underscores: `draftlock engines` lists \
                    the options of the command and the keys of the YAML file";
        return Err(Error::unproven(cause).help(help).at(word.label("here")));
    }
    let flags = engine.flags(&arguments);
    let named = flags.word(engine.launcher.model_flags[0]);
    let model = named.or(flags.positional.first());
    match flags.positional.iter().find(|word| Some(*word) != model) {
        Some(word) => refusal(
            word,
            format!("the word `{word}` belongs to no flag"),
            "remove it, or put a value that has spaces in quotes",
        ),
        None => Ok(()),
    }
}

fn misplaced(reading: &Reading) -> Misplaced {
    let file = reading.engine.engine().options_file()?;
    (file.misplaced)(reading.unread_command, &reading.typed, &reading.yaml_keys())
}

fn typographic_mark(word: &str) -> Option<char> {
    let value = word.split_once('=').map_or(word, |(_, value)| value);
    let starts = [word, value].map(|text| text.trim_start_matches(['-', '{']).chars().next());
    starts
        .into_iter()
        .flatten()
        .find(|start| "‐‑‒–—−‘’“”".contains(*start))
}
