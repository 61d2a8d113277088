import { afterAll, beforeAll, expect, it } from 'vitest';
import { createColumn } from '../delta/log-writer.js';
import { PARTITION_VALUES } from '../delta/spark-cases.js';
import { callPython, runSparkSql } from './harness/python.js';
import { expectSameRows } from './harness/rows.js';
import { type DeployedStack, deployStack } from './harness/stack.js';

let stack: DeployedStack;
beforeAll(async () => {
  stack = await deployStack('deltareader');
});
afterAll(() => stack.close());

it('Spark reads each partition value as the unit tests expect', async () => {
  const location = `s3://${stack.bucket}/partition-values`;
  const types = Object.keys(PARTITION_VALUES);
  const keys = types.map((_, index) => `p${index}`);
  const cases = types.flatMap((type, index) =>
    PARTITION_VALUES[type].map(([rawValue, expected]) => ({ key: keys[index], rawValue, expected })),
  );
  const files = cases.map(({ key, rawValue }, id) => ({
    path: `${id}.parquet`,
    partitionValues: Object.fromEntries(keys.map((other) => [other, other === key ? rawValue : null])),
    rows: [{ id }],
  }));
  const fields = [createColumn('id', 'long'), ...types.map((type, index) => createColumn(keys[index], type))];
  await callPython('delta_logs.write_table', location, fields, keys, files);

  const casts = keys.map((key) => `string(${key}) AS ${key}`).join(', ');
  const rows = await runSparkSql(`SELECT id, ${casts} FROM delta.\`${location}\``);
  const actual = rows.sort((a, b) => a.id - b.id).map((row) => [cases[row.id].rawValue, row[cases[row.id].key]]);
  expect(actual).toEqual(cases.map(({ rawValue, expected }) => [rawValue, expected]));
});

it("Trino returns Spark's rows for unusual types, paths, partition values and defaults", async () => {
  const location = `${stack.warehouse}/unusual`;
  const declare = (type) => ({ __CHAR_VARCHAR_TYPE_STRING: type });
  const fields = [
    createColumn('id', 'long'),
    createColumn('code', 'string', declare('char(4)')),
    createColumn('codes', { type: 'array', elementType: 'string', containsNull: true }, declare('array<char(2)>')),
    createColumn('elapsed', 'interval day to second'),
    createColumn('added', 'long', { EXISTS_DEFAULT: '7L' }),
    createColumn('amount', 'decimal(5,2)'),
    createColumn('region', 'string', declare('char(3)')),
  ];
  const files = [
    ['a//b.parquet', 'a/b.parquet', '-1.-25', { added: 1 }],
    ['x/../c.parquet', 'c.parquet', '0.125', { added: 2 }],
    ['./d.parquet', 'd.parquet', '0.13', {}],
  ].map(([path, name, amount, values], id) => ({
    path,
    name,
    partitionValues: { amount, region: 'eu' },
    rows: [{ id, code: id ? 'ab' : 'ab  ', codes: ['a'], elapsed: 5_000_000, ...values }],
  }));
  await callPython('delta_logs.write_table', location, fields, ['amount', 'region'], files);
  await callPython('shared_spark.publish', location);
  await stack.refresh();

  const columns = 'id, code, codes, bigint(elapsed) * 1000000 AS elapsed, added, amount, region';
  const expected = await runSparkSql(`SELECT ${columns} FROM delta.\`${location}\``);
  expect(expected).toHaveLength(3);
  expectSameRows(await stack.rows(location), expected, 'all rows');
  expectSameRows(await stack.rows(location, "code = 'ab' AND region = 'eu '"), expected, 'filtered rows');
});
