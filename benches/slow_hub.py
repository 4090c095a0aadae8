"""A loopback hub and its CDN, which redirect as the real ones do and can be made slow."""

import hashlib
import json
import math
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from large_pair import Chunks, File

Reply = tuple[int, dict[str, str], Chunks]
SMALL_FILES = "/api/resolve-cache/models"


def commit_of(repo: str) -> str:
    return hashlib.sha1(repo.encode()).hexdigest()


def listed(name: str, file: File, keys: tuple[str, str, str]) -> dict[str, object]:
    path, blob, digest = keys
    item = {"type": "file", path: name, blob: file.digest[:40], "size": file.size}
    lfs = {digest: file.digest, "size": file.size, "pointerSize": 135}
    return item | {"lfs": lfs} if file.in_lfs else item


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request: object, client_address: object) -> None:
        """A client may be killed in the middle of a reply."""
        if not isinstance(sys.exc_info()[1], ConnectionError):
            traceback.print_exc()


class Hub:
    def __init__(
        self,
        repos: Mapping[str, Mapping[str, File]],
        delay: float,
        bytes_a_second: float = math.inf,
    ) -> None:
        self.repos = repos
        self.delay = delay
        self.bytes_a_second = bytes_a_second
        self.line = threading.Lock()
        self.line_is_free_at = 0.0
        # The path of each request, and the bytes of its reply's body.
        self.log: list[tuple[str, int]] = []
        self.endpoint = self.listen(is_cdn=False)
        self.cdn = self.listen(is_cdn=True)

    def wait_for_the_line(self, size: int) -> None:
        """All the connections share it, and time in which it is idle is lost."""
        with self.line:
            now = time.perf_counter()
            turn = max(now, self.line_is_free_at)
            self.line_is_free_at = turn + size / self.bytes_a_second
        time.sleep(turn - now)

    def bytes_sent(self) -> int:
        return sum(size for _, size in self.log)

    def listen(self, is_cdn: bool) -> str:
        hub = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                time.sleep(hub.delay)
                status, headers, body = hub.reply(
                    self.path, self.headers["Range"], is_cdn
                )
                self.send_response(status)
                headers["Content-Length"] = str(sum(map(len, body)))
                for header in headers.items():
                    self.send_header(*header)
                body = [] if self.command == "HEAD" else body
                hub.log.append((self.path, sum(map(len, body))))
                self.end_headers()
                for chunk in body:
                    hub.wait_for_the_line(len(chunk))
                    self.wfile.write(chunk)

            do_HEAD = do_GET

            def log_message(self, format: str, *args: object) -> None:
                pass

        server = Server(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    def reply(self, address: str, asked_range: str | None, is_cdn: bool) -> Reply:
        url = urlsplit(address)
        route = url.path.removeprefix("/api/models").removeprefix(SMALL_FILES)
        parts = route.split("/")[1:]
        repo, rest = "/".join(parts[:2]), parts[2:]
        if repo not in self.repos:
            return 404, {"X-Error-Code": "RepoNotFound"}, []
        if url.path.startswith("/api/models"):
            return 200, {}, [json.dumps(self.api(repo, rest, url.query)).encode()]

        headers = {"X-Repo-Commit": commit_of(repo)}
        file = self.repos[repo].get("/".join(rest[2:]))
        if file is None:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, []
        headers["ETag"] = f'"{file.digest}"'
        if file.in_lfs and not is_cdn:
            headers["X-Linked-Etag"] = headers["ETag"]
            headers["X-Linked-Size"] = str(file.size)
            return 302, headers | {"Location": f"{self.cdn}{route}?signature=0"}, []
        if not is_cdn and not url.path.startswith(SMALL_FILES):
            return 307, headers | {"Location": SMALL_FILES + route}, []
        if asked_range is None:
            is_whole = len(file.start) == file.size
            return (200, headers, [file.start]) if is_whole else (403, {}, [])
        first, last = map(int, asked_range.removeprefix("bytes=").split("-"))
        last = min(last, file.size - 1)
        headers["Content-Range"] = f"bytes {first}-{last}/{file.size}"
        return 206, headers, file.read(first, last + 1)

    def api(self, repo: str, route: list[str], query: str) -> object:
        files = self.repos[repo].items()
        if route[:1] == ["tree"]:
            return [listed(*file, ("path", "oid", "oid")) for file in files]
        siblings = [listed(*f, ("rfilename", "blobId", "sha256")) for f in files]
        if "blobs=true" not in query.lower():
            siblings = [{"rfilename": name} for name, _ in files]
        return {"id": repo, "sha": commit_of(repo), "siblings": siblings}
