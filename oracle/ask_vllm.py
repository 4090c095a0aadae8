"""Asks the real vLLM what it makes of a command line."""

from __future__ import annotations

import gc
import importlib
import json
import os
import re
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import vllm
from transformers import AutoConfig, Qwen2Config
from vllm.config import LoggingConfig
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.common.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.logger import configure_logging_if_needed
from vllm.model_executor.models.interfaces import get_eagle_decoder
from vllm.usage.usage_lib import UsageContext
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.engine.llm_engine import LLMEngine

from answer import Growth, Served, digest

# What this machine needs, and no pair depends on.
ON_A_CPU = ["--enforce-eager", "--kv-cache-memory-bytes=67108864"]
# What vLLM imports only once it serves.
LATE_IMPORTS = [
    "v1.worker.cpu_worker",
    "v1.attention.backends.cpu_attn",
    "compilation.backends",
    "renderers.hf",
    "distributed.elastic_ep.elastic_execute",
    "model_executor.layers.quantization.online.base",
    "model_executor.layers.quantization.auto_awq",
    "model_executor.layers.quantization.auto_gptq",
    "model_executor.models.llama_eagle",
    "model_executor.models.llama_eagle3",
    "model_executor.models.mimo_mtp",
    "model_executor.models.qwen3_dflash",
    "model_executor.models.qwen3_dspark",
    "model_executor.models.qwen3_5_mtp",
    "model_executor.models.transformers",
    "v1.worker.gpu.spec_decode.eagle.speculator",
]
NEVER_LOADED = 3.0
ROPE = re.compile("cos_sin|inv_freq")


class MiMoConfig(Qwen2Config):
    """Stands in for the class that MiMo's repository ships as code."""

    model_type = "mimo"
    num_nextn_predict_layers: int = 0


def release() -> str:
    return vllm.__version__


def preload() -> None:
    for module in LATE_IMPORTS:
        importlib.import_module(f"vllm.{module}")
    AutoConfig.register(MiMoConfig.model_type, MiMoConfig)
    parser()
    configure_logging_if_needed(LoggingConfig())
    # A child is short-lived, and each collection would copy the memory that it shares.
    gc.disable()
    gc.collect = lambda generation=2: 0


@cache
def parser() -> ArgumentParser:
    return make_arg_parser(FlexibleArgumentParser())


def ask(arguments: list[str], prompts: list[list[int]], new_tokens: int) -> Served:
    with marked_memory():
        engine = start(arguments)
    runner = engine.model_executor.driver_worker.worker.model_runner
    output_ids = [outputs[-1] for outputs in generate(engine, prompts, new_tokens)]
    counters = {metric.name: metric for metric in engine.get_metrics()}

    def count(name: str) -> int:
        counter = counters.get(f"vllm:spec_decode_{name}")
        return counter.value if counter else 0

    return Served(
        output_ids=output_ids,
        steps=count("num_drafts"),
        accepted=count("num_accepted_tokens"),
        weights=digest(held(runner.get_draft_model())),
        effective=effective(runner),
    )


def outputs_by_step(arguments: list[str], prompts: list[list[int]], new_tokens: int) -> Growth:
    return generate(start(arguments), prompts, new_tokens)


@contextmanager
def marked_memory() -> Iterator[None]:
    """A tensor that is built and never loaded holds the same wrong value in every run."""
    empty = torch.empty

    def marked(*size: Any, **options: Any) -> torch.Tensor:
        tensor = empty(*size, **options)
        tensor.detach().fill_(NEVER_LOADED if tensor.is_floating_point() else 0)
        return tensor

    with patch.object(torch, "empty", marked):
        yield


def start(arguments: list[str]) -> LLMEngine:
    """As `vllm serve` does, but in this process and with no HTTP."""
    parsed = parser().parse_args([*arguments, *ON_A_CPU])
    parsed.model = parsed.model_tag or parsed.model
    name_the_target(Path(parsed.model).parent)
    validate_parsed_serve_args(parsed)
    settings = AsyncEngineArgs.from_cli_args(parsed)
    return LLMEngine.from_engine_args(settings, UsageContext.OPENAI_API_SERVER)


def name_the_target(case: Path) -> None:
    """A speculator that is served by itself names its target as a repository."""
    redirects = case / "redirects.json"
    redirects.write_text(json.dumps({"acme/target": str(case / "target")}))
    os.environ["VLLM_MODEL_REDIRECT_PATH"] = str(redirects)


def generate(engine: LLMEngine, prompts: list[list[int]], new_tokens: int) -> Growth:
    greedy = vllm.SamplingParams(
        temperature=0, max_tokens=new_tokens, ignore_eos=True, detokenize=False
    )
    for number, prompt in enumerate(prompts):
        engine.add_request(str(number), {"prompt_token_ids": prompt}, greedy)
    grown: Growth = [[] for _ in prompts]
    while engine.has_unfinished_requests():
        for out in engine.step():
            grown[int(out.request_id)].append(list(out.outputs[0].token_ids))
    return grown


def held(draft: torch.nn.Module | None) -> Iterator[torch.Tensor]:
    if draft is not None:
        yield from draft.parameters()
        yield from (tensor for name, tensor in draft.named_buffers() if not ROPE.search(name))


def effective(runner: Any) -> dict[str, Any]:
    target, speculation = runner.model_config, runner.speculative_config
    if speculation is None:
        return {}
    tokens = speculation.num_speculative_tokens
    steps = 1 if speculation.speculator_config.parallel_drafting else tokens
    taps = []
    if runner.use_aux_hidden_state_outputs:
        asked = get_eagle_decoder(runner.model).aux_hidden_state_layers
        taps = [tap for tap in asked if 0 <= tap <= target.get_total_num_hidden_layers()]
    dtypes = {"target": target.dtype, "draft": speculation.draft_model_config.dtype}
    return {
        "method": speculation.method,
        "tree": {"steps": steps, "topk": 1, "draft_tokens": tokens + 1},
        "taps": taps,
        "dtype": {side: str(dtype).removeprefix("torch.") for side, dtype in dtypes.items()},
        "context_length": target.max_model_len,
    }
