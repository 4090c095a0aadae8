//! All the texts go through a layer, and then it is dropped. The next one is read meanwhile.

use std::collections::BTreeSet;

use super::captured::Captured;
use super::progress::{Progress, Stage};
use super::wanted::{Fidelity, Wanted};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::decoder::{self, Pass};
use crate::runtime::layers::{Batch, Embedder, Layer, mean_of_streams};
use crate::runtime::lender::Lender;
use crate::runtime::opened::Opened;
use crate::runtime::reading::{Choices, FINAL, Reading, Text};
use crate::runtime::state::SequenceState;
use crate::runtime::weights::WeightStore;
use crate::runtime::weights::spans::{self, LayerSpans};
use crate::source::Span;
use crate::support::progress::Meter;

pub struct Capture<'o, 'a> {
    target: &'o Opened<'a>,
    progress: Progress,
    stage: Stage,
    layers: Vec<LayerSpans>,
}

impl Opened<'_> {
    /// As `Decoder::read`, with one layer in memory at a time.
    pub fn stream(&self, texts: &[Text], layers: &[usize]) -> Result<Vec<Reading>> {
        let mut needed = Wanted::default();
        needed.add(texts, &[layers, &[FINAL]].concat(), Fidelity::Exact);
        Ok(Capture::new(self, needed, None).run()?.read(texts, layers))
    }
}

impl<'o, 'a> Capture<'o, 'a> {
    /// With `to_save`, which includes what is `needed`, it goes on from what an earlier pass saved.
    pub fn new(target: &'o Opened<'a>, needed: Wanted, to_save: Option<Wanted>) -> Self {
        let runnable = target.runnable;
        let mut progress = Progress::new(target, needed, to_save);
        let layers = runnable.spec.layers.iter();
        Self {
            target,
            stage: progress.restore(target).unwrap_or(Stage::Start),
            progress,
            layers: layers
                .map(|own| LayerSpans::new(&runnable.weights, own))
                .collect(),
        }
    }

    /// Absent if the whole pass was cached.
    pub fn first_layer(&self) -> Option<usize> {
        match self.stage {
            Stage::Start => Some(0),
            Stage::Before(layer, ..) => Some(layer),
            Stage::Finished(_) => None,
        }
    }

    /// The most that it will read of the target.
    pub fn bytes(&self) -> Result<u64> {
        let embedded = match self.stage {
            Stage::Start => {
                let name = &self.target.runnable.spec.embed_tokens.name;
                let tokens = BTreeSet::from_iter(self.tokens()).len();
                self.target
                    .embedding_store()
                    .bytes_to_look_up(name, tokens)?
                    + self.bytes_of_per_layer_inputs(tokens)?
            }
            _ => 0,
        };
        Ok(embedded + self.first_layer().map_or(0, |first| self.bytes_from(first)))
    }

    pub fn run(mut self) -> Result<Captured> {
        let first = self.first_layer().unwrap_or_default();
        let choices = match std::mem::replace(&mut self.stage, Stage::Start) {
            Stage::Finished(choices) => choices,
            stage => {
                let total = self.bytes_from(first);
                let meter = &mut Meter::new("streaming", total, self.target.is_streamed());
                let pass = self.run_layers(first, stage, meter)?;
                self.finish(&pass)?
            }
        };
        Ok(Captured {
            folder: self.progress.close(self.target),
            backend: self.target.weights.backend,
            needed: self.progress.needed,
            first_rows: self.progress.first_rows,
            kept: self.progress.kept,
            choices,
        })
    }

