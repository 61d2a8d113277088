import { describe, expect, test } from 'vitest';
import { openIcebergHead } from '../../lib/formats/iceberg/head.js';
import { buildHiveDefinition } from '../../lib/symlink/hive-definition.js';
import { indexDeletes } from '../../lib/table/deletes.js';
import { collectLiveFiles } from './memory-store.js';
import { BY_DAY, BY_REGION, COLUMNS, createColumn, createPartitionField, ModelTable } from './model-table.js';

const createFixed = (size) => ({ type: 'fixed', name: 'f', size });
const createStruct = (...fields) => ({ type: 'struct', fields });
const getDefinition = async (table) => (await table.open()).definition();

async function readPartition(type, transform, avro, value, summaries = true) {
  const spec = [createPartitionField(1000, 1, transform, 'p', avro)];
  const table = Object.assign(
    new ModelTable({ columns: [createColumn(1, 'c', type), createColumn(2, 'd', 'int')], spec }),
    {
      summaries,
    },
  );
  table.commit({ add: [table.createFile({ p1000: value })] });
  const version = await table.open();
  return { keys: (await version.definition()).partitionKeys, ...(await collectLiveFiles(version)).files[0].partition };
}

describe('partition keys', () => {
  test.each([
    ['boolean', 'identity', 'boolean', true, 'boolean', 'true'],
    ['long', 'identity', 'long', -(2n ** 63n), 'long', '-9223372036854775808'],
    ['float', 'identity', 'float', 0.1, 'float', '0.1'],
    ['decimal(9, 2)', 'identity', createFixed(4), Buffer.from('fffffb1e', 'hex'), 'decimal', '-12.50'],
    ['string', 'identity', 'string', 'a b/é', 'string', 'a b/é'],
    ['string', 'identity', 'string', null, 'string', null],
    ['date', 'identity', 'int', -1, 'date', '1969-12-31'],
    ['timestamptz', 'identity', 'long', 1710003600500000n, 'timestamptz', '2024-03-09 17:00:00.5'],
    ['timestamp', 'year', 'int', 54, 'int', '2024'],
    ['timestamp', 'month', 'int', -1, 'string', '1969-12'],
    ['timestamp_ns', 'day', 'int', 19791, 'date', '2024-03-09'],
    ['timestamp', 'hour', 'int', -8759, 'string', '1969-01-01-01'],
    ['uuid', 'bucket[16]', 'int', 3, 'int', '3'],
    ['long', 'truncate[10]', 'long', 20, 'long', '20'],
  ])('%s under %s', async (type, transform, avro, value, kind, text) => {
    const { keys, values, constants } = await readPartition(type, transform, avro, value);
    expect(keys).toMatchObject([{ name: transform === 'identity' ? 'c' : 'p', type: { kind } }]);
    expect([values, constants]).toEqual([[text], undefined]);
  });

  test.each([
    ['binary', 'identity', 'bytes', Buffer.from([10, 255]), { 1: '0AFF' }],
    ['uuid', 'identity', createFixed(16), Buffer.alloc(16, 0xab), { 1: 'abababab-abab-abab-abab-abababababab' }],
    ['time', 'identity', 'long', 61_200_000_001n, { 1: '17:00:00.000001' }],
    ['timestamptz_ns', 'identity', 'long', -1n, { 1: '1969-12-31T23:59:59.999999999+00:00' }],
    ['string', 'identity', 'string', '', { 1: '' }],
    ['string', 'void', 'string', null, undefined],
    ['long', 'zorder', 'bytes', Buffer.from([1]), undefined],
  ])('%s under %s is not a key', async (type, transform, avro, value, constants) => {
    expect(await readPartition(type, transform, avro, value)).toEqual({
      keys: [],
      values: [],
      scope: expect.any(String),
      constants,
    });
  });

  test('an empty string is found where the list has no summaries', async () => {
    expect((await readPartition('string', 'identity', 'string', '', false)).keys).toEqual([]);
    expect((await readPartition('string', 'identity', 'string', 'a', false)).keys).toHaveLength(1);
  });

  test('a nested or dropped source is not a key', async () => {
    const nested = new ModelTable({
      columns: [createColumn(1, 's', createStruct(createColumn(2, 'region', 'string')))],
    });
    expect((await getDefinition(nested)).partitionKeys).toEqual([]);
    const dropped = new ModelTable();
    dropped.commit({ add: [dropped.createFile({ p1000: 'eu' })] });
    dropped.setSpec([]);
    dropped.setColumns([COLUMNS[0]]);
    expect((await getDefinition(dropped)).partitionKeys).toEqual([]);
  });

  test('an added column conflicts with no column, ignoring case', async () => {
    const table = new ModelTable({ columns: [...COLUMNS, createColumn(4, 'TS_DAY', 'int')], spec: [BY_DAY] });
    expect((await getDefinition(table)).partitionKeys).toEqual([{ name: 'ts_day_', type: { kind: 'date' } }]);
  });

  test('are what the specs with live files share, and files of one partition share one object', async () => {
    const table = new ModelTable();
    const old = table.createFile({ p1000: 'eu' });
    table.commit({ add: [old] });
    table.setSpec([BY_REGION, BY_DAY]);
    for (const _ of [1, 2]) table.commit({ add: [table.createFile({ p1000: 'eu', p1001: 1 })] });
    expect((await getDefinition(table)).partitionKeys).toMatchObject([{ name: 'region' }]);
    table.commit({ remove: [old.file_path] });
    expect((await getDefinition(table)).partitionKeys).toMatchObject([{ name: 'region' }, { name: 'ts_day' }]);
    const { files } = await collectLiveFiles(await table.open());
    expect(files[0].partition).toBe(files[1].partition);
  });
});

