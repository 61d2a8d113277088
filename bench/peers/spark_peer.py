"""The local Spark session that the peers run in."""

import json
import sys
from pathlib import Path

CACHE = Path(sys.prefix).parent
DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.shuffle.partitions": "2",
    "spark.databricks.delta.snapshotPartitions": "2",
}


def start_spark(class_path: str, memory: str, settings: dict[str, str]):
    from pyspark.sql import SparkSession

    common = {
        "spark.driver.extraClassPath": f"{CACHE}/classes:{class_path}",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.driver.memory": memory,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Hadoop's own local file system starts a process for each file. With this one, s3://a/b is the file /a/b.
        "spark.hadoop.fs.s3.impl": "DirectoryS3",
        "spark.hadoop.fs.s3.directory": "/",
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": "2",
    }
    return SparkSession.builder.master("local[*]").config(map=common | settings).getOrCreate()


def print_metrics(spark, **metrics) -> None:
    """Adds the JVM's peak memory, which is not counted with this process because the JVM outlives it."""
    status = Path(f"/proc/{spark._jvm.ProcessHandle.current().pid()}/status").read_text()
    print(json.dumps(metrics | {"peakMb": int(status.split("VmHWM:")[1].split()[0]) / 1024}))
