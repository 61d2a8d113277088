import { deflateRawSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { buildEntrySchema, encodeAvroFile, encodeContainer } from './avro-writer.js';
import { collectBatches, collectLiveFiles } from './memory-store.js';
import { COLUMNS, createColumn, ModelTable } from './model-table.js';

function createTableWithThreeCommits() {
  const table = new ModelTable();
  const ids = [1, 2, 3].map(() => table.commit({ add: [table.createFile({ p1000: 'eu' })] }));
  return { table, ids };
}

test.each([
  ['history', (version) => version.history(), 1],
  ['snapshot', (version) => version.snapshot(), 1],
  ['snapshots', (version) => version.inspect.snapshots(), 1],
  ['refs', (version) => version.inspect.refs(), 1],
  ['manifests', (version) => version.inspect.manifests(), 2],
  ['definition', (version) => version.definition(), 2],
  ['files', (version) => collectBatches(version.inspect.files()), 5],
  ['entries', (version) => collectBatches(version.inspect.entries()), 5],
  ['partitions', (version) => version.inspect.partitions(), 5],
  ['a walk', (version) => Promise.all([version.countManifests(), version.definition(), collectLiveFiles(version)]), 5],
])('%s makes only the necessary requests', async (_, callMethod, requests) => {
  const { table } = createTableWithThreeCommits();
  await callMethod(await table.open());
  expect(table.store.requests).toHaveLength(requests);
});

test('a table without a snapshot has empty results', async () => {
  const version = await new ModelTable().open();
  const { inspect } = version;
  const lists = [version.history(), inspect.snapshots(), inspect.refs(), inspect.manifests(), inspect.partitions()];
  lists.push(collectBatches(inspect.files()), collectBatches(inspect.entries()), collectBatches(version.liveFiles()));
  expect((await Promise.all(lists)).flat()).toEqual([]);
  expect([await version.snapshot(), await version.countSnapshots(), await version.countManifests()]).toEqual([
    null,
    0,
    0,
  ]);
});

describe('at', () => {
  test('takes an id, a ref or a time, and a time follows rollbacks', async () => {
    const { table, ids } = createTableWithThreeCommits();
    table.json.refs.audit = { 'snapshot-id': ids[1], type: 'tag' };
    table.makeCurrent(ids[0]);
    const versions = [ids[2], String(ids[2]), 'audit', 'main', new Date(table.clock - 1), new Date(table.clock)];
    const found = await Promise.all(versions.map(async (at) => (await (await table.open(at)).snapshot()).id));
    expect(found).toEqual([ids[2], ids[2], ids[1], ids[0], ids[2], ids[0]]);
    expect((await (await table.open('audit')).history()).map((entry) => entry.snapshot_id)).toEqual(ids.slice(0, 2));
  });

  test.each([7n, 'nothing', new Date(0), new Date(Number.NaN)])('rejects %s', async (at) => {
    await expect(createTableWithThreeCommits().table.open(at)).rejects.toMatchObject({ code: 'SNAPSHOT_NOT_FOUND' });
  });

  test("gives a snapshot the schema of its time, and a branch the table's", async () => {
    const { table, ids } = createTableWithThreeCommits();
    table.setColumns([...COLUMNS, createColumn(4, 'note', 'string')]);
    const countColumnsAt = async (at) => (await (await table.open(at)).definition()).columns.length;
    expect([await countColumnsAt(ids[2]), await countColumnsAt('main')]).toEqual([3, 4]);
  });
});

test('history ends in the current snapshot where the writer keeps no log', async () => {
  const { table, ids } = createTableWithThreeCommits();
  Object.assign(table.json, { 'snapshot-log': undefined, refs: undefined });
  const version = await table.open();
  expect((await version.history()).map((entry) => entry.snapshot_id)).toEqual(ids);
  expect(await version.inspect.refs()).toMatchObject([{ name: 'main', type: 'BRANCH', snapshot_id: ids[2] }]);
});

test('a summary keeps metrics and job ids, and no key that can contain table data', async () => {
  const { table, ids } = createTableWithThreeCommits();
  table.setColumns(COLUMNS);
  const kept = { 'added-records': '3', trino_query_id: 'q1' };
  const personal = { 'partitions.email=a@b.c': 'added-records=3', filter: "name = 'Ada'", 'added-by': 'Ada' };
  const id = table.commit({ summary: { ...kept, ...personal, operation: undefined, trino_user: 'etl' } });
  expect(await (await table.open()).snapshot()).toEqual({
    id,
    parentId: ids[2],
    sequence: 4,
    committedAt: table.clock,
    operation: null,
    nativeOperation: null,
    ref: 'main',
    schemaChanged: true,
    engine: 'trino',
    userName: 'etl',
    tags: { 'added-by': 'Ada', filter: "name = 'Ada'", trino_user: 'etl' },
    summary: kept,
  });
});

test('entries inherit from their manifest only what they leave out', async () => {
  const { table, ids } = createTableWithThreeCommits();
  const last = table.commit({ merge: true, add: [table.createFile({}, { sequence_number: 2 })] });
  const entries = await collectBatches((await table.open()).inspect.entries());
  expect(entries.map((row) => [row.status, row.snapshot_id, row.sequence_number, row.file_sequence_number])).toEqual([
    [0, ids[2], 3, 3],
    [0, ids[1], 2, 2],
    [0, ids[0], 1, 1],
    [1, last, 2, 4],
  ]);
});

test('bounds are read in the width that they had before a promotion', async () => {
  const types = ['long', 'double', 'timestamp', 'timestamptz', 'date'];
  const table = new ModelTable({ columns: types.map((type, index) => createColumn(index + 1, type, type)), spec: [] });
  const bytes = ['feffffff', '0000c03f', '01000000', 'ffffffffffffffff', 'ffffff7f'];
  const lower_bounds = bytes.map((hex, index) => ({ key: index + 1, value: Buffer.from(hex, 'hex') }));
  table.commit({ add: [table.createFile({}, { lower_bounds })] });
  const [{ readable_metrics }] = await collectBatches((await table.open()).inspect.files());
  expect(types.map((type) => readable_metrics[type].lower_bound)).toEqual([
    -2n,
    1.5,
    '1970-01-02T00:00:00',
    '1969-12-31T23:59:59.999999+00:00',
    '2147483647',
  ]);
});

test.each([
  ['renamed', (field) => ({ ...field, name: `x${field['field-id']}` })],
  ['without ids', (field) => ({ ...field, 'field-id': undefined })],
])('manifest fields are found when they are reordered and %s', async (_, change) => {
  const table = new ModelTable();
  const id = table.commit({
    add: [table.createFile({ p1000: 'eu' }, { file_format: 'orc', key_metadata: Buffer.from('k') })],
  });
  const [{ manifest_path, entries }] = table.manifests.get(id);
  const transformRecord = (schema, value) => {
    if (schema.type !== 'record' || schema.name === 'r102') return [schema, value];
    const parts = schema.fields
      .toReversed()
      .map((field) => [change(field), ...transformRecord(field.type, value[field.name])]);
    const extra = { name: 'extra', type: { type: 'map', values: ['null', 'double'] } };
    return [
      { ...schema, fields: [extra, ...parts.map(([field, type]) => ({ ...field, type }))] },
      { extra: { a: null }, ...Object.fromEntries(parts.map(([field, , member]) => [field.name, member])) },
    ];
  };
  const [schema, entry] = transformRecord(buildEntrySchema(2, [[1000, 'string']]), entries[0]);
  table.store.objects.set(manifest_path, encodeAvroFile(schema, [entry]));
  expect((await collectLiveFiles(await table.open())).files).toEqual([
    {
      path: entries[0].data_file.file_path,
      partition: { values: ['eu'], scope: expect.any(String) },
      size: 100,
      records: 10,
      sequence: 1,
      format: 'orc',
      encrypted: true,
    },
  ]);
});

test('a walk reads entries that are deflated separately, whatever the lengths of their paths', async () => {
  const table = Object.assign(new ModelTable(), { avro: { codec: 'deflate', perBlock: 1 } });
  const lengths = [20, 21, 30, 40, 55, 300, 20, 1200, 60, 1280, 1280];
  const add = lengths.flatMap((length, index) =>
    [null, [{ key: 1, value: Buffer.alloc(3000, index) }]].map((lower_bounds) =>
      table.createFile({}, { file_path: `/${index}`.padEnd(length, 'x'), record_count: 1000 * index, lower_bounds }),
    ),
  );
  const id = table.commit({ add });
  const walk = async () => (await collectLiveFiles(await table.open(), { skip: ['partition'] })).files;
  expect((await walk()).map(({ path, records }) => [path, records])).toEqual(
    add.map(({ file_path, record_count }) => [file_path, record_count]),
  );

  const [{ manifest_path: location }] = table.manifests.get(id);
  const schema = buildEntrySchema(2, [[1000, 'string']]);
  for (const block of [Buffer.from('ffffffff', 'hex'), deflateRawSync(Buffer.from('020000000028', 'hex'))]) {
    table.store.objects.set(location, encodeContainer(schema, 'deflate', [[1, block]]));
    await expect(walk()).rejects.toMatchObject({ code: 'CORRUPT_FILE', location });
  }
});

test.each([1, 100_000])('a large manifest streams in batches, at %i entries a block', async (perBlock) => {
  const table = Object.assign(new ModelTable(), { avro: { codec: 'deflate', perBlock } });
  const add = Array.from({ length: 2000 }, (_, index) =>
    table.createFile({ p1000: `r${index % 7}` }, { record_count: index }),
  );
  table.commit({ add });
  const batches = await collectBatches((await table.open()).liveFiles());
  expect(batches.length).toBeGreaterThan(1);
  expect(
    batches.flatMap(({ files }) => files.map((file) => [file.path, file.records, ...file.partition.values])),
  ).toEqual(add.map((file) => [file.file_path, file.record_count, file.partition.p1000]));
});
