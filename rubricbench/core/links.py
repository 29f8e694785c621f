"""The figures that a Markdown report points to."""

import html
import posixpath
import re
from collections.abc import Collection
from urllib.parse import unquote

from markdown_it import MarkdownIt

FIGURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".gif", ".webp", ".bmp", ".tif", ".tiff")
HTML_IMAGE = re.compile(r"""<img\b[^<>]{0,1000}?\bsrc\s*=\s*["']?([^"'<>]{1,1000}?)(?:["']|\s?/?>)""", re.IGNORECASE)


def is_figure(path: str) -> bool:
    return path.lower().endswith(FIGURE_SUFFIXES)


def figure_links(report: str) -> list[str]:
    """In order of appearance. Links inside code do not count."""
    links: list[str] = []
    for block in MarkdownIt().parse(report):
        for token in block.children or [block]:
            if token.type in ("html_block", "html_inline"):
                links += map(html.unescape, HTML_IMAGE.findall(token.content))
            elif token.type in ("image", "link_open"):
                links.append(str(token.attrs.get("src") or token.attrs.get("href")))
    return [link for link in links if is_figure(_path_of(link))]


def resolve(link: str, files: Collection[str]) -> str | None:
    """Which of the workspace's files a link means. No file system is asked, so no link can leave it."""
    path = _path_of(link)
    candidates = [posixpath.normpath(posixpath.join(base, path)) for base in ("report", "")]
    if path.startswith("/"):  # the workspace was elsewhere while the agent ran
        candidates = [path.split("/", depth)[-1] for depth in range(1, path.count("/"))]
    return next((candidate for candidate in candidates if candidate in files), None)


def _path_of(link: str) -> str:
    return unquote(re.split(r"[?#]", link, maxsplit=1)[0])
