"""All the races between engines."""

import re

from bench import changes, cloud, log, pipelines, reads, upkeep, writes

CASES = [
    case for part in (reads, writes, log, changes, upkeep, pipelines, cloud) for case in part.CASES
]

_QUICK = """
    (Full scan|Point lookup|1% filter, scattered), lineitem by deltalake
    Bulk write, lineitem
    100-row append, the 1st
    (Delete|Upsert) by .*, scattered, lineitem by deltalake
    Compact, lineitem in 100 files by deltalake
    Z-order, lineitem by deltalake
    Count, .*
"""
_PATTERN = "|".join(it.strip() for it in _QUICK.strip().splitlines())
QUICK = [it for it in CASES if re.fullmatch(_PATTERN, it.name)]
