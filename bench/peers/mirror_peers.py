"""mirror_peers.py FUNCTION ARGUMENT... converts a Delta table to Iceberg with a peer, which writes into the table."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import unquote

from spark_peer import CACHE, DELTA_SETTINGS, print_metrics, start_spark

JARS = {
    "uniform": [
        *(f"io.delta:delta-{name}:4.4.1" for name in ("iceberg_2.13", "spark_4.1_2.13", "storage", "kernel-api")),
        *(f"io.unitycatalog:unitycatalog-{name}:0.6.0" for name in ("client", "hadoop")),
    ],
    "snapshot": [
        "org.apache.iceberg:iceberg-delta-lake:1.11.0",
        "io.delta:delta-standalone_2.13:3.3.2",
        "com.chuusai:shapeless_2.13:2.3.4",
    ],
}
# File systems limit the number of links to one file.
LINKS_PER_FILE = 50_000


def install_jars() -> None:
    for peer, artifacts in JARS.items():
        directory = CACHE / "bench" / peer
        for artifact in artifacts if len(list(directory.glob("*.jar"))) < len(artifacts) else []:
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
            subprocess.run(
                ["mvn", "-q", "-B", goal, f"-Dartifact={artifact}", f"-DoutputDirectory={directory}"], check=True
            )


def link_data_files(table: str) -> None:
    """Gives each live file the same Parquet content, because `snapshotDeltaLakeTable` reads every footer."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from deltalake import DeltaTable

    delta = DeltaTable(table)
    schema = pa.schema(field for field in pa.schema(delta.schema().to_arrow()) if field.name != "day")
    rows = pa.table([pa.array(["1"]).cast(field.type) for field in schema], schema)
    for index, uri in enumerate(delta.file_uris()):
        path = Path(unquote(uri.removeprefix("file://")))
        path.parent.mkdir(exist_ok=True)
        if index % LINKS_PER_FILE == 0:
            pq.write_table(rows, original := path)
        else:
            os.link(original, path)


def run_snapshot_action(table: str) -> None:
    """Spark only supplies the JVM and the Hadoop and Parquet libraries."""
    class_path = f"{CACHE}/bench/snapshot/*:{CACHE}/bench/iceberg.jar:{CACHE}/jars/delta-storage-4.2.0.jar"
    spark = start_spark(class_path, "10g", {})
    iceberg, configuration = spark._jvm.org.apache.iceberg, spark._jsc.hadoopConfiguration()
    name = iceberg.catalog.TableIdentifier.parse("bench.converted")
    catalog = iceberg.hadoop.HadoopCatalog(configuration, f"s3:/{table}/_iceberg")
    started = time.perf_counter()
    action = iceberg.delta.DeltaLakeToIcebergMigrationActionsProvider.defaultActions().snapshotDeltaLakeTable(
        f"s3:/{table}"
    )
    action = getattr(action, "as")(name).icebergCatalog(catalog).deltaLakeConfiguration(configuration)
    file_count = action.tableLocation(f"s3:/{table}/_iceberg/bench/converted").execute().snapshotDataFilesCount()
    print_metrics(spark, seconds=time.perf_counter() - started, data_files=file_count)


def run_uniform(table: str, *commit_directories: str) -> None:
    """Times the conversion of the last commit, or without commits the first conversion.

    Delta 4.4 converts only within a commit to Unity Catalog, so this calls its converter directly.
    """
    spark = start_spark(f"{CACHE}/bench/uniform/*", "14g", DELTA_SETTINGS)
    delta, option = spark._jvm.org.apache.spark.sql.delta, spark._jvm.scala.Option
    spark.sql(f"CREATE TABLE converted USING delta LOCATION 's3:/{table}'")
    identifier = spark._jvm.org.apache.spark.sql.catalyst.TableIdentifier("converted")
    catalog_table = spark._jsparkSession.sessionState().catalog().getTableMetadata(identifier)
    converter = delta.icebergShaded.IcebergConverter()
    mode = getattr(getattr(delta.icebergShaded, "UNIFORM_CC_MODE$"), "MODULE$")
    create_context = getattr(delta.icebergShaded, "IcebergConverter$ConversionContext")
    previous = None
    for directory in [None, *commit_directories]:
        if directory:
            shutil.copytree(directory, table, dirs_exist_ok=True)
        delta.DeltaLog.clearCache()
        snapshot = delta.DeltaLog.forTable(spark._jsparkSession, f"s3:/{table}").unsafeVolatileSnapshot()
        actions = snapshot.deltaLog().getChanges(snapshot.version(), option.empty(), False).next()._2()
        context = create_context(converter, mode, option.apply(actions), "bench")
        started = time.perf_counter()
        converted = converter.fetchLastConvertedIcebergInfo(catalog_table, snapshot.deltaLog(), previous is not None)
        transaction = converter.convertSnapshotInternal(
            snapshot, option.apply(previous), converted, context, catalog_table
        )
        result = transaction.getConvertedIcebergMetadata()
        seconds = time.perf_counter() - started
        catalog_table, previous = record_conversion(spark, catalog_table, result._1(), snapshot.version()), snapshot
    print_metrics(spark, seconds=seconds, data_files=int(result._2().currentSnapshot().summary()["total-data-files"]))


def record_conversion(spark, catalog_table, metadata_location: str, version: int):
    """Returns the catalog's entry as Unity Catalog would have it after the conversion."""
    names = getattr(getattr(spark._jvm.org.apache.spark.sql.delta, "IcebergConstants$"), "MODULE$")
    properties = {
        names.CATALOG_TABLE_ICEBERG_METADATA_LOCATION_PROP(): metadata_location,
        names.CATALOG_TABLE_ICEBERG_CONVERTED_DELTA_VERSION_PROP(): str(version),
    }
    storage = catalog_table.storage()
    formats = storage.locationUri(), storage.inputFormat(), storage.outputFormat(), False, storage.serde()
    return catalog_table.withNewStorage(*formats, spark._jvm.PythonUtils.toScalaMap(properties))


globals()[sys.argv[1]](*sys.argv[2:])
