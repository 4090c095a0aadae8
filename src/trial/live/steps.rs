//! Where a server's verify steps ended in its greedy output. They end where its draft guessed wrong,
//! so they tell two drafts apart even where their acceptance lengths are equal.

use super::divergence::Output;
use crate::engine::live::Request;
use crate::runtime::Text;

/// These bound what a replay costs.
const MOST_OUTPUTS: usize = 8;
const MOST_PROMPT_TOKENS: usize = 512;
const MOST_OUTPUT_TOKENS: usize = 48;
/// Rounding changes a few guesses in a hundred, and another model far more.
const MOST_SHARE_BY_ROUNDING: f64 = 0.12;
const MOST_BY_CHANCE: usize = 5;

/// A greedy output, and its prompt.
pub struct Written {
    pub text: Text,
    /// The tokens that were out after the prefill and after each step.
    ends: Vec<usize>,
}

/// Of steps or of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Differences {
    pub compared: usize,
    pub differing: usize,
}

impl Written {
    /// Those with the shortest prompts, of the replies that show their steps.
    pub fn all(replies: &[(Request, Output)]) -> Vec<Self> {
        let of = |(request, output): &(Request, Output)| {
            let ids = output.completion.ids.as_ref()?;
            let ids = &ids[..ids.len().min(MOST_OUTPUT_TOKENS)];
            // The step that reaches the end may have been cut there.
            let ends = output.completion.step_ends()?.iter().copied();
            let ends = Vec::from_iter(ends.filter(|end| *end < ids.len()));
            let text = Text {
                tokens: [request.prompt, ids].concat(),
                prompt_length: request.prompt.len(),
            };
            (ends.len() > 1 && text.prompt_length <= MOST_PROMPT_TOKENS)
                .then_some(Self { text, ends })
        };
        let mut all = Vec::from_iter(replies.iter().filter_map(of));
        all.sort_by_key(|written| written.text.prompt_length);
        all.truncate(MOST_OUTPUTS);
        all
    }

    /// For each of its steps that starts where one of ours does, whether the two end apart. Ours
    /// accepted these numbers of drafted tokens.
    pub fn partings(&self, accepted: &[usize]) -> Vec<bool> {
        let mut ours = vec![1];
        for drafts in accepted {
            ours.push(ours[ours.len() - 1] + drafts + 1);
        }
        let parts = |theirs: &[usize]| {
            let step = ours.windows(2).find(|step| step[0] == theirs[0])?;
            Some(step[1] != theirs[1])
        };
        self.ends.windows(2).filter_map(parts).collect()
    }
}

impl Differences {
    pub fn add(&mut self, each_differs: impl IntoIterator<Item = bool>) {
        for differs in each_differs {
            self.compared += 1;
            self.differing += usize::from(differs);
        }
    }

    pub fn are_beyond_rounding(self) -> bool {
        self.differing > MOST_BY_CHANCE
            && self.differing as f64 > MOST_SHARE_BY_ROUNDING * self.compared as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_other_guess_is_one_parting_however_many_steps_it_shifts() {
        let written = Written {
            text: Text {
                tokens: vec![0; 20],
                prompt_length: 1,
            },
            ends: vec![1, 2, 6, 10, 12, 13],
        };
        assert_eq!(written.partings(&[0, 3, 3, 1, 0, 3]), [false; 5]);
        assert_eq!(written.partings(&[0, 0, 3, 3, 0, 0]), [false, true, false]);
    }
}
