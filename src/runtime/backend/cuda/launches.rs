//! Calls the kernels of `kernels.cu`. Logits and caches stay on the device; only the tree's small
//! tables and the few best tokens cross to the host.

#![allow(unsafe_code)]

use candle_core::{DType, Device, Tensor};

use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::backend::interface::Allocated;
use crate::runtime::backend::interface::{Compaction, Machine};
use crate::runtime::backend::sample::Sampler;
use crate::runtime::backend::top_k::Ranked;
use crate::runtime::backend::tree::{Candidates, NONE, Trees};
use crate::runtime::backend::verify::{Coins, Verified};

#[derive(Debug)]
pub struct Gpu<L> {
    pub device: Device,
    pub launcher: L,
}

pub trait Launcher: std::fmt::Debug + Send + Sync {
    fn machine(&self) -> Machine;
    fn free_memory(&self) -> Result<u64>;
    fn allocated(&self) -> Result<Option<Allocated>> {
        Ok(None)
    }
    /// Of the tensor's first value.
    fn address(&self, tensor: &Tensor) -> Result<u64>;
    /// # Safety
    ///
    /// The arguments must be those that the kernel declares, and each address must have as many
    /// values behind it as the kernel reads or writes.
    unsafe fn launch(&self, kernel: Kernel, blocks: u32, arguments: &[Argument]) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    TopK,
    BuildTree,
    VerifyGreedy,
    VerifySampled,
    Compact,
}

#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Address(u64),
    Count(u32),
    Real(f32),
}

impl Kernel {
    pub const ALL: [Self; 5] = [
        Self::TopK,
        Self::BuildTree,
        Self::VerifyGreedy,
        Self::VerifySampled,
        Self::Compact,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::TopK => "top_k",
            Self::BuildTree => "build_tree",
            Self::VerifyGreedy => "verify_greedy",
            Self::VerifySampled => "verify_sampled",
            Self::Compact => "compact",
        }
    }
}

/// A launch's arguments in order, with the tensors that must outlive it.
struct Call<'a, L> {
    gpu: &'a Gpu<L>,
    arguments: Vec<Argument>,
    held: Vec<Tensor>,
}

impl<L: Launcher> Call<'_, L> {
    fn count(&mut self, count: usize) {
        self.arguments
            .push(Argument::Count(count.try_into().unwrap_or(u32::MAX)));
    }

    fn real(&mut self, value: f32) {
        self.arguments.push(Argument::Real(value));
    }

    fn tensor(&mut self, tensor: Tensor) -> Result<Tensor> {
        assert!(tensor.is_contiguous());
        self.arguments
            .push(Argument::Address(self.gpu.launcher.address(&tensor)?));
        self.held.push(tensor.clone());
        Ok(tensor)
    }

    fn input<T: candle_core::WithDType>(
        &mut self,
        values: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        self.tensor(Tensor::from_iter(values, &self.gpu.device)?)
            .map(drop)
    }

    /// Signed numbers travel as the `u32` with the same bits.
    fn links(&mut self, links: impl IntoIterator<Item = i32>) -> Result<()> {
        self.input(links.into_iter().map(i32::cast_unsigned))
    }

    fn output(&mut self, dtype: DType, count: usize) -> Result<Tensor> {
        self.tensor(Tensor::zeros(count, dtype, &self.gpu.device)?)
    }

    /// # Safety
    ///
    /// As for `Launcher::launch`.
    unsafe fn launch(self, kernel: Kernel, blocks: usize) -> Result<()> {
        // SAFETY: the caller's promise is passed on. Memory is freed in the stream's own order, so
        // the tensors that are dropped after this last until the kernel is done.
        unsafe {
            self.gpu
                .launcher
                .launch(kernel, blocks as u32, &self.arguments)
        }
    }
}

fn counts(tensor: &Tensor) -> Result<Vec<usize>> {
    Ok(tensor
        .to_vec1::<u32>()?
        .into_iter()
        .map(|n| n as usize)
        .collect())
}

fn links(tensor: &Tensor) -> Result<Vec<i32>> {
    Ok(tensor
        .to_vec1::<u32>()?
        .into_iter()
        .map(u32::cast_signed)
        .collect())
}

