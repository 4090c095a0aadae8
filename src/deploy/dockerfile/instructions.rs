//! A Dockerfile's text to its instructions.

use std::sync::LazyLock;

use regex::Regex;

use crate::deploy::text::Text;

pub struct Instruction {
    /// In capitals.
    pub name: String,
    /// Such as `--from=build`.
    pub options: Vec<String>,
    /// What follows them, on one line.
    pub rest: Text,
    pub documents: Vec<HereDocument>,
}

pub struct HereDocument {
    pub delimiter: String,
    pub is_quoted: bool,
    pub body: Text,
}

pub fn instructions(text: &Text) -> Vec<Instruction> {
    let escape = escape_of(text);
    let mut lines = text.split_inclusive('\n');
    let mut all = Vec::new();
    let mut line = Text::default();
    while let Some(next) = lines.next() {
        if next.trim().is_empty() || next.trim_start().starts_with('#') {
            continue;
        }
        let continued = next.trim_end().strip_suffix(escape);
        line.push(&text.part(continued.unwrap_or(next.trim_end())));
        if continued.is_none() {
            all.push(Instruction::of(
                &std::mem::take(&mut line),
                text,
                &mut lines,
            ));
        }
    }
    all.extend((!line.is_empty()).then(|| Instruction::of(&line, text, &mut lines)));
    all
}

/// The first comments may choose another character to continue a line.
fn escape_of(text: &str) -> char {
    let mut directives = text
        .lines()
        .map_while(|line| line.strip_prefix('#')?.split_once('='));
    let chosen = directives.find(|(name, _)| name.trim().eq_ignore_ascii_case("escape"));
    chosen
        .and_then(|(_, value)| value.trim().chars().next())
        .unwrap_or('\\')
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

impl Instruction {
    fn of<'a>(line: &Text, file: &Text, lines: &mut impl Iterator<Item = &'a str>) -> Self {
        static OPENINGS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:^|[ \t])<<(-?)(["']?)([A-Za-z_][A-Za-z0-9_.-]*)"#)
                .expect("the pattern is a constant")
        });
        let (name, mut rest) = first_word(line.trim());
        let name = name.to_ascii_uppercase();
        let takes_more = ["RUN", "COPY", "ADD"].contains(&&*name);
        let mut options = Vec::new();
        while (takes_more || name == "FROM") && rest.starts_with("--") {
            options.push(first_word(rest).0.to_owned());
            rest = first_word(rest).1;
        }
        let document = |found: regex::Captures| {
            let (_, [dash, quote, delimiter]) = found.extract();
            let mut body = Text::default();
            for line in lines.by_ref().take_while(|line| line.trim() != delimiter) {
                body.push(&file.part(line.trim_start_matches(|c| c == '\t' && dash == "-")));
            }
            HereDocument {
                delimiter: delimiter.to_owned(),
                is_quoted: !quote.is_empty(),
                body,
            }
        };
        let documents = OPENINGS
            .captures_iter(rest)
            .filter(|_| takes_more)
            .map(document)
            .collect();
        Self {
            name,
            options,
            rest: line.part(rest),
            documents,
        }
    }

    /// The words of the exec form. What is not a JSON list of strings is a line for a shell.
    pub fn list(&self) -> Option<Vec<Text>> {
        static STRINGS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""((?:\\.|[^"\\])*)""#).expect("the pattern is a constant")
        });
        let values: Vec<String> = serde_json::from_str(&self.rest).ok()?;
        let spellings = STRINGS
            .captures_iter(&self.rest)
            .map(|found| found.extract().1);
        let placed = |(value, [spelling]): (&String, [&str; 1])| {
            self.rest.part(spelling).decoded(value, true)
        };
        Some(values.iter().zip(spellings).map(placed).collect())
    }

    /// The shell form, with its here-documents. One that stands alone is the script.
    pub fn script(&self) -> Text {
        if let [only] = &self.documents[..]
            && self.rest.split_whitespace().count() == 1
        {
            return only.body.clone();
        }
        let mut script = self.rest.clone();
        for document in &self.documents {
            script.push_str("\n");
            script.push(&document.body);
            script.push_str(&document.delimiter);
        }
        script
    }
}
