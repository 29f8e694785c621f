"""An untrusted report as HTML: its own markup stays text, and only figures kept with the run are shown."""

import html
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from rubricbench.core.links import HTML_IMAGE, resolve


def render(report: str, previews: Mapping[str, str]) -> str:
    """`previews` gives the page's key for each figure, by its path in the workspace."""
    return str(_parser().render(report, {"previews": previews}))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt().enable(["table", "strikethrough"])
    for kind, rule in {"image": _image, "link_open": _link, "html_inline": _markup, "html_block": _markup}.items():
        parser.add_render_rule(kind, rule)
    return parser


def _figure(link: str, caption: str, previews: Mapping[str, str]) -> str:
    if path := resolve(link, previews):
        return f'<img data-figure="{html.escape(previews[path])}" alt="{html.escape(caption)}">'
    return f'<span class="absent">Image not shown: {html.escape(caption or link[:200])}</span>'


def _image(_: object, tokens: Sequence[Token], index: int, __: object, env: Mapping[str, Any]) -> str:
    return _figure(str(tokens[index].attrs["src"]), tokens[index].content, env["previews"])


def _link(_: object, tokens: Sequence[Token], index: int, __: object, ___: object) -> str:
    address = str(tokens[index].attrs["href"])
    if not address.startswith(("http://", "https://")):
        return "<a>"
    return f'<a href="{html.escape(address)}" target="_blank" rel="noopener noreferrer">'


def _markup(_: object, tokens: Sequence[Token], index: int, __: object, env: Mapping[str, Any]) -> str:
    markup = tokens[index].content
    if re.fullmatch(r"<(br ?/?|/?su[bp])>", markup):
        return markup
    figures = "".join(_figure(html.unescape(link), "", env["previews"]) for link in HTML_IMAGE.findall(markup))
    return f'<code class="markup">{html.escape(markup)}</code>{figures}'
