import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { loadFixture } from '../fixtures/fixtures.js';
import { putObject } from './harness/lake.js';
import { callPython } from './harness/python.js';
import { replayCommit } from './harness/replay.js';
import { expectSameRows, withTimesAsText } from './harness/rows.js';
import { createSparkTable } from './harness/spark-table.js';
import { type DeployedStack, deployStack } from './harness/stack.js';
import { queryTrino } from './harness/trino.js';

let stack: DeployedStack;
beforeAll(async () => {
  stack = await deployStack('rules');
});
afterAll(() => stack.close());

describe('types', () => {
  const asServed = (rows, partitioned) => withTimesAsText(rows, partitioned ? ['local', 'zoned'] : []);
  /** Hive has neither type: a time is published as microseconds since midnight, and a UUID as its bytes. */
  const asHiveHolds = (row) => ({
    ...row,
    time: row.time && Date.parse(`1970-01-01T${row.time.slice(0, 8)}Z`) * 1000 + Number(row.time.slice(9)),
    uuid: row.uuid?.replaceAll('-', '') ?? null,
  });

  it.each([false, true])("delta-rs's have their values (as partition keys: %s)", async (partitioned) => {
    const location = `${stack.warehouse}/delta_types_${partitioned}`;
    const own = await callPython('typed_tables.write_delta', location, partitioned);
    await stack.refresh();
    expectSameRows(await stack.rows(location), asServed(own, partitioned), location);
  });

  it.each([false, true])(
    "PyIceberg's have their values, in a copy too (as partition keys: %s)",
    async (partitioned) => {
      const location = `${stack.warehouse}/iceberg_types_${partitioned}`;
      const name = `${stack.bucket}.iceberg_types_${partitioned}`;
      const written = await callPython('typed_tables.write_iceberg', name, location, partitioned);
      await stack.refresh();
      expectSameRows(await stack.rows(location), asServed(written.map(asHiveHolds), partitioned), 'as written');

      const renamed = await callPython('typed_tables.rename_in_iceberg', name, 'id', 'key');
      await stack.refresh();
      expectSameRows(await stack.rows(location), asServed(renamed.map(asHiveHolds), partitioned), 'copied');
    },
  );

  it("Spark's have their values, in a copy too, and what Hive cannot hold fails when it is named", async () => {
    const { location, commit } = createSparkTable(stack, 'delta', 'spark_types');
    const held = 'id, byte, short, far, zoned, local, nested';
    const create = `CREATE TABLE {t} {using} TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS
      SELECT id, tinyint(-128 + id) AS byte, smallint(id) AS short, TIMESTAMP '9999-12-31 23:59:59.999999' AS far,
        timestamp_micros(id * 1000001 - 2) AS zoned, TIMESTAMP_NTZ '2024-03-10 02:30:00.000001' AS local,
        array(named_struct('at', timestamp_micros(id), 'amount', 1.50BD)) AS nested,
        map(named_struct('k', 1), 2) AS keyed FROM range(3)`;
    for (const statement of [create, 'DELETE FROM {t} WHERE id = 1']) {
      const own = await commit([statement], held);
      expectSameRows(await stack.rows(location), own, statement);
    }
    await expect(stack.rows(location, 'keyed IS NULL')).rejects.toThrow('COLUMN_NOT_FOUND');
  });

  it('a variant is left out, and this Trino rejects a file that holds one', async () => {
    const { location, commit } = createSparkTable(stack, 'delta', 'variant');
    await commit([`CREATE TABLE {t} {using} AS SELECT 1 AS id, parse_json('{"a": 1}') AS document`], 'id');
    await expect(stack.rows(location, 'document IS NULL')).rejects.toThrow('COLUMN_NOT_FOUND');
    await expect(stack.rows(location)).rejects.toThrow('HIVE_CANNOT_OPEN_SPLIT');
  });

  it('a partition transform is a column that filters as its source does', async () => {
    const { location, commit } = createSparkTable(stack, 'iceberg', 'transforms');
    await commit([
      `CREATE TABLE {t} {using} PARTITIONED BY (years(a), months(b), days(c), hours(d), truncate(2, word), bucket(16, id))
       AS SELECT id, word, ts AS a, ts AS b, ts AS c, ts AS d FROM VALUES
       (34, 'iceberg', TIMESTAMP '1969-12-31 23:30:00'), (NULL, NULL, NULL) AS v(id, word, ts)`,
    ]);
    // The specification gives 2017239379 as the hash of 34.
    const transformed = { a_year: 1969, b_month: '1969-12', c_day: '1969-12-31', d_hour: '1969-12-31-23' };
    expect(await stack.rows(location, "c_day = DATE '1969-12-31'")).toMatchObject([
      { id: 34, ...transformed, word_trunc: 'ic', id_bucket: 2017239379 % 16 },
    ]);
    expect(await stack.rows(location, 'c_day IS NULL')).toMatchObject([{ id: null, a_year: null, id_bucket: null }]);
  });

  it('a timestamp partition is one partition, whichever way the log spells it', async () => {
    const fixture = loadFixture('delta_timestamp_partitions');
    let location: string;
    for (const commit of fixture.commits) location = await replayCommit(fixture, commit, stack.bucket);
    await stack.refresh();
    const queryIds = async (where) => (await stack.rows(location, where)).map(({ id }) => id).sort();
    expect(await queryIds("ts = '2024-01-01 10:00:00'")).toEqual([1, 4]);
    expect(await queryIds('ts IS NULL')).toEqual([3]);
  });

  it('a filter on a timestamp key is right or fails, before and after its first value in microseconds', async () => {
    const { location, commit } = createSparkTable(stack, 'iceberg', 'finer');
    const queryIds = async (where) => (await stack.rows(location, where)).map(({ id }) => id).sort();
    const [coarse, fine] = ["TIMESTAMP '2024-01-02 03:04:05.123'", "TIMESTAMP '2024-01-02 03:04:05.123456'"];
    await commit([`CREATE TABLE {t} {using} PARTITIONED BY (ts) AS SELECT 1 AS id, ${coarse} AS ts`]);
    expect(await queryIds(`ts = ${coarse}`)).toEqual([1]);
    await commit([`INSERT INTO {t} VALUES (2, ${fine})`]);
    await expect(queryIds(`ts = ${fine}`)).rejects.toThrow('TYPE_MISMATCH');
    expect(await queryIds(`CAST(ts AS timestamp(6)) = ${fine}`)).toEqual([2]);
    expect(await queryIds(`CAST(ts AS timestamp(6)) = ${coarse}`)).toEqual([1]);
  });
});

