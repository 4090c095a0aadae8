"""Requests in the shapes that servers log, for chat_templates.py."""

import json

from runs import Json

QUESTION: Json = {"role": "user", "content": "Is it warm in Zürich <today>?"}
FOLLOW_UP: Json = {"role": "user", "content": " And 東京?\n"}
SYSTEM: Json = {"role": "system", "content": "Be brief."}
WEATHER: Json = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": 'Gives a city\'s "forecast" & more.',
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"type": "string", "description": "Its name"},
                "days": {"type": "integer", "description": "How many", "default": 1},
            },
            "required": ["city"],
        },
    },
}
SEARCH: Json = {
    "function": {
        "strict": True,
        "parameters": {
            "type": "object",
            "additionalProperties": False,
            "properties": {
                "tags": {"type": "array", "items": {"type": "string"}},
                "anything": {"type": "array"},
                "order": {"type": "string", "enum": ["new", "old"], "default": "new"},
                "least": {"type": ["number", "null"], "minimum": 1e-7, "default": None},
                "near": {
                    "type": "object",
                    "description": "A place",
                    "properties": {"exact": {"type": "boolean", "default": True}},
                },
            },
        },
        "description": "Finds pages.\nIt is slow.",
        "name": "search",
    },
    "type": "function",
}
CLOCK: Json = {"type": "function", "function": {"name": "clock"}}


def parts(*texts: str) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts]


def call(number: int, name: str, arguments: Json) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def calling(*calls: Json) -> Json:
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def result(number: int, content: str | list[Json]) -> Json:
    return {"role": "tool", "tool_call_id": f"call0000{number}", "content": content}


def answer(content: str | list[Json]) -> Json:
    return {"role": "assistant", "content": content}


FORECAST = call(1, "weather", {"city": "Zürich", "days": 2})
NESTED = call(
    2,
    "search",
    {"tags": ["it's", 'a "b"\n'], "least": 2.5e-9, "near": {"exact": True, "to": None}},
)
LOGGED: Json = {"refusal": None, "tool_calls": None, "annotations": []}

REQUESTS: dict[str, Json] = {
    "plain message": {"messages": [QUESTION]},
    "tool call": {
        "messages": [QUESTION, calling(FORECAST), result(1, '{"degrees": 21}')],
        "tools": [WEATHER],
    },
    "text parts": {"messages": [{"role": "user", "content": parts("One.", "Two.")}]},
    "tool call without tools": {
        "messages": [QUESTION, calling(FORECAST), result(1, "21")]
    },
    "two tool calls": {
        "messages": [
            SYSTEM,
            QUESTION,
            calling(FORECAST, NESTED | {"index": 1})
            | {"reasoning_content": "I must look."},
            result(1, parts("21", "dry")),
            result(2, "None") | {"name": "search"},
            answer("It is."),
            FOLLOW_UP,
        ],
        "tools": [WEATHER, SEARCH],
    },
    "tool without parameters": {
        "messages": [QUESTION, calling(call(1, "clock", {})), result(1, "")],
        "tools": [CLOCK],
    },
    "tool choice": {
        "messages": [QUESTION],
        "tools": [WEATHER, SEARCH],
        "tool_choice": {"type": "function", "function": {"name": "weather"}},
    },
    "several turns": {
        "messages": [
            SYSTEM,
            QUESTION,
            answer("<think>\nHm.\n</think>\n\nYes. ") | LOGGED,
            FOLLOW_UP,
        ]
    },
    "parts in every turn": {
        "messages": [
            {"role": "system", "content": parts("Be brief.", "Be kind.")},
            {"role": "user", "content": parts("One. ")},
            answer(parts("Yes.", "No.")),
            FOLLOW_UP,
        ]
    },
    "developer message": {"messages": [SYSTEM | {"role": "developer"}, QUESTION]},
    "thinking off": {
        "messages": [QUESTION],
        "chat_template_kwargs": {"enable_thinking": False, "thinking": False},
    },
    "reasoning effort": {"messages": [QUESTION], "reasoning_effort": "low"},
    "no generation prompt": {"messages": [QUESTION], "add_generation_prompt": False},
    "continued answer": {
        "messages": [QUESTION, answer("It is ")],
        "add_generation_prompt": False,
        "continue_final_message": True,
    },
    "documents": {
        "messages": [QUESTION],
        "documents": [{"title": "Sun", "text": "It shines."}],
    },
}
