"""The prompt that transformers renders for a request, after an engine has prepared it.

Each engine is imported only when it is asked for, since they do not share an environment.
"""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from runs import Json
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import chat_template_utils

# From a template to a function that renders a request, or raises.
Judge = Callable[[str], Callable[[Json], str]]

# draftlock gives templates this date, so that a run can be repeated.
DATE = datetime(2025, 1, 1)
chat_template_utils.datetime = SimpleNamespace(now=lambda: DATE)


def without_an_engine(model: Path) -> Judge:
    """Text stays text. vLLM orders a tool's keys, and says whether a template takes parts."""
    from vllm.entrypoints.openai.chat_completion import protocol
    from vllm.renderers import hf

    tokenizer = AutoTokenizer.from_pretrained(model)

    def prepared(message: Json, template: str) -> Json:
        message = {key: value for key, value in message.items() if value is not None}
        content = message.setdefault("content", "")
        takes_parts = hf._detect_content_format(template, default="string") == "openai"
        if isinstance(content, list) and (message["role"] == "tool" or not takes_parts):
            message["content"] = "\n".join(part["text"] for part in content)
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        if not hf._detect_developer_role_support(template):
            message["role"] = message["role"].replace("developer", "system")
        if "reasoning_content" in message:
            message["reasoning"] = message["reasoning_content"]
        return message

    def render(template: str, request: Json) -> str:
        messages = [prepared(message, template) for message in request.pop("messages")]
        options = {"add_generation_prompt": True, "tokenize": False}
        options |= request.pop("chat_template_kwargs", {})
        if "reasoning_effort" in request:
            options["enable_thinking"] = True
        request.pop("tool_choice", None)
        if "tools" in request:
            tools = map(
                protocol.ChatCompletionToolsParam.model_validate, request["tools"]
            )
            request["tools"] = [tool.model_dump() for tool in tools]
        return str(
            tokenizer.apply_chat_template(
                messages, chat_template=template, **options | request
            )
        )

    return lambda template: lambda request: render(template, request)


def vllm(model: Path) -> Judge:
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.renderers import hf
    from vllm.renderers.chat_utils import parse_chat_messages

    tokenizer = AutoTokenizer.from_pretrained(model)
    config = SimpleNamespace(
        multimodal_config=None,
        enable_prompt_embeds=False,
        allowed_local_media_path="",
        allowed_media_domains=None,
    )

    def render(template: str, body: Json) -> str:
        request = ChatCompletionRequest(**body)
        tools = request.tools and [tool.model_dump() for tool in request.tools]
        parameters = request.build_chat_params(template, "auto")
        parameters = parameters.with_defaults({"tools": tools, "tokenize": False})
        form = hf._detect_content_format(template, default="string")
        messages, _, _ = parse_chat_messages(request.messages, config, form)
        options = parameters.get_apply_chat_template_kwargs()
        return str(hf.safe_apply_chat_template(config, tokenizer, messages, **options))

    return lambda template: lambda request: render(template, request)


def sglang(model: Path) -> Judge:
    from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest
    from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
    from sglang.srt.parser.template_manager import TemplateManager
    from sglang.srt.runtime_context import get_context

    get_context().override_server_args().__enter__()
    tokenizer = AutoTokenizer.from_pretrained(model)
    manager = SimpleNamespace(
        tokenizer=tokenizer,
        processor=None,
        mm_processor=None,
        server_args=None,
        served_model_name="model",
        config_value=lambda _: None,
        model_config=SimpleNamespace(
            hf_config=AutoConfig.from_pretrained(model),
            is_multimodal=False,
            get_default_sampling_params=dict,
        ),
    )

    def render(server: Any, body: Json) -> str:
        request = ChatCompletionRequest(**body)
        server._prepare_reasoning_effort(request)
        ids = server._process_messages(request, False).prompt_ids
        return str(tokenizer.decode(ids))

    def started(template: str) -> Callable[[Json], str]:
        tokenizer.chat_template = template
        templates = TemplateManager()
        templates.load_chat_template(manager, None, "model")
        server = OpenAIServingChat(manager, templates)
        return lambda request: render(server, request)

    return started


JUDGES: dict[str, Callable[[Path], Judge]] = {
    "none": without_an_engine,
    "vllm": vllm,
    "sglang": sglang,
}
