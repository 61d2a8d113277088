import { describe, expect, test } from 'vitest';
import { findIcebergHead, openIcebergHead } from '../../lib/formats/iceberg/head.js';
import { buildEntrySchema, buildListSchema, encodeAvroFile } from './avro-writer.js';
import { collectLiveFiles, createMemoryCatalog, createMemoryStore } from './memory-store.js';
import { createColumn, createPartitionField, LOCATION, ModelTable } from './model-table.js';

const EU = { p1000: 'eu' };

const listPaths = async (head) => (await collectLiveFiles(await head.open())).files.map(({ path }) => path);
const mapKeys = ({ objects }, mapKey) =>
  createMemoryStore(new Map([...objects].map(([key, bytes]) => [mapKey(key), bytes])));

function createTable(options?) {
  const table = new ModelTable(options);
  const file = table.createFile(EU);
  table.commit({ add: [file] });
  return { table, paths: [file.file_path] };
}

describe('repeated slashes', () => {
  const addSlash = (location) => location.replace('/metadata/', '//metadata/');

  test.each([
    ['as recorded, as S3FileIO does', addSlash],
    ["with single slashes, as Hadoop's file systems do", (key) => key],
  ])('are read from S3 keys that are stored %s', async (_, mapKey) => {
    const { table, paths } = createTable({ location: `${LOCATION}/` });
    const [snapshot] = table.json.snapshots;
    table.rewriteList(table.currentId, (row) => ({ ...row, manifest_path: addSlash(row.manifest_path) }));
    snapshot['manifest-list'] = addSlash(snapshot['manifest-list']);
    const metadataLocation = addSlash(table.save());
    const store = mapKeys(table.store, mapKey);

    const catalog = createMemoryCatalog({ name: 'db.t', metadataLocation });
    for (const head of [
      await findIcebergHead(LOCATION, { store, catalog }),
      await openIcebergHead(metadataLocation, { store }),
    ]) {
      expect([head.location, await listPaths(head)]).toEqual([LOCATION, paths]);
    }
  });

  test('in a local warehouse path refer to the same table', async () => {
    const table = new ModelTable({ location: 'file:///warehouse//db/t' });
    table.save('/warehouse/db/t/metadata/00001-a.metadata.json');
    const metadataLocation = '/warehouse//db/t/metadata/00001-a.metadata.json';
    const catalog = createMemoryCatalog({ name: 'db.t', metadataLocation });
    const head = await findIcebergHead('/warehouse/db/t', { store: table.store, catalog });
    expect([head.catalogName, await listPaths(head)]).toEqual(['db.t', []]);
    expect((await openIcebergHead(metadataLocation, table)).location).toBe('/warehouse/db/t');
  });
});

describe('metadata outside the recorded location', () => {
  test.each([{}, { 'write.metadata.path': `${LOCATION}/metadata` }])(
    'is a Hadoop table at the directory that has it, with the properties %o',
    async (properties) => {
      const { table, paths } = createTable({ location: 's3://lake/paimon/db/t', properties });
      const file = table.save('v1.metadata.json');
      for (const head of [await findIcebergHead(LOCATION, table), await openIcebergHead(file, table)]) {
        expect([head.location, await listPaths(head)]).toEqual([LOCATION, paths]);
      }
    },
  );

  test("does not publish a catalog's table a second time at its write.metadata.path", async () => {
    const location = 's3://lake/data/t';
    const { table, paths } = createTable({ location, properties: { 'write.metadata.path': `${LOCATION}/metadata` } });
    const catalog = createMemoryCatalog({ name: 'db.t', location, metadataLocation: table.save() });
    expect(await findIcebergHead(LOCATION, { store: table.store, catalog })).toBeUndefined();
    expect(await listPaths(await findIcebergHead(location, { store: table.store, catalog }))).toEqual(paths);
  });
});

