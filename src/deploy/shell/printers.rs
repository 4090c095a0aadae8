//! The commands whose output follows from their arguments and their input.

use super::jq;
use super::operators::{quoted, recased};
use super::way::{Shell, Way};
use crate::deploy::open;
use crate::deploy::text::Text;
use crate::deploy::word::program_of;
use crate::support::limits::LAUNCH_VARIABLE_BYTES;

/// A longer count is a wait, whose rounds are all alike.
const LONGEST_COUNT: usize = 16;
/// How far above a script its repository's root is looked for.
const MOST_FOLDERS: usize = 12;

/// The beginnings of the commands that print shell code for a tool, and none for the server. One
/// that begins with a space follows any program, since conda is often named by a variable.
const TOOL_HOOKS: [&str; 12] = [
    " shell.bash ",
    " shell.zsh ",
    " shell.posix ",
    " shell hook ",
    "pixi shell-hook ",
    "pyenv init ",
    "pyenv virtualenv-init ",
    "brew shellenv ",
    "mise activate ",
    "spack load ",
    "modulecmd bash ",
    "ssh-agent ",
];

impl Way {
    /// The working folder.
    pub fn folder(&self) -> Text {
        let known = Some(self.scope.place.pwd()).filter(|folder| !folder.is_empty());
        known.unwrap_or_else(|| open::command("pwd").into())
    }
}

impl Shell<'_> {
    /// What the command prints, if that is known.
    pub(super) fn printed(&mut self, way: &Way, words: &[Text]) -> Option<Text> {
        let (program, rest) = words.split_first()?;
        let texts = Vec::from_iter(rest.iter().map(Text::as_str));
        let is_an_option = |word: &&Text| word.starts_with('-') && word.len() > 1;
        let operands = Vec::from_iter(rest.iter().filter(|word| !is_an_option(word)));
        let place = &way.scope.place;
        let input = way.input.as_ref();
        let files = |names: &[&Text]| {
            let read = |name: &&Text| {
                if *name == "-" {
                    input.cloned()
                } else {
                    place.read(name)
                }
            };
            let texts: Option<Vec<Text>> = names.iter().map(read).collect();
            if names.is_empty() {
                input.cloned()
            } else {
                Some(Text::joined(&texts?, ""))
            }
        };
        let line = match (program_of(program), &texts[..], &operands[..]) {
            _ if is_a_tool_hook(words) => return Some(Text::default()),
            ("echo", ..) => return Some(echoed(rest)),
            ("printf", ..) => return formatted(rest),
            ("cat", ..) if operands.len() == rest.len() => return files(&operands),
            ("tee", ..) => return input.cloned(),
            ("pwd", ..) if !self.by_defaults => ".".into(),
            _ if !self.by_defaults => return None,
            ("pwd", ..) => way.folder(),
            ("dirname", _, [path]) => parent(path)?,
            ("basename", _, [path, suffix @ ..]) => {
                let name = path.trim_end_matches('/').rsplit('/').next()?;
                let stem = suffix
                    .first()
                    .and_then(|suffix| name.strip_suffix(&***suffix));
                Some(path.part(stem.unwrap_or(name))).filter(|name| !open::is_open(name))?
            }
            ("realpath", _, [path]) | ("readlink", ["-f" | "-e" | "-m", ..], [path]) => {
                let absolute = place.absolute(path);
                if absolute == **path {
                    (*path).clone()
                } else {
                    absolute
                }
            }
            ("git", [.., "rev-parse", "--show-toplevel"], _) => {
                let start = if texts[0] == "-C" { texts[1] } else { "." };
                let mut above = (0..MOST_FOLDERS).map(|n| format!("{start}{}", "/..".repeat(n)));
                place.absolute(
                    &above.find(|folder| place.has(&format!("{folder}/.git")) == Some(true))?,
                )
            }
            ("mktemp", ..) => {
                // Its name has to differ from the others', and only its end says anything.
                self.temporary_files += 1;
                let last = texts.last().and_then(|last| last.rsplit(['X', '=']).next());
                let end = last.filter(|end| end.starts_with('.')).unwrap_or_default();
                format!("{}/{}{end}", open::command("mktemp"), self.temporary_files).into()
            }
            ("jq", ..) => jq::filled_in(rest)?,
            ("seq", ..) => Text::joined(&counted(&texts)?, "\n"),
            ("tr", ["[:upper:]", "[:lower:]"] | ["A-Z", "a-z"], _) => {
                return Some(recased(input?, ",,"));
            }
            ("tr", ["[:lower:]", "[:upper:]"] | ["a-z", "A-Z"], _) => {
                return Some(recased(input?, "^^"));
            }
            ("tr", ["-d", r"\n"], _) => return Some(Text::joined(&lines(input?), "")),
            ("xargs", [], _) if !input?.contains(['"', '\'', '\\']) => {
                Text::joined(&Vec::from_iter(input?.words()), " ")
            }
            ("grep", ["-v", "^#" | r"^\s*#", ..], [_, names @ ..]) => {
                let mut lines = lines(&files(names)?);
                lines.retain(|line| !line.trim_start().starts_with('#'));
                Text::joined(&lines, "\n")
            }
            _ => return None,
        };
        Some(Text::joined([&line, &Text::default()], "\n"))
    }
}

