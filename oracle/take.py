"""Asks a real engine about each case, and writes its answers to fixtures/oracle/.

    oracle/vllm python ENV oracle/take.py vllm [--again] [WORD...]

The engine is imported once, and each case is served in a fork of that process.
"""

import argparse
import contextlib
import dataclasses
import importlib
import json
import os
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from cases import FIXTURES, Case, cases, write

PROMPTS = 2
NEW_TOKENS = 20
SECONDS = 300

Row = dict[str, Any]


def prompts() -> list[list[int]]:
    lines = (FIXTURES / "families/trained/prompts.jsonl").read_text().splitlines()
    return [json.loads(line)["input_ids"] for line in lines[:PROMPTS]]


def serve(engine: ModuleType, case: Case, folder: Path) -> NoReturn:
    """In the child."""
    try:
        os.setpgid(0, 0)
        signal.alarm(SECONDS)
        log = (folder / "log").open("w")
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        os.environ.update(case.env)
        arguments = write(case, folder)
        try:
            answer: Row = {
                "served": dataclasses.asdict(engine.ask(arguments, prompts(), NEW_TOKENS))
            }
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            cause = f"{type(error).__name__}: {error}".replace(f"{folder}/", "")
            answer = {"refused": " ".join(cause.replace(sys.prefix, "ENV").split())[:300]}
        (folder / "answer").write_text(json.dumps(answer))
    except Exception:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def ask(engine: ModuleType, case: Case, show_log: bool) -> Row | None:
    """None where the stand-ins or this machine failed, which says nothing about the pair."""
    with tempfile.TemporaryDirectory(prefix="case") as name:
        folder = Path(name)
        child = os.fork()
        if child == 0:
            serve(engine, case, folder)
        try:
            os.waitpid(child, 0)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
        file = folder / "answer"
        answer = json.loads(file.read_text()) if file.exists() else None
        is_answered = answer is not None and "oracle:" not in answer.get("refused", "")
        if show_log or not is_answered:
            print((folder / "log").read_text()[-6000:])
        return answer if is_answered else None


def summary(answer: Row | None) -> str:
    if answer is None:
        return "NO ANSWER"
    served = answer.get("served")
    return (
        f"{served['accepted']} accepted in {served['steps']} steps" if served else answer["refused"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["vllm", "sglang"])
    parser.add_argument("words", nargs="*", help="only the cases whose names hold one of these")
    parser.add_argument("--again", action="store_true", help="also the cases that have an answer")
    parser.add_argument("--log", action="store_true", help="print the end of the engine's log")
    options = parser.parse_intermixed_args()

    engine = importlib.import_module(f"ask_{options.engine}")
    launches = importlib.import_module(f"launches_{options.engine}")
    wanted = cases(launches.LINES, launches.CHANGES, launches.PACKAGING)
    asked = {case.name: dataclasses.asdict(case) for case in wanted}
    file = FIXTURES / "oracle" / f"{options.engine}-{engine.release()}.jsonl"
    stored = map(json.loads, file.read_text().splitlines() if file.exists() else [])
    rows = {row["case"]["name"]: row for row in stored if row["case"] in asked.values()}

    engine.preload()
    unanswered = 0
    for case in wanted:
        is_named = not options.words or any(word in case.name for word in options.words)
        if not is_named or (case.name in rows and not options.again):
            continue
        began = time.monotonic()
        answer = ask(engine, case, options.log)
        print(f"{case.name}: {summary(answer)} ({time.monotonic() - began:.0f} s)", flush=True)
        if answer is None:
            unanswered += 1
            continue
        rows[case.name] = {"case": asked[case.name], "answer": answer}
        file.write_text("".join(json.dumps(rows[name]) + "\n" for name in sorted(rows)))
    sys.exit(f"{unanswered} cases got no answer" if unanswered else 0)


if __name__ == "__main__":
    main()
