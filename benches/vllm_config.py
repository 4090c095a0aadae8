"""Hands a `vllm serve` line to vLLM's own parser and config classes, and loads no weights."""

import contextlib
import io
import os
import shlex
from dataclasses import dataclass
from typing import Any

# vLLM reads these as it is imported.
os.environ.update(
    HF_HUB_OFFLINE="1",
    VLLM_NO_USAGE_STATS="1",
    VLLM_TARGET_DEVICE="cpu",
    VLLM_LOGGING_LEVEL="CRITICAL",
    TRANSFORMERS_VERBOSITY="critical",
    OMP_NUM_THREADS="1",
)

import vllm
from vllm.config import ParallelConfig
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.common.cli_args import make_arg_parser
from vllm.model_executor.models import registry
from vllm.model_executor.models.interfaces import supports_eagle3
from vllm.transformers_utils.config import maybe_override_with_speculators
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.worker.gpu.spec_decode.eagle import eagle3_utils

RELEASE: str = vllm.__version__
PARSER = make_arg_parser(FlexibleArgumentParser())
# Otherwise each model class is inspected in a new process, which imports torch again.
registry._run_in_subprocess = lambda inspect: inspect()


@dataclass
class Settings:
    method: str
    tokens: int
    taps: list[int]
    dtype: str
    context_length: int
    revisions: list[str | None]


@dataclass
class Refusal:
    reason: str


def configure(line: str) -> Settings | Refusal:
    complaints = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaints):
            return settings(speculative_config(shlex.split(line)[2:]))
    except SystemExit:
        return Refusal(complaints.getvalue().splitlines()[-1])
    except Exception as error:  # noqa: BLE001 - whatever it raises stops the server
        return Refusal(" ".join(f"{type(error).__name__}: {error}".split()))


def speculative_config(words: list[str]) -> Any:
    """The first steps of `create_engine_config`, whose later ones need a device."""
    parsed = PARSER.parse_args(words)
    parsed.model = parsed.model_tag or parsed.model
    arguments = AsyncEngineArgs.from_cli_args(parsed)
    arguments.trust_remote_code = False
    arguments.skip_tokenizer_init = True
    arguments.model, _, arguments.speculative_config = maybe_override_with_speculators(
        model=arguments.model,
        tokenizer=None,
        trust_remote_code=False,
        revision=arguments.revision,
        vllm_speculative_config=arguments.speculative_config,
    )
    parallel = ParallelConfig(tensor_parallel_size=arguments.tensor_parallel_size)
    return arguments.create_speculative_config(
        arguments.create_model_config(), parallel
    )


def taps(config: Any) -> list[int]:
    if not config.uses_aux_hidden_states:
        return []
    target = config.target_model_config
    model_class, _ = target.registry.resolve_model_cls(target.architectures, target)
    if not supports_eagle3(model_class):
        raise RuntimeError(f"{model_class.__name__} has no EAGLE3 interface")
    layers = target.get_total_num_hidden_layers()
    named = eagle3_utils.get_eagle3_aux_layers_from_config(config)
    # Only a loaded model can be asked for the default, so that is as its source has it.
    asked = named or (2, layers // 2, layers - 3)
    return sorted({tap for tap in asked if tap <= layers})


def settings(config: Any) -> Settings:
    target, draft = config.target_model_config, config.draft_model_config
    limits = [target.max_model_len, config.speculator_config.max_model_len]
    return Settings(
        method=config.method,
        tokens=config.num_speculative_tokens,
        taps=taps(config),
        dtype=str(draft.dtype).removeprefix("torch."),
        context_length=min(limit for limit in limits if limit is not None),
        revisions=[revision(target), revision(draft)],
    )


def revision(model: Any) -> str | None:
    return None if model.revision is None else str(model.revision)
