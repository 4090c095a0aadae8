"""Gated DeltaNet, a token at a time and in float32, on vLLM's caches for it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv1d, normalize, silu, softplus


def mix(layer: Any, batch: Any, qkv: Tensor, b: Tensor, a: Tensor, out: Tensor, *_: int) -> None:
    """A request that verifies has a slot for the state after each token; any other has one."""
    rows = torch.arange(batch.num_actual_tokens)
    is_mixed = batch.num_spec_decodes and batch.num_prefills + batch.num_decodes
    for request in range(batch.num_spec_decodes):
        start, stop = batch.spec_query_start_loc[request : request + 2]
        own = (batch.spec_token_indx if is_mixed else rows)[start:stop]
        slots = batch.spec_state_indices_tensor[request].tolist()
        last = int(batch.num_accepted_tokens[request]) - 1
        mixed = convolve(layer, qkv[own], slots[0], last, verifies=True)
        out[own] = recur(layer, mixed, b[own], a[own], slots[last], slots).to(out.dtype)
    for request in range(batch.num_prefills + batch.num_decodes):
        start, stop = batch.non_spec_query_start_loc[request : request + 2]
        own = (batch.non_spec_token_indx if is_mixed else rows)[start:stop]
        slot = int(batch.non_spec_state_indices_tensor[request])
        if batch.has_initial_state is not None and not batch.has_initial_state[request]:
            for cache in layer.kv_cache:
                cache[slot] = 0
        mixed = convolve(layer, qkv[own], slot, 0, verifies=False)
        out[own] = recur(layer, mixed, b[own], a[own], slot, [slot] * len(own)).to(out.dtype)


def convolve(layer: Any, qkv: Tensor, slot: int, offset: int, verifies: bool) -> Tensor:
    """A slot is [tokens, channels]. After verifying, it holds every input that may be accepted."""
    weight, history = layer.conv1d.weight, layer.kv_cache[0][slot]
    reach = weight.shape[-1] - 1
    inputs = torch.cat([history[offset : offset + reach], qkv])
    kept = inputs[1:] if verifies else inputs[-reach:]
    history[: len(kept)] = kept
    return silu(conv1d(inputs.T.float(), weight.float(), groups=len(weight))).T


def recur(layer: Any, qkv: Tensor, b: Tensor, a: Tensor, source: int, slots: list[int]) -> Tensor:
    """A state is [heads, value width, key width]."""
    states, group = layer.kv_cache[1], layer.num_v_heads // layer.num_k_heads
    q, k, v = qkv.split([layer.key_dim, layer.key_dim, layer.value_dim], dim=-1)
    q, k = (
        normalize(t.unflatten(1, (layer.num_k_heads, -1)), dim=-1).repeat_interleave(group, 1)
        for t in (q, k)
    )
    v = v.unflatten(1, (layer.num_v_heads, -1))
    decay = (-layer.A_log.float().exp() * softplus(a.float() + layer.dt_bias)).exp()
    state, outputs = states[source].float(), []
    for token in range(len(qkv)):
        state = state * decay[token, :, None, None]
        error = v[token, ..., None] - state @ k[token, ..., None]
        state = state + b[token, :, None, None].float().sigmoid() * error * k[token, :, None]
        outputs.append((state @ q[token, ..., None]).squeeze(-1) * layer.head_k_dim**-0.5)
        states[slots[token]] = state
    return torch.stack(outputs)
