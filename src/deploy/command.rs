//! Finds the server in a command, behind whatever starts it, such as `sudo` or `docker run`.

use super::place::Place;
use super::process::ProcessSpec;
use super::program::Servers;
use super::software::Software;
use super::text::Text;
use super::word::{assignment, is_flag, program_of};
use super::wrappers::Wrappers;

/// These may mention a server without starting it.
const BYSTANDERS: &str =
    "echo printf logger pkill pgrep killall grep sed awk cat curl git pip pip3 which";
const SHELLS: [&str; 4] = ["bash", "sh", "zsh", "dash"];
const SCRIPT_OPTIONS: [&str; 6] = ["-c", "-lc", "-ec", "-xc", "-euc", "-exc"];
/// Their values are not images, whatever they look like.
const NO_IMAGE: [&str; 7] = ["--name", "-v", "--volume", "-w", "--workdir", "-e", "--env"];

pub enum Launched {
    Server(ProcessSpec),
    /// A script, with its arguments.
    Shell(Text, Vec<Text>, Place),
}

pub fn launched(
    servers: &Servers,
    words: &[Text],
    input: Option<&Text>,
    mut place: Place,
) -> Option<Launched> {
    let mut wrappers = Wrappers::new(servers);
    let mut is_a_shell = false;
    // What the last image would run by itself.
    let mut of_the_image = None;
    for (at, word) in words.iter().enumerate() {
        let before = &*words[at.saturating_sub(1)];
        let after = &words[at + 1..];
        let (option, value) = word
            .split_once('=')
            .filter(|_| word.starts_with("--"))
            .unwrap_or((before, word));
        let value = &word.part(value);
        if (["--with", "--from"].contains(&option) || word.contains('@'))
            && let Some(package @ Software::Package { pin: Some(_), .. }) = Software::package(value)
            && servers.installed_by(&package).is_some()
        {
            place.software.push(package);
        }
        if servers.arguments(&words[at..]).is_some() {
            let argv = words[at..].to_vec();
            return server(servers, ProcessSpec { argv, place });
        }
        // Any program may take a command line as one word, as ssh, tmux and `sbatch --wrap` do.
        let is_a_script = is_a_shell && SCRIPT_OPTIONS.contains(&before);
        let is_a_variable = assignment(word).is_some() && ["-e", "--env"].contains(&before);
        if is_a_script || (servers.are_quoted_in(word) && !is_a_variable) {
            // ssh joins its words into one line, and `sh -c` takes the rest for `$0`, `$1` and so on.
            return Some(if wrappers.is_remote && !is_a_script {
                Launched::Shell(Text::joined(&words[at..], " "), Vec::new(), place)
            } else {
                let arguments = after.iter().skip(1).cloned().collect();
                Launched::Shell(value.clone(), arguments, place)
            });
        }
        let name = program_of(word);
        if BYSTANDERS.split(' ').any(|other| other == name) && !is_flag(before) {
            return None;
        }
        is_a_shell |= SHELLS.contains(&name);
        wrappers.take(word, after, &mut place);
        if wrappers.may_name_an_image
            && !NO_IMAGE.contains(&option)
            && let Some(image) = Software::image(value)
            && let Some(program) = servers.installed_by(&image)
        {
            place.software.push(image);
            let is_run = option != "--image"
                && words[..at]
                    .iter()
                    .any(|word| word == "run" || word == "create");
            let entrypoint = program.entrypoint.filter(|_| is_run && !after.is_empty());
            of_the_image = entrypoint.map(|command| ProcessSpec {
                argv: after_entrypoint(command, after),
                place: place.clone(),
            });
        }
    }
    match input {
        Some(script) if is_a_shell || wrappers.is_remote => {
            Some(Launched::Shell(script.clone(), Vec::new(), place))
        }
        _ if is_a_shell => None,
        _ => server(servers, of_the_image?),
    }
}

/// With `--entrypoint`, the words after the image have the subcommand themselves.
fn after_entrypoint(command: &str, arguments: &[Text]) -> Vec<Text> {
    let mut argv = Vec::from_iter(command.split(' ').map(Text::from));
    if argv.last() == arguments.first() {
        argv.pop();
    }
    argv.extend_from_slice(arguments);
    argv
}

fn server(servers: &Servers, process: ProcessSpec) -> Option<Launched> {
    let only_prints = |word: &Text| {
        ["-h", "--help", "--version"].contains(&word.split('=').next().unwrap_or(word))
    };
    let serves = !servers.arguments(&process.argv)?.iter().any(only_prints);
    serves.then_some(Launched::Server(process))
}
