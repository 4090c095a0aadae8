//! The whole-number arithmetic of `$((...))` and `((...))`.

use std::sync::LazyLock;

use regex::Regex;

use crate::deploy::word::is_in_a_name;

const MOST_LEVELS: usize = 32;

type Operation = fn(i64, i64) -> Option<i64>;

/// With how tightly each binds. The longer of two that begin alike comes first.
const OPERATORS: [(&str, u8, Operation); 19] = [
    ("||", 1, |a, b| Some((a != 0 || b != 0).into())),
    ("&&", 2, |a, b| Some((a != 0 && b != 0).into())),
    ("|", 3, |a, b| Some(a | b)),
    ("^", 4, |a, b| Some(a ^ b)),
    ("&", 5, |a, b| Some(a & b)),
    ("==", 6, |a, b| Some((a == b).into())),
    ("!=", 6, |a, b| Some((a != b).into())),
    ("<<", 8, |a, b| a.checked_shl(b.try_into().ok()?)),
    (">>", 8, |a, b| a.checked_shr(b.try_into().ok()?)),
    ("<=", 7, |a, b| Some((a <= b).into())),
    (">=", 7, |a, b| Some((a >= b).into())),
    ("<", 7, |a, b| Some((a < b).into())),
    (">", 7, |a, b| Some((a > b).into())),
    ("+", 9, i64::checked_add),
    ("-", 9, i64::checked_sub),
    ("**", 11, |a, b| a.checked_pow(b.try_into().ok()?)),
    ("*", 10, i64::checked_mul),
    ("/", 10, i64::checked_div),
    ("%", 10, i64::checked_rem),
];
const TIGHTEST: u8 = 11;

struct Sum<'a, F> {
    rest: &'a str,
    value_of: F,
}

/// The variable that the whole text assigns to, and the sum that gives its new value.
pub fn assignment(text: &str) -> Option<(&str, String)> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"([+-])[+-](\w+)|(\w+)(?:([+-])[+-]|\s*([-+*/%]?)=([^=].*))";
        Regex::new(&format!(r"^\s*(?:{forms})\s*$")).expect("the pattern is a constant")
    });
    let found = FORMS.captures(text)?;
    let group = |numbers: &[usize]| numbers.iter().find_map(|at| Some(found.get(*at)?.as_str()));
    let name = group(&[2, 3])?;
    let operand = group(&[6]).unwrap_or("1");
    Some(match group(&[1, 4, 5])? {
        "" => (name, operand.to_owned()),
        operator => (name, format!("{name}{operator}({operand})")),
    })
}

/// Whether some part of the text changes a variable.
pub fn assigns(text: &str) -> bool {
    let comparisons = ["==", "!=", "<=", ">="].into_iter();
    let rest = comparisons.fold(text.to_owned(), |text, sign| text.replace(sign, " "));
    rest.contains('=') || rest.contains("++") || rest.contains("--")
}

/// Nothing if it has an operator that is not read, an unknown name, or no result.
pub fn evaluate(text: &str, value_of: impl FnMut(&str) -> Option<i64>) -> Option<i64> {
    let mut sum = Sum {
        rest: text,
        value_of,
    };
    let result = sum.choice(0).filter(|_| !assigns(text));
    result.filter(|_| sum.rest.trim().is_empty())
}

impl<F: FnMut(&str) -> Option<i64>> Sum<'_, F> {
    fn eat(&mut self, sign: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(sign);
        after.inspect(|after| self.rest = after).is_some()
    }

    fn choice(&mut self, level: usize) -> Option<i64> {
        let condition = self.binding(0, level)?;
        if !self.eat("?") {
            return Some(condition);
        }
        let first = self.choice(level + 1).filter(|_| self.eat(":"))?;
        let second = self.choice(level + 1)?;
        Some(if condition != 0 { first } else { second })
    }

    /// As far as the operators bind more tightly than `least`.
    fn binding(&mut self, least: u8, level: usize) -> Option<i64> {
        let mut total = self.operand(level)?;
        loop {
            let rest = self.rest.trim_start();
            let next = OPERATORS.iter().find(|(sign, ..)| rest.starts_with(sign));
            let Some((sign, binds, apply)) = next.filter(|(_, binds, _)| *binds > least) else {
                return Some(total);
            };
            self.eat(sign);
            // Powers group from the right.
            total = apply(total, self.binding((TIGHTEST - 1).min(*binds), level + 1)?)?;
        }
    }

    fn operand(&mut self, level: usize) -> Option<i64> {
        if level > MOST_LEVELS {
            None
        } else if self.eat("(") {
            self.choice(level + 1).filter(|_| self.eat(")"))
        } else if self.eat("-") {
            self.operand(level + 1)?.checked_neg()
        } else if self.eat("+") {
            self.operand(level + 1)
        } else if self.eat("!") {
            Some((self.operand(level + 1)? == 0).into())
        } else {
            let radix = if self.eat("10#") { 10 } else { 8 };
            let rest = self.rest.trim_start();
            self.rest = rest.trim_start_matches(is_in_a_name);
            let word = &rest[..rest.len() - self.rest.len()];
            match word.chars().next()? {
                '0' => i64::from_str_radix(word, radix).ok(),
                '1'..='9' => word.parse().ok(),
                _ => (self.value_of)(word),
            }
        }
    }
}
