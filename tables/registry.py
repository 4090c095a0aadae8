"""Releases and their wheels, from pip's index."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from table import FINAL

# The same wheel on any machine: that for Linux on x86-64.
PLATFORMS = ["manylinux1", "manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 50))]
WHEELS = [
    "--only-binary=:all:",
    "--ignore-requires-python",
    "--python-version=3.12",
    *(f"--platform={platform}_x86_64" for platform in PLATFORMS),
]


def pip(*arguments: str) -> str:
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments, *WHEELS]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"pip {' '.join(arguments)} failed:\n{done.stderr}")
    return done.stdout


def published(package: str) -> list[str]:
    listed = pip("index", "versions", package).partition("Available versions:")[2]
    releases = list(filter(FINAL.fullmatch, listed.partition("\n")[0].replace(",", " ").split()))
    if not releases:
        sys.exit(f"pip lists no release of {package}")
    return releases


def wheel_of(package: str, release: str, folder: Path) -> Path:
    """Downloaded, unless it is in the folder."""
    pattern = f"{package}-{release}-*.whl"
    if not any(folder.glob(pattern)):
        pip("download", "--no-deps", f"--dest={folder}", f"{package}=={release}")
    return min(folder.glob(pattern))
