//! One server's arguments and variables as an `[engine]` table, and what was open or left out.

use super::launchable::Launchable;
use super::{config, harmless};
use crate::deploy::{ProcessSpec, is_flag, open};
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
    /// The flags and variables whose secrets are left out.
    pub secrets: Vec<String>,
    /// Those that are left out for another cause, or whose values are.
    pub left_out: Vec<String>,
}

pub fn fault(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("--command: {cause}"))
}

pub fn no_engine() -> Error {
    let names = Vec::from_iter(Launchable::all().map(|engine| engine.id().to_string()));
    let examples = Launchable::all().flat_map(|engine| engine.launcher.examples);
    let examples = Vec::from_iter(examples.map(|command| format!("`{command}`")));
    fault(format!("it starts neither {}", names.join(" nor ")))
        .help(format!("give a line with {}", examples.join(" or ")))
}

impl Server {
    pub fn of(process: &ProcessSpec) -> Result<Self> {
        let recognise =
            |engine: Launchable| Some((engine, engine.launcher.program.arguments(&process.argv)?));
        let recognised = Launchable::all().find_map(recognise);
        let (engine, arguments) = recognised.ok_or_else(no_engine)?;
        let place = &process.place;
        let mut server = Self {
            engine,
            table: EngineTable {
                version: engine.release_at(place).map(|version| version.to_string()),
                ..engine.table()
            },
            open: place.unread.iter().cloned().collect(),
            secrets: Vec::new(),
            left_out: Vec::new(),
        };
        let typed = server.settled(&Vec::from_iter(arguments.iter().map(ToString::to_string)))?;
        refuse_typos(engine, &secrets::without_secret_flags(&typed).0)?;
        let with_config = config::written_out(engine, &typed, place).map_err(fault)?;
        if with_config.is_some() {
            let file = format!("the {} file, whose flags it has instead", config::FLAG);
            server.left_out.push(file);
        }
        server.table.args = with_config.unwrap_or(typed);
        for (name, value) in &place.environment {
            server.take_variable(name, value);
        }
        let (table, names) = server.table.without_secrets();
        server.table = table;
        server.secrets.extend(names);
        Ok(server)
    }

    pub fn has_an_unread_config(&self) -> bool {
        self.table
            .args
            .iter()
            .any(|word| harmless::lists(config::FLAG, word))
    }

    /// The arguments with no open value in them.
    fn settled(&mut self, arguments: &[String]) -> Result<Vec<String>> {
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
            let is_indifferent = |flag: &&str| {
                harmless::takes_a_harmless_value(flag) || harmless::is_read_by_no_rule(flag)
            };
            if flag.is_some() && !open::is_open(&hidden) {
                settled.push(hidden);
            } else if let Some(flag) = flag.filter(is_indifferent) {
                self.left_out.push(format!("the value of {flag}"));
                settled.push(open::spelled(word));
            } else {
                let usual = open::without_optional(word);
                if let Some(name) = open::first(&usual).map(open::spelled) {
                    let cause = if name.starts_with("$(") {
                        "a command or a variable whose value is not known until it runs"
                    } else {
                        "a variable that it does not set"
                    };
                    let help = "set it at the start of the line, or write its value in";
                    return Err(fault(format!("it depends on `{name}`, {cause}")).help(help));
                }
                self.open.push(open::spelled(first));
                settled.extend(Some(usual).filter(|word| !word.is_empty()));
            }
        }
        Ok(settled)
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
    let mut starts = Launchable::all().flat_map(|engine| engine.launcher.program.variables);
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

/// Words that the engine would refuse, and that would otherwise be passed over.
fn refuse_typos(engine: Launchable, arguments: &[String]) -> Result<()> {
    if let Some(mark) = arguments.iter().find_map(|word| typographic_mark(word)) {
        let cause = format!("an argument has `{mark}`, which a shell takes for no dash or quote");
        return Err(fault(cause).help("an editor or a chat put it there; type it again"));
    }
    let flags = engine.flags(arguments);
    let named = flags.text(engine.launcher.model_flags[0]);
    let model = named.or(flags.positional.first().map(String::as_str));
    match flags.positional.iter().find(|word| Some(&***word) != model) {
        Some(word) => Err(fault(format!("the word `{word}` belongs to no flag"))
            .help("remove it, or put a value that has spaces in quotes")),
        None => Ok(()),
    }
}

fn typographic_mark(word: &str) -> Option<char> {
    let value = word.split_once('=').map_or(word, |(_, value)| value);
    let starts = [word, value].map(|text| text.trim_start_matches(['-', '{']).chars().next());
    starts
        .into_iter()
        .flatten()
        .find(|start| "‐‑‒–—−‘’“”".contains(*start))
}
