import { deflateRawSync, gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { openIcebergHead } from '../../lib/formats/iceberg/head.js';
import { isTidemarkError } from '../../lib/table/errors.js';
import { loadFixture, readTableObjects } from '../fixtures/fixtures.js';
import { buildEntrySchema, encodeAvroFile, encodeContainer } from './avro-writer.js';
import { callAllReadMethods, createMemoryStore } from './memory-store.js';
import { BY_DAY, BY_REGION, createColumn, ModelTable } from './model-table.js';

const SCHEMA = buildEntrySchema(2, [[1000, 'string']]);
const RUN_COUNT = Number(process.env.TIDEMARK_RUNS ?? 90);

function createSmallTable() {
  const table = Object.assign(new ModelTable(), { avro: { perBlock: 1 } });
  const id = table.commit({ add: [table.createFile(), table.createFile()], summary: { 'added-data-files': '2' } });
  const [{ manifest_path: manifest, entries }] = table.manifests.get(id);
  return { table, entries, manifest, list: table.json.snapshots[0]['manifest-list'] };
}

const captureReadError = (file, store) =>
  openIcebergHead(file, { store })
    .then(callAllReadMethods)
    .then(
      () => undefined,
      (error) => error,
    );

function expectRejection(error, code, location, messagePattern) {
  expect(error).toMatchObject({ code, location, remedy: expect.any(String) });
  expect(error.message).toMatch(messagePattern);
  expect(error.message).not.toContain('\n');
}

describe('a metadata file', () => {
  test('in Zstandard is rejected by name', async () => {
    const { table } = createSmallTable();
    const file = table.save();
    table.store.objects.set(file, Buffer.from('28b52ffd20021100007b7d', 'hex'));
    expectRejection(await captureReadError(file, table.store), 'UNSUPPORTED_TABLE', file, /Zstandard/);
  });

  test.each([
    ['UNSUPPORTED_TABLE', /format version 4/, { 'format-version': 4, location: undefined }],
    ['UNSUPPORTED_TABLE', /encryption/, { properties: { 'encryption.key-id': 'k' } }],
    ['UNSUPPORTED_TABLE', /encryption/, { 'encryption-keys': [{ 'key-id': 'k' }] }],
    ['UNSUPPORTED_TABLE', /"vector"/, { schemas: [{ fields: [createColumn(1, 'v', 'vector')] }] }],
    ['CORRUPT_FILE', /current snapshot 5/, { 'current-snapshot-id': 5 }],
    ['CORRUPT_FILE', /main/, { refs: { main: { 'snapshot-id': 5, type: 'branch' } } }],
    ['CORRUPT_FILE', /format-version/, { 'format-version': undefined }],
  ])('is rejected as %s: %s', async (code, messagePattern, change) => {
    const { table } = createSmallTable();
    Object.assign(table.json, change);
    const file = table.save();
    expectRejection(await captureReadError(file, table.store), code, file, messagePattern);
  });

  const member = gzipSync(Buffer.alloc(16 << 20, ' '));
  test.each([
    ['truncated', 'CORRUPT_FILE', /truncated/, (bytes) => bytes.subarray(0, -9)],
    ['a truncated gzip', 'CORRUPT_FILE', /truncated/, (bytes) => gzipSync(bytes).subarray(0, -9)],
    ['too deeply nested', 'LIMIT_EXCEEDED', /nested/, () => Buffer.alloc(1 << 20, '[')],
    ['a gzip of 16 GB', 'LIMIT_EXCEEDED', /400 MiB/, () => Buffer.concat(Array(1000).fill(member))],
  ])('that is %s is rejected', async (_, code, messagePattern, corrupt) => {
    const { table } = createSmallTable();
    const file = table.save();
    table.store.objects.set(file, corrupt(table.store.objects.get(file)));
    expectRejection(await captureReadError(file, table.store), code, file, messagePattern);
  });

  test('may start with a byte order mark, and its parents may form a cycle', async () => {
    const { table } = createSmallTable();
    table.json.snapshots[0]['parent-snapshot-id'] = table.commit();
    const file = table.save();
    table.store.objects.set(file, Buffer.from(`\uFEFF${table.store.objects.get(file)}`));
    expect(await captureReadError(file, table.store)).toBeUndefined();
  });
});

describe('a manifest', () => {
  const parseHex = (text) => Buffer.from(text, 'hex');
  const withExtra = (type) => ({ ...SCHEMA, fields: [{ name: 'extra', type }, ...SCHEMA.fields] });
  const buildDoublingSchema = (depth) => ({
    type: 'record',
    name: `d${depth}`,
    fields: [depth ? buildDoublingSchema(depth - 1) : 'null', depth ? `d${depth - 1}` : 'null'].map((type) => ({
      name: 'x',
      type,
    })),
  });
  const longs = { type: 'array', items: 'long' };

  test.each([
    ['encrypted', 'UNSUPPORTED_TABLE', /encryption/, () => Buffer.from('AGS1....')],
    ['in bzip2', 'UNSUPPORTED_TABLE', /bzip2/, () => encodeContainer(SCHEMA, 'bzip2', [])],
    ['truncated between blocks', 'CORRUPT_FILE', /1 of 2/, (entries) => encodeAvroFile(SCHEMA, entries.slice(1))],
    [
      'of an unknown status',
      'CORRUPT_FILE',
      /status 3/,
      ([entry]) => encodeAvroFile(SCHEMA, [{ ...entry, status: 3 }]),
    ],
    [
      'without a sequence number',
      'CORRUPT_FILE',
      /sequence/,
      ([entry]) => encodeAvroFile(SCHEMA, [{ ...entry, status: 0 }]),
    ],
    [
      'of a recursive schema',
      'CORRUPT_FILE',
      /recursive/,
      () => encodeContainer(withExtra('manifest_entry'), 'null', []),
    ],
    [
      'of a doubling schema',
      'CORRUPT_FILE',
      /too large/,
      () => encodeContainer(withExtra(buildDoublingSchema(20)), 'null', []),
    ],
    [
      'with an oversized array count',
      'CORRUPT_FILE',
      /schema/,
      () => encodeContainer(withExtra(longs), 'null', [[1, parseHex('feffffff03')]]),
    ],
    [
      'of an oversized record count',
      'CORRUPT_FILE',
      /fewer records/,
      () => encodeContainer(SCHEMA, 'null', [[2 ** 20, parseHex('')]]),
    ],
    [
      'a snappy bomb',
      'LIMIT_EXCEEDED',
      /256 MiB/,
      () => encodeContainer(SCHEMA, 'snappy', [[1, parseHex('ffffffff0f00000000')]]),
    ],
    [
      'a zstd bomb',
      'LIMIT_EXCEEDED',
      /256 MiB/,
      () => encodeContainer(SCHEMA, 'zstandard', [[1, parseHex(`28b52ffd0038${'02001000'.repeat(9000)}03001000`)]]),
    ],
    [
      'a deflate bomb',
      'LIMIT_EXCEEDED',
      /256 MiB/,
      () => {
        const part = deflateRawSync(Buffer.alloc(16 << 20), { finishFlush: 3 });
        return encodeContainer(SCHEMA, 'deflate', [[1, Buffer.concat(Array(1000).fill(part))]]);
      },
    ],
  ])('that is %s is rejected', async (_, code, messagePattern, createBytes) => {
    const { table, entries, manifest } = createSmallTable();
    table.store.objects.set(manifest, createBytes(entries));
    expectRejection(await captureReadError(table.save(), table.store), code, manifest, messagePattern);
  });

  test('list that ends after its header is not an empty table', async () => {
    const { table, list } = createSmallTable();
    const bytes = table.store.objects.get(list);
    table.store.objects.set(list, bytes.subarray(0, bytes.indexOf(bytes.subarray(-16)) + 16));
    expectRejection(await captureReadError(table.save(), table.store), 'CORRUPT_FILE', list, /empty/);
  });
});

describe('random corruption gives a result or a typed error', () => {
  function createUncompressedTable() {
    const table = new ModelTable({ spec: [BY_REGION, BY_DAY] });
    const bounds = [{ key: 3, value: Buffer.alloc(8, 1) }];
    const overrides = { lower_bounds: bounds, upper_bounds: bounds, column_sizes: [{ key: 1, value: 5 }] };
    const file = table.createFile({ p1000: 'eu', p1001: 7 }, overrides);
    table.commit({ add: [file, table.createFile({}, overrides)] });
    table.commit({ remove: [file.file_path], add: [table.createFile({}, { content: 2, equality_ids: [1] })] });
    return { file: table.save(), objects: table.store.objects };
  }
  function loadWrittenTable(name) {
    const fixture = loadFixture(name);
    return { file: fixture.commits.at(-1).metadata_location, objects: readTableObjects(fixture) };
  }
  const TABLES = [
    ['uncompressed Avro', createUncompressedTable()],
    ...['iceberg_codecs', 'iceberg_deletion_vectors', 'iceberg_awkward_values', 'iceberg_renames'].map((name) => [
      name,
      loadWrittenTable(name),
    ]),
  ];
  async function expectTypedError(file, objects) {
    const error = await captureReadError(file, createMemoryStore(objects));
    if (error && !isTidemarkError(error)) throw error;
    expect(error?.message ?? '').not.toMatch(/[\r\n]/);
    return error;
  }

  test.each(TABLES)('in the bytes of %s', async (_, { file, objects }) => {
    const targets = [file, ...[...objects.keys()].filter((key) => key.endsWith('.avro'))];
    const edit = fc.tuple(fc.noBias(fc.nat()), fc.oneof(fc.constantFrom(0, 0x7f, 0x80, 0xff), fc.nat(255)));
    const edits = fc.array(edit, { minLength: 1, maxLength: 4 });
    let rejectionCount = 0;
    const how = fc.constantFrom('anywhere', 'data', 'data', 'run', 'truncate');
    const property = fc.asyncProperty(fc.constantFrom(...targets), how, edits, async (target, how, edits) => {
      let bytes = Buffer.from(objects.get(target));
      // Most of a small Avro file is its header.
      const start = how === 'anywhere' || target === file ? 0 : bytes.indexOf(bytes.subarray(-16));
      for (const [position, byte] of edits) {
        const at = start + (position % (bytes.length - start));
        bytes.fill(byte, at, Math.min(at + (how === 'run' ? 6 : 1), bytes.length));
      }
      if (how === 'truncate') bytes = bytes.subarray(0, edits[0][0] % bytes.length);
      if (await expectTypedError(file, new Map(objects).set(target, bytes))) rejectionCount++;
    });
    await fc.assert(property, { seed: 11, numRuns: RUN_COUNT, endOnFailure: true });
    expect(rejectionCount).toBeGreaterThan(RUN_COUNT / 4);
  });

  test.each(TABLES)('in the JSON values of %s', async (_, { file, objects }) => {
    const text = (file.includes('.gz') ? gunzipSync(objects.get(file)) : objects.get(file)).toString();
    const values = [...text.matchAll(/(?<=" ?: ?)("[^"]*"|-?\d+|\[\s*\]|\{\s*\})/g)];
    const unusualValues = [
      'null',
      '-1',
      '0',
      '7',
      '1e30',
      '99999999999999999999',
      '""',
      '"__proto__"',
      '[]',
      '[null]',
      '{}',
      'true',
    ];
    const types = ['date', 'timestamp', 'uuid', 'decimal(3,1)', 'string', 'double', 'hour', 'identity', 'day'];
    const value = fc.constantFrom(...unusualValues, ...types.map((type) => `"${type}"`));
    const property = fc.asyncProperty(fc.constantFrom(...values), value, async (match, value) => {
      const changed = text.slice(0, match.index) + value + text.slice(match.index + match[0].length);
      await expectTypedError(file, new Map(objects).set(file, Buffer.from(changed)));
    });
    await fc.assert(property, { seed: 12, numRuns: RUN_COUNT / 3, endOnFailure: true });
  });
});
