"""What Qwen3.5's linear attention calls in `sgl_kernel`, for prompts and chains of drafts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import conv1d, normalize, silu, softplus


def convolve(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return silu(conv1d(inputs, weight[:, None], bias, groups=len(weight)))


def causal_conv1d_fn_cpu(x: Tensor, weight: Tensor, bias: Tensor | None, **named: Any) -> Tensor:
    """`x` is [channels, tokens], and a state holds the last inputs of its request."""
    parts = list(x.split(named["query_start_loc"].diff().tolist(), dim=1))
    for i, slot in enumerate(named["cache_indices"].tolist()):
        state = named["conv_states"][slot]
        inputs = torch.cat([state * named["has_initial_state"][i], parts[i]], dim=1)
        state[:] = inputs[:, -state.shape[1] :]
        parts[i] = convolve(inputs, weight, bias)
    return torch.cat(parts, dim=1)


def causal_conv1d_update_cpu(*args: Any, **named: Any) -> Tensor:
    """`x` is [requests, channels, tokens]. The state after each token is set aside."""
    x, states, weight, bias, _ = args
    if named["retrieve_next_token"] is not None:
        raise NotImplementedError("oracle: no stand-in for a tree on linear attention")
    inputs = torch.cat([states[named["conv_state_indices"]], x], dim=2)
    after_each = inputs[..., 1:].unfold(2, states.shape[2], 1).transpose(1, 2)
    for row, windows in zip(named["intermediate_state_indices"], after_each, strict=True):
        for step, window in enumerate(windows):
            named["intermediate_conv_window"][row, step] = window
    return torch.empty_like(x).copy_(convolve(inputs, weight, bias))


def fused_gdn_gating_cpu(
    log_rate: Tensor, a: Tensor, b: Tensor, bias: Tensor
) -> tuple[Tensor, ...]:
    return (-log_rate.exp() * softplus(a + bias))[None], b.sigmoid()[None]


def delta_rule(named: dict[str, Any], states: Tensor) -> Iterator[tuple[int, int, Tensor, Tensor]]:
    """For each token its request, place, output, and the state: [heads, value width, key width]."""
    v, g, beta = (named[name][0].float() for name in ("v", "g", "beta"))
    q, k = (
        normalize(x, dim=-1).repeat_interleave(v.shape[1] // x.shape[1], dim=1)
        for x in (named["q"][0].float(), named["k"][0].float())
    )
    bounds = named["cu_seqlens"].tolist()
    for i, state in enumerate(states[named["initial_state_indices"]]):
        for t in range(bounds[i], bounds[i + 1]):
            state *= g[t].exp()[:, None, None]
            error = v[t] - torch.einsum("hvk,hk->hv", state, k[t])
            state += torch.einsum("h,hv,hk->hvk", beta[t], error, k[t])
            out = torch.einsum("hvk,hk->hv", state, q[t]) * q.shape[-1] ** -0.5
            yield i, t - bounds[i], out.to(named["v"].dtype), state


def chunk_gated_delta_rule_cpu(**named: Any) -> tuple[Tensor, None, None]:
    outs = []
    for i, _, out, state in delta_rule(named, named["initial_state"]):
        named["initial_state"][named["initial_state_indices"][i]] = state
        outs.append(out)
    return torch.stack(outs)[None], None, None


def fused_sigmoid_gating_delta_rule_update_cpu(**named: Any) -> Tensor:
    g, beta = fused_gdn_gating_cpu(named["A_log"], named["a"], named["b"], named["dt_bias"])
    outs = []
    for i, step, out, state in delta_rule(
        named | {"g": g, "beta": beta}, named["initial_state_source"]
    ):
        named["intermediate_states_buffer"][named["intermediate_state_indices"][i], step] = state
        outs.append(out)
    return torch.stack(outs)[None]


def fused_qkvzba_split_reshape_cat_contiguous_cpu(*args: Any) -> tuple[Tensor, ...]:
    qkvz, ba, _, heads, _, width = args
    qkv, z = qkvz.tensor_split([-heads * width], dim=1)
    return tuple(x.contiguous() for x in (qkv, z.unflatten(1, (heads, width)), *ba.chunk(2, dim=1)))


def fused_sigmoid_mul_cpu(x: Tensor, gate: Tensor) -> None:
    x *= gate.reshape(x.shape).sigmoid()


def keep_accepted_states(
    states: Tensor, drafted: Tensor, slots: Tensor, steps: Tensor, rows: Tensor | None = None
) -> None:
    """For SGLang's two kernels that do this, which refuse a CPU's tensors."""
    for i, (slot, step) in enumerate(zip(slots.tolist(), steps.tolist(), strict=True)):
        if step >= 0:
            states[:, slot] = drafted[:, i if rows is None else rows[i], step]
