"""The templates in templates/. Every value is escaped, so a user's text stays text in HTML and XML."""

import jinja2

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("traplake.publish"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
