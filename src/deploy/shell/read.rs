//! The commands that take variables from their input or from the script's arguments.

use super::scope::{ARGUMENTS, has_option};
use super::status::{Names, Status};
use super::way::Way;
use crate::deploy::open;
use crate::deploy::text::Text;

/// The options of `read` and `mapfile` with their values, and the names that follow.
fn options<'a>(words: &'a [Text], with_a_value: &str) -> (Vec<(char, &'a str)>, &'a [Text]) {
    let mut found = Vec::new();
    let mut rest = words;
    while let Some((word, after)) = rest.split_first().filter(|(word, _)| word.starts_with('-')) {
        rest = after;
        let Some(at) = word.find(|letter| with_a_value.contains(letter)) else {
            continue;
        };
        let mut value = &word[at + 1..];
        if let ("", [next, after @ ..]) = (value, rest) {
            (value, rest) = (next, after);
        }
        found.push((char::from(word.as_bytes()[at]), value));
    }
    (found, rest)
}

impl Way {
    /// The input, unless some of it is what an unknown command printed.
    fn known_input(&mut self) -> Option<Text> {
        let input = self.input.take();
        input.filter(|text| text.lines().all(|line| open::whole(line).is_none()))
    }

    pub fn read(&mut self, words: &[Text], separators: &str, defaults: &Names) {
        let (options, names) = options(words, "adinNptu");
        let option = |wanted| Some(options.iter().find(|(letter, _)| *letter == wanted)?.1);
        let names = Vec::from_iter(names.iter().map(Text::as_str).chain(option('a')));
        let is_plain = options.iter().all(|(letter, _)| "adp".contains(*letter));
        let Some(input) = self.known_input().filter(|_| is_plain) else {
            names.iter().for_each(|name| self.forget(name));
            self.status = Status::Open(true);
            return;
        };
        let end = option('d').map_or(Some('\n'), |text| text.chars().next());
        let split = end.and_then(|end| input.split_once(end));
        let (line, rest) = split.unwrap_or((&input, ""));
        self.input = Some(input.part(rest));
        self.status = Status::Known(split.is_some());
        // Without `-r`, a backslash joins two lines or quotes the next character.
        let line = if has_option(words, 'r') {
            input.part(line)
        } else {
            let pieces = line.split("\\\n").flat_map(|piece| piece.split('\\'));
            Text::joined(&Vec::from_iter(pieces.map(|piece| input.part(piece))), "")
        };
        let is_a_space = |c: char| c.is_whitespace() && separators.contains(c);
        let mut rest = line.trim_matches(is_a_space);
        let mut fields = Vec::new();
        while !rest.is_empty() {
            let is_last = option('a').is_none() && fields.len() + 1 >= names.len();
            let split = rest
                .split_once(|c| separators.contains(c))
                .filter(|_| !is_last);
            let (field, after) = split.unwrap_or((rest, ""));
            fields.push(line.part(field));
            rest = after.trim_start_matches(is_a_space);
        }
        if let Some(name) = option('a') {
            return self.scope.set(name, fields, defaults);
        }
        let mut fields = fields.into_iter();
        for name in names {
            self.scope
                .set(name, vec![fields.next().unwrap_or_default()], defaults);
        }
    }

    pub fn read_lines(&mut self, words: &[Text], defaults: &Names) {
        let (options, names) = options(words, "dnOsuCc");
        let name = names.first().map_or("MAPFILE", Text::as_str);
        match self
            .known_input()
            .filter(|_| options.is_empty() && has_option(words, 't'))
        {
            Some(input) => self.scope.set(
                name,
                input.lines().map(|line| input.part(line)).collect(),
                defaults,
            ),
            None => self.forget(name),
        }
    }

    /// `getopts`, with the letters that it takes and the variable for the next one.
    pub fn next_option(&mut self, letters: &str, name: &str) {
        let variable = self.scope.variables.get(ARGUMENTS).cloned();
        let at = self
            .scope
            .value("OPTIND")
            .map_or(Some(1), |text| text.parse::<usize>().ok());
        let rest = variable
            .as_ref()
            .zip(at)
            .map(|(all, at)| all.values.get(at.saturating_sub(1)..));
        let rest = rest.map(Option::unwrap_or_default);
        let none = Names::new();
        let taken = match rest {
            Some([word, rest @ ..]) if word.len() == 2 && word.starts_with('-') && word != "--" => {
                let has_a_value = letters.contains(&format!("{}:", &word[1..]));
                let value = rest.first().filter(|_| has_a_value);
                self.scope.set(name, vec![word.slice(1..2)], &none);
                self.scope
                    .set("OPTARG", Vec::from_iter(value.cloned()), &none);
                1 + usize::from(has_a_value)
            }
            Some([]) => 0,
            Some([word, ..])
                if !word.starts_with('-') && !open::is_open(&open::if_absent(word)) =>
            {
                0
            }
            _ => {
                [name, "OPTARG", "OPTIND"]
                    .into_iter()
                    .for_each(|name| self.forget(name));
                self.status = Status::Open(true);
                return;
            }
        };
        let next = at.unwrap_or(1).saturating_add(taken).to_string();
        self.scope.set("OPTIND", vec![next.into()], &none);
        self.status = match taken {
            0 => Status::ByDefault(false, ["#".to_owned()].into()),
            _ => Status::Known(true),
        };
    }
}