    fn run_layers(&mut self, first: usize, stage: Stage, meter: &mut Meter) -> Result<Pass> {
        let target = self.target;
        let runnable = target.runnable;
        let mut weights = target.weights.clone();
        weights.takes_experts_in_turn = true;
        let depth = self.layers.len();
        let tokens = self.tokens();
        let texts = &self.progress.needed.texts;
        let mut states: Vec<_> = texts.iter().map(|_| SequenceState::new(depth)).collect();
        let each = states.iter_mut().zip(texts);
        let segments = each.map(|(state, text)| state.extend(text.tokens.len()));
        let batch = &mut Batch::new(segments).with_tokens(&tokens);

        let residual = if let Stage::Before(_, residual, carried) = stage {
            batch.carried = carried;
            residual
        } else {
            weights.shards.expect(&self.layers[0].dense, 0);
            let rows = target.embed_tokens()?.rows(weights.backend, &tokens)?;
            let embedded = Embedder::load(&weights, runnable.spec.embedding())?
                .forward(&tokens, rows, batch)?;
            self.progress.keep(0, || Ok(embedded.clone()))?;
            embedded
        };

        let head = self.head_spans();
        let (layers, progress) = (&self.layers, &mut self.progress);
        let in_turn = (first..depth).map(|index| {
            read_ahead(&weights, &layers[index..], &head);
            Layer::load(&weights, index, &runnable.spec.layers[index])
        });
        let watch = |count: usize, residual: &Buffer, batch: &mut Batch| {
            let next = first + count;
            if count > 0 {
                batch.forget(next - 1);
                progress.keep(next, || mean_of_streams(residual, runnable.model.hidden))?;
                progress.save_before(target, next, residual, &batch.carried)?;
                meter.advance(
                    layers[next - 1].bytes(),
                    &format!("layer {next} of {depth}"),
                );
            }
            Ok(())
        };
        let residual = decoder::run_layers(in_turn, residual, batch, watch)?;
        let norm = decoder::load_final_norm(&weights, runnable)?;
        Pass::new(&norm, residual, &batch.carried, Vec::new())
    }

    fn finish(&mut self, pass: &Pass) -> Result<Vec<Choices>> {
        self.progress.keep(FINAL, || pass.hidden_states())?;
        let lm_head = self.target.lm_head()?;
        let mut choices = Vec::new();
        let mut first = 0;
        for text in &self.progress.needed.texts {
            let states = pass.states.narrow_rows(first, text.tokens.len())?;
            choices.push(Choices::new(&lm_head, text, &states)?);
            first += text.tokens.len();
        }
        self.progress.save_finished(self.target, &choices);
        Ok(choices)
    }

    fn tokens(&self) -> Vec<u32> {
        let texts = self.progress.needed.texts.iter();
        texts.flat_map(|text| &text.tokens).copied().collect()
    }

    fn bytes_of_per_layer_inputs(&self, tokens: usize) -> Result<u64> {
        let Opened {
            runnable, weights, ..
        } = self.target;
        let Some(own) = &runnable.spec.embedding().per_layer else {
            return Ok(0);
        };
        let whole = [own.projection.weight(), own.norm.tensor()];
        let whole = whole.map(|tensor| runnable.weights[&tensor.name].bytes());
        Ok(weights.bytes_to_look_up(&own.table.name, tokens)? + whole.iter().sum::<u64>())
    }

    /// Of the layers from this one on, and the output head.
    fn bytes_from(&self, first: usize) -> u64 {
        let layers: u64 = self.layers[first..].iter().map(LayerSpans::bytes).sum();
        layers + Span::total(&self.head_spans())
    }

    /// With those of the final norm.
    fn head_spans(&self) -> Vec<Span> {
        let runnable = self.target.runnable;
        let norm = runnable.spec.final_norm_tensors();
        let norm = norm
            .iter()
            .filter_map(|own| runnable.weights.get(&own.name));
        let all = norm.chain([runnable.head_storage()]);
        all.flat_map(spans::whole).collect()
    }
}

/// Announces the first of `layers`, and what follows it. Experts are read before the rows are routed
/// only if nearly all of the last mixture's were chosen.
fn read_ahead(weights: &WeightStore, layers: &[LayerSpans], head: &[Span]) {
    let needs_all = weights.chose_nearly_all();
    let mut spans = Vec::new();
    for layer in layers.iter().take(2) {
        spans.extend(&layer.dense);
        spans.extend(layer.experts.iter().filter(|_| needs_all));
    }
    // The head may be larger than the read-ahead, and would then hold up the experts.
    if layers.len() == 1 && (needs_all || layers[0].experts.is_empty()) {
        spans.extend(head);
    }
    let further = layers.get(1).map_or(0, |next| Span::total(&next.dense));
    weights.shards.expect(&spans, further);
}
