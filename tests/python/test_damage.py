"""A file that is cut short, missing or changed is an error that names it, and never fewer rows."""

import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ebro
from ebro import DeltaTable
from support import files_under, log_file, table_with, tuples

pytestmark = pytest.mark.on_disk


@pytest.fixture
def table(path):
    """It has a checkpoint that nothing stands in for, later commits and a deletion vector."""
    rows = pa.table({"id": range(300), "text": [f"t{it % 40}" for it in range(300)]})
    rows = rows.append_column("p", [[it % 2 for it in range(300)]])
    table = table_with(path, rows, ["p"], enableDeletionVectors=True)
    table.append(rows)
    table.checkpoint()
    for version in (0, 1):
        log_file(path, version).unlink()
    table.delete("id = 7")
    table.append(rows)
    table.append(rows)
    return table


def needed_files(path):
    return [it for it in files_under(path) if it.suffix in (".parquet", ".bin", ".json")]


def assert_whole_or_named(path, file, expected, *names):
    try:
        found = tuples(DeltaTable(path))
    except ebro.DeltaError as error:
        found = error
    if isinstance(found, Exception):
        assert any(it in str(found) for it in (file.name, *names)), (file, found)
    else:
        assert found == expected, file
    return isinstance(found, Exception)


def test_a_file_that_is_cut_short(table, path):
    expected = tuples(table)
    chance = random.Random(1)
    for file in needed_files(path):
        content = file.read_bytes()
        ends = {0, 1, len(content) - 2, *(chance.randrange(len(content) - 1) for _ in range(10))}
        if file.suffix == ".json":
            ends |= {at + 1 for at, byte in enumerate(content[:-1]) if byte == ord("\n")}
        for end in ends:
            file.write_bytes(content[:end])
            assert_whole_or_named(path, file, expected, "the log lacks commit")
        file.write_bytes(content)


def test_a_file_that_is_missing(table, path):
    expected = tuples(table)
    for file in needed_files(path):
        aside = file.rename(path.parent / "aside")
        version = file.name.partition(".")[0].lstrip("0")
        assert assert_whole_or_named(path, file, expected, f"lacks commit {version}")
        aside.rename(file)


def test_a_changed_byte_in_a_page_or_a_vector(table, path):
    expected = tuples(table)
    for file in (it for it in needed_files(path) if it.parent.name != "_delta_log"):
        content = file.read_bytes()
        end = len(content)
        if file.suffix == ".parquet":
            last = pq.read_metadata(file).row_group(0).column(1)
            end = (
                last.dictionary_page_offset or last.data_page_offset
            ) + last.total_compressed_size
        for at in range(4, end, 7):
            file.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
            assert_whole_or_named(path, file, expected)
        file.write_bytes(content)


def test_a_data_file_in_the_place_of_another(table, path):
    (file, *_) = table.files()
    pq.write_table(pq.read_table(file, partitioning=None).slice(1), file)
    for call in (DeltaTable(path).read_arrow, DeltaTable(path).optimize):
        with pytest.raises(ebro.CorruptTableError, match=f"{file}: it holds 149 rows, where the"):
            call()


def test_another_writers_commit_that_is_cut_at_the_end_of_a_line(table, path):
    file = log_file(path, table.version)
    info, *adds = file.read_text().splitlines(keepends=True)
    info = re.sub(r',"ebroActions":\d+', "", info)
    checksum = file.with_suffix(".crc")
    file.write_text(info + "".join(adds))
    checksum.touch()
    assert DeltaTable(path).count() == 1198
    file.write_text(info + adds[0])
    checksum.touch()
    with pytest.raises(ebro.CorruptTableError, match=f"{file.name} or an earlier commit is cut"):
        DeltaTable(path).read_arrow()
