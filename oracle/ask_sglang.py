"""Has the real SGLang serve one case, with its scheduler in this process.

The processes that tokenize and answer HTTP have no part in drafting, and are left out.
"""

from __future__ import annotations

import gc
import importlib
import os
import pkgutil
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import sglang
import torch
from sglang.srt import arg_groups
from sglang.srt import runtime_context as context
from sglang.srt.entrypoints import engine
from sglang.srt.managers.io_struct import TokenizedGenerateReqInput
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.sampling.sampling_params import SamplingParams
from sglang.srt.server_args import PortArgs, prepare_server_args
from transformers import AutoConfig, Qwen2Config

from answer import Growth, Served, digest

# A case's own flags come later, and the last of a repeated flag counts.
DEFAULTS = "--max-total-tokens 1024 --max-mamba-cache-size 16 --random-seed 0 --log-level warning"
PLATFORM = "--device cpu --host 127.0.0.1 --sleep-on-idle"
# What SGLang imports only once it knows the models and the method.
LATE_IMPORTS = [
    "layers.attention.intel_amx_backend",
    "models.registry",
    "speculative.dflash_worker_v2",
    "speculative.dspark_components.dspark_worker_v2",
    "speculative.eagle_worker_v2",
    "speculative.standalone_worker_v2",
]


class MiMoConfig(Qwen2Config):
    """Stands in for the class that MiMo's repository ships, and `--trust-remote-code` runs."""

    model_type = "mimo"


def release() -> str:
    return str(sglang.__version__)


def preload() -> None:
    AutoConfig.register(MiMoConfig.model_type, MiMoConfig)
    for name in LATE_IMPORTS:
        importlib.import_module(f"sglang.srt.{name}")
    for hook in pkgutil.iter_modules(arg_groups.__path__):
        importlib.import_module(f"{arg_groups.__name__}.{hook.name}")
    gc.collect()
    gc.freeze()


@contextmanager
def serving(arguments: list[str]) -> Iterator[Scheduler]:
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = folder  # for its sockets
        os.environ["SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE"] = f"file://{folder}/ranks"
        yield start([*DEFAULTS.split(), *arguments, *PLATFORM.split()])


def outputs_by_step(arguments: list[str], prompts: list[list[int]], new_tokens: int) -> Growth:
    grown: Growth = [[] for _ in prompts]
    process = Scheduler.process_batch_result

    def watched(scheduler: Scheduler, batch: Any, *rest: Any) -> None:
        process(scheduler, batch, *rest)
        for own in batch.reqs:
            grown[int(own.rid)].append(list(own.output_ids))

    with mock.patch.object(Scheduler, "process_batch_result", watched), serving(arguments) as own:
        generate(own, prompts, new_tokens)
    return grown


def ask(arguments: list[str], prompts: list[list[int]], new_tokens: int) -> Served:
    with serving(arguments) as scheduler:
        weights, settings = digest(draft_tensors(scheduler)), effective(scheduler)
        requests = generate(scheduler, prompts, new_tokens)
    return Served(
        output_ids=[list(request.output_ids[:new_tokens]) for request in requests],
        steps=sum(request.spec_verify_ct for request in requests),
        accepted=sum(request.spec_num_correct_drafts for request in requests),
        weights=weights,
        effective=settings,
    )


def start(arguments: list[str]) -> Scheduler:
    """The steps of `Engine._launch_subprocesses` and `run_scheduler_process`."""
    settings = prepare_server_args(arguments)
    settings.resolve_once()
    engine._set_envs_and_config(settings)
    settings.check_server_args()
    engine.resolve_auto_parsers(settings)
    ranks = context.SpawnRanks(world_rank=0, dp_rank=None, gpu_id=0)
    context.publish(settings, role="scheduler", ranks=ranks)
    parallel = context.get_parallel()
    if parallel.tp_size * parallel.pp_size * parallel.num_dp_ranks > 1:
        raise NotImplementedError("oracle: only one rank is started")
    empty = torch.empty
    # So that a weight which is never loaded shows, and is the same each time.
    with mock.patch("torch.empty", lambda *shape, **named: empty(*shape, **named).fill_(1)):
        return Scheduler(settings, PortArgs.init_new(settings))


def generate(scheduler: Scheduler, prompts: list[list[int]], new_tokens: int) -> list[Any]:
    """Runs the scheduler's own loop on one batch, until it has nothing to do."""
    scheduler.process_input_requests([request(i, p, new_tokens) for i, p in enumerate(prompts)])
    requests = list(scheduler.waiting_queue)

    def stop() -> None:
        scheduler.gracefully_exit = True

    with mock.patch.object(scheduler.idle_sleeper, "maybe_sleep", stop):
        scheduler.run_event_loop()
    if sum(len(request.output_ids) >= new_tokens for request in requests) < len(prompts):
        raise RuntimeError("SGLang did not complete every request")
    return requests


def request(index: int, prompt: list[int], new_tokens: int) -> TokenizedGenerateReqInput:
    sampling = SamplingParams(temperature=0, max_new_tokens=new_tokens, ignore_eos=True)
    sampling.normalize(None)
    return TokenizedGenerateReqInput(
        rid=str(index),
        input_text=None,
        input_ids=array("q", prompt),
        input_embeds=None,
        mm_inputs=None,
        token_type_ids=None,
        sampling_params=sampling,
        return_logprob=False,
        logprob_start_len=-1,
        top_logprobs_num=0,
        token_ids_logprob=None,
        stream=False,
    )


def runners(scheduler: Scheduler) -> tuple[Any, Any]:
    """The target's and the draft's."""
    if scheduler.draft_worker is None:
        raise RuntimeError("SGLang serves without a draft")
    return scheduler.tp_worker.model_runner, scheduler.draft_worker.draft_worker.draft_runner


def draft_tensors(scheduler: Scheduler) -> list[torch.Tensor]:
    _, draft = runners(scheduler)
    held = [*draft.model.named_parameters(remove_duplicate=False), *draft.model.named_buffers()]
    tensors = [tensor for name, tensor in held if "rotary_emb" not in name]
    token_map = getattr(scheduler.draft_worker.draft_worker, "hot_token_id", None)
    return tensors if token_map is None else [*tensors, token_map]


def effective(scheduler: Scheduler) -> dict[str, Any]:
    target, draft = runners(scheduler)
    speculation = context.get_spec()
    asked = getattr(target.model.model, "layers_to_capture", [])
    return {
        "method": speculation.speculative_algorithm,
        "tree": {
            "steps": speculation.speculative_num_steps,
            "topk": speculation.speculative_eagle_topk,
            "draft_tokens": speculation.speculative_num_draft_tokens,
        },
        "taps": [i for i in range(target.model_config.num_hidden_layers) if i in asked],
        "dtype": {"target": dtype_of(target), "draft": dtype_of(draft)},
        "context_length": target.model_config.context_len,
    }


def dtype_of(runner: Any) -> str:
    return str(runner.model_config.dtype).removeprefix("torch.")