describe('requiresFooterCheck', () => {
  const [id, region, ts] = COLUMNS;
  const createPoint = (name) => createColumn(4, 'point', createStruct(createColumn(5, name, 'int')));
  test.each([
    ['a plain table', false, []],
    ['an added column', false, [[...COLUMNS, createColumn(4, 'note', 'string')]]],
    ['a dropped column', false, [[id, region]]],
    ['reordered columns', false, [[ts, region, id]]],
    ['a rename', true, [[createColumn(1, 'key', 'long'), region]]],
    ['a rename that was undone', true, [[createColumn(1, 'key', 'long'), region], COLUMNS]],
    [
      'a nested rename',
      true,
      [
        [region, createPoint('x')],
        [region, createPoint('y')],
      ],
    ],
    ['a reused name', true, [[region], [region, createColumn(4, 'ID', 'long')]]],
    [
      'a wider decimal',
      true,
      [
        [region, createColumn(4, 'd', 'decimal(9,2)')],
        [region, createColumn(4, 'd', 'decimal(18,2)')],
      ],
    ],
    ['a default', true, [[...COLUMNS, createColumn(4, 'n', 'int', { 'initial-default': 0 })]]],
    ['a name that Java escapes', true, [[...COLUMNS, createColumn(4, 'full name', 'string')]]],
    ['names that differ in case', true, [[...COLUMNS, createColumn(4, 'ID', 'long')]]],
    ['a type that Hive lacks', true, [[...COLUMNS, createColumn(4, 'u', 'uuid')]]],
  ])('%s: %s', async (_, expected, schemas) => {
    const table = new ModelTable();
    for (const columns of schemas) table.setColumns(columns);
    expect((await getDefinition(table)).requiresFooterCheck).toBe(expected);
  });

  test.each([
    ['removed', (json) => json.schemas.shift()],
    ['never kept', (json) => Object.assign(json, { schema: json.schemas[1], schemas: undefined })],
    ['missing from a snapshot', (json) => delete json.snapshots[0]['schema-id']],
    ['missing a column', (json) => Object.assign(json, { 'last-column-id': 4 })],
  ])('schema history that is %s', async (_, corrupt) => {
    const table = new ModelTable();
    table.setColumns(COLUMNS);
    table.commit();
    corrupt(table.json);
    expect((await getDefinition(table)).requiresFooterCheck).toBe(true);
  });
});

test('columns carry ids, mapped names and exact defaults', async () => {
  const mapping = JSON.stringify([{ 'field-id': 1, names: ['id', 'key'] }]);
  const list = { type: 'list', 'element-id': 3, element: 'long' };
  const columns = [COLUMNS[0], createColumn(2, 'ids', list, { 'initial-default': [2n ** 60n, 1] })];
  const table = new ModelTable({ columns, spec: [], properties: { 'schema.name-mapping.default': mapping } });
  expect((await getDefinition(table)).columns).toEqual([
    { name: 'id', id: 1, type: { kind: 'long' }, storedNames: ['id', 'key'] },
    {
      name: 'ids',
      id: 2,
      type: { kind: 'list', element: { name: 'element', id: 3, type: { kind: 'long' } } },
      storedNames: [],
      initialDefault: ['1152921504606846976', '1'],
    },
  ]);
});

