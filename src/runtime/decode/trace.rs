//! How far a chain would be accepted from every position of the target's own output.

use candle_core::Tensor;

use super::draft_length::chain;
use super::plain;
use super::predictor::Predictor;
use super::propose::{DraftSequence, Drafter};
use super::request::{Decoding, Request, Stop};
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::decoder::Decoder;
use crate::runtime::draft::Draft;

/// One entry for each output token after which a round could start.
pub struct Trace {
    /// The length of the common prefix of the longest chain and the target's continuation.
    pub reaches: Vec<usize>,
    /// What a length predictor would read there.
    pub inputs: Tensor,
}

struct Tracing {
    output: Vec<u32>,
    /// A row for each output token, from the pass that read it.
    hidden_states: Buffer,
    drafting: DraftSequence,
    positions: usize,
    trace: Trace,
}

/// Decodes the requests greedily, as one batch.
pub fn trace(
    target: &Decoder,
    draft: &Draft,
    longest: usize,
    requests: &[Request],
    stop: &Stop,
) -> Result<Vec<Trace>> {
    // The last rounds need to know the text one chain beyond the limit.
    let greedy = Decoding {
        stop: Stop {
            max_new_tokens: stop.max_new_tokens + longest,
            ..stop.clone()
        },
        sampler: None,
    };
    let drafter = Drafter::new(draft, chain(longest));
    let mut all = Vec::new();
    for (Request { prompt, .. }, plain) in requests
        .iter()
        .zip(plain::decode(target, requests, &greedy)?)
    {
        let output = plain.generation.output_ids;
        let positions = output.len().min(stop.max_new_tokens) - 1;
        let text = [prompt, &output[..=positions]].concat();
        let pass = target.forward(&text, [target.new_state().extend(text.len())], &target.taps)?;
        let hidden_states = pass.hidden_states()?;
        let picked: Vec<usize> = (prompt.len() - 1..).take(positions).collect();
        let states = pass.states.pick(&picked)?;
        all.push(Tracing {
            drafting: drafter.prefill(prompt, &hidden_states, output[0])?,
            hidden_states: hidden_states.narrow_rows(prompt.len(), positions + 1)?,
            trace: Trace {
                reaches: Vec::new(),
                inputs: Predictor::inputs(
                    &target.embeddings.embed_tokens,
                    &output[..positions],
                    &states,
                )?,
            },
            positions,
            output,
        });
    }

    let mut running: Vec<&mut Tracing> = all.iter_mut().collect();
    for at in 0.. {
        running.retain(|tracing| at < tracing.positions);
        if running.is_empty() {
            break;
        }
        let mut batch: Vec<&mut DraftSequence> =
            running.iter_mut().map(|t| &mut t.drafting).collect();
        let roots = drafter.extend(&mut batch)?;
        let (chains, _) = drafter.propose(roots, drafter.shape, &mut batch)?;
        for (tracing, drafted) in running.iter_mut().zip(chains) {
            let both = drafted.tokens.iter().zip(&tracing.output[at + 1..]);
            tracing
                .trace
                .reaches
                .push(both.take_while(|(ours, its)| ours == its).count());
            let hidden_states = tracing.hidden_states.narrow_rows(at, 1)?;
            tracing
                .drafting
                .accept(&[tracing.output[at + 1]], hidden_states);
        }
    }
    Ok(all.into_iter().map(|tracing| tracing.trace).collect())
}