describe('names and partition keys', () => {
  it.for([
    ['delta', "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"],
    ['iceberg', ''],
  ] as const)('%s: a name is folded to lower case, or else left out', async ([format, properties]) => {
    const { location, commit } = createSparkTable(stack, format, `${format}_names`);
    await commit([
      `CREATE TABLE {t} {using} PARTITIONED BY (\`The Key\`) ${properties} AS
       SELECT 1 AS \`a b\`, 2 AS \`a.b\`, 3 AS \`Größe\`, 4 AS \`say "hi"\`, 5 AS \`x:y\`, 6 AS \`a,b\`, 7 AS \`select\`,
       named_struct('Upper', 8, 'a:b', 9, 'c.d', 10, '1st', 11, 'é', 12) AS nested, 'k' AS \`The Key\``,
    ]);
    const nested = { upper: 8, 'c.d': 10, '1st': 11, é: 12 };
    expect(await stack.rows(location)).toEqual([
      { 'a b': 1, 'a.b': 2, größe: 3, 'say "hi"': 4, 'x:y': 5, select: 7, nested, 'the key': 'k' },
    ]);
  });

  it.for(['delta', 'iceberg'] as const)('%s: a float, a decimal and awkward text are keys', async (format) => {
    const { location, commit } = createSparkTable(stack, format, `${format}_keys`);
    const own = await commit([
      `CREATE TABLE {t} {using} PARTITIONED BY (f, d, amount, word) AS SELECT * FROM VALUES
       (1, 1.1F, 1e21D, -0.000000012BD, ' padded '), (2, float('NaN'), double('-Infinity'), 100BD, 'NULL'),
       (3, 3.4e38F, 4.9e-324D, 0BD, 'a%20b+c'), (4, NULL, NULL, NULL, NULL) AS v(id, f, d, amount, word)`,
    ]);
    expectSameRows(await stack.rows(location), own, location);
  });

  it('an Iceberg column of bytes keeps its value when it is a key', async () => {
    const { location, commit } = createSparkTable(stack, 'iceberg', 'binary_key');
    const own = await commit(["CREATE TABLE {t} {using} PARTITIONED BY (b) AS SELECT 1 AS id, X'00ff' AS b"]);
    expectSameRows(await stack.rows(location), own, location);
  });
});

