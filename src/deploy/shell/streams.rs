//! Where a command's input comes from and its output goes: files, pipes and substitutions.

use super::expand::Expansion;
use super::scope::has_option;
use super::status::Status;
use super::syntax::{Node, Redirections};
use super::way::{Shell, Way, Ways};
use crate::deploy::open;
use crate::deploy::text::Text;
use crate::deploy::word::{is_a_script, is_flag};
use crate::support::limits::LAUNCH_VARIABLE_BYTES;

impl Shell<'_> {
    pub(super) fn redirected(
        &mut self,
        mut way: Way,
        to: &Redirections,
        run: impl FnOnce(&mut Self, Way) -> Ways,
    ) -> Ways {
        let mut expansion = Expansion::new(self, &mut way);
        let input = to
            .input
            .as_ref()
            .map(|word| expansion.text(word))
            .transpose()?;
        let mut files = Vec::new();
        for output in &to.outputs {
            if let Some(word) = &output.file {
                files.push((expansion.text(word)?, output));
            }
        }
        files.retain(|(file, _)| !file.starts_with("/dev/"));
        let outer_input = input.map(|input| way.input.replace(input));
        let takes_the_output = to.outputs.iter().any(|output| output.is_standard);
        let is_kept = files.iter().any(|(_, output)| output.is_standard);
        let outer_output = takes_the_output
            .then(|| std::mem::replace(&mut way.output, is_kept.then(Text::default)));
        let mut ways = run(self, way)?;
        for way in &mut ways {
            let printed = outer_output
                .clone()
                .and_then(|outer| std::mem::replace(&mut way.output, outer));
            for (file, output) in &files {
                let content = printed.as_ref().filter(|_| output.is_standard);
                self.write(way, file, content, output.appends)?;
            }
            if let Some(outer) = &outer_input {
                way.input.clone_from(outer);
            }
        }
        Ok(ways)
    }

    pub(super) fn write(
        &mut self,
        way: &mut Way,
        file: &str,
        content: Option<&Text>,
        appends: bool,
    ) -> Result<(), String> {
        let place = &mut way.scope.place;
        // Lines that an unknown command printed may say anything.
        let is_known = |text: &&Text| text.lines().all(|line| open::whole(line).is_none());
        let content = content.filter(is_known).and_then(|content| {
            let mut all = if appends {
                place.read(file)?
            } else {
                Text::default()
            };
            all.push(content);
            Some(all)
        });
        place.write(file, content.as_ref());
        if let Some(text) = content {
            self.spend(text.len())?;
            LAUNCH_VARIABLE_BYTES.check(text.len())?;
            if self.by_defaults && is_a_script(file, &text) {
                self.written.retain(|earlier| !text.starts_with(&**earlier));
                self.written.push(text);
            }
        }
        Ok(())
    }

    /// Says whether the command is `tee`, and writes its files.
    pub(super) fn tee(&mut self, way: &mut Way, words: &[Text]) -> Result<bool, String> {
        let Some(rest) = without_sudo(words).strip_prefix(&["tee".into()]) else {
            return Ok(false);
        };
        let input = way.input.clone();
        for file in rest.iter().filter(|word| !is_flag(word)) {
            self.write(way, file, input.as_ref(), has_option(rest, 'a'))?;
        }
        Ok(true)
    }

    /// Says whether the command only copies a file that is known, or is a `sed` that changes none.
    pub(super) fn keeps_files_known(
        &mut self,
        way: &mut Way,
        words: &[Text],
    ) -> Result<bool, String> {
        let place = &way.scope.place;
        let texts = Vec::from_iter(without_sudo(words).iter().map(Text::as_str));
        match texts[..] {
            ["cp", from, to] | ["cp", "-f" | "-p" | "-v", from, to] => {
                let Some(text) = place.read(from) else {
                    return Ok(false);
                };
                // The last operand may be a folder.
                let name = from.rsplit('/').next().unwrap_or(from);
                self.write(way, &format!("{to}/{name}"), Some(&text), false)?;
                if !to.ends_with(['/', '.']) {
                    self.write(way, to, Some(&text), false)?;
                }
                Ok(true)
            }
            ["sed", "-i", r"s/\r$//" | r"s/\r//" | r"s/\r//g", ..] => Ok(true),
            ["sed", ref rest @ ..] => {
                Ok(!rest.iter().any(|word| is_flag(word) && word.contains('i')))
            }
            _ => Ok(false),
        }
    }

    pub(super) fn pipeline(&mut self, way: Way, parts: &[Node]) -> Ways {
        let (input, output) = (way.input.clone(), way.output.clone());
        let mut ways = vec![way];
        for (at, part) in parts.iter().enumerate() {
            ways = self.each(ways, |shell, mut way| {
                let next = if at + 1 == parts.len() {
                    output.clone()
                } else {
                    Some(Text::default())
                };
                let printed = std::mem::replace(&mut way.output, next);
                if at > 0 {
                    way.input = printed;
                }
                shell.subshell(way.scope.clone(), way, std::slice::from_ref(part))
            })?;
        }
        for way in &mut ways {
            way.input.clone_from(&input);
        }
        Ok(ways)
    }

    /// What `$(...)` gives. Its branches become one, since a word has one value.
    pub(super) fn output_of(&mut self, way: &mut Way, script: &[Node]) -> Result<Text, String> {
        let mut inner = way.clone().with(Status::Expected);
        inner.output = Some(Text::default());
        let mut ways = self.subshell(way.scope.clone(), inner, script)?.into_iter();
        let Some(mut joined) = ways.next() else {
            return Ok(open::command("...").into());
        };
        for other in ways {
            self.spend(other.size())?;
            if joined.output != other.output {
                for output in joined.output.iter().chain(&other.output) {
                    self.lose(&open::command("..."), output);
                }
            }
            self.join(&mut joined, &other);
        }
        let output = std::mem::replace(&mut joined.output, way.output.take()).unwrap_or_default();
        joined.decided_by = std::mem::take(&mut way.decided_by);
        *way = joined;
        LAUNCH_VARIABLE_BYTES.check(output.len())?;
        Ok(output)
    }
}

fn without_sudo(words: &[Text]) -> &[Text] {
    words.strip_prefix(&["sudo".into()]).unwrap_or(words)
}
