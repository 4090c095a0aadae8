"""Holds SARIF and CycloneDX output to their publishers' schemas, which packages carry.

Usage: validate_exports.py DRAFTLOCK SARIF_SCHEMA
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jsonschema
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

ROOT = Path(__file__).resolve().parent.parent
ACCEPTED_MODE = """
[[mode]]
batch_size = 4

[[allow]]
code = "record::mode-not-run"
reason = "seen on staging"
"""


def main() -> None:
    program, schema_file = (Path(argument).resolve() for argument in sys.argv[1:])
    schema = json.loads(schema_file.read_text())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("pairs", "fixtures"):
            shutil.copytree(ROOT / part, folder / part)

        def run(arguments: str, exit_code: int = 0) -> str:
            command = [str(program), *arguments.split()]
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, check=False
            )
            assert done.returncode == exit_code, done.stdout + done.stderr
            return done.stdout

        def check_sarif(arguments: str, exit_code: int) -> None:
            log = json.loads(run(f"{arguments} --format sarif", exit_code))
            jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())
            assert log["runs"][0]["results"], arguments

        def check_bill(pair: str) -> None:
            bill = run(f"export {pair} --as cyclonedx")
            fault = JsonStrictValidator(SchemaVersion.V1_6).validate_str(bill)
            assert fault is None, fault

        check_sarif("verify", 0)
        check_bill("smollm2-eagle3")
        check_bill("smollm2-standalone")
        run("upgrade smollm2-eagle3 --static --engine vllm")
        check_bill("smollm2-eagle3")
        run("upgrade smollm2-eagle3 --disable --reason slower")
        check_bill("smollm2-eagle3")

        # An accepted finding, a failure, a pair that cannot be read, and one with no file.
        with (folder / "pairs/smollm2-standalone/pair.toml").open("a") as file:
            file.write(ACCEPTED_MODE)
        (folder / "pairs/smollm2-eagle3/records/0002.json").unlink()
        (folder / "pairs/smollm2-eagle/pair.toml").write_text("[target")
        check_sarif("verify", 2)
        head = "fixtures/smollm2-135m-eagle3"
        check_sarif(f"check --offline --target {head} --draft {head}", 1)
    print("SARIF and CycloneDX output is valid")


if __name__ == "__main__":
    main()
