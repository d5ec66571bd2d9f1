"""Gemini: boxes for a text prompt, from Google's API. Each tile is paid for once."""

import hashlib
import json
import os
import re
import time
from pathlib import Path
from typing import Any

import cv2
import httpx
import numpy as np
import tenacity
from google import genai
from google.genai import errors, types

from traplake.errors import UsageError
from traplake.lake.files import write_bytes
from traplake.lake.store import key_of
from traplake.models.box_model import Boxes
from traplake.settings.benchmark import GeminiSettings
from traplake.vision.detections import Pixels

KEY_VARIABLE = "GEMINI_API_KEY"
_ATTEMPTS = 6
_LONGEST_WAIT_S = 300
_TIMEOUT_MS = 120_000
_INSTRUCTION = (
    "Answer with a JSON array of at most {} objects and nothing else. Each object has `box_2d`, "
    "which is [ymin, xmin, ymax, xmax] on a scale of 0 to 1000, and `label`."
)


class Gemini:
    def __init__(self, settings: GeminiSettings, cache: Path) -> None:
        if not (key := os.environ.get(KEY_VARIABLE, "").strip()):
            raise UsageError(f"gemini needs a key from Google AI Studio in the variable {KEY_VARIABLE}.")
        # Left to itself, the client takes httpx2 where that is installed, whose errors are other classes.
        options = types.HttpOptions(timeout=_TIMEOUT_MS, httpx_client=httpx.Client())
        self._client = genai.Client(api_key=key, vertexai=False, http_options=options)
        self._key, self._settings, self._cache = key, settings, cache
        self._instruction = _INSTRUCTION.format(settings.max_boxes)
        self._next_request = 0.0

    def __call__(self, tile: Pixels) -> Boxes:
        asked = self._settings.model, self._settings.prompt, self._settings.temperature, self._instruction
        stored = self._cache / f"{key_of(asked, tile.shape, hashlib.sha256(tile.tobytes()).hexdigest())}.txt"
        if not stored.exists():
            write_bytes(stored, self._reply(tile).encode(errors="replace"))
        return read_reply(stored.read_text("utf-8"), *tile.shape[1::-1])

    def _reply(self, tile: Pixels) -> str:
        try:
            return self._ask(tile)
        except errors.APIError as error:
            reason = f"{error.code}: {error.message}"
        except (httpx.TransportError, ValueError) as error:
            reason = str(error)
        # Raised out here, unchained: Dagster stores an error's context, and a service may quote the key.
        raise UsageError(
            f"Gemini did not answer ({reason.replace(self._key, '…')[:300]}). Check {KEY_VARIABLE} and "
            "[benchmark.gemini], then run again; the replies so far are kept."
        )

    def _ask(self, tile: Pixels) -> str:
        picture = types.Part.from_bytes(
            data=cv2.imencode(".png", tile[..., ::-1])[1].tobytes(), mime_type="image/png"
        )
        config = types.GenerateContentConfig(
            system_instruction=self._instruction,
            temperature=self._settings.temperature,
            response_mime_type="application/json",
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing),
            wait=lambda state: (
                _asked_wait(state.outcome and state.outcome.exception()) or 2**state.attempt_number
            ),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            before=lambda _: self._keep_pace(),
            sleep=time.sleep,
            reraise=True,
        )
        contents = [self._settings.prompt, picture]
        generate = self._client.models.generate_content
        return retrying(generate, model=self._settings.model, contents=contents, config=config).text or ""

    def _keep_pace(self) -> None:
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + 60 / self._settings.requests_per_minute


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, errors.APIError):
        return error.code in (408, 429, 500, 502, 503, 504) and _asked_wait(error) <= _LONGEST_WAIT_S
    return isinstance(error, httpx.TransportError)


def _asked_wait(error: Any) -> float:
    """Seconds, from the body's google.rpc.RetryInfo or from Retry-After. The client itself heeds neither."""
    if not isinstance(error, errors.APIError):
        return 0.0
    waits = re.findall(r'"retryDelay": "(\d+(?:\.\d+)?)s"', json.dumps(error.details))
    waits += re.findall(r"^\d+$", error.response.headers.get("retry-after", ""))
    return max(map(float, waits), default=0.0)


def read_reply(text: str, width: int, height: int) -> Boxes:
    """The boxes of a reply, which may be fenced as Markdown. Entries that can be read are kept."""
    try:
        entries = json.loads(text[text.index("[") : text.rindex("]") + 1])
    except (ValueError, RecursionError):
        return Boxes(np.empty((0, 4)), malformed=True)
    boxes = [entry["box_2d"] for entry in entries if isinstance(entry, dict) and _is_box(entry.get("box_2d"))]
    corners = np.array(boxes, float).reshape(-1, 4)[:, [1, 0, 3, 2]] / 1000 * [width, height, width, height]
    return Boxes(corners, malformed=len(boxes) < len(entries))


def _is_box(value: Any) -> bool:
    four = isinstance(value, list) and len(value) == 4
    return four and all(isinstance(edge, int | float) and 0 <= edge <= 1000 for edge in value)
