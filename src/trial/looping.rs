//! Finds where output starts to repeat itself. Any draft can follow a loop: one report measured
//! an acceptance length of 3.9 on a two-token loop, from a pair that gave 1.9 on real text.

/// Shorter repeats are common in sound code and lists.
const SHORTEST_REPEAT: usize = 12;
/// A repeat that the end of the output cuts off needs less to be believed.
const CUT_OFF_REPEAT: std::ops::RangeInclusive<usize> = 4..=16;

/// The index of the first token that only repeats what came just before it.
pub fn onset(output: &[u32]) -> Option<usize> {
    let with_period = |period: usize| {
        let mut run = 0;
        for index in period..output.len() {
            run = if output[index] == output[index - period] {
                run + 1
            } else {
                0
            };
            if run >= period.max(SHORTEST_REPEAT) {
                return Some(index + 1 - run);
            }
        }
        let enough = (2 * period).clamp(*CUT_OFF_REPEAT.start(), *CUT_OFF_REPEAT.end());
        (run >= enough).then(|| output.len() - run)
    };
    (1..output.len()).filter_map(with_period).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(parts: &[(std::ops::Range<u32>, usize)]) -> Vec<u32> {
        let repeated = parts
            .iter()
            .map(|(ids, times)| ids.clone().collect::<Vec<_>>().repeat(*times));
        repeated.flatten().collect()
    }

    #[test]
    fn a_loop_starts_where_its_first_round_ends() {
        assert_eq!(onset(&text(&[(0..10, 1), (50..52, 10)])), Some(12));
        assert_eq!(onset(&text(&[(7..8, 30), (50..60, 1)])), Some(1));
        assert_eq!(onset(&text(&[(0..20, 2), (50..60, 1)])), Some(20));
    }

    #[test]
    fn a_loop_that_the_limit_cuts_off_is_found() {
        assert_eq!(onset(&text(&[(0..30, 1), (0..18, 1)])), Some(30));
        assert_eq!(onset(&text(&[(0..40, 1), (50..52, 3)])), Some(42));
    }

    #[test]
    fn a_phrase_used_twice_is_no_loop() {
        assert_eq!(onset(&text(&[(0..48, 1)])), None);
        assert_eq!(onset(&text(&[(0..8, 1), (50..60, 1), (0..8, 1)])), None);
        assert_eq!(onset(&text(&[(0..5, 1), (9..10, 6), (20..30, 1)])), None);
    }
}
