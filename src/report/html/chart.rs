//! Lays charts out as marks, which the template writes as SVG.

use serde::Serialize;

use crate::report::figures::{number, with_interval};
use crate::report::section::Lines;
use crate::trial::Estimate;

/// The stylesheet has this many colours for series.
const COLOURS: usize = 4;
/// Of a character of the drawing's text, near enough.
pub const LETTER: f64 = 7.0;
const MOST_X_LABELS: usize = 12;

#[derive(Default, Serialize)]
pub struct Drawing {
    pub title: String,
    pub width: f64,
    pub height: f64,
    pub marks: Vec<Mark>,
    /// The class and name of each series.
    pub legend: Vec<[String; 2]>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Mark {
    Line {
        class: String,
        points: String,
    },
    Dot {
        class: String,
        x: f64,
        y: f64,
        tip: String,
    },
    Box {
        class: String,
        x: f64,
        y: f64,
        width: f64,
        height: f64,
    },
    Text {
        class: String,
        x: f64,
        y: f64,
        text: String,
    },
}

impl Drawing {
    pub fn line(&mut self, class: &str, points: impl IntoIterator<Item = [f64; 2]>) {
        let points = points.into_iter().map(|[x, y]| format!("{x:.1},{y:.1} "));
        let class = class.to_owned();
        let points = points.collect();
        self.marks.push(Mark::Line { class, points });
    }

    pub fn text(&mut self, class: &str, at: [f64; 2], text: impl Into<String>) {
        let [x, y] = at.map(f64::round);
        let class = class.to_owned();
        let text = text.into();
        self.marks.push(Mark::Text { class, x, y, text });
    }

    fn dot(&mut self, class: &str, at: [f64; 2], tip: String) {
        let [x, y] = at.map(f64::round);
        let class = class.to_owned();
        self.marks.push(Mark::Dot { class, x, y, tip });
    }
}

/// About five round values, from at most `least` to at least `most`.
fn ticks(least: f64, most: f64) -> Vec<f64> {
    let rough = ((most - least) / 5.0).max(1e-3);
    let power = 10f64.powf(rough.log10().floor());
    let step = ([1.0, 2.0, 5.0].map(|digit| digit * power).into_iter())
        .find(|step| *step >= rough)
        .unwrap_or(10.0 * power);
    let first = (least / step).floor() as i64;
    let last = ((most / step).ceil() as i64).max(first + 1);
    (first..=last)
        .map(|tick| (tick as f64 * step * 1e6).round() / 1e6)
        .collect()
}

/// Takes the ticks' range to the stretch `from`..`to`.
fn scale(ticks: &[f64], from: f64, to: f64) -> impl Fn(f64) -> f64 + use<> {
    let least = ticks[0];
    let most = ticks[ticks.len() - 1];
    move |value| from + (to - from) * (value.clamp(least, most) - least) / (most - least)
}

fn tip(name: &str, value: Estimate) -> String {
    if value.low < value.high {
        format!("{name}: {}", with_interval(value))
    } else {
        format!("{name}: {}", number(value.mean))
    }
}

pub fn lines(lines: &Lines) -> Drawing {
    let left = 46.0;
    let right = 300.0;
    let top = 10.0;
    let bottom = 170.0;
    let mut drawing = Drawing {
        title: lines.title.clone(),
        width: right + 6.0,
        height: bottom + 40.0,
        ..Drawing::default()
    };
    let values = lines
        .series
        .iter()
        .flat_map(|(_, points)| points.iter().flatten());
    let ticks = ticks(0.0, values.map(|value| value.high).fold(0.0, f64::max));
    let y = scale(&ticks, bottom, top);
    let x = |place: usize| left + (right - left) * (place as f64 + 0.5) / lines.places.len() as f64;
    for tick in ticks {
        drawing.line("grid", [[left, y(tick)], [right, y(tick)]]);
        drawing.text("faint end", [left - 6.0, y(tick) + 4.0], tick.to_string());
    }
    let every = lines.places.len().div_ceil(MOST_X_LABELS).max(1);
    for (place, label) in lines.places.iter().enumerate().step_by(every) {
        drawing.text("faint middle", [x(place), bottom + 17.0], label);
    }
    drawing.text(
        "faint middle",
        [(left + right) / 2.0, bottom + 34.0],
        lines.x_title,
    );

    for (number_of_series, (name, points)) in lines.series.iter().enumerate().rev() {
        let class = format!("series{}", number_of_series % COLOURS);
        let points = || {
            points
                .iter()
                .enumerate()
                .filter_map(|(place, value)| Some((x(place), (*value)?)))
        };
        drawing.line(&class, points().map(|(x, value)| [x, y(value.mean)]));
        for (x, value) in points() {
            drawing.line(&class, [[x, y(value.low)], [x, y(value.high)]]);
            drawing.dot(&class, [x, y(value.mean)], tip(name, value));
        }
        drawing.legend.insert(0, [class, name.clone()]);
    }
    drawing
}

pub fn speedups(rows: &[(String, Estimate)]) -> Drawing {
    let longest = rows.iter().map(|(name, _)| name.chars().count()).max();
    let left = 16.0 + LETTER * longest.unwrap_or(0) as f64;
    let right = left + 460.0;
    let bottom = 22.0 * rows.len() as f64 + 6.0;
    let mut drawing = Drawing {
        title: "Speed over the plain target's, with 95% intervals".to_owned(),
        width: right + 20.0,
        height: bottom + 24.0,
        ..Drawing::default()
    };
    let least = rows
        .iter()
        .map(|(_, speedup)| speedup.low)
        .fold(1.0, f64::min);
    let most = rows
        .iter()
        .map(|(_, speedup)| speedup.high)
        .fold(1.0, f64::max);
    let ticks = ticks(least, most);
    let x = scale(&ticks, left, right);
    for tick in ticks {
        drawing.line("grid", [[x(tick), 0.0], [x(tick), bottom]]);
        drawing.text("faint middle", [x(tick), bottom + 17.0], tick.to_string());
    }
    drawing.line("even", [[x(1.0), 0.0], [x(1.0), bottom]]);
    for (row, (name, speedup)) in rows.iter().enumerate() {
        let y = 14.0 + 22.0 * row as f64;
        drawing.text("end", [left - 10.0, y + 4.0], name);
        drawing.line("series0", [[x(speedup.low), y], [x(speedup.high), y]]);
        drawing.dot("series0", [x(speedup.mean), y], tip(name, *speedup));
    }
    drawing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_cover_the_values_even_where_all_are_equal() {
        assert_eq!(ticks(0.0, 87.0), [0.0, 20.0, 40.0, 60.0, 80.0, 100.0]);
        assert_eq!(ticks(0.93, 1.31), [0.9, 1.0, 1.1, 1.2, 1.3, 1.4]);
        assert_eq!(ticks(0.0, 0.0).len(), 2);
    }
}
