//! Lays a round's tree out from left to right, with a row for each leaf.

use super::chart::{Drawing, LETTER, Mark};
use crate::trial::TreeView;

const ROW: f64 = 30.0;
const HEIGHT: f64 = 22.0;
const GAP: f64 = 36.0;
const MOST_LETTERS: usize = 16;

pub fn tree(tree_view: &TreeView) -> Drawing {
    let nodes = &tree_view.nodes;
    let labels: Vec<String> = nodes.iter().map(|node| visible(&node.text)).collect();
    let longest = labels.iter().map(|label| label.chars().count()).max();
    let width = 20.0 + LETTER * longest.unwrap_or(0).max(6) as f64;

    // A parent comes before its children, so one pass each way gives every node its rows.
    let mut leaves = vec![0usize; nodes.len()];
    for (number, node) in nodes.iter().enumerate().rev() {
        leaves[number] = leaves[number].max(1);
        if let Some(parent) = node.parent {
            leaves[parent] += leaves[number];
        }
    }
    let mut places = Vec::<[f64; 2]>::new();
    let mut next_row = Vec::<usize>::new();
    for (number, node) in nodes.iter().enumerate() {
        let (x, first_row) = node.parent.map_or((1.0, 0), |parent| {
            next_row[parent] += leaves[number];
            (
                places[parent][0] + width + GAP,
                next_row[parent] - leaves[number],
            )
        });
        places.push([x, ROW * (first_row as f64 + leaves[number] as f64 / 2.0)]);
        next_row.push(first_row);
    }

    let mut drawing = Drawing {
        title: format!(
            "The round of prompt {} that accepted most, after “…{}”",
            tree_view.prompt,
            tree_view.context.replace('\n', "↵")
        ),
        width: places
            .iter()
            .map(|[x, _]| x + width + 1.0)
            .fold(0.0, f64::max),
        height: ROW * leaves.first().copied().unwrap_or(1) as f64,
        legend: [
            ["accepted", "the root and the accepted path"],
            ["rejected", "drafted and not accepted"],
        ]
        .map(|entry| entry.map(str::to_owned))
        .to_vec(),
        ..Drawing::default()
    };
    for is_accepted in [false, true] {
        let class = if is_accepted { "accepted" } else { "rejected" };
        let all = nodes.iter().zip(&places).zip(&labels);
        for ((node, &[x, y]), label) in all.filter(|((node, _), _)| node.is_accepted == is_accepted)
        {
            if let Some([_, from]) = node.parent.map(|parent| places[parent]) {
                let bend = x - GAP / 2.0;
                drawing.line(class, [[x - GAP, from], [bend, from], [bend, y], [x, y]]);
            }
            drawing.marks.push(Mark::Box {
                class: class.to_owned(),
                x,
                y: y - HEIGHT / 2.0,
                width,
                height: HEIGHT,
            });
            drawing.text("token middle", [x + width / 2.0, y + 4.0], label);
        }
    }
    drawing
}

/// A token is often all or partly white space.
fn visible(token: &str) -> String {
    let shown = token.chars().take(MOST_LETTERS).map(|letter| match letter {
        ' ' => '·',
        '\n' => '↵',
        '\t' => '→',
        other => other,
    });
    shown.collect()
}
