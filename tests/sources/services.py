"""ENA, BOLD, Zenodo and plain file hosts on one loopback server, with faults on demand."""

import base64
import contextlib
import csv
import hashlib
import http.server
import json
import threading
import time
import urllib.parse
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from traplake.sources.services import client

WEB_PAGE = b"<!DOCTYPE html>\n<html><body>Down for maintenance</body></html>"


@dataclass
class Request:
    path: str
    """The real host, then the path."""
    query: dict
    headers: dict
    time: float = field(default_factory=time.monotonic)


@dataclass
class Services:
    """Serves a folder as `simulate.massid45` writes it, and `files` by host and path."""

    folder: Path
    files: dict = field(default_factory=dict)
    redirects: dict = field(default_factory=dict)
    faults: dict = field(default_factory=dict)
    """For a part of a path, what goes wrong with each of the next replies."""
    requests: list = field(default_factory=list)

    def asked(self, part):
        return [request for request in self.requests if part in request.path]

    def reply(self, path, query):
        host, _, rest = path.partition("/")
        name = rest.rsplit("/", 1)[-1]
        if path in self.files:
            return self.files[path]
        if path == "www.ebi.ac.uk/ena/portal/api/filereport":
            return self._file_report(query)
        if host == "portal.boldsystems.org":
            return self._portal(rest.removeprefix("api/"), query)
        if path == "caos.boldsystems.org/api/images":
            ids, photos = (
                query["processids"].split(","),
                json.loads((self.folder / "bold/images.json").read_text()),
            )
            return 414 if len(ids) > 1000 else [photo for photo in photos if photo["processid"] in ids]
        if host == "zenodo.org":
            return self._zenodo(*rest.removeprefix("api/records/").split("/"))
        folders = {"ftp.sra.ebi.ac.uk": "ena", "caos.boldsystems.org": "bold/objects"}
        file = self.folder / folders.get(host, "github") / name
        return file.read_bytes() if file.is_file() else 404

    def _file_report(self, query):
        with (self.folder / "ena/filereport.tsv").open() as file:
            runs = [run for run in csv.DictReader(file, delimiter="\t") if query["accession"] in run.values()]
        fields = query["fields"].split(",")
        rows = [fields, *([run.get(name, "") for name in fields] for run in runs)]
        return "".join("\t".join(row) + "\n" for row in rows).encode()

    def _zenodo(self, record, *rest):
        if rest:
            return (self.folder / "zenodo" / rest[1]).read_bytes()
        files = [
            {
                "key": f.name,
                "size": f.stat().st_size,
                "checksum": f"md5:{hashlib.md5(f.read_bytes()).hexdigest()}",
            }
            for f in sorted((self.folder / "zenodo").iterdir())
        ]
        return {"id": int(record), "metadata": {"license": {"id": "cc-by-4.0"}}, "files": files}

    def _portal(self, call, query):
        records = [json.loads(line) for line in (self.folder / "bold/records.jsonl").read_text().splitlines()]
        if call == "query/preprocessor":
            name = query["query"].split(":", 2)[-1]
            known = sorted(
                {term for record in records for term in _terms(record) if term.endswith(f":{name}")}
            )
            matched = [query["query"]] if query["query"] in known else known or [f"ids:processid:{name}"]
            terms = [{"submitted": query["query"], "matched": ";".join(matched)}]
            return (400, {"failed_terms": terms}) if len(matched) > 1 else {"successful_terms": terms}
        if call == "query":
            text = f"{query['query']};{query.get('extent', 'limited')}"
            return {"query_id": base64.urlsafe_b64encode(text.encode()).decode()}
        *terms, extent = base64.urlsafe_b64decode(call.split("/")[1]).decode().split(";")
        for scope in {term.split(":")[0] for term in terms}:
            records = [r for r in records if any(t.startswith(scope) and t in _terms(r) for t in terms)]
        if call.endswith("/download"):
            return "".join(json.dumps(record) + "\n" for record in records).encode()
        return {"data": records[:1], "recordsTotal": len(records if extent == "full" else records[:1000])}


def _terms(record):
    terms = [f"tax:{rank}:{record[rank]}" for rank in ("phylum", "class", "order", "family", "genus")]
    terms += [f"recordsetcode:code:{code}" for code in record["bold_recordset_code_arr"] or []]
    return [*terms, f"geo:country/ocean:{record['country/ocean']}"]


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        services, url = self.server.services, urllib.parse.urlsplit(self.path)
        request = Request(
            urllib.parse.unquote(url.path[1:]), dict(urllib.parse.parse_qsl(url.query)), self.headers
        )
        services.requests.append(request)
        fault = next(
            (due.pop(0) for part, due in services.faults.items() if part in request.path and due), None
        )
        if request.path in services.redirects:
            return self._send(302, b"", {"Location": services.redirects[request.path]})
        if isinstance(fault, int):
            return self._send(fault, b"No.", {"Retry-After": "0"})
        if fault == "wait":
            return self._send(429, b"Slow down.", {"Retry-After": "1"})
        if fault == "web page":
            return self._send(200, WEB_PAGE)
        reply = services.reply(request.path, request.query)
        status, body = (
            reply if isinstance(reply, tuple) else (reply, b"") if isinstance(reply, int) else (200, reply)
        )
        body, headers = body if isinstance(body, bytes) else json.dumps(body).encode(), {}
        if fault == "garbled":
            body = body[::-1]
        if (asked := self.headers["Range"]) and fault != "no ranges":
            start = 0 if fault == "wrong range" else int(asked.removeprefix("bytes=").removesuffix("-"))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        if fault == "short":
            body = body[: body.rfind(b"\n", 0, len(body) // 2) + 1 or len(body) // 2]
        return self._send(status, body, headers, cut=fault == "cut")

    def _send(self, status, body, headers=None, cut=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection = cut

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(folder, cache):
    """Point traplake at these services and this cache, and take the waiting out of its retries."""
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.services = Services(folder)
        server.handle_error = lambda *arguments: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        patch.setenv("TRAPLAKE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("TRAPLAKE_CACHE", str(cache))
        patch.delenv("DYNTAXA_KEY", raising=False)
        patch.setattr(client, "FIRST_WAIT_S", 0.001)
        patch.setattr(client, "REQUESTS_PER_SECOND", {})
        try:
            yield server.services
        finally:
            server.shutdown()
