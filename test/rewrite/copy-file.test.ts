import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { copyFile } from '../../lib/rewrite/copy-file.js';
import { openDuckDB } from '../../lib/rewrite/duckdb.js';
import { removeAbandonedFiles, withTemporaryDirectory } from '../../lib/rewrite/temporary-files.js';
import { TidemarkError } from '../../lib/table/errors.js';
import {
  createDecimal,
  createField,
  createList,
  createStruct,
  createTemporaryDirectory,
  createTemporaryTable,
  readFooter,
  readRows,
  toEqualityDeletes,
  withVector,
} from './temporary-table.js';

const parseHex = (hex) => new Uint8Array(Buffer.from(hex, 'hex'));
const keepValue = (value) => value;
const createTimestampType = (unit, isAdjustedToUTC) => ({
  type: 'INT64',
  logical_type: { type: 'TIMESTAMP', unit, isAdjustedToUTC },
});

describe('values', () => {
  test('and types are kept', async () => {
    const longs = [-(2n ** 63n), 2n ** 63n - 1n, -1n, 2n ** 53n + 1n];
    const times = [-62_135_596_800_000_000n, 253_402_300_799_999_999n, -1n, 1n];
    const cases = [
      ['boolean', { type: 'BOOLEAN' }, [true, false, true, false]],
      ['byte', { type: 'INT32', converted_type: 'INT_8' }, [-128, 127, 0, 1]],
      ['long', { type: 'INT64' }, longs],
      ['float', { type: 'FLOAT' }, [Number.NaN, 2 ** -149, 0, Number.NEGATIVE_INFINITY]],
      ['double', { type: 'DOUBLE' }, [Number.NaN, 0, Number.MAX_VALUE, Number.MIN_VALUE]],
      ['string', { type: 'BYTE_ARRAY', converted_type: 'UTF8' }, ['', 'a\0b', 'e\u0301é😀', ' x ']],
      ['binary', { type: 'BYTE_ARRAY' }, ['', '00', 'ff00', '5c78'].map(parseHex)],
      ['binary', { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 2 }, ['0000', '00ff', 'ff00', 'ffff'].map(parseHex)],
      [
        'uuid',
        { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, logical_type: { type: 'UUID' } },
        ['0', '7', '8', 'f'].map((d) => `${d}79c3e09-677c-4bbd-a479-3f349cb785e7`),
      ],
      ['date', { type: 'INT32', converted_type: 'DATE' }, [-719_162, 2_932_896, -1, 0]],
      [
        'time',
        { type: 'INT64', logical_type: { type: 'TIME', unit: 'MICROS', isAdjustedToUTC: true } },
        [0n, 1n, 86_399_999_999n, 2n],
      ],
      ['timestamp', createTimestampType('MICROS', false), times],
      ['timestamptz', createTimestampType('MICROS', true), times],
      ['timestamp_ns', createTimestampType('NANOS', false), longs],
      ['timestamptz_ns', createTimestampType('NANOS', true), longs],
    ];
    const table = createTemporaryTable(cases.map(([type], n) => createField(`k${n}`, type)));
    // Repeats make both writers use dictionaries.
    const repeat = (values) => Array.from({ length: 50 }, () => [...values, null]).flat();
    const file = table.writeWithSchema(
      'a',
      cases.map(([, element], n) => ({ name: `k${n}`, ...element })),
      Object.fromEntries(cases.map(([, , values], n) => [`k${n}`, repeat(values)])),
    );
    const { paths } = await table.resolve([withVector(file, [0])]);
    const rows = await readRows(paths);
    const { schema } = readFooter(paths[0]);
    cases.forEach(([type, element, values], n) => {
      expect(
        rows.map((row) => row[`k${n}`]),
        type,
      ).toEqual(repeat(values).slice(1));
      expect(schema[n + 1]).toMatchObject(element.type_length === 2 ? { type: 'BYTE_ARRAY' } : element);
    });
  });

  test('zero keeps its sign', async () => {
    const table = createTemporaryTable([createField('d', 'double')]);
    const file = await table.write('a', "SELECT if(range % 2 = 0, '0', '-0.0')::DOUBLE AS d FROM range(100)");
    const rows = await readRows((await table.resolve([withVector(file, [0])])).paths);
    expect(rows.slice(0, 2)).toEqual([{ d: -0 }, { d: 0 }]);
  });

  test('decimals keep all their digits', async () => {
    const table = createTemporaryTable([
      createField('a', createDecimal(38, 10)),
      createField('b', createDecimal(18, 18)),
    ]);
    const values = ['-9999999999999999999999999999.9999999999', '0.999999999999999999'];
    const file = await table.write(
      'a',
      `SELECT '${values[0]}'::DECIMAL(38,10) AS a, '${values[1]}'::DECIMAL(18,18) AS b FROM range(2)`,
    );
    const { paths } = await table.resolve([withVector(file, [0])]);
    const { connection, close } = await openDuckDB();
    onTestFinished(close);
    const read = await connection.runAndReadAll('SELECT a, b FROM read_parquet($1)', paths);
    expect(read.getRows()[0].map(({ value }) => value)).toEqual([1n - 10n ** 38n, 10n ** 18n - 1n]);
  });

  test.each([
    ['timestamptz', "TIMESTAMP '0001-01-01 00:00:00.000001'", -62_135_596_799_999_999n, 'MICROS', true],
    ['timestamp', "TIMESTAMP '9999-12-31 23:59:59.999999'", 253_402_300_799_999_999n, 'MICROS', false],
    ['timestamp_ns', "TIMESTAMP_NS '1970-01-01 00:00:01.000000001'", 1_000_000_001n, 'NANOS', false],
    ['timestamptz_ns', "TIMESTAMP_NS '1970-01-01 00:00:01.000000001'", 1_000_000_001n, 'NANOS', true],
  ])('INT96 becomes %s', async (type, literal, value, unit, isAdjustedToUTC) => {
    const table = createTemporaryTable([
      createField('t', type),
      createField('l', createList(createStruct(createField('t', type)))),
    ]);
    const file = await table.write(
      'a',
      `SELECT ${literal} AS t, [{t: t}] AS l FROM range(2)`,
      undefined,
      ', WRITE_TIMESTAMP_AS_INT96 true, COMPRESSION uncompressed',
    );
    expect(readFooter(file.path).schema[1].type).toBe('INT96');
    // DuckDB writes INT96 in whole microseconds, so the last nanosecond is patched in.
    const encodeNanos = (value) => Buffer.from(new BigInt64Array([value]).buffer).toString('latin1');
    writeFileSync(
      file.path,
      readFileSync(file.path, 'latin1').replaceAll(encodeNanos(1_000_000_000n), encodeNanos(1_000_000_001n)),
      'latin1',
    );
    const { paths } = await table.resolve([withVector(file, [0])]);
    expect(await readRows(paths)).toEqual([{ t: value, l: [{ t: value }] }]);
    expect(readFooter(paths[0]).schema[1]).toMatchObject(createTimestampType(unit, isAdjustedToUTC));
  });

  test('text that is not UTF-8 keeps its bytes, and can be deleted by', async () => {
    const table = createTemporaryTable([createField('s', 'string', 1)]);
    const text = [{ name: 's', type: 'BYTE_ARRAY', converted_type: 'UTF8', field_id: 1 }];
    const file = table.writeWithSchema('a', text, { s: ['61ff62', '61fe62', '6162', 'c3a9'].map(parseHex) });
    const deletes = toEqualityDeletes(table.writeWithSchema('d', text, { s: ['61fe62', 'c3a9'].map(parseHex) }), [1]);
    const { paths } = await table.resolve([file], [deletes]);
    expect(await readRows(paths, { parsers: { stringFromBytes: keepValue } })).toEqual([
      { s: parseHex('61ff62') },
      { s: parseHex('6162') },
    ]);
  });

  test('geometry keeps its bytes', async () => {
    const table = createTemporaryTable([createField('g', 'binary')]);
    const file = await table.write(
      'a',
      "SELECT 'POINT (1 2)'::GEOMETRY AS g FROM range(2)",
      undefined,
      ", GEOPARQUET_VERSION 'BOTH'",
    );
    const { paths } = await table.resolve([withVector(file, [0])]);
    expect(await readRows(paths)).toEqual([{ g: parseHex('0101000000000000000000f03f0000000000000040') }]);
  });

  test('an unpublished column is omitted', async () => {
    const table = createTemporaryTable([createField('v', 'variant'), createField('id', 'int')]);
    const file = await table.write('a', 'SELECT {a: range}::VARIANT AS v, range::INT AS id FROM range(2)');
    expect(await readRows((await table.resolve([withVector(file, [0])])).paths)).toEqual([{ id: 1 }]);
  });
});

