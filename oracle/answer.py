"""What an engine is asked, and what it answers."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

# For each prompt, its output so far after each step of the engine.
Growth = list[list[list[int]]]


@dataclass
class Launch:
    """Words that are added to the sound command line of a pair, and the server's variables."""

    pair: str
    name: str
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    # Whether `arguments` are the whole command line.
    whole: bool = False


@dataclass
class Served:
    output_ids: list[list[int]]
    # Verify steps and accepted draft tokens, by the engine's own counters.
    steps: int
    accepted: int
    # The `digest` of the draft as the engine holds it, with what it borrows from the target.
    weights: str
    # Under the keys of `effective` in draftlock's report.
    effective: dict[str, Any]


def digest(tensors: Iterable[torch.Tensor]) -> str:
    """The same for the same values, whatever their names, order and floating-point type."""

    def of_one(tensor: torch.Tensor) -> bytes:
        if tensor.is_floating_point():
            # Through both 16-bit types, so that a cast to either changes nothing.
            tensor = tensor.to(torch.float16).to(torch.bfloat16)
        return hashlib.sha256(tensor.detach().double().contiguous().numpy().tobytes()).digest()

    return hashlib.sha256(b"".join(sorted(set(map(of_one, tensors))))).hexdigest()[:16]
