//! The launches of kernels/tree.cu. Logits and caches stay on the card. Only a tree's small tables
//! and the few best tokens cross, in one copy each way.

#![allow(unsafe_code)]

use super::arguments::{Argument, Grid, word};
use super::buffers::rows;
use super::driver::{Card, Memory};
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::backend::buffer::{Buffer, require_shapes};
use crate::runtime::backend::interface::Compaction;
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::top_k::Ranked;
use crate::runtime::backend::tree::{Candidates, Trees};
use crate::runtime::backend::verify::{Coins, Verified};

/// Tables of words, one after another. Floats and links travel as the `u32` with the same bits.
struct Tables<const N: usize> {
    memory: Memory,
    lengths: [usize; N],
}

impl<const N: usize> Tables<N> {
    fn inputs(card: &Card, tables: [Vec<u32>; N]) -> Result<Self> {
        Ok(Self {
            memory: card.send(&tables.concat())?,
            lengths: tables.each_ref().map(Vec::len),
        })
    }

    fn outputs(card: &Card, lengths: [usize; N]) -> Result<Self> {
        let memory = card.reserve(4 * lengths.iter().sum::<usize>())?;
        Ok(Self { memory, lengths })
    }

    fn addresses(&self) -> [u64; N] {
        let before = |table: usize| self.lengths[..table].iter().sum::<usize>() as u64;
        std::array::from_fn(|table| self.memory.address + 4 * before(table))
    }

    fn receive(&self, card: &Card) -> Result<[Vec<u32>; N]> {
        let all = card.receive(&self.memory, 0, self.lengths.iter().sum())?;
        let mut words = all.into_iter();
        Ok(self
            .lengths
            .map(|length| words.by_ref().take(length).collect()))
    }
}

fn of_links(links: &[i32]) -> Vec<u32> {
    links.iter().map(|link| link.cast_unsigned()).collect()
}

