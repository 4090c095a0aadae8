//! What a pair must reach. `docs/testing.md` gives the reason for each figure.

use crate::pair::TreeShape;

/// The default floor is the length that a chain reaches with this agreement at every depth.
const FLOOR_AGREEMENT: f64 = 1.0 / 3.0;
const MOST_FLOOR_AGREEMENT: f64 = 0.5;
/// In tokens for each step.
pub const LEAST_LEAD_OVER_CONTROL: f64 = 0.1;
/// How far under the default floor the choice of prompts may put a draft that reaches it.
pub const MOST_CHANCE_SHORTFALL: f64 = 0.1;
pub const LEAST_PROMPTS: usize = 3;
pub const LEAST_STEPS: usize = 24;
/// With fewer prompts, an interval that leaves a question open says more of the prompts than of
/// the pair.
pub const PROMPTS_TO_BLAME_THE_PAIR: usize = 8;
/// A probe's texts are not the target's own, which costs a sound draft some agreement.
pub const PROBE_FLOOR: f64 = 0.25;
/// An engine's own greedy answers part from ours at near-ties, and stay above this.
pub const LEAST_GREEDY_SHARE: f64 = 0.95;
pub const LEAST_AGREEMENT_OVER_CONTROL: f64 = 0.05;

/// On prose, one layer that has only the tokens stays well under this agreement. An MTP layer that
/// reaches it works, however little it takes from the hidden state.
pub const AGREEMENT_THAT_NEEDS_NO_STATE: f64 = 0.5;

/// A wider tree gives even a broken draft more tries, so it has more to reach.
pub fn default_floor(tree: TreeShape) -> f64 {
    let nodes_per_level = (tree.draft_tokens - 1) as f64 / tree.depth() as f64;
    let agreement = (FLOOR_AGREEMENT * nodes_per_level.powf(0.25)).min(MOST_FLOOR_AGREEMENT);
    let length: f64 = (0..=tree.depth() as i32).map(|d| agreement.powi(d)).sum();
    (length * 100.0).round() / 100.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_floors_are_the_documented_ones() {
        let floor = |steps, topk, draft_tokens| {
            default_floor(TreeShape {
                steps,
                topk,
                draft_tokens,
            })
        };
        let floors = [
            floor(1, 1, 2),
            floor(3, 1, 4),
            floor(4, 4, 16),
            floor(8, 8, 60),
        ];
        assert_eq!(floors, [1.33, 1.48, 1.83, 2.0]);
    }
}
