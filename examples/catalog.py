"""Tables by name: in a temporary warehouse, or in the catalog that the argument gives."""

import os
import sys
import tempfile

import ebro

with tempfile.TemporaryDirectory() as directory:
    place = sys.argv[1] if len(sys.argv) > 1 else directory
    catalog = ebro.Catalog(place, token=os.environ.get("UNITY_CATALOG_TOKEN"))
    catalog.create_namespace("example")
    catalog.save_as_table("example.orders", [{"id": 1, "item": "tea"}])
    catalog.write_to("example.orders").append([{"id": 2, "item": "mate"}])

    orders = catalog.table("example.orders")
    orders.merge_keyed([{"id": 2, "item": "rooibos"}], keys=["id"])
    print(catalog.list_tables("example"), orders.read_arrow().sort_by("id").to_pylist())

    catalog.drop_table("example.orders")
    catalog.drop_namespace("example")
