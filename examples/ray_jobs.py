"""Writes, upserts, compacts and reads on Ray: a local one, unless RAY_ADDRESS names another."""

import tempfile

import ray

import ebro.ray

with tempfile.TemporaryDirectory() as table:  # On a real cluster, a path that every node has.
    ebro.ray.write_delta(ray.data.range(1000), table)
    ebro.ray.merge_keyed(ray.data.range(1500), table, keys=["id"])
    ebro.ray.optimize(table)
    print(ebro.ray.read_delta(table, filters="id >= 500").count(), "rows")
