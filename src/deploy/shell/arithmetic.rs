//! The whole-number arithmetic of `$((...))`.

use std::iter::Peekable;
use std::str::Chars;

use crate::deploy::word::is_in_a_name;

const MOST_LEVELS: usize = 32;

struct Sum<'a, F> {
    rest: Peekable<Chars<'a>>,
    value_of: F,
}

/// Nothing if it has an operator that is not read, an unknown name, or no result.
pub fn evaluate(text: &str, value_of: impl FnMut(&str) -> Option<i64>) -> Option<i64> {
    let text: String = text.replace("**", "^^").split_whitespace().collect();
    if text.contains("++") || text.contains("--") {
        return None;
    }
    let mut sum = Sum {
        rest: text.chars().peekable(),
        value_of,
    };
    sum.sum(0).filter(|_| sum.rest.peek().is_none())
}

impl<F: FnMut(&str) -> Option<i64>> Sum<'_, F> {
    fn sum(&mut self, level: usize) -> Option<i64> {
        let mut total = self.product(level)?;
        while let Some(sign) = self.rest.next_if(|c| "+-".contains(*c)) {
            total = match (sign, self.product(level)?) {
                ('+', term) => total.checked_add(term)?,
                (_, term) => total.checked_sub(term)?,
            };
        }
        Some(total)
    }

    fn product(&mut self, level: usize) -> Option<i64> {
        let mut total = self.power(level)?;
        while let Some(sign) = self.rest.next_if(|c| "*/%".contains(*c)) {
            total = match (sign, self.power(level)?) {
                ('*', factor) => total.checked_mul(factor)?,
                ('/', factor) => total.checked_div(factor)?,
                (_, factor) => total.checked_rem(factor)?,
            };
        }
        Some(total)
    }

    fn power(&mut self, level: usize) -> Option<i64> {
        let base = self.operand(level)?;
        if self.rest.next_if_eq(&'^').is_none() {
            return Some(base);
        }
        self.rest.next_if_eq(&'^')?;
        base.checked_pow(self.power(level + 1)?.try_into().ok()?)
    }

    fn operand(&mut self, level: usize) -> Option<i64> {
        match self.rest.next_if(|c| "(-+".contains(*c)) {
            _ if level > MOST_LEVELS => None,
            Some('(') => self
                .sum(level + 1)
                .filter(|_| self.rest.next() == Some(')')),
            Some('-') => self.operand(level + 1)?.checked_neg(),
            Some(_) => self.operand(level + 1),
            None => {
                let word: String =
                    std::iter::from_fn(|| self.rest.next_if(|c| is_in_a_name(*c))).collect();
                match word.chars().next()? {
                    '0' => i64::from_str_radix(&word, 8).ok(),
                    '1'..='9' => word.parse().ok(),
                    _ => (self.value_of)(&word),
                }
            }
        }
    }
}