test('deletes apply to files by sequence number, partition and target', async () => {
  const table = new ModelTable({ formatVersion: 3 });
  const [eu, us] = [{ p1000: 'eu' }, { p1000: 'us' }];
  const [a, b, c] = [table.createFile(eu), table.createFile(eu), table.createFile(us)];
  table.commit({ add: [a, b, c] });
  const bounds = [{ key: 2147483546, value: Buffer.from(a.file_path) }];
  const createNamedFile = (file_path, partition, overrides) => ({ file_path, partition, ...overrides });
  const [late, compacted] = [table.createFile(eu), table.createFile(eu, { sequence_number: 1 })];
  const vector = {
    file_format: 'PUFFIN',
    referenced_data_file: c.file_path,
    content_offset: 4,
    content_size_in_bytes: 9,
  };
  table.commit({
    add: [
      late,
      createNamedFile('/bounded', eu, { content: 1, lower_bounds: bounds, upper_bounds: bounds }),
      createNamedFile('/equality', eu, { content: 2, equality_ids: [1] }),
      createNamedFile('/position', us, { content: 1 }),
      createNamedFile('/vector', us, { content: 1, ...vector }),
    ],
  });
  table.commit({ add: [compacted], merge: true });
  table.setSpec([{ ...BY_REGION, transform: 'void' }]);
  table.commit({ add: [createNamedFile('/global', {}, { content: 2, equality_ids: [1] })] });

  // Deletes need partitions, whatever the caller would skip.
  const { files, deleteFiles } = await collectLiveFiles(await table.open(), { skip: ['partition'] });
  const findDeletes = indexDeletes(deleteFiles);
  expect(Object.fromEntries(files.map((file) => [file.path, findDeletes(file).map(({ path }) => path)]))).toEqual({
    [a.file_path]: ['/bounded', '/equality', '/global'],
    [b.file_path]: ['/equality', '/global'],
    [c.file_path]: ['/vector', '/global'],
    [late.file_path]: ['/global'],
    [compacted.file_path]: ['/equality', '/global'],
  });
});

test('a dropped field that had a default is retained with its column', async () => {
  const [kept, dropped] = [createColumn(5, 'kept', 'int'), createColumn(6, 'k', 'int', { 'initial-default': 7 })];
  const table = new ModelTable();
  table.setColumns([...COLUMNS, createColumn(4, 's', createStruct(kept, dropped)), createColumn(7, 'plain', 'int')]);
  expect(await getDefinition(table)).not.toHaveProperty('droppedColumns');
  table.setColumns([...COLUMNS, createColumn(4, 's', createStruct(kept))]);
  expect((await getDefinition(table)).droppedColumns).toMatchObject([
    { id: 4, type: { fields: [{ id: 5 }, { id: 6, initialDefault: '7' }] } },
  ]);
});

test('the definition says whether the table was opened as moved', async () => {
  const table = new ModelTable();
  expect(await getDefinition(table)).not.toHaveProperty('moved');
  const head = await openIcebergHead(table.save(), { store: table.store, moved: true });
  expect(await (await head.open()).definition()).toHaveProperty('moved', true);
});

test('a partition field that a manifest lacks is null', async () => {
  const table = new ModelTable();
  table.commit({ add: [table.createFile({ p1000: 'eu' })] });
  table.json['partition-specs'][0].fields = [BY_REGION, BY_DAY];
  const { files } = await collectLiveFiles(await table.open());
  expect(files.map(({ partition }) => partition.values)).toEqual([['eu', null]]);
});

test('v1 need not name its default spec, which is then the newest', async () => {
  const specs = [[BY_REGION], [BY_DAY]].map((fields, index) => ({ 'spec-id': index + 1, fields }));
  const table = new ModelTable({ formatVersion: 1, 'partition-specs': specs, 'default-spec-id': undefined });
  expect((await getDefinition(table)).partitionKeys).toMatchObject([{ name: 'ts_day' }]);
});

test('where every column is a partition, the last one is read from the files', async () => {
  const spec = [createPartitionField(1002, 1, 'identity', 'id', 'long'), BY_REGION];
  const table = new ModelTable({ columns: [...COLUMNS.slice(0, 2), createColumn(3, 'v', 'variant')], spec });
  table.commit({ add: [table.createFile({ p1002: 7, p1000: 'eu' })] });
  const version = await table.open();
  const { table: hiveTable, block } = buildHiveDefinition('s3://lake/t', await version.definition());
  expect([hiveTable.partitionKeys, hiveTable.columns, block]).toMatchObject([
    [{ name: 'id' }],
    [{ name: 'region' }],
    undefined,
  ]);
  expect((await collectLiveFiles(version)).files[0].partition).toMatchObject({ values: ['7'], constants: { 2: 'eu' } });
});
