"""Apache Parquet's test files for variants."""

import json

import pyarrow as pa
import pytest

import ebro
from support import add, field, shared, table_of

FILES = shared("parquet-files")
CASES = [
    case
    for case in json.loads((FILES / "shredded_variant/cases.json").read_text())
    if "parquet_file" in case
]
SIZES = [0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, None, None, 8, 8, 8, 16]
STRING = 16


def integers(data, count, width):
    return [
        int.from_bytes(data[i * width : (i + 1) * width], "little") for i in range(count)
    ], data[count * width :]


def split_metadata(data):
    """The names, and whatever follows them."""
    width = (data[0] >> 6) + 1
    (count,), rest = integers(data[1:], 1, width)
    offsets, rest = integers(rest, count + 1, width)
    return [rest[offsets[i] : offsets[i + 1]] for i in range(count)], rest[offsets[-1] :]


def decode(names, value):
    """The same for all encodings of a value. Primitives are their type's number and their bytes."""
    basic, detail, rest = value[0] & 3, value[0] >> 2, value[1:]
    if basic == 1:
        return STRING, rest[:detail]
    if basic == 0:
        (size,), rest = integers(rest, 1, 4) if SIZES[detail] is None else ([SIZES[detail]], rest)
        return detail, rest[:size]
    (count,), rest = integers(rest, 1, 4 if detail & (16 if basic == 2 else 4) else 1)
    ids, rest = integers(rest, count if basic == 2 else 0, (detail >> 2 & 3) + 1)
    offsets, rest = integers(rest, count + 1, (detail & 3) + 1)
    items = [decode(names, rest[offset:]) for offset in offsets[:-1]]
    if basic == 3:
        return items
    keys = [names[i] for i in ids]
    assert keys == sorted(keys)
    return dict(zip(keys, items, strict=True))


def read(path, action):
    table = table_of(
        path, [field("var", "variant")], action, features=["variantType", "variantShredding"]
    )
    rows = table.read_arrow()["var"].to_pylist()
    return [row and decode(split_metadata(row["metadata"])[0], row["value"]) for row in rows]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["parquet_file"])
def test_shredded_values_are_reassembled(path, case):
    path.mkdir()
    (path / "f").write_bytes((FILES / "shredded_variant" / case["parquet_file"]).read_bytes())
    if "error_message" in case:
        with pytest.raises(ebro.CorruptTableError, match="variant is not valid"):
            read(path, add(path, "f"))
        return
    names = case.get("variant_files") or [case["variant_file"]]
    expected = [
        name and decode(*split_metadata((FILES / "shredded_variant" / name).read_bytes()))
        for name in names
    ]
    assert read(path, add(path, "f")) == expected


@pytest.mark.parametrize(
    "sample", sorted(FILES.glob("variant/*.value")), ids=lambda sample: sample.stem
)
def test_encoded_values_come_through_partial_shredding(path, sample):
    metadata, value = sample.with_suffix(".metadata").read_bytes(), sample.read_bytes()
    row = {
        "metadata": metadata,
        "value": value,
        "typed_value": {"absent": {"value": None}} if value[0] & 3 == 2 else None,
    }
    shredding = pa.struct({"absent": pa.struct({"value": pa.binary()})})
    kind = pa.struct({"metadata": pa.binary(), "value": pa.binary(), "typed_value": shredding})
    assert read(path, add(path, "f", pa.table({"var": pa.array([row], kind)}))) == [
        decode(split_metadata(metadata)[0], value)
    ]
