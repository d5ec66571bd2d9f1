"""The one HTTP client: it names itself, keeps to each service's rate, and tries again."""

import contextlib
import email.utils
import importlib.metadata
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from types import TracebackType
from typing import Any, Self

import httpx
import tenacity

from traplake import limits
from traplake.errors import DataError

MIRROR_VARIABLE = "TRAPLAKE_MIRROR"
ATTEMPTS = 6
FIRST_WAIT_S = 1.0
LONGEST_WAIT_S = 3600
# ENA allows 50 a second and Zenodo 60 a minute. BOLD states no limit.
REQUESTS_PER_SECOND = {
    "www.ebi.ac.uk": 40,
    "ftp.sra.ebi.ac.uk": 40,
    "zenodo.org": 0.9,
    "portal.boldsystems.org": 2,
    "caos.boldsystems.org": 20,
}
_PASSING = (408, 425, 429, 500, 502, 503, 504)

# httpx logs each address whole, and a query may hold a key.
logging.getLogger("httpx").setLevel(logging.WARNING)


class BadReply(Exception):
    """A reply that another attempt may mend."""


class Refused(DataError):
    """The service said no, and would say so again."""

    def __init__(self, url: str, status: int, body: bytes) -> None:
        remedy = (
            "It may be restricted, or need another key."
            if status in (401, 403)
            else "Check the accession or address."
        )
        super().__init__(f"{public(url)} answered with status {status}. {remedy}")
        self.status, self.body = status, body


def public(url: str) -> str:
    """An address without the parts that may hold a key."""
    return str(httpx.URL(url).copy_with(userinfo=b"", query=None, fragment=None))


def refuse_web_page(start: bytes) -> None:
    if start.removeprefix(b"\xef\xbb\xbf").lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
        raise BadReply("it sent a web page instead of the data")


class Client:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        """Set it to end every thread's work at its next block or pause."""
        self._lock = threading.Lock()
        self._next_turn: dict[str, float] = {}
        self._mirror = os.environ.get(MIRROR_VARIABLE, "").rstrip("/")
        self._http = httpx.Client(
            headers={"User-Agent": f"traplake/{importlib.metadata.version('traplake')}"},
            # BOLD works for minutes on a large query before its first byte.
            timeout=httpx.Timeout(600, connect=20),
            follow_redirects=True,
            event_hooks={"request": [self._route]},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._http.close()

    def retrying[T](self, url: str, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it raises no BadReply, waiting longer each time."""
        retry = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(BadReply),
            stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_when_event_set(self.stopped),
            wait=tenacity.wait_exponential(FIRST_WAIT_S),
            sleep=tenacity.sleep_using_event(self.stopped),
            reraise=True,
        )
        try:
            return retry(attempt)
        except BadReply as error:
            raise DataError(
                f"{public(url)} failed {ATTEMPTS} times: {error}. Nothing unverified was kept. "
                "Try again later; finished files are not fetched twice."
            ) from None

    @contextlib.contextmanager
    def stream(
        self, url: str, headers: Mapping[str, str] | None = None, key: Mapping[str, str] | None = None
    ) -> Iterator[httpx.Response]:
        """One attempt at a successful reply. The headers in `key` go to this host alone."""
        host = httpx.URL(url).host
        self._wait_for_turn(host)
        try:
            with self._http.stream(
                "GET", url, headers=headers, extensions={"key": (host, key or {})}
            ) as reply:
                if reply.status_code in _PASSING:
                    self._hold(host, _asked_wait(reply))
                    raise BadReply(f"it answered with status {reply.status_code}")
                if not reply.is_success:
                    raise Refused(url, reply.status_code, next(reply.iter_bytes(2**16), b""))
                yield reply
        except httpx.RequestError as error:
            raise BadReply(f"the connection failed or was cut ({type(error).__name__})") from None

    def get[T](self, url: str, parse: Callable[[bytes], T], **query: Any) -> T:
        """A small reply, parsed. A reply that `parse` cannot take is asked for again."""
        address = str(httpx.URL(url, params=query)) if query else url

        def attempt() -> T:
            content = bytearray()
            with self.stream(address) as reply:
                for block in reply.iter_bytes():
                    content += block
                    if len(content) > limits.SHEET_BYTES:
                        raise DataError(f"{public(url)} sent over the limit of {limits.SHEET_BYTES:,} bytes.")
            refuse_web_page(bytes(content[:1024]))
            try:
                return parse(bytes(content))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise BadReply(
                    f"its reply is in no known form, and begins {bytes(content[:200])!r}"
                ) from None

        return self.retrying(url, attempt)

    def get_json[T](self, url: str, parse: Callable[[Any], T], **query: Any) -> T:
        return self.get(url, lambda content: parse(json.loads(content)), **query)

    def _route(self, request: httpx.Request) -> None:
        """Runs for redirects too, which inherit their first request's headers."""
        host, key = request.extensions["key"]
        for name, value in key.items():
            request.headers.pop(name, None)
            if request.url.host == host:
                request.headers[name] = value
        if self._mirror and request.url.host != httpx.URL(self._mirror).host:
            request.url = httpx.URL(f"{self._mirror}/{request.url.host}{request.url.raw_path.decode()}")
            request.headers["Host"] = request.url.netloc.decode()

    def _wait_for_turn(self, host: str) -> None:
        with self._lock:
            turn = max(time.monotonic(), self._next_turn.get(host, 0))
            self._next_turn[host] = turn + 1 / REQUESTS_PER_SECOND.get(host, float("inf"))
        self.stopped.wait(turn - time.monotonic())

    def _hold(self, host: str, seconds: float) -> None:
        """Keep all threads away from a host."""
        with self._lock:
            until = time.monotonic() + min(seconds, LONGEST_WAIT_S)
            self._next_turn[host] = max(until, self._next_turn[host])


def _asked_wait(reply: httpx.Response) -> float:
    """Seconds, from Retry-After in either of its forms, or from the time when Zenodo's limit is reset."""
    after, reset = reply.headers.get("Retry-After", ""), reply.headers.get("X-RateLimit-Reset", "")
    if after.isdecimal():
        return float(after)
    if date := email.utils.parsedate_tz(after):
        return email.utils.mktime_tz(date) - time.time()
    return float(reset) - time.time() if reset.isdecimal() and reply.status_code == 429 else 0
