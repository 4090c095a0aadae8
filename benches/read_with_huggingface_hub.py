"""Reads what `draftlock check` reads, in the usual way with huggingface_hub, and checks nothing.

Usage: read_with_huggingface_hub.py REPO...
"""

import json
import struct
import sys
from pathlib import Path

from huggingface_hub import HfApi, get_session, hf_hub_url


def read_range(url: str, first: int, stop: int) -> bytes:
    headers = {"Range": f"bytes={first}-{stop - 1}"}
    reply = get_session().get(url, headers=headers, follow_redirects=True)
    reply.raise_for_status()
    return bytes(reply.content)


def read(repo: str) -> None:
    api = HfApi()
    commit = api.model_info(repo, files_metadata=True).sha
    small_files = ["*.json", "*.jinja", "README.md"]
    folder = api.snapshot_download(repo, revision=commit, allow_patterns=small_files)
    for path in Path(str(folder)).glob("*.json"):
        json.loads(path.read_bytes())
    metadata = api.get_safetensors_metadata(repo, revision=commit)
    for name, file in metadata.files_metadata.items():
        tables = [file.tensors[key] for key in ("d2t", "t2d") if key in file.tensors]
        if tables:
            url = hf_hub_url(repo, name, revision=commit)
            start = 8 + struct.unpack("<Q", read_range(url, 0, 8))[0]
            for first, stop in (table.data_offsets for table in tables):
                read_range(url, start + first, start + stop)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        read(argument)