fn lines(text: &Text) -> Vec<Text> {
    text.lines().map(|line| text.part(line)).collect()
}

fn parent(path: &Text) -> Option<Text> {
    let trimmed = path.trim_end_matches('/');
    let (folder, name) = trimmed.rsplit_once('/').unwrap_or((".", trimmed));
    if name == ".." || open::whole(name).is_some_and(|mark| mark.is_the_folder()) {
        Some(format!("{trimmed}/..").into())
    } else {
        let folder = if folder.is_empty() { "/" } else { folder };
        (!open::is_open(name)).then(|| path.part(folder))
    }
}

/// The numbers of `seq`.
pub fn counted(arguments: &[&str]) -> Option<Vec<Text>> {
    let numbers: Option<Vec<i64>> = arguments.iter().map(|word| word.parse().ok()).collect();
    let (first, step, last) = match numbers?[..] {
        [last] => (1, 1, last),
        [first, last] => (first, 1, last),
        [first, step, last] => (
            first,
            usize::try_from(step).ok().filter(|step| *step > 0)?,
            last,
        ),
        _ => return None,
    };
    let all = (first..=last).step_by(step).take(LONGEST_COUNT + 1);
    Some(Vec::from_iter(all.map(|number| number.to_string().into())))
        .filter(|all| all.len() <= LONGEST_COUNT)
}

fn echoed(words: &[Text]) -> Text {
    let is_an_option = |word: &&Text| ["-n", "-e", "-ne", "-en"].contains(&word.as_str());
    let (options, words) = words.split_at(words.iter().take_while(is_an_option).count());
    let has = |letter| options.iter().any(|option| option.contains(letter));
    let line = Text::joined(words, " ");
    let mut line = if has('e') { unescaped(&line) } else { line };
    line.push_str(if has('n') { "" } else { "\n" });
    line
}

fn unescaped(text: &Text) -> Text {
    let mut result = Text::default();
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once('\\') {
        result.push(&text.part(before));
        let (meaning, length) = match after.chars().next() {
            Some('n') => ("\n", 1),
            Some('t') => ("\t", 1),
            Some('\\') => ("\\", 1),
            Some('"') => ("", 0),
            _ => ("\\", 0),
        };
        result.push_str(meaning);
        rest = &after[length..];
    }
    result.push(&text.part(rest));
    result
}

/// What `printf` makes of its format and arguments. Nothing if it pads or rounds them.
pub fn formatted(words: &[Text]) -> Option<Text> {
    let (format, arguments) = words
        .strip_prefix(&["--".into()])
        .unwrap_or(words)
        .split_first()?;
    if format.len() * arguments.len() > LAUNCH_VARIABLE_BYTES.most {
        return None;
    }
    let format = unescaped(format);
    let mut arguments = arguments
        .iter()
        .filter(|word| ***word != open::optional("@"))
        .peekable();
    let mut result = Text::default();
    loop {
        let mut rest = format.as_str();
        let mut has_taken = false;
        while let Some((before, after)) = rest.split_once('%') {
            result.push(&format.part(before));
            rest = after.get(1..)?;
            if after.starts_with('%') {
                result.push_str("%");
                continue;
            }
            let argument = arguments.next().cloned().unwrap_or_default();
            has_taken = true;
            result.push(&match &after[..1] {
                "s" | "d" | "i" => argument,
                "b" => unescaped(&argument),
                "q" => quoted(&argument),
                _ => return None,
            });
        }
        result.push(&format.part(rest));
        if !has_taken || arguments.peek().is_none() {
            return Some(result);
        }
    }
}

fn is_a_tool_hook(words: &[Text]) -> bool {
    let arguments = String::from_iter(words[1..].iter().take(2).flat_map(|word| [" ", word]));
    let commands = [
        format!("{arguments} "),
        format!("{}{arguments} ", program_of(&words[0])),
    ];
    TOOL_HOOKS
        .iter()
        .any(|hook| commands.iter().any(|command| command.starts_with(hook)))
}
