//! A command that is written as one string, split as Compose splits it. No shell is involved.

use crate::deploy::text::Text;

pub fn split(line: &Text) -> Result<Vec<Text>, String> {
    let unbalanced = || "its command has a quote or a parenthesis without its partner".to_owned();
    let mut words = Vec::new();
    let mut word: Option<Text> = None;
    // What ends the quotes or the substitution that is being read.
    let mut closer = None;
    let mut characters = line.char_indices();
    while let Some((mut at, mut character)) = characters.next() {
        match (character, closer) {
            ('\\', _) if closer != Some('\'') => {
                (at, character) = characters.next().ok_or_else(unbalanced)?;
                if let Some((_, meant)) = [('n', "\n"), ('t', "\t")]
                    .iter()
                    .find(|(c, _)| *c == character)
                {
                    word.get_or_insert_default().push_str(meant);
                    continue;
                }
            }
            ('\'' | '"', _) if closer.is_none_or(|closer| closer == character) => {
                closer = closer.xor(Some(character));
                word.get_or_insert_default();
                continue;
            }
            (_, Some(end)) if character == end => closer = None,
            (_, Some(_)) => {}
            ('`', None) => closer = Some('`'),
            ('(', None) if line[..at].ends_with('$') => closer = Some(')'),
            ('(' | ')', None) => return Err(unbalanced()),
            (' ' | '\t' | '\r' | '\n', None) => {
                words.extend(word.take());
                continue;
            }
            // The rest is dropped, with the number of a stream such as the 2 of `2>&1`.
            (';' | '&' | '|' | '<' | '>', None) => {
                word.take_if(|word| character == '>' && word.starts_with(char::is_numeric));
                break;
            }
            (_, None) => {}
        }
        word.get_or_insert_default()
            .push_slice(line, at..at + character.len_utf8());
    }
    words.extend(word);
    if words.iter().any(|word| word.starts_with(" --")) {
        return Err(
            "no shell takes out the backslashes that end the lines of its command".to_owned(),
        );
    }
    closer.map_or(Ok(words), |_| Err(unbalanced()))
}
