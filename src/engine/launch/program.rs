//! Finds the engine in a command, behind whatever starts it, such as `sudo` or `docker run`.

use super::place::Place;
use super::release;
use super::shell::assignment;
use super::wrappers::Wrappers;
use crate::engine::EngineId;
use crate::engine::flags::is_flag;

/// These may mention an engine without starting it.
const BYSTANDERS: &str =
    "echo printf logger pkill pgrep killall grep sed awk cat curl git pip pip3 which";
const SHELLS: [&str; 4] = ["bash", "sh", "zsh", "dash"];
const STARTS: [&str; 4] = [
    "sglang serve",
    "sglang.launch_server",
    "vllm serve",
    "vllm.entrypoints",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub product: EngineId,
    pub arguments: Vec<String>,
    pub place: Place,
}

pub enum Started {
    Server(Invocation),
    /// A script, with its arguments.
    Shell(String, Vec<String>, Place),
}

pub fn program_of(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    name.split('@').next().unwrap_or(name)
}

/// The engine that `word` starts, and its arguments.
fn engine<'a>(word: &str, after: &'a [String]) -> Option<(EngineId, &'a [String])> {
    match (program_of(word), after) {
        ("sglang", [serve, rest @ ..]) if serve == "serve" => Some((EngineId::Sglang, rest)),
        ("vllm" | "vllm.entrypoints.cli.main", [serve, rest @ ..]) if serve == "serve" => {
            Some((EngineId::Vllm, rest))
        }
        ("sglang.launch_server" | "-msglang.launch_server", _) => Some((EngineId::Sglang, after)),
        ("vllm.entrypoints.openai.api_server", _) => Some((EngineId::Vllm, after)),
        _ => None,
    }
}

pub fn started(words: &[String], input: Option<&str>, mut place: Place) -> Option<Started> {
    let server = |(product, arguments): (EngineId, &[String]), place| {
        let only_prints = |word: &String| {
            ["-h", "--help", "--version"].contains(&word.split('=').next().unwrap_or(word))
        };
        (!arguments.iter().any(only_prints)).then(|| {
            Started::Server(Invocation {
                product,
                arguments: arguments.to_vec(),
                place,
            })
        })
    };
    let (mut wrappers, mut is_a_shell) = (Wrappers::default(), false);
    // The words that follow it, and the place as it was there.
    let mut vllms_image = None;
    for (at, word) in words.iter().enumerate() {
        let (before, after) = (&*words[at.saturating_sub(1)], &words[at + 1..]);
        let (option, value) = (word.split_once('='))
            .filter(|_| word.starts_with("--"))
            .unwrap_or((before, word));
        if ["--with", "--from"].contains(&option) || word.contains('@') {
            place
                .releases
                .extend(release::of_requirement(value).filter(|(_, v)| v.is_some()));
        }
        if let Some(found) = engine(word, after) {
            return server(found, place);
        }
        let is_a_script =
            is_a_shell && ["-c", "-lc", "-ec", "-xc", "-euc", "-exc"].contains(&before);
        let spaced = word.split_whitespace().collect::<Vec<_>>().join(" ");
        let starts_one = spaced.contains(' ') && STARTS.iter().any(|start| spaced.contains(start));
        let is_a_variable = assignment(word).is_some() && ["-e", "--env"].contains(&before);
        if is_a_script || (starts_one && !is_a_variable) {
            // ssh joins its words into one line, and `sh -c` takes the rest for `$0`, `$1` and so on.
            return Some(match wrappers.is_remote && !is_a_script {
                true => Started::Shell(words[at..].join(" "), Vec::new(), place),
                false => Started::Shell(
                    value.to_owned(),
                    after.iter().skip(1).cloned().collect(),
                    place,
                ),
            });
        }
        match program_of(word) {
            name if BYSTANDERS.split(' ').any(|other| other == name) && !is_flag(before) => {
                return None;
            }
            name => is_a_shell |= SHELLS.contains(&name),
        }
        wrappers.take(word, after, &mut place);
        let is_an_option = ["--name", "-v", "--volume", "-w", "--workdir", "-e", "--env"];
        if let Some(image) = release::of_image(value)
            .filter(|_| wrappers.may_name_an_image && !is_an_option.contains(&option))
        {
            place.releases.push(image);
            let is_run = option != "--image"
                && (words[..at].iter()).any(|word| word == "run" || word == "create");
            vllms_image = (image.0 == EngineId::Vllm && is_run).then(|| (after, place.clone()));
        }
    }
    // vLLM's image starts the server itself.
    match (vllms_image, input) {
        (_, Some(script)) if is_a_shell || wrappers.is_remote => {
            Some(Started::Shell(script.to_owned(), Vec::new(), place))
        }
        _ if is_a_shell => None,
        (Some(([serve, arguments @ ..], place)), _) if serve == "serve" => {
            server((EngineId::Vllm, arguments), place)
        }
        (Some((arguments @ [_, ..], place)), _) => server((EngineId::Vllm, arguments), place),
        _ => None,
    }
}
