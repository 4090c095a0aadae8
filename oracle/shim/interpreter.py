"""Halves the time that a kernel takes in Triton's interpreter."""

from dataclasses import replace
from functools import cache
from types import ModuleType


def hasten_interpreter(interpreter: ModuleType) -> None:
    """Nothing is compiled here, so Triton's language can stay as its interpreter needs it."""
    builder = interpreter.interpreter_builder
    builder.options = replace(builder.options, sanitize_overflow=False)
    interpreter._LangPatchScope.restore = lambda _: None
    vars(interpreter).update(_patch_lang=cache(interpreter._patch_lang))
