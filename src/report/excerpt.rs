//! Lets one miette diagnostic point into several files. miette knows of one source, so the lines
//! around each label are laid end to end, and each stretch keeps its own name and line numbers.

use std::ops::Range;
use std::sync::LazyLock;

use miette::{LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};
use regex::Regex;

use crate::finding::{Label, Side};
use crate::support::secrets;
use crate::support::text::printable;

/// Bytes kept on each side of a label. A minified file has megabytes on one line.
const MARGIN: usize = 60;
const MASKED_MARGIN: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct Excerpts(Vec<Excerpt>);

#[derive(Debug)]
struct Excerpt {
    name: String,
    /// Where `text` starts among the excerpts.
    offset: usize,
    text: String,
    first_line: usize,
    /// The label's line and column in its file.
    position: (usize, usize),
    label: LabeledSpan,
}

impl Excerpts {
    pub fn new(labels: &[Label]) -> Self {
        let mut excerpts = Self::default();
        for label in labels {
            let end = excerpts
                .0
                .last()
                .map_or(0, |last| last.offset + last.text.len() + 1);
            excerpts.0.push(Excerpt::new(label, end));
        }
        excerpts
    }

    pub fn labels(&self) -> impl Iterator<Item = LabeledSpan> {
        self.0.iter().map(|excerpt| excerpt.label.clone())
    }
}

impl Excerpt {
    fn new(label: &Label, offset: usize) -> Self {
        let (source, span) = &match label.document.side {
            Side::Deployment => alone(label),
            _ => masked_around(label),
        };
        let source = source.replace('\r', " ");
        let mut before = source[..span.start].rsplitn(3, '\n');
        let mut after = source[span.end..].splitn(3, '\n');
        let lead = before.next().unwrap_or("");
        let rest = after.next().unwrap_or("");
        let above = before.next();
        let below = after.next().filter(|line| !line.is_empty());

        let mut text = above.map_or_else(String::new, |line| head(line, 2 * MARGIN) + "\n");
        text += &tail(lead, MARGIN);
        let marked = head(&source[span.clone()], 2 * MARGIN);
        let place = (offset + text.len(), marked.len());
        text += &format!("{marked}{}\n", head(rest, MARGIN));
        text += &below.map_or_else(String::new, |line| head(line, 2 * MARGIN) + "\n");

        let position = label.position();
        Self {
            name: printable(&label.document.title).replace('\n', "?"),
            offset,
            text: printable(&text),
            first_line: position.0 - usize::from(above.is_some()),
            position,
            label: LabeledSpan::new_with_span(Some(printable(&label.text)), place),
        }
    }
}

/// The text around the label without its secrets, and the label's place in that. It is masked before
/// its lines are cut, since a part of a secret cannot be recognised.
fn masked_around(label: &Label) -> (String, Range<usize>) {
    let text = &label.document.text;
    let Range { start, end } = label.span.clone();
    let line_above = text[..start]
        .rmatch_indices('\n')
        .nth(1)
        .map_or(0, |(at, _)| at);
    let from = text.floor_char_boundary(line_above.max(start.saturating_sub(MASKED_MARGIN)));
    let to = text.ceil_char_boundary(end + MASKED_MARGIN);
    (
        secrets::mask_excerpt(&text[from..to]),
        start - from..end - from,
    )
}

/// The label's own words and the flag or key before them. Anything else in a deployment file may be
/// a secret that nothing marks as one, so the rest of the line is left out, as are its neighbours.
fn alone(label: &Label) -> (String, Range<usize>) {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let flag = r"(?:--[A-Za-z][A-Za-z0-9_.-]*|-[a-z]{1,4})[= ]";
        let key = r#"[A-Za-z_][A-Za-z0-9_.-]*(?:\\?["'])? *(?::-|[=:])"#;
        let pattern = format!(r#"(?:^|[ \t\[{{,])(\\?["']?(?:{flag}|{key}) *\\?["']?)$"#);
        Regex::new(&pattern).expect("the pattern is a constant")
    });
    let text = &label.document.text;
    let Range { start, end } = label.span.clone();
    let lead = &text[text.floor_char_boundary(start.saturating_sub(MASKED_MARGIN))..start];
    let lead = lead.rsplit('\n').next().unwrap_or_default();
    let rest = &text[end..text.ceil_char_boundary(end + MASKED_MARGIN)];
    let rest = rest.split('\n').next().unwrap_or_default();
    let name = NAME.captures(lead).and_then(|found| found.get(1));
    let (before, name) = lead.split_at(name.map_or(lead.len(), |name| name.start()));

    let has_words = |text: &str| text.contains(char::is_alphanumeric);
    let before = if has_words(before) { "... " } else { before };
    let after_quotes = rest.trim_start_matches(['"', '\'', '\\']);
    let rest = match &rest[..rest.len() - after_quotes.len()] {
        quotes if has_words(rest) => format!("{quotes} ..."),
        _ => rest.to_owned(),
    };
    let mut own = secrets::mask_excerpt(&format!("{name}{}", &text[start..end]));
    if let Some(json) = own.find('{') {
        own.replace_range(json.., &secrets::mask(&own[json..]));
    }
    let span = before.len() + name.len()..before.len() + own.len();
    (format!("{before}{own}{rest}"), span)
}

fn head(line: &str, most: usize) -> String {
    if line.len() > most {
        format!("{}...", &line[..line.floor_char_boundary(most)])
    } else {
        line.to_owned()
    }
}

fn tail(line: &str, most: usize) -> String {
    if line.len() > most {
        format!("...{}", &line[line.ceil_char_boundary(line.len() - most)..])
    } else {
        line.to_owned()
    }
}

impl SourceCode for Excerpts {
    /// A span across two excerpts is refused, which keeps miette from joining them.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        lines_before: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let holds = |excerpt: &&Excerpt| {
            let end = excerpt.offset + excerpt.text.len();
            excerpt.offset <= span.offset() && span.offset() + span.len() <= end
        };
        let excerpt = self.0.iter().find(holds).ok_or(MietteError::OutOfBounds)?;
        // miette asks with no context for the place that it prints beside the name.
        let (line, column) = match lines_before {
            0 => excerpt.position,
            _ => (excerpt.first_line, 0),
        };
        Ok(Box::new(MietteSpanContents::new_named(
            excerpt.name.clone(),
            excerpt.text.as_bytes(),
            (excerpt.offset, excerpt.text.len()).into(),
            line,
            column,
            excerpt.text.lines().count(),
        )))
    }
}
