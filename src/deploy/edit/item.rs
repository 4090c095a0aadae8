//! One item of a list as it is written, such as a flag with its value, or a key with its. Removing
//! an item takes out exactly what adding it put in.

use std::ops::Range;
use std::sync::Arc;

use super::extent::{self, gap_after, gap_before, indentation, lead, pattern};
use super::splice::{Edit, Splice};
use crate::finding::Document;

/// What stands between the items of a list.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Spaces,
    /// With what follows a comma within a line.
    Commas(&'static str),
    /// Each has a line of its own, after a dash or not.
    Lines,
}

#[derive(Clone)]
pub struct Item {
    pub document: Arc<Document>,
    /// With its quotes, and without a dash before it.
    pub span: Range<usize>,
    pub layout: Layout,
}

impl Item {
    pub fn text(&self) -> &str {
        &self.document.text
    }

    fn splice(&self, span: Range<usize>, text: impl Into<String>) -> Splice {
        Splice::new(&self.document, span, text)
    }

    fn comma(&self) -> &'static str {
        match self.layout {
            Layout::Commas(_) => ",",
            _ => "",
        }
    }

    /// What leads to a line like the one that the word at `start` begins.
    pub fn line_break_like(&self, start: usize) -> Option<String> {
        let lead = lead(self.text(), start)?;
        let gap = &self.text()[gap_before(self.text(), start)];
        let continuation = gap.split_once('\n').map_or("", |(end, _)| end);
        let continuation = continuation.trim_start_matches(',');
        Some(format!("{}{continuation}\n{lead}", self.comma()))
    }

    pub fn within_a_line(&self) -> Option<String> {
        match self.layout {
            Layout::Spaces => Some(" ".to_owned()),
            Layout::Commas(space) => Some(format!(",{space}")),
            Layout::Lines => None,
        }
    }

    /// Where the next item of the list begins, if there seems to be one.
    fn next(&self) -> Option<usize> {
        let gap = gap_after(self.text(), self.span.end);
        let (between, rest) = (&self.text()[gap.clone()], &self.text()[gap.end..]);
        let is_one = match self.layout {
            Layout::Spaces if between.contains('\n') => {
                between.contains("\\\n") || pattern!(r#"^["']?--?[a-zA-Z]"#).is_match(rest)
            }
            Layout::Spaces => {
                !between.is_empty() && pattern!(r#"^(?:\\*["'])?[-$./~a-zA-Z]"#).is_match(rest)
            }
            Layout::Commas(_) => between.contains(',') && !rest.starts_with([']', '}', ')']),
            Layout::Lines => false,
        };
        is_one.then_some(gap.end)
    }

    /// The comment at the end of its last line.
    fn comment(&self) -> Option<Range<usize>> {
        let end = self.span.end;
        let found = pattern!(r"^,?[ \t]+(#.*)").captures(&self.text()[end..])?;
        found.get(1).map(|it| end + it.start()..end + it.end())
    }

    pub fn append(&self, new: &str) -> Vec<Edit> {
        let end = self.span.end;
        let line_break = self.line_break_like(self.next().unwrap_or(self.span.start));
        let on_a_new_line = line_break.map(|line_break| match self.comment() {
            // A comment stays on its own item's line.
            Some(Range { end: at, .. }) => {
                let (own, later) = match self.text()[end..].starts_with(',') {
                    true => ("", ","),
                    false => (self.comma(), ""),
                };
                let line = format!("{}{new}{later}", line_break.trim_start_matches(','));
                vec![self.splice(end..end, own), self.splice(at..at, line)]
            }
            None => vec![self.splice(end..end, line_break + new)],
        });
        let on_this_line = |gap| vec![self.splice(end..end, gap + new)];
        Vec::from_iter(
            on_a_new_line
                .into_iter()
                .chain(self.within_a_line().map(on_this_line)),
        )
    }

    pub fn replace(&self, new: &str) -> Edit {
        vec![self.splice(self.span.clone(), new)]
    }

    pub fn prepend(&self, new: &str) -> Vec<Edit> {
        let start = self.span.start;
        let gaps = [self.line_break_like(start), self.within_a_line()];
        let edit = |gap| vec![self.splice(start..start, format!("{new}{gap}"))];
        gaps.into_iter().flatten().map(edit).collect()
    }

    pub fn remove(&self) -> Vec<Edit> {
        let (text, Range { start, end }) = (self.text(), self.span.clone());
        let lead = lead(text, start);
        let indent = indentation(lead.unwrap_or_default());
        let line_start = extent::line_start(text, start);
        // The comments among its lines stay, each on a line of its own.
        let comments = text[start..end].lines().filter_map(|line| {
            let comment = line[extent::without_comment(line).len()..].trim();
            (!comment.is_empty()).then(|| format!("\n{indent}{comment}"))
        });
        let comments = String::from_iter(comments);
        let mut edits = Vec::new();
        if let Some(comment) = self.comment().filter(|_| lead.is_some()) {
            let kept = format!("{comments}\n{indent}");
            edits.push(self.splice(line_start..comment.start, &kept[1..]));
        }
        let gap = gap_before(text, start);
        let (before, after) = (&text[gap.clone()], &text[gap_after(text, end)]);
        let is_first = match self.layout {
            Layout::Spaces => {
                before.is_empty()
                    || (after.contains('\\') && lead.is_some() && !before.contains('\\'))
            }
            Layout::Commas(_) => !before.contains(','),
            Layout::Lines => false,
        };
        let leads_its_line = lead.is_some() && !after.contains('\n');
        let with_the_next_gap = self.next().filter(|_| !after.contains('#'));
        let with_the_next_gap = with_the_next_gap.map(|next| self.splice(start..next, ""));
        if is_first || leads_its_line {
            edits.extend(with_the_next_gap.clone());
        }
        // The first of a list has no comma before it, so it takes the one after it.
        let end = end + usize::from(is_first && after.starts_with(','));
        edits.push(match line_start {
            0 if lead.is_some() && text[end..].starts_with('\n') => self.splice(0..end + 1, ""),
            _ => self.splice(gap.start..end, comments),
        });
        edits.extend(with_the_next_gap);
        edits.into_iter().map(|splice| vec![splice]).collect()
    }
}
