"""Reads and writes through Spark, with no jar. It needs pyspark 4."""

import tempfile

from pyspark.sql import SparkSession

import ebro.spark

spark = SparkSession.builder.getOrCreate()
ebro.spark.register(spark)

with tempfile.TemporaryDirectory() as table:  # On a real cluster, a path that every node has.
    spark.range(1000).write.format("ebro").mode("append").save(table)
    print(spark.read.format("ebro").option("where", "id >= 500").load(table).count(), "rows")
