"""Streams a probe of DeepSeek-V3's shape from a loopback hub, at two depths.

It gives the peak memory and disk of each, and its time beside the download alone and the
arithmetic alone. Those two are measured at the first depth and scaled to the second. The arithmetic
alone is the same probe on a folder, which needs that depth's weights on disk for a minute: 17 GB by
default, and 16 GB more with `--draft mtp`.
"""

import argparse
import http.client
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import deepseek_shape
import runs
import streaming
from deepseek_shape import DENSE_LAYERS, LAYERS, VOCAB
from large_pair import File
from runs import Failed, Run
from slow_hub import Hub

REPO = "acme/deepseek-shape"
TRANSCRIPTS, CONNECTIONS, REQUEST_BYTES = 16, 16, 16 << 20


@dataclass
class Streamed:
    layers: int
    run: Run
    disk: streaming.Disk
    bytes_read: int


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder
        self.with_mtp = arguments.draft == "mtp"
        lengths = [arguments.rows // TRANSCRIPTS] * TRANSCRIPTS
        cut = -arguments.answer_tokens
        texts = [(t[:cut], t[cut:]) for t in runs.random_prompts(lengths, VOCAB)]
        streaming.write_transcripts(folder / "texts.jsonl", texts)

    def hub(self, layers: int) -> Hub:
        files = deepseek_shape.target(layers, self.with_mtp)
        return Hub({REPO: files}, self.arguments.delay, self.arguments.bandwidth * 1e6)

    def probe(self, target: str, layers: int) -> Run:
        flags = ["test", "--probe", "--device=cpu", f"--target={target}", *runs.CHAIN]
        flags.append(f"--prompts={self.folder / 'texts.jsonl'}")
        if not self.with_mtp:
            head = self.folder / f"head-{layers}"
            if not head.exists():
                deepseek_shape.write_head(head, layers)
            flags.append(f"--draft={head}")
        # Made-up weights agree on nothing, so the pair fails.
        run = runs.draftlock(self.arguments.program, flags, exits=(1,))
        run.trial()
        return run

    def streamed(self, layers: int) -> Streamed:
        hub, cache = self.hub(layers), self.folder / f"cache-{layers}"
        streaming.use(hub, cache)
        with streaming.watched(cache) as disk:
            run = self.probe(REPO, layers)
        return Streamed(layers, run, disk, hub.bytes_sent())

    def from_a_folder(self, layers: int) -> Run:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            save(deepseek_shape.target(layers, self.with_mtp), Path(folder))
            return self.probe(folder, layers)

    def download_seconds(self, layers: int, size: int) -> float:
        """For as many bytes, which are thrown away."""
        hub = self.hub(layers)
        name, file = max(hub.repos[REPO].items(), key=lambda item: item[1].size)
        own = threading.local()

        def get(start: int) -> None:
            if not hasattr(own, "connection"):
                own.connection = http.client.HTTPConnection(urlsplit(hub.cdn).netloc)
                own.buffer = bytearray(REQUEST_BYTES)
            first = start % (file.size - REQUEST_BYTES)
            asked = {"Range": f"bytes={first}-{first + REQUEST_BYTES - 1}"}
            own.connection.request("GET", f"/{REPO}/resolve/main/{name}", None, asked)
            assert own.connection.getresponse().readinto(own.buffer) == REQUEST_BYTES

        began = time.perf_counter()
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(get, range(0, size, REQUEST_BYTES)))
        return time.perf_counter() - began


def save(files: Mapping[str, File], folder: Path) -> None:
    for name, file in files.items():
        with (folder / name).open("wb") as out:
            out.writelines(file.read(0, file.size))


def show(streamed: Streamed, download: float, arithmetic: float) -> None:
    run, disk = streamed.run, streamed.disk
    print(f"{streamed.layers} layers: {streamed.bytes_read / 1e9:.1f} GB read")
    print(f"  peak memory       {run.peak_bytes / 1e9:7.2f} GB")
    print(f"  peak disk         {disk.in_the_cache / 1e9:7.2f} GB")
    if disk.unnamed:
        print(f"  temporary file    {disk.unnamed / 1e9:7.2f} GB, of the MTP layer")
    print(f"  download alone    {download:7.1f} s")
    print(f"  arithmetic alone  {arithmetic:7.1f} s")
    ratio = run.seconds / max(download, arithmetic)
    print(f"  the probe         {run.seconds:7.1f} s, {ratio:.2f} times the larger")


def measure(bench: Bench) -> None:
    shallow, deep = map(bench.streamed, bench.arguments.layers)
    download = bench.download_seconds(shallow.layers, shallow.bytes_read)
    local = bench.from_a_folder(shallow.layers)
    show(shallow, download, local.seconds)
    show(
        deep,
        download * deep.bytes_read / shallow.bytes_read,
        local.seconds * deep.layers / shallow.layers,
    )
    a_layer = (deep.run.seconds - shallow.run.seconds) / (deep.layers - shallow.layers)
    minutes = (deep.run.seconds + a_layer * (LAYERS - deep.layers)) / 60
    print(f"at {a_layer:.1f} s a layer, all {LAYERS} would take {minutes:.0f} minutes")
    if shallow.run.trial()["probe"] != local.trial()["probe"] | {"streamed": True}:
        raise Failed("the streamed probe's figures differ from the folder's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--program", type=Path, default=runs.PROGRAM)
    dense = f"the two depths; the first {DENSE_LAYERS} layers are dense"
    add("--layers", type=int, nargs=2, default=[4, 6], help=dense)
    add("--rows", type=int, default=256, help="tokens in all the transcripts")
    add("--answer-tokens", type=int, default=4, help="of each transcript")
    add("--bandwidth", type=float, default=400, help="of the hub, in MB/s")
    add("--delay", type=float, default=0.02, help="of each request, in seconds")
    add("--draft", choices=["eagle3", "mtp"], default="eagle3")
    arguments = parser.parse_args()
    if not DENSE_LAYERS < arguments.layers[0] < arguments.layers[1]:
        parser.error(f"--layers must ascend from {DENSE_LAYERS + 1} or more")
    print(f"{arguments.rows} rows, {arguments.bandwidth:.0f} MB/s, {arguments.draft}")
    with tempfile.TemporaryDirectory() as folder:
        try:
            measure(Bench(arguments, Path(folder).resolve()))
        except Failed as failure:
            sys.exit(str(failure))


if __name__ == "__main__":
    main()
