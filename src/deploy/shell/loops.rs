//! Loops. Rounds that can be counted are followed one by one, and any others stand for them all.

use std::sync::LazyLock;

use regex::Regex;

use super::expand::Expansion;
use super::printers::counted;
use super::status::Status;
use super::syntax::{Script, Word};
use super::way::{Flow, Shell, Way, Ways};
use crate::deploy::open;
use crate::deploy::text::Text;
use crate::deploy::word::is_in_a_name;
use crate::support::secrets;

/// After so many rounds of a `while`, what it changes is taken to be open.
const MOST_ROUNDS: usize = 256;
const LONGEST_NAME: usize = 64;

impl Shell<'_> {
    pub(super) fn for_loop(
        &mut self,
        mut way: Way,
        name: &str,
        items: &[Word],
        body: &Script,
    ) -> Ways {
        let mut expansion = Expansion::new(self, &mut way);
        let mut items = expansion.words(items)?;
        let defaults = expansion.defaults;
        if self.by_defaults {
            items.retain(|item| **item != open::optional("@"));
        }
        let outer = way.scope.place.name.clone();
        let mut ways = vec![way];
        for item in items.iter().flat_map(without_braces) {
            // A pattern or an open value may stand for any number of words.
            let is_a_pattern =
                item.contains(['*', '?']) || item.contains('{') && item.contains("..");
            let is_open =
                is_a_pattern || open::whole(&item).is_some_and(|mark| !mark.is_the_folder());
            ways = self.each(ways, |shell, mut way| {
                let before = is_open.then(|| way.clone());
                if is_open {
                    way.forget(name);
                } else {
                    way.scope.set(name, vec![item.clone()], &defaults);
                    way.scope.place.name = shell.name_of_a_round(outer.as_deref(), &item);
                }
                let mut ways = shell.round(vec![way], body)?;
                ways.extend(before);
                Ok(ways)
            })?;
            ways.iter_mut()
                .for_each(|way| way.scope.place.name.clone_from(&outer));
            if ways.len() > 1 {
                ways = self.settled(ways)?;
            }
        }
        Ok(left(ways))
    }

    /// What the servers are called that a loop starts for this item, if it looks like a name.
    fn name_of_a_round(&self, outer: Option<&str>, item: &str) -> Option<String> {
        let is_plain = item.len() <= LONGEST_NAME
            && item.chars().all(|c| is_in_a_name(c) || "-./".contains(c));
        let own = (self.by_defaults && is_plain).then(|| secrets::redact(item));
        let parts = Vec::from_iter(outer.into_iter().chain(own.as_deref()));
        Some(parts.join("/")).filter(|name| !name.is_empty())
    }

    pub(super) fn while_loop(
        &mut self,
        way: Way,
        condition: &Script,
        body: &Script,
        step: &Script,
    ) -> Ways {
        if !self.by_defaults {
            return self.any_rounds(way, condition, body, step);
        }
        let mut done = Vec::new();
        let mut running = vec![way];
        let mut is_last = false;
        for round in 0.. {
            let before = running.clone();
            let mut entering = Vec::new();
            let tested = self.script(running, condition)?;
            let mut leaving = self.each(tested, |shell, way| {
                let (held, failed) = shell
                    .outcomes(way)
                    .into_iter()
                    .partition::<Vec<_>, _>(|(held, _)| *held);
                entering.extend(held.into_iter().map(|(_, way)| way));
                Ok(failed
                    .into_iter()
                    .map(|(_, way)| way.with(Status::Expected))
                    .collect())
            })?;
            let after = self.round(entering, body)?;
            let after = self.script(after, step)?;
            let (again, stopped) = self
                .settled(after)?
                .into_iter()
                .partition::<Vec<_>, _>(|way| way.flow == Flow::Running);
            leaving.extend(stopped);
            // Where it is open whether a round is the last, so is the number of rounds.
            let is_open = leaving.iter().any(|way| way.flow != Flow::Exit) || round == MOST_ROUNDS;
            done.extend(leaving);
            if again.is_empty() || again == before || is_last {
                // What counts up to a limit does end, though not within the rounds that were followed.
                done.extend(again.into_iter().filter(|_| is_last));
                break;
            }
            is_last = is_open;
            running = if is_open {
                self.settled([before, again].concat())?
            } else {
                again
            };
            done = self.joined(done)?;
        }
        Ok(left(done))
    }

    /// No round, one, and two where the first starts a server, which shows if the next is another.
    fn any_rounds(&mut self, way: Way, condition: &Script, body: &Script, step: &Script) -> Ways {
        let tested = self.script(vec![way], condition)?;
        let ways = self.each(tested, |shell, way| {
            let once = shell.round(vec![way.clone()], body)?;
            let once = shell.script(once, step)?;
            let mut ways = shell.each(once, |shell, after| {
                if after.started == way.started {
                    Ok(vec![after])
                } else {
                    shell.round(vec![after], body)
                }
            })?;
            ways.insert(0, way);
            Ok(ways)
        })?;
        Ok(left(ways))
    }

    fn round(&mut self, ways: Vec<Way>, body: &Script) -> Ways {
        let mut ways = self.script(ways, body)?;
        for way in ways.iter_mut().filter(|way| way.flow == Flow::Continue(0)) {
            way.flow = Flow::Running;
        }
        Ok(ways)
    }

    /// Joined, however their last commands ended.
    fn settled(&mut self, mut ways: Vec<Way>) -> Ways {
        let is_in_the_loop = |way: &&mut Way| ![Flow::Return, Flow::Exit].contains(&way.flow);
        for way in ways.iter_mut().filter(is_in_the_loop) {
            way.status = Status::default();
        }
        self.joined(ways)
    }
}

/// The ways as they are once a loop has ended.
fn left(mut ways: Vec<Way>) -> Vec<Way> {
    for way in &mut ways {
        way.flow = match way.flow {
            Flow::Break(0) => Flow::Running,
            Flow::Break(more) => Flow::Break(more - 1),
            Flow::Continue(more) => Flow::Continue(more.saturating_sub(1)),
            other => other,
        };
    }
    ways
}

/// The words of `a{b,c}` or `{1..3}`.
fn without_braces(item: &Text) -> Vec<Text> {
    static BRACES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^([^{]*)\{([^{}" ]+)\}([^{]*)$"#).expect("the pattern is a constant")
    });
    let words = BRACES.captures(item).and_then(|found| {
        let (_, [before, inside, after]) = found.extract();
        let middles = match inside.split_once("..") {
            Some((first, last)) => counted(&[first, last])?,
            None if inside.contains(',') => inside.split(',').map(|one| item.part(one)).collect(),
            None => return None,
        };
        let word = |middle| Text::joined([&item.part(before), middle, &item.part(after)], "");
        Some(middles.iter().map(word).collect())
    });
    words.unwrap_or_else(|| vec![item.clone()])
}
