"""The base of every section. A field's description becomes its comment in study.toml."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

Locations = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