fn of_floats(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn links(words: Vec<u32>) -> Vec<i32> {
    words.into_iter().map(u32::cast_signed).collect()
}

fn counts(words: Vec<u32>) -> Vec<usize> {
    words.into_iter().map(|count| count as usize).collect()
}

impl Card {
    pub(super) fn likeliest(&self, logits: &Buffer, count: usize) -> Result<Vec<Vec<Ranked>>> {
        let logits = logits.contiguous()?;
        let [height, vocab] = logits.shape();
        let count = count.min(vocab);
        if count == 0 {
            return Ok(vec![Vec::new(); height]);
        }
        let out = Tables::outputs(self, [height * count; 3])?;
        let [a, b, c] = &out.addresses();
        let from = rows(&logits)?.address;
        let arguments: [&dyn Argument; _] = [&from, &word(vocab), &word(count), a, b, c];
        // SAFETY: a block reads one row of logits, and writes `count <= vocab` entries of each output.
        unsafe { self.launch("top_k", Grid::over(vocab, [height, 1]), &arguments)? };

        let [indices, best, probabilities] = out.receive(self)?;
        let entry = |at: usize| Ranked {
            index: indices[at] as usize,
            logit: f32::from_bits(best[at]),
            probability: f32::from_bits(probabilities[at]),
        };
        let of_row = |row: usize| (row * count..).take(count).map(entry).collect();
        Ok((0..height).map(of_row).collect())
    }

    pub(super) fn build_trees(&self, requests: &[Candidates], shape: TreeShape) -> Result<Trees> {
        let draft_tokens = shape.draft_tokens;
        let candidates = requests[0].tokens.len();
        let is_whole = |r: &Candidates| {
            [r.tokens.len(), r.scores.len(), r.parents.len() * shape.topk] == [candidates; 3]
        };
        let fit = requests.iter().all(is_whole) && (1..=candidates + 1).contains(&draft_tokens);
        require_shapes(fit, "a tree", &[])?;

        let all = |words: fn(&Candidates) -> Vec<u32>| requests.iter().flat_map(words).collect();
        let inputs = [
            all(|own| own.tokens.clone()),
            all(|own| of_floats(&own.scores)),
            all(|own| of_links(&own.parents)),
            all(|own| vec![own.root]),
            all(|own| vec![word(own.cached)]),
        ];
        let inputs = Tables::inputs(self, inputs)?;
        let out = Tables::outputs(self, [requests.len() * draft_tokens; 7])?;
        let sizes = [candidates, shape.topk, draft_tokens].map(word);
        let (from, to) = (inputs.addresses(), out.addresses());
        let arguments = [each(&from), each(&sizes), each(&to)].concat();
        let grid = Grid::over(candidates, [requests.len(), 1]);
        // SAFETY: every request was just seen to have `candidates` of each input, which is enough to
        // fill its `draft_tokens` nodes.
        unsafe { self.launch("build_tree", grid, &arguments)? };

        let [tokens, positions, places, parent, child, sibling, _scratch] = out.receive(self)?;
        Ok(Trees {
            draft_tokens,
            tokens,
            positions: counts(positions),
            retrieve_index: counts(places),
            parent: links(parent),
            next_token: links(child),
            next_sibling: links(sibling),
        })
    }

    pub(super) fn verify_trees(
        &self,
        trees: &Trees,
        logits: &Buffer,
        steps: usize,
        sampling: Option<(Sampler, &Coins)>,
    ) -> Result<Verified> {
        let logits = logits.contiguous()?;
        let [nodes, vocab] = logits.shape();
        let requests = nodes / trees.draft_tokens;
        require_shapes(nodes == trees.tokens.len(), "a tree", &[&logits])?;

        let (accept, bonus) = sampling.map_or_else(Default::default, |(_, coins)| {
            assert_eq!([coins.accept.len(), coins.bonus.len()], [nodes, requests]);
            (of_floats(&coins.accept), of_floats(&coins.bonus))
        });
        let inputs = [
            trees.tokens.clone(),
            trees.retrieve_index.iter().copied().map(word).collect(),
            of_links(&trees.next_token),
            of_links(&trees.next_sibling),
            accept,
            bonus,
        ];
        let inputs = Tables::inputs(self, inputs)?;
        let out = Tables::outputs(self, [nodes, requests * (steps + 1), requests])?;
        let (from, to) = (inputs.addresses(), out.addresses());
        let (tree, coins) = from.split_at(4);
        let sizes = [trees.draft_tokens, steps].map(word);
        let first: [&dyn Argument; _] = [&rows(&logits)?.address, &word(vocab)];
        let greedy = [first.to_vec(), each(tree), each(&sizes), each(&to)].concat();
        let grid = Grid::over(vocab, [requests, 1]);
        if let Some((sampler, _)) = sampling {
            let weights = self.reserve(requests * vocab * size_of::<u64>())?;
            let more: [&dyn Argument; _] = [
                &sampler.temperature,
                &word(sampler.top_k.map_or(vocab, |count| count.min(vocab))),
                &sampler.top_p,
                &coins[0],
                &coins[1],
                &weights.address,
            ];
            // SAFETY: as below, with a coin for each node and a weight for each request's tokens.
            unsafe { self.launch("verify_sampled", grid, &[&greedy[..], &more].concat())? };
        } else {
            // SAFETY: there is a row of logits for each node, a tree's links stay inside it, and a
            // path has at most `steps + 1` nodes.
            unsafe { self.launch("verify_greedy", grid, &greedy)? };
        }

        let [predicts, accept_index, accept_token_num] = out.receive(self)?;
        Ok(Verified {
            predicts: links(predicts),
            accept_index: links(accept_index),
            accept_token_num: counts(accept_token_num),
        })
    }

    pub(super) fn compact_caches(&self, batch: &[Compaction]) -> Result<()> {
        // For each buffer, the words of a `Compacted`.
        let mut buffers = Vec::new();
        let mut paths = Vec::new();
        let mut widest = 0;
        for Compaction {
            cached,
            path,
            buffers: own,
        } in batch
        {
            assert!(path.is_sorted_by(|a, b| a < b));
            for buffer in own {
                let tree = rows(&buffer.narrow_rows(*cached, path.last().map_or(0, |n| n + 1))?)?;
                assert_eq!(tree.stride, buffer.columns() as u64);
                let [columns, at, length] = [buffer.columns(), paths.len(), path.len()].map(word);
                let [low, high] = [tree.address as u32, (tree.address >> 32) as u32];
                buffers.push([low, high, columns, at, length, 0]);
                widest = widest.max(buffer.columns());
            }
            paths.extend(path.iter().copied().map(word));
        }
        let grid = Grid::over(4 * widest, [buffers.len(), 1]);
        let inputs = Tables::inputs(self, [buffers.into_flattened(), paths])?;
        // SAFETY: each buffer was just seen to have the rows that its path names, and no other
        // sequence shares it.
        unsafe { self.launch("compact", grid, &each(&inputs.addresses())) }
    }
}

fn each<T: Argument>(values: &[T]) -> Vec<&dyn Argument> {
    values.iter().map(|value| value as &dyn Argument).collect()
}
