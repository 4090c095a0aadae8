//! Other readings of `d2t`. They change only what a guess stands for, so they cost no pass of the draft.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use crate::finding::{Fix, TargetIds};

/// A map must put right this many guesses, and this share of them, since it is fitted to them.
const LEAST_HITS: usize = 4;
const LEAST_SHARE: f64 = 0.02;
/// A shift is looked into if it would put right the guesses of this many rows.
const LEAST_ROWS: usize = 3;
/// A longer stretch of the map is preferred if it scores only this much less, in guesses.
const NEARLY_AS_GOOD: f64 = 1.5;

pub const TRIED: [&str; 4] = [
    "the tokens of `d2t` in ascending order",
    "`d2t` read as target ids",
    "`d2t` ignored",
    "`d2t` shifted, whole or in part",
];

/// The draft's likeliest rows at one position, the best first, and the target's own next token.
pub struct Guess {
    pub rows: Vec<usize>,
    pub choice: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Remap {
    #[default]
    Unchanged,
    /// The same tokens, in the order that `t2d` implies.
    Ascending,
    AsIds,
    Ignored,
    Shifted(Shift, Range<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shift {
    /// A row stands for a token this much higher.
    Ids(i64),
    /// A row stands for the token of the row this much further on.
    Rows(i64),
}

impl Remap {
    /// Absent where a row would be left with no token of its own.
    pub fn fix(&self) -> Option<Fix> {
        Some(Fix::rewrite_token_map(match self {
            Self::Ascending => TargetIds::Sorted,
            Self::AsIds => TargetIds::Absolute,
            Self::Ignored => TargetIds::Rows,
            Self::Shifted(Shift::Ids(by), rows) => TargetIds::Shifted {
                by: *by,
                start: rows.start,
                end: rows.end,
            },
            Self::Shifted(Shift::Rows(_), _) | Self::Unchanged => return None,
        }))
    }
}

pub struct TokenMap<'a> {
    ids: &'a [u32],
    ascending: Vec<u32>,
    rows: HashMap<u32, usize>,
    /// Without a `d2t` there is nothing to misread.
    is_stored: bool,
}

impl<'a> TokenMap<'a> {
    pub fn new(ids: &'a [u32], is_stored: bool) -> Self {
        let mut ascending = ids.to_vec();
        ascending.sort_unstable();
        Self {
            ids,
            ascending,
            rows: ids.iter().copied().zip(0..).collect(),
            is_stored,
        }
    }

    /// The place of the target's token among the guess's rows, counted from 0.
    pub fn rank(&self, guess: &Guess, remap: &Remap) -> Option<usize> {
        let is_right = |row: &usize| self.token(*row, remap) == i64::from(guess.choice);
        guess.rows.iter().position(is_right)
    }

    /// The mean reciprocal rank. It is steadier than agreement, and like it ignores how sure the draft is.
    pub fn score(&self, guesses: &[&Guess], remap: &Remap) -> f64 {
        let ranks = guesses.iter().filter_map(|guess| self.rank(guess, remap));
        ranks.map(reciprocal).sum::<f64>() / guesses.len().max(1) as f64
    }

    /// The reading under which these guesses do best.
    pub fn best_for(&self, guesses: &[&Guess]) -> Remap {
        if !self.is_stored {
            return Remap::Unchanged;
        }
        let hits = |remap: &Remap| {
            let is_hit = |guess: &&&Guess| self.rank(guess, remap) == Some(0);
            guesses.iter().filter(is_hit).count()
        };
        let least = LEAST_HITS.max((LEAST_SHARE * guesses.len() as f64) as usize);
        let enough = hits(&Remap::Unchanged) + least;
        let shifts = self.likeliest_shifts(guesses);
        let remaps = [Remap::Ascending, Remap::AsIds, Remap::Ignored]
            .into_iter()
            .chain(shifts.map(|shift| Remap::Shifted(shift, self.stretch(shift, guesses))));
        let better = remaps.filter(|remap| hits(remap) >= enough);
        let loss = |remap: &Remap| -self.score(guesses, remap);
        better
            .min_by(|a, b| loss(a).total_cmp(&loss(b)))
            .unwrap_or_default()
    }

    /// What follows "with", and the edit that makes it so.
    pub fn describe(&self, remap: &Remap) -> Option<(String, String)> {
        let of_offsets = |number: usize, fix: &str| {
            let help = format!("engines read `d2t` as offsets; {fix}");
            Some((TRIED[number].to_owned(), help))
        };
        let (shift, rows) = match remap {
            Remap::Unchanged => return None,
            Remap::Ascending => return of_offsets(0, "build it again from `t2d`"),
            Remap::AsIds => return of_offsets(1, "subtract each entry's index from it"),
            Remap::Ignored => {
                return of_offsets(
                    2,
                    "the head's rows are the first target ids, so make every entry 0",
                );
            }
            Remap::Shifted(shift, rows) => (shift, rows),
        };
        let part = match (rows.start, rows.end == self.ids.len()) {
            (0, true) => String::new(),
            (start, true) => format!(" from about entry {start} on"),
            (0, false) => format!(" up to about entry {}", rows.end),
            (start, false) => format!(" from about entry {start} to {}", rows.end),
        };
        let again = "export `d2t` and `t2d` again from the run that trained the head";
        Some(match shift {
            Shift::Ids(by) => (
                format!("`d2t` shifted by {by:+}{part}"),
                format!("add {by} to `d2t`{part} and build `t2d` from it, or {again}"),
            ),
            Shift::Rows(by) => (
                format!("the token of entry i{by:+} of `d2t` for row i of the head{part}"),
                again.to_owned(),
            ),
        })
    }

    fn token(&self, row: usize, remap: &Remap) -> i64 {
        match remap {
            Remap::Ascending => self.ascending[row].into(),
            Remap::AsIds => i64::from(self.ids[row]) - row as i64,
            Remap::Ignored => row as i64,
            Remap::Shifted(shift, rows) if rows.contains(&row) => self.shifted(row, *shift),
            Remap::Shifted(..) | Remap::Unchanged => self.ids[row].into(),
        }
    }

    fn shifted(&self, row: usize, shift: Shift) -> i64 {
        match shift {
            Shift::Ids(by) => i64::from(self.ids[row]) + by,
            Shift::Rows(by) => {
                let other = row.checked_add_signed(by as isize);
                other
                    .and_then(|other| self.ids.get(other))
                    .map_or(-1, |id| (*id).into())
            }
        }
    }

    /// Of each kind, the one by which the first guesses of the most rows miss.
    fn likeliest_shifts(&self, guesses: &[&Guess]) -> impl Iterator<Item = Shift> {
        let commonest = |miss: &dyn Fn(usize, u32) -> Option<i64>| {
            let mut rows_by_miss: BTreeMap<i64, BTreeSet<usize>> = BTreeMap::new();
            for Guess { rows, choice } in guesses {
                if let Some(best) = rows.first()
                    && let Some(by) = miss(*best, *choice).filter(|by| *by != 0)
                {
                    rows_by_miss.entry(by).or_default().insert(*best);
                }
            }
            let (by, rows) = rows_by_miss
                .into_iter()
                .max_by_key(|(_, rows)| rows.len())?;
            (rows.len() >= LEAST_ROWS).then_some(by)
        };
        let of_ids = commonest(&|row, choice| Some(i64::from(choice) - i64::from(self.ids[row])));
        let of_rows = commonest(&|row, choice| Some(*self.rows.get(&choice)? as i64 - row as i64));
        of_ids
            .map(Shift::Ids)
            .into_iter()
            .chain(of_rows.map(Shift::Rows))
    }

    /// The rows where the shift gains most. An end lies midway between two rows that were seen.
    fn stretch(&self, shift: Shift, guesses: &[&Guess]) -> Range<usize> {
        let mut gains: BTreeMap<usize, f64> = BTreeMap::new();
        for Guess { rows, choice } in guesses {
            for (rank, row) in rows.iter().enumerate() {
                if self.ids[*row] == *choice {
                    *gains.entry(*row).or_default() -= reciprocal(rank);
                } else if self.shifted(*row, shift) == i64::from(*choice) {
                    *gains.entry(*row).or_default() += reciprocal(rank);
                }
            }
        }
        let seen: Vec<usize> = gains.keys().copied().collect();
        let between = seen.windows(2).map(|two| (two[0] + two[1]).div_ceil(2));
        let ends: Vec<usize> = [0]
            .into_iter()
            .chain(between)
            .chain([self.ids.len()])
            .collect();
        let gain = |rows: &Range<usize>| gains.range(rows.clone()).map(|(_, g)| g).sum::<f64>();

        let mut best = 0..0;
        let mut most = 0.0;
        let mut start = 0;
        let mut running = 0.0;
        for (own, end) in gains.values().zip(&ends[1..]) {
            running += own;
            if running <= 0.0 {
                (start, running) = (*end, 0.0);
            } else if running > most {
                (best, most) = (start..*end, running);
            }
        }
        let longer = [0..self.ids.len(), best.start..self.ids.len(), 0..best.end];
        let is_as_good = |rows: &Range<usize>| gain(rows) >= most - NEARLY_AS_GOOD;
        self.without_duplicates(shift, longer.into_iter().find(is_as_good).unwrap_or(best))
    }

    /// Draws each end in until its row would not get the token of a row that stays.
    fn without_duplicates(&self, shift: Shift, mut rows: Range<usize>) -> Range<usize> {
        let is_taken = |row: usize, rows: &Range<usize>| {
            let id = u32::try_from(self.shifted(row, shift)).ok();
            let holder = id.and_then(|id| self.rows.get(&id));
            matches!(shift, Shift::Ids(_)) && holder.is_some_and(|holder| !rows.contains(holder))
        };
        while !rows.is_empty() && is_taken(rows.start, &rows) {
            rows.start += 1;
        }
        while !rows.is_empty() && is_taken(rows.end - 1, &rows) {
            rows.end -= 1;
        }
        rows
    }
}

fn reciprocal(rank: usize) -> f64 {
    1.0 / (rank + 1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a map of every third id, and a head whose every fifth row is guessed.
    fn found(meant: impl Fn(usize) -> u32) -> Remap {
        let ids: Vec<u32> = (0..300).map(|row| 3 * row + 10 + row % 2).collect();
        let guess = |row| Guess {
            rows: vec![row],
            choice: meant(row),
        };
        let guesses: Vec<Guess> = (0..299).step_by(5).map(guess).collect();
        TokenMap::new(&ids, true).best_for(&guesses.iter().collect::<Vec<_>>())
    }

    #[test]
    fn a_shifted_stretch_gives_no_two_rows_one_token() {
        let map = TokenMap::new(&[0, 1, 2, 4, 5, 6], true);
        assert_eq!(map.without_duplicates(Shift::Ids(-1), 1..6), 3..6);
        assert_eq!(map.without_duplicates(Shift::Ids(1), 0..5), 0..3);
    }

    #[test]
    fn a_shift_is_found_with_the_stretch_that_it_covers() {
        let id = |row: usize| (3 * row + 10 + row % 2) as u32;
        assert_eq!(found(id), Remap::Unchanged);
        assert_eq!(
            found(|row| id(row) - 7),
            Remap::Shifted(Shift::Ids(-7), 0..300)
        );
        assert_eq!(
            found(|row| id(row + 1)),
            Remap::Shifted(Shift::Rows(1), 0..300)
        );
        let within = |rows: Range<usize>| found(|row| id(row) + u32::from(rows.contains(&row)));
        assert_eq!(within(100..300), Remap::Shifted(Shift::Ids(1), 98..300));
        assert_eq!(within(100..200), Remap::Shifted(Shift::Ids(1), 98..198));
    }
}