impl<L: Launcher> Gpu<L> {
    fn call(&self) -> Call<'_, L> {
        Call {
            gpu: self,
            arguments: Vec::new(),
            held: Vec::new(),
        }
    }

    pub(super) fn launch_top_k(&self, logits: &Tensor, count: usize) -> Result<Vec<Vec<Ranked>>> {
        let (rows, vocab) = logits.dims2()?;
        let count = count.min(vocab);
        let mut call = self.call();
        call.tensor(logits.to_dtype(DType::F32)?)?;
        call.count(vocab);
        call.count(count);
        let indices = call.output(DType::U32, rows * count)?;
        let best = call.output(DType::F32, rows * count)?;
        let probabilities = call.output(DType::F32, rows * count)?;
        // SAFETY: a block reads one row of logits, and writes `count <= vocab` entries of each output.
        unsafe { call.launch(Kernel::TopK, rows)? };

        let entries = counts(&indices)?
            .into_iter()
            .zip(best.to_vec1()?)
            .zip(probabilities.to_vec1()?);
        let entries: Vec<Ranked> = entries
            .map(|((index, logit), probability)| Ranked {
                index,
                logit,
                probability,
            })
            .collect();
        Ok(entries.chunks(count).map(<[Ranked]>::to_vec).collect())
    }

    pub(super) fn launch_build(&self, requests: &[Candidates], shape: TreeShape) -> Result<Trees> {
        let draft_tokens = shape.draft_tokens;
        let candidates = requests[0].tokens.len();
        let is_whole = |r: &Candidates| {
            [r.tokens.len(), r.scores.len(), r.parents.len() * shape.topk] == [candidates; 3]
        };
        assert!(requests.iter().all(is_whole) && (2..=candidates + 1).contains(&draft_tokens));

        let nodes = requests.len() * draft_tokens;
        let mut call = self.call();
        call.input(requests.iter().flat_map(|request| &request.tokens).copied())?;
        call.input(requests.iter().flat_map(|request| &request.scores).copied())?;
        call.links(
            requests
                .iter()
                .flat_map(|request| &request.parents)
                .copied(),
        )?;
        call.input(requests.iter().map(|request| request.root))?;
        call.input(requests.iter().map(|request| request.cached as u32))?;
        call.count(candidates);
        call.count(shape.topk);
        call.count(draft_tokens);
        let mut table = || call.output(DType::U32, nodes);
        let [tokens, positions, retrieve_index] = [table()?, table()?, table()?];
        let [parent, next_token, next_sibling, _scratch] = [table()?, table()?, table()?, table()?];
        // SAFETY: every request was just seen to have `candidates` of each input, which is enough to
        // fill its `draft_tokens` nodes.
        unsafe { call.launch(Kernel::BuildTree, requests.len())? };

        Ok(Trees {
            draft_tokens,
            tokens: tokens.to_vec1()?,
            positions: counts(&positions)?,
            retrieve_index: counts(&retrieve_index)?,
            parent: links(&parent)?,
            next_token: links(&next_token)?,
            next_sibling: links(&next_sibling)?,
        })
    }

    pub(super) fn launch_verify(
        &self,
        trees: &Trees,
        logits: &Tensor,
        steps: usize,
        sampling: Option<(Sampler, &Coins)>,
    ) -> Result<Verified> {
        let (nodes, vocab) = logits.dims2()?;
        let requests = nodes / trees.draft_tokens;
        assert_eq!(nodes, trees.tokens.len());

        let mut call = self.call();
        call.tensor(logits.to_dtype(DType::F32)?)?;
        call.count(vocab);
        call.input(trees.tokens.iter().copied())?;
        call.input(trees.retrieve_index.iter().map(|place| *place as u32))?;
        call.links(trees.next_token.iter().copied())?;
        call.links(trees.next_sibling.iter().copied())?;
        call.count(trees.draft_tokens);
        call.count(steps);
        let predicts = call.output(DType::U32, nodes)?;
        let accept_index = call.output(DType::U32, requests * (steps + 1))?;
        let accept_token_num = call.output(DType::U32, requests)?;
        if let Some((sampler, coins)) = sampling {
            assert_eq!([coins.accept.len(), coins.bonus.len()], [nodes, requests]);
            call.real(sampler.temperature);
            call.count(sampler.top_k.unwrap_or(vocab));
            call.real(sampler.top_p);
            call.input(coins.accept.iter().copied())?;
            call.input(coins.bonus.iter().copied())?;
            call.output(DType::I64, requests * vocab)?;
        }
        let kernel = sampling.map_or(Kernel::VerifyGreedy, |_| Kernel::VerifySampled);
        // SAFETY: there is a row of logits and a coin for each node, a tree's links stay inside it,
        // and a path has at most `steps + 1` nodes.
        unsafe { call.launch(kernel, requests)? };

        Ok(Verified {
            predicts: links(&predicts)?,
            accept_index: links(&accept_index)?,
            accept_token_num: counts(&accept_token_num)?,
        })
    }

    pub(super) fn launch_compact(&self, batch: &[Compaction]) -> Result<()> {
        let buffers = batch[0].buffers.len();
        let columns = batch[0].buffers[0].dim(1)?;
        let longest = batch
            .iter()
            .map(|request| request.path.len())
            .max()
            .unwrap_or(0);
        let mut addresses = Vec::new();
        let mut paths = Vec::new();
        for request in batch {
            let rows = request.cached + request.path.last().map_or(0, |node| node + 1);
            assert!(request.buffers.len() == buffers && request.path.is_sorted_by(|a, b| a < b));
            for buffer in &request.buffers {
                assert!(
                    buffer.is_contiguous() && buffer.dim(0)? >= rows && buffer.dim(1)? == columns
                );
                addresses.push(self.launcher.address(buffer)?.cast_signed());
            }
            let nodes = request.path.iter().map(|node| *node as i32);
            paths.extend(nodes.chain(std::iter::repeat(NONE)).take(longest));
        }

        let mut call = self.call();
        call.input(addresses)?;
        call.count(buffers);
        call.count(columns);
        call.input(batch.iter().map(|request| request.cached as u32))?;
        call.links(paths)?;
        call.count(longest);
        // SAFETY: each buffer was just seen to have the rows that its path names, and no other
        // sequence shares it.
        unsafe { call.launch(Kernel::Compact, batch.len() * buffers) }
    }
}
