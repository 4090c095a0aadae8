//! Splits a shell script into commands and words, as far as launch scripts go: quotes, comments,
//! continued lines, variables and arrays. It runs nothing, and knows no variable that the script
//! does not set. `shlex` will not do, since it takes a newline for a space and expands nothing.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use crate::support::limits::LAUNCH_VARIABLE_BYTES;

/// Stands before the name of a variable whose value is not known.
pub const UNKNOWN: char = '\u{1}';

/// Each is a list, since it may be an array.
pub type Variables = BTreeMap<String, Vec<String>>;

pub struct Script<'a> {
    rest: Peekable<Chars<'a>>,
    expanded_bytes: usize,
}

/// The words of one command, the last of which may still be growing.
#[derive(Default)]
struct Words {
    done: Vec<String>,
    current: Option<String>,
    /// After a redirection, whose next word is a file.
    drops_next: bool,
}

/// The name, whether it appends, and the value.
pub fn assignment(word: &str) -> Option<(&str, bool, &str)> {
    let (left, value) = word.split_once('=')?;
    let name = left.strip_suffix('+').unwrap_or(left);
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_in_a_name);
    is_name.then_some((name, name != left, value))
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl Words {
    fn push(&mut self, text: &str) {
        self.current.get_or_insert_default().push_str(text);
    }

    fn end(&mut self) {
        if let Some(word) = self.current.take()
            && !std::mem::take(&mut self.drops_next)
        {
            self.done.push(word);
        }
    }

    fn is_assigning(&self) -> bool {
        self.current.as_deref().and_then(assignment).is_some()
    }
}

impl<'a> Script<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            rest: text.chars().peekable(),
            expanded_bytes: 0,
        }
    }

    /// The next command, which may have no words. An array is assigned as soon as it is read.
    pub fn command(&mut self, variables: &mut Variables) -> Result<Option<Vec<String>>, String> {
        match self.rest.peek() {
            Some(_) => self.words(variables, false).map(Some),
            None => Ok(None),
        }
    }

    fn words(&mut self, variables: &mut Variables, in_array: bool) -> Result<Vec<String>, String> {
        let mut words = Words::default();
        while let Some(character) = self.rest.next() {
            match character {
                '\\' => self.escape(&mut words),
                '\'' => words.push(&self.until('\'')?),
                '"' => self.quoted(&mut words, variables)?,
                '$' => self.expand(&mut words, variables, false)?,
                '`' => words.push(&substitution(&self.until('`')?)),
                '#' if words.current.is_none() => {
                    while self.rest.next_if(|c| *c != '\n').is_some() {}
                }
                '(' if !in_array && words.is_assigning() => {
                    let word = words.current.take().unwrap_or_default();
                    let items = self.words(variables, true)?;
                    if let Some((name, appends, _)) = assignment(&word) {
                        let array = variables.entry(name.to_owned()).or_default();
                        array.retain(|_| appends);
                        array.extend(items);
                    }
                }
                '&' if self.rest.peek() == Some(&'>') => words.end(),
                '>' | '<' => {
                    words.current.take_if(|word| word.parse::<u8>().is_ok());
                    words.end();
                    while self.rest.next_if(|c| "<>&".contains(*c)).is_some() {}
                    words.drops_next = true;
                }
                '\n' if in_array => words.end(),
                '\n' | ';' | '&' | '|' | '(' | ')' => break,
                space if space.is_whitespace() => words.end(),
                other => words.push(other.encode_utf8(&mut [0; 4])),
            }
        }
        words.end();
        Ok(words.done)
    }

    /// A pasted line often has spaces after its backslash, or was folded with the backslashes in it.
    fn escape(&mut self, words: &mut Words) {
        let mut ahead = self.rest.clone().skip_while(|c| " \t\r".contains(*c));
        match ahead.next() {
            Some('\n') => while self.rest.next().is_some_and(|c| c != '\n') {},
            Some('-') | None if self.rest.peek().is_none_or(|c| c.is_whitespace()) => {}
            _ if words.current.is_none() && self.rest.peek() == Some(&' ') => {}
            _ => words.push(&String::from_iter(self.rest.next())),
        }
    }

    fn until(&mut self, closing: char) -> Result<String, String> {
        let text = std::iter::from_fn(|| self.rest.next_if(|c| *c != closing)).collect();
        self.rest
            .next()
            .map(|_| text)
            .ok_or_else(|| format!("a quote or bracket has no closing {closing}"))
    }

    fn quoted(&mut self, words: &mut Words, variables: &mut Variables) -> Result<(), String> {
        words.push("");
        loop {
            match self.rest.next().ok_or("a quote is not closed")? {
                '"' => return Ok(()),
                '$' => self.expand(words, variables, true)?,
                '\\' => match self.rest.next_if(|c| "\"\\$`\n".contains(*c)) {
                    Some('\n') => {}
                    escaped => words.push(&escaped.unwrap_or('\\').to_string()),
                },
                other => words.push(&other.to_string()),
            }
        }
    }

    fn expand(
        &mut self,
        words: &mut Words,
        variables: &mut Variables,
        is_quoted: bool,
    ) -> Result<(), String> {
        let values = match self.rest.next_if(|c| "{(@*".contains(*c)) {
            Some('{') => value_of(&self.until('}')?, variables),
            Some('(') => vec![substitution(&self.until(')')?)],
            // The script's own arguments: it is audited as it runs with none.
            Some(_) => Vec::new(),
            None => match String::from_iter(std::iter::from_fn(|| {
                self.rest.next_if(|c| is_in_a_name(*c))
            })) {
                name if name.is_empty() => vec!["$".to_owned()],
                name => value_of(&name, variables),
            },
        };
        self.expanded_bytes += values.iter().map(|value| value.len() + 1).sum::<usize>();
        LAUNCH_VARIABLE_BYTES.check(self.expanded_bytes)?;
        words
            .current
            .take_if(|word| word.is_empty() && values.is_empty());
        let is_split = !is_quoted && !words.is_assigning();
        for (index, value) in values.iter().enumerate() {
            let pieces: Vec<&str> = if is_split {
                value.split(char::is_whitespace).collect()
            } else {
                vec![value]
            };
            for (place, piece) in pieces.into_iter().enumerate() {
                if index + place > 0 {
                    words.end();
                }
                if !piece.is_empty() {
                    words.push(piece);
                }
            }
        }
        Ok(())
    }
}

