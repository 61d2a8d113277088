import { expect, test } from 'vitest';
import { MAX_SCHEMA_DEPTH } from '../../lib/formats/delta/limits.js';
import { buildHiveDefinition } from '../../lib/symlink/hive-definition.js';
import { buildPartitionPath, chooseRawValues } from '../../lib/symlink/partition-path.js';
import { createAdd, createColumn, createLog, createMetaData } from './log-writer.js';
import { PARTITION_VALUES } from './spark-cases.js';

const readDefinition = async (options) =>
  (await createLog(createMetaData({ partitionColumns: [], ...options })).open()).definition();
const createMappedColumn = (name, type, stored, id) =>
  createColumn(name, type, { 'delta.columnMapping.physicalName': stored, 'delta.columnMapping.id': id });
const createModeProperty = (name) => ({ 'delta.columnMapping.mode': name });

test.each([
  ['integer', { kind: 'int' }],
  ['timestamp', { kind: 'timestamptz' }],
  ['timestamp_ntz', { kind: 'timestamp' }],
  ['varchar(20)', { kind: 'string' }],
  ['interval day to second', { kind: 'long' }],
  ['interval hour', { kind: 'long' }],
  ['interval year to month', { kind: 'int' }],
  ['time(6)', { kind: 'time' }],
  ['timestamp_ltz', { kind: 'timestamptz' }],
  ['char( 5 )', { kind: 'string', charLength: 5 }],
  ['void', { kind: 'unknown' }],
  ['decimal(38, 9)', { kind: 'decimal', precision: 38, scale: 9 }],
  [{ type: 'udt', sqlType: 'double' }, { kind: 'double' }],
  [
    { type: 'map', keyType: 'string', valueType: { type: 'array', elementType: 'date' } },
    {
      kind: 'map',
      key: { name: 'key', type: { kind: 'string' } },
      value: { name: 'value', type: { kind: 'list', element: { name: 'element', type: { kind: 'date' } } } },
    },
  ],
])('reads the type %j', async (type, expected) => {
  expect((await readDefinition({ columns: [createColumn('c', type)] })).columns).toEqual([
    { name: 'c', type: expected },
  ]);
});

test('rejects an unknown type or mapping mode by name', async () => {
  await expect(readDefinition({ columns: [createColumn('c', 'geometry(4326)')] })).rejects.toThrow(
    /type geometry\(4326\) of column c/,
  );
  await expect(readDefinition({ configuration: createModeProperty('position') })).rejects.toThrow(/mode position/);
});

test('reads nesting up to the limit and no further', async () => {
  const createNestedType = (depth) =>
    depth === 0 ? 'long' : { type: 'array', elementType: createNestedType(depth - 1) };
  await expect(
    readDefinition({ columns: [createColumn('c', createNestedType(MAX_SCHEMA_DEPTH - 1))] }),
  ).resolves.toBeDefined();
  await expect(
    readDefinition({ columns: [createColumn('c', createNestedType(MAX_SCHEMA_DEPTH))] }),
  ).rejects.toMatchObject({
    code: 'LIMIT_EXCEEDED',
  });
});

test.each([
  ['none', 'col-1', { name: 'c' }, false],
  ['name', 'c', { name: 'c', storedNames: ['c'] }, false],
  ['Name', 'col-1', { name: 'c', storedNames: ['col-1'] }, true],
  ['id', 'c', { name: 'c', storedNames: ['c'], id: 2 }, true],
])('mapping mode %s with a member stored as %s', async (name, stored, member, requiresFooterCheck) => {
  const struct = { type: 'struct', fields: [createMappedColumn('c', 'long', stored, 2)] };
  const definition = await readDefinition({
    columns: [createMappedColumn('s', struct, 's', 1)],
    configuration: createModeProperty(name),
  });
  expect(definition.columns[0].type.fields).toEqual([{ ...member, type: { kind: 'long' } }]);
  expect(definition.requiresFooterCheck).toBe(requiresFooterCheck);
  expect(definition.needsFieldIds ?? false).toBe(name === 'id');
});

test('a widened column requires a footer check', async () => {
  const columns = [createColumn('c', 'long', { 'delta.typeChanges': [{ fromType: 'integer', toType: 'long' }] })];
  expect(await readDefinition({ columns })).toMatchObject({ requiresFooterCheck: true, writersKeepManifests: false });
});

