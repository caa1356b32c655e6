"""MkDocs hooks: add the API reference, and the files outside docs/ that the manual links to."""

import re
from pathlib import Path

from api_pages import Reference
from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parents[2]
OUTSIDE = re.compile(r"\]\(\.\./([^)#]+)")
REFERENCE = Reference()


def on_config(config):
    (section,) = [entry["API reference"] for entry in config.nav if "API reference" in entry]
    section += [{module.__name__: f"api/{module.__name__}.md"} for module in REFERENCE.modules]


def on_files(files, config):
    pages = files.documentation_pages()
    for path in {path for page in pages for path in OUTSIDE.findall(page.content_string)}:
        copy = {"abs_src_path": str(ROOT / path), "inclusion": InclusionLevel.NOT_IN_NAV}
        files.append(File.generated(config, path, **copy))
    for module in REFERENCE.modules:
        path = f"api/{module.__name__}.md"
        files.append(File.generated(config, path, content=REFERENCE.page(module)))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "api.md":
        return f"{markdown}\n{REFERENCE.contents('api')}\n"
    return OUTSIDE.sub(r"](\1", markdown)