fn substitution(command: &str) -> String {
    if command.trim() == "pwd" {
        ".".to_owned()
    } else {
        format!("{UNKNOWN}(...)")
    }
}

/// What is inside `${...}`: a name, perhaps with `[@]` or a default after it.
fn value_of(expression: &str, variables: &mut Variables) -> Vec<String> {
    let (name, rest) = expression.split_at(
        expression
            .find(|c| !is_in_a_name(c))
            .unwrap_or(expression.len()),
    );
    let built_in = match name {
        "PWD" => Some(".".to_owned()),
        "HOME" => std::env::home_dir().map(|home| home.display().to_string()),
        _ => None,
    };
    let set = variables
        .get(name)
        .cloned()
        .or(built_in.map(|value| vec![value]));
    let operator = rest.trim_start_matches(':');
    let default = || vec![operator[1..].trim_matches(['"', '\'']).to_owned()];
    match (operator.chars().next(), set) {
        (None | Some('[' | '-' | '=' | '?'), Some(values)) => values,
        (Some('-'), None) => default(),
        (Some('='), None) => variables
            .entry(name.to_owned())
            .or_insert_with(default)
            .clone(),
        (Some('+'), None) => Vec::new(),
        (Some('+'), Some(_)) => default(),
        _ => vec![format!("{UNKNOWN}{name}")],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn last_command(text: &str) -> Result<Vec<String>, String> {
        let mut variables = Variables::from([("A".to_owned(), vec!["x y".to_owned()])]);
        let (mut script, mut last) = (Script::new(text), Vec::new());
        while let Some(words) = script.command(&mut variables)? {
            last = if words.is_empty() { last } else { words };
        }
        Ok(last)
    }

    #[test]
    fn words_are_what_a_shell_would_pass() {
        for (text, expected) in [
            (
                r#"a $A "$A" '$A' \$A"#,
                &["a", "x", "y", "x y", "$A", "$A"][..],
            ),
            ("no\na \\ \r\n b\\ c # d", &["a", "b c"]),
            ("(a 2>&1 b >>log c&)", &["a", "b", "c"]),
            (
                "B=(1\n'2 3'); B+=(4); a \"${B[@]}\" \"$@\"",
                &["a", "1", "2 3", "4"],
            ),
            (
                "a ${B:-1} ${B:+2} ${C:=3} $C B=$A",
                &["a", "1", "3", "3", "B=x y"],
            ),
            ("a $B $(date)", &["a", "\u{1}B", "\u{1}(...)"]),
        ] {
            assert_eq!(last_command(text).unwrap(), expected, "{text}");
        }
        assert!(last_command(&format!("B=(1){}", "; B+=(${B[@]})".repeat(40))).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn no_text_panics_or_hangs(text in r#"[Aé1 =+$@{}()\[\]:'"`\\#<>&;\n-]{0,24}"#) {
            if let Ok(words) = last_command(&text) {
                prop_assert!(words.len() <= text.len());
            }
        }
    }
}
