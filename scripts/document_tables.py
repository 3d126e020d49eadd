"""Write docs/tables.md from the contracts in schemas/."""

from collections.abc import Iterator
from pathlib import Path

from crowdspark.contracts.tables import Contract, contract

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "tables.md"
OPENING = """\
# Tables

Every column of every table, as `schemas/` declares it. `scripts/document_tables.py` writes this
page. The types `item`, `annotator` and `label` are those of the labels that were read. A column in
*italics* is there only where it applies, and `?` after a type allows null.
"""


def page() -> str:
    """The whole page."""
    lines = [OPENING]
    for folder in ("outputs", "inputs"):
        lines += [f"## {folder.capitalize()}", ""]
        for path in sorted((ROOT / "schemas" / folder).glob("*.toml"), key=lambda path: path.stem):
            lines += _section(contract(f"{folder}/{path.stem}"))
    return "\n".join(lines)


def _section(table: Contract) -> Iterator[str]:
    yield from (f"### {table.name}", "", table.description, "")
    yield from ("| column | type | meaning |", "|---|---|---|")
    for column in table.columns:
        name = f"`{column.name}`" if column.required else f"*`{column.name}`*"
        meaning = column.description.replace("|", "\\|")
        yield f"| {name} | `{column.type}`{'?' * column.nullable} | {meaning} |"
    yield ""


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
