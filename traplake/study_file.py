"""Writing a new study.toml, with every setting explained."""

import os
from pathlib import Path
from typing import Any

import tomlkit

from traplake.errors import UsageError
from traplake.lake.files import is_url, write_bytes
from traplake.layout import FORMAT_VERSION, STUDY_FILE
from traplake.settings.section import Section
from traplake.study import ORIGIN_FILE, Study, parse_settings


def create_study(directory: Path, values: dict[str, Any]) -> Study:
    """Make a study from settings nested as in study.toml, with paths as seen from `directory`."""
    directory = directory.resolve()
    path = directory / STUDY_FILE
    if path.exists():
        raise UsageError(f"{path} exists already. Edit it, or choose another folder.")
    settings = parse_settings({"format_version": FORMAT_VERSION, **values}, str(path))
    write_bytes(directory / ORIGIN_FILE, str(directory).encode())
    write_bytes(path, render(settings).encode())
    return Study(directory, settings)


def seen_from(directory: Path, location: str) -> str:
    """A location given on the command line, as study.toml holds it."""
    if is_url(location):
        return location
    given = Path(location).absolute()
    path, folder = given.parent.resolve() / given.name, directory.resolve()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def render(section: Section, name: str = "") -> str:
    summary = (type(section).__doc__ or "").strip().splitlines()[:1]
    lines = [*([f"[{name}]"] if name else []), *(f"# {line}" for line in summary), ""]
    values = section.model_dump(mode="json", exclude_none=True)
    below = []
    for key, field in type(section).model_fields.items():
        if isinstance(value := getattr(section, key), Section):
            below.append(render(value, f"{name}.{key}" if name else key))
            continue
        if field.description:
            lines.append(f"# {field.description}")
        is_set = key in section.model_fields_set and key in values
        lines += [f"{'' if is_set else '# '}{key} = {_toml(values.get(key, ''))}", ""]
    return "\n".join(lines + below)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{tomlkit.key(key).as_string()} = {_toml(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return tomlkit.item(value).as_string()