describe('a job', () => {
  async function prepareJob() {
    const table = createTemporaryTable();
    await table.resolve([withVector(await table.write('a', 'SELECT range::INT AS id FROM range(3)'), [0])]);
    return { table, job: { ...table.jobs[0], to: `${table.location}/_tidemark/copies/x.parquet` } };
  }

  test("writes only below its table's _tidemark/", async () => {
    const { table, job } = await prepareJob();
    table.calls.length = 0;
    for (const to of ['b', '_tidemark', '_tidemark2/b', '_tidemark/../b', '_symlink_format_manifest/manifest']) {
      await expect(copyFile({ ...job, to: `${table.location}/${to}` }, table.store)).rejects.toMatchObject({
        code: 'FORBIDDEN_LOCATION',
      });
    }
    await expect(copyFile({ ...job, version: 99 }, table.store)).rejects.toMatchObject({ code: 'UNSUPPORTED_STATE' });
    expect(table.calls).toEqual([]);
  });

  test('leaves nothing in the temporary directory or beside the copy, however it ends', async () => {
    const { table, job } = await prepareJob();
    const temporary = createTemporaryDirectory();
    vi.stubEnv('TMPDIR', temporary);
    onTestFinished(() => vi.unstubAllEnvs());
    const failing = { ...table.store, upload: () => Promise.reject(new TidemarkError('UNAVAILABLE', 'slow down')) };
    const listCopies = () => readdirSync(dirname(job.to));
    const before = listCopies();
    await expect(copyFile(job, failing)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await expect(copyFile(job, {})).rejects.toMatchObject({ code: 'UNAVAILABLE', cause: expect.any(TypeError) });
    expect((await copyFile({ ...job, from: `${job.from}-gone` }, table.store)).kind).toBe('impossible');
    expect(listCopies()).toEqual(before);
    expect(await copyFile(job, table.store)).toEqual({ kind: 'copied', records: 2 });
    expect(readdirSync(temporary)).toEqual([]);
    expect(listCopies()).toEqual([...before, 'x.parquet']);
  });

  test('removes the temporary file that a killed process left beside its copy', async () => {
    const { table, job } = await prepareJob();
    const directory = `${table.location}/_tidemark/copies/k=1`;
    const killed = spawnSync(process.execPath, [
      ...['--import', 'tsx', '--input-type=module', '--eval'],
      `import { FileStore } from './lib/local/file-store.ts';
       import { copyFile } from './lib/rewrite/copy-file.ts';
       const store = Object.assign(new FileStore(), { upload: () => process.kill(process.pid, 'SIGKILL') });
       process.env.TMPDIR = ${JSON.stringify(createTemporaryDirectory())};
       await copyFile(${JSON.stringify({ ...job, to: `${directory}/x.parquet` })}, store);`,
    ]);
    expect([killed.signal, readdirSync(directory).length]).toEqual(['SIGKILL', 1]);
    await copyFile({ ...job, to: `${directory}/y.parquet` }, table.store);
    expect(readdirSync(directory)).toEqual(['y.parquet']);
  });

  test('grants no permission that the original denies', async () => {
    const { table, job } = await prepareJob();
    chmodSync(job.from, 0o400);
    await copyFile(job, table.store);
    expect(statSync(job.to).mode & 0o777).toBe(0o600);
  });

  test('keeps the row order across row groups with keepRowOrder', async () => {
    const { table, job } = await prepareJob();
    const { path } = await table.write(
      'b',
      'SELECT range::INT AS id FROM range(300000)',
      undefined,
      ', ROW_GROUP_SIZE 5000',
    );
    await copyFile({ ...job, from: path, deletes: [], forceCopy: true, keepRowOrder: true }, table.store);
    const rows = await readRows([job.to]);
    expect([rows.length, rows.findIndex(({ id }, position) => id !== position)]).toEqual([300_000, -1]);
  });

  test('does not expand special characters in the destination', async () => {
    const { table, job } = await prepareJob();
    const to = `${table.location}/_tidemark/copies/k=*[a]?{uuid}'%20\\ é/x.parquet`;
    await copyFile({ ...job, to }, table.store);
    expect(await readRows([to])).toEqual([{ id: 1 }, { id: 2 }]);
  });

  test('runs again if a power failure left its copy empty', async () => {
    const table = createTemporaryTable();
    const files = [withVector(await table.write('a', 'SELECT range::INT AS id FROM range(2)'), [0])];
    writeFileSync((await table.resolve(files)).paths[0], '');
    expect(await readRows((await table.resolve(files)).paths)).toEqual([{ id: 1 }]);
  });
});

test('DuckDB fetches no extension by itself', async () => {
  const { connection, close } = await openDuckDB({ autoinstall_known_extensions: 'true' });
  onTestFinished(close);
  const read = await connection.runAndReadAll(
    "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'",
  );
  expect(read.getRows()).toEqual([['false'], ['false']]);
});

test('the temporary directories of exited processes are removed, and no others', async () => {
  const temporary = createTemporaryDirectory();
  vi.stubEnv('TMPDIR', temporary);
  onTestFinished(() => vi.unstubAllEnvs());
  await withTemporaryDirectory(async (own) => {
    const getDirectory = (pid) => own.replace(/\d+-\w+$/, `${pid}-other`);
    const ended = spawnSync(process.execPath, ['--version']).pid;
    const kept = [getDirectory(process.ppid), join(temporary, `.tidemark-copy-elsewhere-${ended}-other`)];
    for (const directory of [getDirectory(ended), getDirectory(process.pid), ...kept]) {
      mkdirSync(directory);
      utimesSync(directory, 1, 1);
    }
    await removeAbandonedFiles(temporary);
    expect(readdirSync(temporary).sort()).toEqual([own, ...kept].map((directory) => basename(directory)).sort());
  });
});