test("reports the writers' own manifests, and another file format", async () => {
  const configuration = { 'delta.compatibility.symlinkFormatManifest.enabled': 'TRUE' };
  expect(await readDefinition({ configuration })).toMatchObject({ writersKeepManifests: true });
  expect(await createLog(createMetaData({ provider: 'ORC' }), createAdd('a')).listFiles()).toMatchObject([
    { format: 'orc' },
  ]);
});

async function readPartition(type, rawValue) {
  const log = createLog(
    createMetaData({ columns: [createColumn('p', type)] }),
    createAdd('a', { partitionValues: { p: rawValue } }),
  );
  return (await log.listFiles())[0].partition;
}

test.each(Object.entries(PARTITION_VALUES).flatMap(([type, cases]) => cases.map((values) => [type, ...values])))(
  'the %s partition value %j is %j, as in Spark',
  async (type, rawValue, expected) => expect((await readPartition(type, rawValue)).values).toEqual([expected]),
);

test.each([
  ['timestamp', '2024-01-01T10:00:00.500000Z', 'p=2024-01-01T10%3A00%3A00.500000Z'],
  ['decimal(9,2)', '12.5', 'p=12.5'],
  ['decimal(9,2)', '-1.-25', 'p=__HIVE_DEFAULT_PARTITION__'],
  ['integer', '1.9', 'p=1'],
  ['char(2)', 'a', 'p=a '],
])('the manifest of the %s partition value %j is in %j', async (type, rawValue, expected) => {
  const rawValues = chooseRawValues([await readPartition(type, rawValue)]);
  expect(buildPartitionPath([{ name: 'p' }], rawValues)).toBe(expected);
});

test.each([
  ['string', 'char(4)', 'char(4)'],
  ['string', 'varchar(4)', 'string'],
  ['string', 'char(256)', 'string'],
  [{ type: 'map', keyType: 'string', valueType: 'string' }, 'map<string,char(2)>', 'map<string,char(2)>'],
  [
    {
      type: 'struct',
      fields: [createColumn('string', 'long'), createColumn('a', { type: 'array', elementType: 'string' })],
    },
    'struct<string:bigint,a:array<char(2)>>',
    'struct<string:bigint,a:array<char(2)>>',
  ],
  ['string', 'struct<a:char(1),b:char(2)>', 'string'],
])('%j declared as %s has the Hive type %s', async (type, declaredType, expected) => {
  const definition = await readDefinition({
    columns: [createColumn('c', type, { __CHAR_VARCHAR_TYPE_STRING: declaredType })],
  });
  expect(buildHiveDefinition('s3://lake/t', definition).table.columns).toEqual([{ name: 'c', type: expected }]);
});

test.each([
  ['long', '7L', '7'],
  ['decimal(5,2)', '1.5BD', '1.50'],
  ['string', String.raw`'it\'s'`, "it's"],
  ['date', "DATE '2024-03-09'", '2024-03-09'],
  ['double', "CAST('NaN' AS DOUBLE)", 'NaN'],
  ['string', 'CAST(NULL AS STRING)', undefined],
])('a %s column with EXISTS_DEFAULT %s is %j in files that lack it', async (type, sql, expected) => {
  const { columns, requiresFooterCheck } = await readDefinition({
    columns: [createColumn('c', type, { EXISTS_DEFAULT: sql })],
  });
  expect([columns[0].initialDefault, requiresFooterCheck]).toEqual([expected, expected !== undefined]);
});

test('a char(n) partition column has a string key, because Glue cannot filter by char(n)', async () => {
  const definition = await readDefinition({ columns: [createColumn('p', 'char(3)')], partitionColumns: ['p'] });
  expect(buildHiveDefinition('s3://lake/t', definition).table.partitionKeys).toEqual([{ name: 'p', type: 'string' }]);
});

test('null, empty and absent values are one partition', async () => {
  const adds = [{ p: null }, { p: '' }, {}, null].map((partitionValues, n) => createAdd(`f${n}`, { partitionValues }));
  const files = await createLog(...adds).listFiles();
  expect([...new Set(files.map(({ partition }) => partition))]).toEqual([{ values: [null] }]);
});

test('partition values are found by physical name, in any case', async () => {
  const columns = [createMappedColumn('a', 'string', 'b', 1), createMappedColumn('b', 'string', 'Col-2', 2)];
  const table = createMetaData({ columns, partitionColumns: ['B', 'a'], configuration: createModeProperty('name') });
  const log = createLog(table, createAdd('f', { partitionValues: { b: 'of a', 'col-2': 'of b' } }));
  expect(await log.listFiles()).toMatchObject([{ partition: { values: ['of b', 'of a'] } }]);
});
