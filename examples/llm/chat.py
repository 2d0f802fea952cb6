"""Runs a chat template, with all that `transformers` gives one."""

import json
from datetime import datetime
from typing import Any, NoReturn

import jinja2.ext
import jinja2.parser
import jinja2.sandbox

from refusals import ModelError


class Generation(jinja2.ext.Extension):
    """{% generation %} marks the answers for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        parser.stream.skip()
        return jinja2.nodes.Scope(parser.parse_statements(("name:endgeneration",), True))


def raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def strftime_now(format: str) -> str:
    return datetime.now().strftime(format)


def tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter sorts keys, and escapes for HTML."""
    layout = {"indent": indent, "separators": separators, "sort_keys": sort_keys}
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


def render(template: str | None, variables: dict[str, Any], prompt: str) -> str:
    if not template:
        raise ModelError("This model has no chat template, or no default one. Use --raw.")
    # The template comes with the model, so it gets no access to Python.
    jinja = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
    )
    jinja.filters["tojson"] = tojson
    jinja.globals.update(raise_exception=raise_exception, strftime_now=strftime_now)
    chat = {"messages": [{"role": "user", "content": prompt}], "add_generation_prompt": True}
    try:
        return jinja.from_string(template).render(variables | chat, tools=None, documents=None)
    except Exception as error:  # A template's expressions can raise anything.
        raise ModelError(f"The model's chat template fails ({error}). Use --raw.") from error