describe('a manifest with fewer entries than its list records', () => {
  const WRONG_COUNTS = { added_data_files_count: 7, manifest_length: 99_999 };

  /** Commits two appends of two files, each with the summary that Iceberg Java writes. */
  function createAppendedTable() {
    const table = new ModelTable();
    for (const total of ['2', '4']) {
      const summary = { 'added-data-files': '2', 'total-data-files': total };
      table.commit({ add: [table.createFile(EU), table.createFile(EU)], summary });
    }
    return table;
  }

  function truncateManifest(table) {
    const [{ manifest_path, entries }] = table.manifests.get(table.currentId);
    table.store.objects.set(
      manifest_path,
      encodeAvroFile(buildEntrySchema(2, [[1000, 'string']]), entries.slice(0, 1)),
    );
    return manifest_path;
  }

  test('is complete if it has the files that its commit added, at no extra request', async () => {
    const table = createAppendedTable();
    table.rewriteList(table.currentId, (row) => ({ ...row, ...WRONG_COUNTS }));
    expect(await listPaths(await table.findHead())).toHaveLength(4);
    expect(table.store.requests).toHaveLength(4);
  });

  test("is complete if the manifests add up to the snapshot's total", async () => {
    const table = createAppendedTable();
    table.commit({ merge: true, summary: { 'total-data-files': '4' } });
    table.rewriteList(table.currentId, (row) => ({ ...row, ...WRONG_COUNTS }));
    expect(await listPaths(await table.findHead())).toHaveLength(4);
  });

  test.each([
    ['correct', {}, /1 of 2 entries/],
    ['wrong', WRONG_COUNTS, /1 of 7 entries/],
    ['missing', { added_data_files_count: null, existing_data_files_count: null }, /\d+ of \d+ bytes/],
  ])('is rejected if it is truncated, and the counts in the list are %s', async (_, counts, message) => {
    const table = createAppendedTable();
    table.rewriteList(table.currentId, (row) => ({ ...row, ...counts }));
    const location = truncateManifest(table);
    const expected = { code: 'CORRUPT_FILE', location, message: expect.stringMatching(message) };
    await expect(listPaths(await table.findHead())).rejects.toMatchObject(expected);
  });

  test('a manifest list that is truncated between two blocks is rejected', async () => {
    const table = createAppendedTable();
    const location = table.json.snapshots[1]['manifest-list'];
    table.store.objects.set(
      location,
      encodeAvroFile(buildListSchema(2), table.manifests.get(table.currentId).slice(0, 1)),
    );
    await expect(listPaths(await table.findHead())).rejects.toMatchObject({ code: 'CORRUPT_FILE', location });
  });

  test('a wrong total alone does not reject a manifest list', async () => {
    const table = createAppendedTable();
    table.commit({
      merge: true,
      add: [table.createFile(EU)],
      summary: { 'added-data-files': '1', 'total-data-files': '9' },
    });
    expect(await listPaths(await table.findHead())).toHaveLength(5);
  });
});

describe("a partition value is converted from its Avro logical type to the column's", () => {
  const createDecimal = (scale) => ({ type: 'bytes', logicalType: 'decimal', precision: 9, scale });

  async function readPartition(type, avroType, value) {
    const spec = [createPartitionField(1000, 1, 'identity', 'p', avroType)];
    const table = new ModelTable({ columns: [createColumn(1, 'p', type), createColumn(2, 'id', 'int')], spec });
    table.commit({ add: [table.createFile({ p1000: value })] });
    return (await collectLiveFiles(await table.open())).files[0].partition;
  }

  test.each([
    ['timestamp', { type: 'long', logicalType: 'timestamp-millis' }, 1710003600123, '2024-03-09 17:00:00.123'],
    ['timestamptz', { type: 'long', logicalType: 'timestamp-millis' }, -1, '1969-12-31 23:59:59.999'],
    ['timestamp', { type: 'long', logicalType: 'local-timestamp-millis' }, 1710003600000, '2024-03-09 17:00:00'],
    ['timestamp', { type: 'long', logicalType: 'timestamp-micros' }, 1710003600000000, '2024-03-09 17:00:00'],
    ['timestamp', { type: 'int', logicalType: 'date' }, 19791, '2024-03-09 00:00:00'],
    ['decimal(9, 2)', createDecimal(1), Buffer.from([125]), '12.50'],
    ['decimal(9, 2)', createDecimal(3), Buffer.from([0x9c]), '-0.10'],
  ])('%s from %o', async (type, avroType, value, expected) => {
    expect((await readPartition(type, avroType, value)).values).toEqual([expected]);
  });

  test('time from time-millis', async () => {
    const { constants } = await readPartition('time', { type: 'int', logicalType: 'time-millis' }, 61_200_001);
    expect(constants).toEqual({ 1: '17:00:00.001000' });
  });

  test.each([
    ['decimal(9, 2)', createDecimal(3), Buffer.from([1])],
    ['decimal(9, 2)', 'string', '-1.-25'],
    ['int', 'string', '7'],
    ['int', 'long', 2 ** 31],
  ])('a value that %s cannot represent is rejected', async (type, avroType, value) => {
    await expect(readPartition(type, avroType, value)).rejects.toMatchObject({ code: 'CORRUPT_FILE' });
  });
});

test.each([-1, null, undefined, 0, -(2n ** 63n)])(
  'current-snapshot-id %s without snapshots is an empty table',
  async (id) => {
    const table = new ModelTable({ 'current-snapshot-id': id, snapshots: undefined, refs: null, 'snapshot-log': null });
    expect(await (await table.open()).snapshot()).toBeNull();
  },
);

test("with Nessie's file names, a head is behind any other metadata file", async () => {
  const table = new ModelTable();
  const [committed, pending] = ['00000-b', '00000-a'].map((name) => table.save(`${name}.metadata.json`));
  const catalog = createMemoryCatalog({ name: 'db.t', metadataLocation: committed });
  const head = await findIcebergHead(LOCATION, { store: table.store, catalog });
  expect([committed, pending].map(head.isBehind)).toEqual([false, true]);
});
