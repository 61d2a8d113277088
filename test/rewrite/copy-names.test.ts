import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { createBucketStore } from './generate-and-read.js';
import { createField, createList, createStruct, createTemporaryTable, withVector } from './temporary-table.js';

const LOCATION = 's3://lake/t';
const LEGACY_INT96 = ", WRITE_TIMESTAMP_AS_INT96 true, KV_METADATA {'org.apache.spark.version': '2.4.8'}";
const COLUMNS = [
  createField('renamed', 'double', 1),
  createField('s', createList(createStruct(createField('x', 'int', 4))), 2),
  createField('t', 'timestamptz', 5),
  createField('added', 'string', 6, { initialDefault: 'a' }),
];

test('a copy has the name that 0.1.0 gave it, so that an upgrade rewrites none', async () => {
  const table = createTemporaryTable(COLUMNS, { requiresFooterCheck: true });
  const written = await table.write(
    '../../lake/t/a',
    "SELECT 1 AS id, [{x: 2}] AS s, TIMESTAMP '2020-01-01' AS t FROM range(3)",
    '{id: 1, s: {__duckdb_field_id: 2, element: {__duckdb_field_id: 3, x: 4}}, t: 5}',
    LEGACY_INT96,
  );
  const file = { ...written, path: `${LOCATION}/a`, size: 100 };
  const context = { location: LOCATION, store: createBucketStore(table.root) };
  const { paths } = await table.preview([file, withVector(file, [1])], [], context);
  expect(paths.map((path) => basename(path))).toEqual([
    '4ce2e05fcf212558b646cc9d3c55823f.parquet',
    '980bb7b7da31778c43f30bd8922e30ba.parquet',
  ]);
});
