"""A database's change events, late and repeated, as its current rows and as their history.

Run it with `./dev python examples/change_capture.py`.
"""

import tempfile
from dataclasses import dataclass

from ebro import DeltaTable


@dataclass
class Customer:
    id: int
    city: str
    lsn: int


DELIVERIES = [
    [
        {"id": 1, "city": "Vigo", "lsn": 10, "op": "insert"},
        {"id": 1, "city": "Lugo", "lsn": 40, "op": "update"},
        {"id": 2, "city": None, "lsn": 50, "op": "delete"},
    ],
    [
        {"id": 2, "city": "León", "lsn": 20, "op": "insert"},  # Late: it has been deleted since.
        {"id": 1, "city": "Jaca", "lsn": 30, "op": "update"},  # Late: it has moved on since.
        {"id": 1, "city": "Lugo", "lsn": 40, "op": "update"},  # A repeat.
    ],
]

with tempfile.TemporaryDirectory() as directory:
    current = DeltaTable.create(f"{directory}/customers", Customer)
    past = DeltaTable.create(f"{directory}/customer_history", Customer)
    for events in DELIVERIES:
        current.apply_changes(events, "id", "lsn", delete_when="op = 'delete'")
        past.apply_changes(events, "id", "lsn", delete_when="op = 'delete'", history=True)

    assert current.read(Customer) == [Customer(1, "Lugo", 40)]
    assert past.count("id = 1 AND _valid_from <= 35 AND 35 < _valid_to AND city = 'Jaca'") == 1
    print(current.read(Customer))
    print(past.to_polars().sort("id", "_valid_from"))
