import { expect, test } from 'vitest';
import { buildHiveDefinition, disableQueries, hasSubMillisecondValue } from '../../lib/symlink/hive-definition.js';

const createField = (name, type) => ({ name, type: typeof type === 'string' ? { kind: type } : type });
const createStruct = (...fields) => ({ kind: 'struct', fields });
const list = (type) => ({ kind: 'list', element: createField('element', type) });
const map = (key, value) => ({ kind: 'map', key: createField('key', key), value: createField('value', value) });
const buildDefinition = (columns, partitionKeys = []) =>
  buildHiveDefinition('s3://b/t', {
    tableId: '',
    columns,
    partitionKeys,
    requiresFooterCheck: false,
    writersKeepManifests: false,
  });

test.each([
  ['byte', 'tinyint'],
  ['long', 'bigint'],
  ['timestamptz_ns', 'timestamp'],
  ['uuid', 'binary'],
  ['time', 'bigint'],
  [{ kind: 'decimal', precision: 38, scale: 2 }, 'decimal(38,2)'],
  [
    map('string', list(createStruct(createField('Id', 'int'), createField('a b', 'date')))),
    'map<string,array<struct<id:int,a b:date>>>',
  ],
])('%j is %s in Hive', (type, hiveType) => {
  expect(buildDefinition([createField('C', type)]).table.columns).toEqual([{ name: 'c', type: hiveType }]);
});

test.each([
  ['timestamptz', '2024-01-02 03:04:05', false],
  ['timestamptz', '2024-01-02 03:04:05.123', false],
  ['timestamp', '2024-01-02 03:04:05.1234', true],
  ['timestamp_ns', '2024-01-02 03:04:05.000000001', true],
  ['timestamp', '__HIVE_DEFAULT_PARTITION__', false],
  ['string', '2024-01-02 03:04:05.1234', false],
])('a key of type %s with the value %s is finer than milliseconds: %s', (type, value, isFiner) => {
  const partitionKeys = [createField('d', 'double'), createField('t', type)];
  expect(hasSubMillisecondValue({ partitionKeys }, JSON.stringify(['0.12345', value]))).toBe(isFiner);
});

test('a partition column is a key and no column', () => {
  const { table } = buildDefinition(
    [createField('id', 'int'), createField('Day', 'date'), createField('b', 'binary')],
    [createField('Day', 'date'), createField('b', 'binary')],
  );
  expect(table).toEqual({
    location: 's3://b/t/_symlink_format_manifest',
    columns: [{ name: 'id', type: 'int' }],
    partitionKeys: [
      { name: 'day', type: 'date' },
      { name: 'b', type: 'string' },
    ],
  });
});

test('columns and members that Hive cannot represent are omitted and reported', () => {
  const { table, omitted, block } = buildDefinition([
    createField('id', 'int'),
    createField('v', 'variant'),
    createField('Twin', 'int'),
    createField('twin', 'int'),
    createField('a,b', 'int'),
    createField('x'.repeat(256), 'int'),
    createField(
      's',
      createStruct(createField('ok', 'int'), createField('no:t', 'int'), createField('v', list('variant'))),
    ),
    createField('m', map(createStruct(createField('k', 'int')), 'int')),
  ]);
  expect(table.columns).toEqual([
    { name: 'id', type: 'int' },
    { name: 's', type: 'struct<ok:int>' },
  ]);
  expect(omitted).toEqual(['v', 'Twin', 'twin', 'a,b', 'x'.repeat(256), 's.no:t', 's.v', 'm']);
  expect(block).toBeUndefined();
});

test('a table is blocked when a key or every column is unrepresentable', () => {
  expect(
    buildDefinition([createField('id', 'int'), createField('a,b', 'int')], [createField('a,b', 'int')]).block?.reason,
  ).toBe('column-names');
  expect(buildDefinition([createField('v', 'variant')]).block?.reason).toBe('column-names');
});

test('disableQueries replaces its earlier column', () => {
  const { table } = buildDefinition([createField('id', 'int')]);
  expect(disableQueries(disableQueries(table, 'blocked'), 'rebuilding').columns.map(({ type }) => type)).toEqual([
    'int',
    'tidemark_rebuilding',
  ]);
});
