import { describe, expect, test } from 'vitest';
import {
  createField,
  createList,
  createMap,
  createStruct,
  createTemporaryTable,
  readRows,
  withVector,
} from './temporary-table.js';

const LEGACY = { version: '3.5.1', legacyDateTime: '', legacyINT96: '', timeZone: 'UTC' };
const INT96 = ', WRITE_TIMESTAMP_AS_INT96 true';
const toEpochDay = (date) => Date.parse(date) / 86_400_000;
const toDateSql = (day) => `DATE '1970-01-01' + (${day})`;
const toTimestampSql = (seconds) => `make_timestamptz(${seconds}::BIGINT * 1000000 + 7)`;

/** Writes a file with Spark's footer entries. Returns the rows of its copy, its block, or 'unchanged'. */
async function resolveSparkFile(columns, query, entries, { writeOptions = '', ...context } = {}) {
  const table = createTemporaryTable(columns, { requiresFooterCheck: true });
  const metadata = Object.entries(entries).map(([key, value]) => `'org.apache.spark.${key}': '${value}'`);
  const file = await table.write('a', query, undefined, `, KV_METADATA {${metadata}}${writeOptions}`);
  const { block, paths } = await table.resolve([file], [], context);
  return block ?? (paths[0] === file.path ? 'unchanged' : readRows(paths));
}

describe('dates', () => {
  test('keep their Julian year, month and day', async () => {
    // The Julian days are those at which the difference changes in Spark's RebaseDateTime.
    const cases = [
      [-719_165, '0000-12-31'],
      [-719_164, '0001-01-01'],
      [-682_946, '0100-03-01'],
      [-682_945, '0100-03-01'],
      [-646_420, '0200-03-01'],
      [-536_845, '0500-03-01'],
      [-171_595, '1500-03-01'],
      [-141_428, '1582-10-04'],
      [-141_427, '1582-10-15'],
      [19_792, '2024-03-10'],
    ];
    const query = `FROM (VALUES ${cases.map(([day]) => `(${toDateSql(day)})`)}, (NULL)) t(d)`;
    expect(await resolveSparkFile([createField('d', 'date')], query, LEGACY)).toEqual([
      ...cases.map(([, date]) => ({ d: toEpochDay(date) })),
      { d: null },
    ]);
  });

  test('are rebased at any depth, and when widened to a timestamp', async () => {
    const columns = [
      createField('s', createStruct(createField('l', createList('date')))),
      createField('m', createMap('date', 'date')),
      createField('d', 'timestamp'),
    ];
    const query = `SELECT {l: [d]} AS s, MAP {d: d} AS m, d FROM (SELECT ${toDateSql(-719_164)} AS d)`;
    const day = toEpochDay('0001-01-01');
    expect(await resolveSparkFile(columns, query, LEGACY)).toEqual([
      { s: { l: [day] }, m: { [day]: day }, d: BigInt(day) * 86_400_000_000n },
    ]);
  });

  test('are rebased in a copy that a deletion vector causes', async () => {
    const table = createTemporaryTable([createField('d', 'date')]);
    const footer = ", KV_METADATA {'org.apache.spark.version': '2.4.8'}";
    const file = await table.write('a', `SELECT ${toDateSql(-719_164)} AS d FROM range(2)`, undefined, footer);
    expect(await readRows((await table.resolve([withVector(file, [0])])).paths)).toEqual([
      { d: toEpochDay('0001-01-01') },
    ]);
  });
});

describe('timestamps', () => {
  // Stored and returned seconds, as Spark 4.1.1 reads them.
  test.each([
    ['UTC', -12_219_296_400, -12_220_160_400],
    [undefined, -12_219_296_400, -12_220_160_400],
    ['+08:00', -12_219_296_400, -12_220_160_400],
    ['GMT+8', -12_219_296_400, -12_219_296_400],
    ['PST', -12_219_296_400, -12_220_160_822],
    ['America/Los_Angeles', -3_000_000_000, -3_000_000_422],
    ['Asia/Kolkata', -3_000_000_000, -2_999_999_470],
  ])('in the time zone %s, %i becomes %i', async (timeZone, stored, expected) => {
    const entries = timeZone ? { ...LEGACY, timeZone } : { version: '2.4.8' };
    const query = `SELECT [${toTimestampSql(stored)}, NULL, ${toTimestampSql(0)}] AS t`;
    for (const writeOptions of ['', INT96]) {
      expect(
        await resolveSparkFile([createField('t', createList('timestamptz'))], query, entries, { writeOptions }),
      ).toEqual([{ t: [BigInt(expected) * 1_000_000n + 7n, null, 7n] }]);
    }
  });

  test.each(['Asia/Manila', 'Mars/Olympus'])('block the partition in the time zone %s', async (timeZone) => {
    const query = `SELECT ${toTimestampSql(-3_000_000_000)} AS t`;
    const block = await resolveSparkFile([createField('t', 'timestamptz')], query, { ...LEGACY, timeZone });
    expect(block.reason).toBe('copy-failed');
  });
});

describe('a file is listed unchanged', () => {
  const oldTimestamp = `SELECT ${toTimestampSql(-62_135_769_600)} AS t`;

  test.each([
    ['Spark 3.0 and INT96', { version: '3.0.3' }, INT96, false],
    ['Spark 3.0 and INT64', { version: '3.0.3' }, '', true],
    ['Spark 3.1 and INT96', { version: '3.1.0' }, INT96, true],
    ['legacyDateTime and INT96', { version: '3.5.1', legacyDateTime: '' }, INT96, true],
    ['legacyINT96 and INT64', { version: '3.5.1', legacyINT96: '' }, '', true],
    ['a flag without a version', { legacyDateTime: '' }, '', true],
  ])('unless its footer declares the legacy calendar for that type: %s', async (_, entries, writeOptions, expected) => {
    const result = await resolveSparkFile([createField('t', 'timestamptz')], oldTimestamp, entries, { writeOptions });
    expect(result === 'unchanged').toBe(expected);
  });

  test('if all its values are recent, with statistics or without', async () => {
    const columns = [
      createField('d', 'date'),
      createField('t', 'timestamptz'),
      createField('empty', createList('timestamptz')),
    ];
    const query = `SELECT DATE '1582-10-15' AS d, TIMESTAMPTZ '1700-01-01' AS t, [NULL::TIMESTAMPTZ] AS empty`;
    for (const writeOptions of ['', INT96]) {
      expect(await resolveSparkFile(columns, query, LEGACY, { writeOptions })).toBe('unchanged');
    }
  });

  test("if the table's own reader does not rebase the column", async () => {
    expect(await resolveSparkFile([createField('t', 'timestamp')], oldTimestamp, LEGACY)).toBe('unchanged');
    const columns = [createField('t', 'timestamptz')];
    expect(await resolveSparkFile(columns, oldTimestamp, LEGACY, { format: 'iceberg' })).toBe('unchanged');
  });
});

test('one old INT96 value in a later row group is found', async () => {
  const query = `SELECT ${toTimestampSql('if(range = 4500, -62135769600, range)')} AS t FROM range(5000)`;
  const writeOptions = `${INT96}, ROW_GROUP_SIZE 2048`;
  const rows = await resolveSparkFile([createField('t', 'timestamptz')], query, LEGACY, { writeOptions });
  expect(rows).toContainEqual({ t: BigInt(Date.parse('0001-01-01')) * 1000n + 7n });
});