describe('schema changes reach the partitions that were there before', () => {
  const create = (properties) => `CREATE TABLE {t} {using} PARTITIONED BY (p) TBLPROPERTIES (${properties}) AS
    SELECT id, float(1.1) AS f, 1.25BD AS amount, named_struct('a', id) AS s, 'x' AS unused, DATE '2024-01-02' AS day,
    id AS p FROM VALUES (1), (2) AS v(id)`;

  it.for([
    ['iceberg', "'format-version' = '2'", []],
    [
      'delta',
      "'delta.enableTypeWidening' = 'true', 'delta.feature.timestampNtz' = 'supported'",
      ['ALTER TABLE {t} ALTER COLUMN day TYPE timestamp_ntz'],
    ],
  ] as const)('%s', async ([format, properties, more]) => {
    const { location, commit } = createSparkTable(stack, format, `${format}_changes`);
    const steps = [
      [create(properties)],
      [
        'ALTER TABLE {t} ADD COLUMNS (s.z string, extra string)',
        "INSERT INTO {t} (id, s, p, extra) VALUES (3, named_struct('a', 3, 'z', 'last'), 1, 'new')",
      ],
      ['ALTER TABLE {t} ADD COLUMN s.first int FIRST', 'ALTER TABLE {t} ALTER COLUMN unused FIRST'],
      [
        'ALTER TABLE {t} ALTER COLUMN id TYPE bigint',
        'ALTER TABLE {t} ALTER COLUMN f TYPE double',
        `ALTER TABLE {t} ALTER COLUMN amount TYPE decimal(20,${format === 'delta' ? 4 : 2})`,
        ...more,
        'INSERT INTO {t} (id, amount, p) VALUES (3000000000, 1234567890123456.78, 2)',
      ],
    ];
    for (const step of steps) {
      const own = await commit(step);
      expectSameRows(await stack.rows(location), own, step.join(';\n'));
    }
  });
});

describe('a query fails with the reason, and never returns wrong rows', () => {
  it('while a rename is under way', async ({ onTestFinished }) => {
    const { location, commit } = createSparkTable(stack, 'iceberg', 'gated');
    await commit(["CREATE TABLE {t} {using} PARTITIONED BY (p) AS SELECT id, 'v' AS old, id AS p FROM range(2)"]);
    const table = await stack.getSymlinkTableName(location);
    const meanwhile = [];
    stack.delayCopies(async () => {
      meanwhile.push(await queryTrino(`SELECT count(*) FROM ${table}`).catch((error) => error.message));
    });
    onTestFinished(() => stack.delayCopies());

    const own = await commit(['ALTER TABLE {t} RENAME COLUMN old TO new']);
    expect(meanwhile).toEqual(Array(2).fill(expect.stringContaining('tidemark_rebuilding')));
    expectSameRows(await stack.rows(location), own, 'afterwards');
  });

  it('once a table has a reader feature that is unknown', async () => {
    const fixture = loadFixture('orders');
    const location = await replayCommit(fixture, fixture.commits[0], stack.bucket);
    await stack.refresh();
    const protocol = {
      minReaderVersion: 3,
      minWriterVersion: 7,
      readerFeatures: ['future'],
      writerFeatures: ['future'],
    };
    await putObject(`${location}/_delta_log/${'1'.padStart(20, '0')}.json`, JSON.stringify({ protocol }));
    await stack.refresh({ allowErrors: true });
    await expect(stack.rows(location)).rejects.toThrow(/tidemark_blocked|blocked\/unsupported-table/);
  });

  it('in a partition that may not be copied, until the owner has purged it', async ({ onTestFinished }) => {
    const strict = await deployStack('strict', { source: { rewrite: false } });
    onTestFinished(() => strict.close());
    const fixture = loadFixture('delta_deletion_vectors');
    for (const commit of fixture.commits) {
      const location = await replayCommit(fixture, commit, strict.bucket);
      await strict.refresh();
      const { files, rows } = commit.expected;
      for (const region of ['eu', 'us', 'ap']) {
        const reading = strict.rows(location, `region = '${region}'`);
        if (files.some(({ path, deleted }) => deleted && path.includes(`region=${region}`))) {
          await expect(reading, commit.label).rejects.toThrow('_tidemark/blocked/deletion-vectors');
        } else {
          expectSameRows(
            await reading,
            rows.filter((row) => row.region === region),
            commit.label,
          );
        }
      }
    }
  });
});
