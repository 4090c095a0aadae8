//! Which parts of files a stream asks for next: in the order of their use, within a window of bytes,
//! and with their neighbours in the same request.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// Neighbours are joined up to this size. More would leave connections idle on a small layer.
const MOST_JOINED_BYTES: u64 = 4 << 20;

/// Some bytes of the file with this number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub file: usize,
    pub start: u64,
    pub end: u64,
}

pub struct ReadAhead<T> {
    /// It may also list spans that have since been asked for, or withdrawn.
    order: VecDeque<Span>,
    items: BTreeMap<Span, Item<T>>,
    /// The bytes that have been asked for and not yet taken.
    held: u64,
    window: u64,
}

struct Item<T> {
    /// How many times it is still to be taken.
    uses: usize,
    state: State<T>,
}

enum State<T> {
    Expected,
    /// The reader is waiting for it, so the window does not hold it back.
    Awaited,
    Asked,
    Here(T),
}

impl Span {
    pub fn new(file: usize, Range { start, end }: Range<u64>) -> Self {
        Self { file, start, end }
    }

    pub fn total(spans: &[Self]) -> u64 {
        spans.iter().map(|span| span.size()).sum()
    }

    pub fn size(self) -> u64 {
        self.end - self.start
    }
}

impl<T> Item<T> {
    fn is_held(&self) -> bool {
        matches!(self.state, State::Asked | State::Here(_))
    }
}

impl<T: Clone> ReadAhead<T> {
    pub fn new() -> Self {
        Self {
            order: VecDeque::new(),
            items: BTreeMap::new(),
            held: 0,
            window: 0,
        }
    }

    /// These will be taken next, in about this order. Any others are forgotten.
    pub fn expect(&mut self, spans: &[Span], window: u64) {
        self.items.values_mut().for_each(|item| item.uses = 0);
        for span in spans {
            self.item(*span).uses += 1;
        }
        self.items.retain(|_, item| item.uses > 0);
        let held = self.items.iter().filter(|(_, item)| item.is_held());
        self.held = held.map(|(span, _)| span.size()).sum();
        self.order = spans.iter().copied().collect();
        self.window = window;
    }

    /// Of `candidates`, only `chosen` will be taken, and before anything else.
    pub fn choose(&mut self, candidates: &[Span], chosen: &[Span]) {
        for span in candidates {
            self.item(*span).uses = 0;
        }
        for span in chosen.iter().rev() {
            self.item(*span).uses += 1;
            self.order.push_front(*span);
        }
        for span in candidates {
            self.forget_if_unused(*span);
        }
    }

    /// Spans that follow one another in a file, to be asked for together.
    pub fn next_request(&mut self) -> Option<Vec<Span>> {
        while !self.is_pending(self.order.front()?) {
            self.order.pop_front();
        }
        let first = self.order[0];
        let is_awaited = matches!(self.items[&first].state, State::Awaited);
        if !is_awaited && self.held > 0 && self.held + first.size() > self.window {
            return None;
        }
        let mut joined = VecDeque::from([first]);
        let mut size = first.size();
        let mut joins = |span: &Span, touches: bool| {
            let joins = touches
                && span.file == first.file
                && self.is_pending(span)
                && size + span.size() <= MOST_JOINED_BYTES;
            size += if joins { span.size() } else { 0 };
            joins
        };
        for (span, _) in self.items.range(first..).skip(1) {
            if !joins(span, span.start == joined[joined.len() - 1].end) {
                break;
            }
            joined.push_back(*span);
        }
        for (span, _) in self.items.range(..first).rev() {
            if !joins(span, span.end == joined[0].start) {
                break;
            }
            joined.push_front(*span);
        }
        self.held += size;
        for span in &joined {
            self.item(*span).state = State::Asked;
        }
        Some(joined.into())
    }

    pub fn deliver(&mut self, span: Span, value: T) {
        if let Some(item) = self.items.get_mut(&span).filter(|item| item.is_held()) {
            item.state = State::Here(value);
        }
    }

    /// Absent if it has not arrived. It is then the next to be asked for, expected or not.
    pub fn take(&mut self, span: Span) -> Option<T> {
        let item = self.item(span);
        match &item.state {
            State::Expected => {
                item.state = State::Awaited;
                self.order.push_front(span);
                None
            }
            State::Awaited | State::Asked => None,
            State::Here(value) => {
                let value = value.clone();
                item.uses = item.uses.saturating_sub(1);
                self.forget_if_unused(span);
                Some(value)
            }
        }
    }

    fn item(&mut self, span: Span) -> &mut Item<T> {
        self.items.entry(span).or_insert(Item {
            uses: 0,
            state: State::Expected,
        })
    }

    fn is_pending(&self, span: &Span) -> bool {
        self.items.get(span).is_some_and(|item| !item.is_held())
    }

    fn forget_if_unused(&mut self, span: Span) {
        if self.items.get(&span).is_some_and(|item| item.uses == 0)
            && self.items.remove(&span).is_some_and(|item| item.is_held())
        {
            self.held -= span.size();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn span(start: u64, end: u64) -> Span {
        Span::new(0, start * MIB..end * MIB)
    }

    #[test]
    fn neighbours_share_a_request_and_the_window_holds_the_rest_back() {
        let mut queue = ReadAhead::new();
        let spans = [span(1, 2), span(10, 15), span(0, 1), span(2, 3), span(3, 8)];
        queue.expect(&spans, 9 * MIB);
        let joined = [span(0, 1), span(1, 2), span(2, 3)];
        assert_eq!(queue.next_request().unwrap(), joined);
        assert_eq!(queue.next_request().unwrap(), [span(10, 15)]);
        assert_eq!(queue.next_request(), None);

        queue.deliver(span(10, 15), 'a');
        assert_eq!(queue.take(span(10, 15)), Some('a'));
        assert_eq!(queue.next_request().unwrap(), [span(3, 8)]);
        // What the reader waits for comes however full the window is.
        assert_eq!(queue.take(span(20, 90)), None);
        assert_eq!(queue.next_request().unwrap(), [span(20, 90)]);
    }

    #[test]
    fn experts_that_are_not_chosen_leave_the_window() {
        let mut queue = ReadAhead::<()>::new();
        let experts = [span(0, 5), span(5, 10), span(10, 15)];
        queue.expect(&[&experts[..], &[span(20, 25)]].concat(), 10 * MIB);
        assert_eq!(queue.next_request().unwrap(), [experts[0]]);
        queue.choose(&experts, &experts[2..]);
        assert_eq!(queue.next_request().unwrap(), [experts[2]]);
        assert_eq!(queue.next_request().unwrap(), [span(20, 25)]);
        assert_eq!(queue.next_request(), None);
    }
}
