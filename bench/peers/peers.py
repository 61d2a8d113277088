"""peers.py FUNCTION ARGUMENT... runs one workload with a peer's fastest API. Imports are local to each function."""

import gc
import json
import sys
import time
from pathlib import Path

from spark_peer import CACHE, DELTA_SETTINGS, print_metrics, start_spark


def load_pyiceberg_table(metadata: str):
    import pyiceberg.avro.decoder_fast  # noqa: F401  Fails if PyIceberg would fall back to its slow decoder.
    from pyiceberg.table import StaticTable

    return StaticTable.from_metadata(metadata)


def walk_with_pyiceberg(metadata: str) -> None:
    table = load_pyiceberg_table(metadata)
    for manifest in table.current_snapshot().manifests(table.io):
        files = [entry.data_file for entry in manifest.fetch_manifest_entry(table.io)]
        sys.stdout.write("".join(f"{file.file_path},{file.record_count}\n" for file in files))


def list_files_with_pyiceberg(metadata: str) -> None:
    files = load_pyiceberg_table(metadata).inspect.files().select(["file_path", "record_count"]).to_pydict()
    sys.stdout.write("".join(f"{path},{records}\n" for path, records in zip(*files.values(), strict=True)))


def list_history_with_pyiceberg(metadata: str) -> None:
    print(json.dumps([{"snapshot_id": str(entry.snapshot_id)} for entry in load_pyiceberg_table(metadata).history()]))


def list_snapshots_with_pyiceberg(metadata: str) -> None:
    print(json.dumps([{"snapshot_id": str(each.snapshot_id)} for each in load_pyiceberg_table(metadata).snapshots()]))


def walk_with_polars(metadata: str) -> None:
    """Plans a scan. Polars prints only the first path and the number of others, which favours it."""
    import polars
    import polars_iceberg  # noqa: F401  Without it Polars would plan with PyIceberg.

    print(polars.scan_iceberg(metadata).explain())


def connect_duckdb(*extensions: str):
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
    packages = Path(duckdb.__file__).parent.parent
    for name in extensions:
        connection.load_extension(str(next(packages.glob(f"duckdb_extension_{name}/extensions/*/*"))))
    connection.execute("SET enable_progress_bar = false")
    return connection


def walk_with_duckdb(metadata: str) -> None:
    connect_duckdb("avro", "iceberg").execute(f"""
        COPY (SELECT file_path, record_count FROM iceberg_metadata('{metadata}') WHERE status <> 'DELETED')
        TO '/dev/stdout' (FORMAT csv, HEADER false)""")


def write_manifest(table: str, day: str, paths: list[str]) -> None:
    directory = Path(table, "_symlink_format_manifest", f"day={day}")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "manifest").write_text("\n".join(paths) + "\n")


def generate_with_duckdb(table: str) -> None:
    query = f"SELECT partitions['day'], list(data_file) FROM delta_list_files('{table}') GROUP BY 1"
    for day, paths in connect_duckdb("delta").execute(query).fetchall():
        write_manifest(table, day, paths)


def generate_with_delta_rs(table: str) -> None:
    from deltalake import DeltaTable

    DeltaTable(table).generate()


def generate_partition_with_delta_rs(table: str, day: str) -> None:
    from deltalake import DeltaTable

    write_manifest(table, day, DeltaTable(table).file_uris(file_pruning_predicate=[("day", "=", day)]))


def start_delta_spark():
    return start_spark(f"{CACHE}/jars/*", "6g", DELTA_SETTINGS)


def generate_with_spark(table: str) -> None:
    spark = start_delta_spark()
    spark.sql(f"GENERATE symlink_format_manifest FOR TABLE delta.`s3:/{table}`")
    print_metrics(spark)


def measure_spark_hook(warm_up: str, table: str) -> None:
    """What the auto-manifest hook adds to a one-row INSERT, in a session that has run it before."""
    spark = start_delta_spark()

    def insert(location: str) -> float:
        started = time.perf_counter()
        spark.sql(f"INSERT INTO delta.`s3:/{location}` (day, c0) VALUES (DATE '1997-05-19', 1)")
        return time.perf_counter() - started

    for location in (warm_up, table):
        # With this directory there, the hook writes only the partitions that changed.
        Path(location, "_symlink_format_manifest").mkdir()
        enable = "'delta.compatibility.symlinkFormatManifest.enabled' = 'true'"
        insert(location)
        baseline_seconds = insert(location)
        spark.sql(f"ALTER TABLE delta.`s3:/{location}` SET TBLPROPERTIES ({enable})")
        seconds = insert(location) - baseline_seconds
    print_metrics(spark, seconds=seconds)


gc.disable()
globals()[sys.argv[1]](*sys.argv[2:])
