//! Parts of a report as plain text and numbers, which the terminal, Markdown and HTML each lay out.

use unicode_width::UnicodeWidthStr;

use super::summary::Summary;
use crate::support::text::printable;
use crate::trial::Estimate;
use crate::trial::TreeView;

pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Facts(Summary),
    Table(Table),
    /// Only a page draws it, and a table or facts beside it give the same figures.
    Chart(Chart),
}

/// The first row is the heading.
#[derive(Clone)]
pub struct Table(pub Vec<Vec<String>>);

pub enum Chart {
    Lines(Lines),
    /// Speed-ups by name, against a line at 1.
    Speedups(Vec<(String, Estimate)>),
    Tree(TreeView),
}

pub struct Lines {
    pub title: String,
    pub x_title: &'static str,
    /// The places on the x axis, which are evenly spaced.
    pub places: Vec<String>,
    /// Each with a value for each place, if it has one there.
    pub series: Vec<(String, Vec<Option<Estimate>>)>,
}

impl Section {
    pub fn new(title: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self {
            title: title.into(),
            blocks: blocks.into_iter().collect(),
        }
    }
}

impl Table {
    pub fn new<const N: usize>(
        heading: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows = [heading.map(str::to_owned)].into_iter().chain(rows);
        Self(rows.map(Vec::from).collect())
    }

    /// Leaves out each column that has nothing under its heading.
    pub fn trimmed(self) -> Self {
        let is_used = |column: usize| self.0[1..].iter().any(|row| !row[column].is_empty());
        let used: Vec<usize> = (0..self.0[0].len())
            .filter(|column| is_used(*column))
            .collect();
        let cells = |row: &Vec<String>| used.iter().map(|column| row[*column].clone()).collect();
        Self(self.0.iter().map(cells).collect())
    }

    /// With its columns aligned, for a terminal.
    pub fn text(&self) -> String {
        let shown = |cell: &String| printable(&cell.replace('\n', " "));
        let width = |column: usize| self.0.iter().map(|row| shown(&row[column]).width()).max();
        let widths: Vec<usize> = (0..self.0[0].len()).filter_map(width).collect();
        let line = |row: &Vec<String>| {
            let mut line = String::new();
            for (cell, width) in row.iter().map(shown).zip(&widths) {
                line += &format!("  {cell}{}", " ".repeat(width - cell.width()));
            }
            format!("{}\n", line.trim_end())
        };
        self.0.iter().map(line).collect()
    }
}

impl Lines {
    /// The share of verify steps that accept a token at each depth, in percent.
    pub fn by_depth<'a>(
        title: &str,
        series: impl IntoIterator<Item = (&'a str, &'a [f64])>,
    ) -> Option<Block> {
        let series: Vec<(&str, &[f64])> = series.into_iter().collect();
        let deepest = series
            .iter()
            .map(|(_, shares)| shares.len())
            .max()
            .filter(|depth| *depth > 0)?;
        let point = |share: &f64| {
            let [mean, low, high] = [100.0 * share; 3];
            Estimate { mean, low, high }
        };
        let line = |(name, shares): (&str, &[f64])| {
            let points = (0..deepest).map(|depth| Some(point(shares.get(depth).unwrap_or(&0.0))));
            (name.to_owned(), points.collect())
        };
        Some(Block::Chart(Chart::Lines(Self {
            title: format!("{title}, %"),
            x_title: "depth",
            places: (1..=deepest).map(|depth| depth.to_string()).collect(),
            series: series.into_iter().map(line).collect(),
        })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_on_a_terminal_whatever_the_script() {
        let rows = [["数学", "1"], ["e\u{301}", "2"]].map(|row| row.map(String::from));
        let table = Table::new(["set", "n"], rows);
        assert_eq!(table.text(), "  set   n\n  数学  1\n  e\u{301}     2\n");
    }
}
