"""How a handle shows itself in a notebook."""

from __future__ import annotations

from html import escape

from ebro import _native
from ebro._results import Metadata, Protocol, schema_in
from ebro._shapes import type_name

_MOST_COLUMNS = 40
_LONGEST_TEXT = 200


def _row(*cells: object, tag: str = "td") -> str:
    texts = (it[:_LONGEST_TEXT] + "…" * (len(it) > _LONGEST_TEXT) for it in map(str, cells))
    return "<tr>" + "".join(f"<{tag}>{escape(it)}</{tag}>" for it in texts) + "</tr>"


def summary(location: str, description: _native.Description) -> str:
    """It reads no rows, and no list of files."""
    metadata, schema = Metadata(*description.metadata()), schema_in(description)
    facts = {
        "Delta table": location,
        "Name": metadata.name,
        "Description": metadata.description,
        "Version": str(description.version),
        "Partitioned by": ", ".join(metadata.partition_columns),
        "Clustered by": ", ".join(metadata.clustering_columns),
        "Features": ", ".join(Protocol(*description.protocol()).writer_features),
    }
    rows = [_row(name, value) for name, value in facts.items() if value]
    rows.append(_row("Column", "Type", tag="th"))
    for field in list(schema)[:_MOST_COLUMNS]:
        rows.append(_row(field.name, type_name(field.type) + " NOT NULL" * (not field.nullable)))
    if len(schema) > _MOST_COLUMNS:
        rows.append(_row(f"and {len(schema) - _MOST_COLUMNS} more", ""))
    # Jupyter would otherwise typeset what is between dollar signs.
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'
