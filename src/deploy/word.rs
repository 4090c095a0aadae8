//! What one word of a command is, by its looks.

pub const SHELLS: [&str; 6] = ["bash", "sh", "zsh", "dash", "ash", "ksh"];
const SCRIPT_EXTENSIONS: [&str; 7] = ["sh", "bash", "zsh", "sbatch", "slurm", "pbs", "lsf"];

/// Whether a file is for a shell, by its first line or else by its name.
pub fn is_a_script(path: &str, text: &str) -> bool {
    let first_line = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    first_line.map_or(SCRIPT_EXTENSIONS.contains(&extension), |line| {
        line.split_whitespace()
            .any(|word| SHELLS.contains(&program_of(word)))
    })
}

pub fn is_yaml(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml")
}

/// The name, whether it appends, and the value.
pub fn assignment(word: &str) -> Option<(&str, bool, &str)> {
    let (left, value) = word.split_once('=')?;
    let name = left.strip_suffix('+').unwrap_or(left);
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_in_a_name);
    is_name.then_some((name, name != left, value))
}

pub fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

pub fn is_flag(word: &str) -> bool {
    let name = word
        .strip_prefix('-')
        .map(|rest| rest.trim_start_matches('-'));
    name.is_some_and(|name| name.starts_with(char::is_alphabetic))
}

/// Without its folder, or the release that `uvx` takes after `@`.
pub fn program_of(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    name.split('@').next().unwrap_or(name)
}

/// The module in Python's `-mpackage.module`.
pub fn joined_module(word: &str) -> Option<&str> {
    word.strip_prefix("-m").filter(|name| name.contains('.'))
}
