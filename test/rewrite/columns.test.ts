import { describe, expect, test } from 'vitest';
import { parseStoredFields } from '../../lib/rewrite/stored-fields.js';
import {
  createDecimal,
  createField,
  createList,
  createMap,
  createStruct,
  createTemporaryTable,
  readRows,
} from './temporary-table.js';

/** What a reader finds by name in the published file, or 'as it is'. */
async function readPublished(columns, query, fieldIds?, constants?) {
  const table = createTemporaryTable(columns, { requiresFooterCheck: true });
  const file = { ...(await table.write('a', query, fieldIds)), partition: { values: [], constants } };
  const resolved = await table.resolve([file]);
  if (resolved.kind !== 'resolved') return resolved.block;
  return resolved.paths[0] === file.path ? 'as it is' : readRows(resolved.paths);
}

const AB = ['SELECT 1 AS a, 2 AS b', '{a: 1, b: 2}'];

describe('columns', () => {
  test('a change of case or order, an added column and a dropped one need no copy', async () => {
    expect(await readPublished([createField('new', 'int', 3), createField('B', 'int', 2)], ...AB)).toBe('as it is');
    expect(await readPublished([createField('B', 'int'), createField('new', 'int')], AB[0])).toBe('as it is');
  });

  test('renamed and swapped', async () => {
    expect(await readPublished([createField('c', 'int', 1), createField('b', 'int', 2)], ...AB)).toEqual([
      { c: 1, b: 2 },
    ]);
    expect(await readPublished([createField('a', 'int', 2), createField('b', 'int', 1)], ...AB)).toEqual([
      { a: 2, b: 1 },
    ]);
  });

  test('dropped and added again', async () => {
    expect(await readPublished([createField('a', 'int', 1), createField('b', 'int', 3)], ...AB)).toEqual([{ a: 1 }]);
    expect(await readPublished([createField('b', 'int', 3)], ...AB)).toEqual([{ b: null }]);
  });

  test('a file without ids is read through stored names', async () => {
    const columns = [
      createField('x', 'int', 1, { storedNames: ['gone', 'b'] }),
      createField('a', 'int', 2, { storedNames: [] }),
    ];
    expect(await readPublished(columns, AB[0])).toEqual([{ x: 2 }]);
  });

  test('without a name mapping, a field that has no id is published only if its name and position agree', async () => {
    const createExpectedBlock = (path) => ({
      reason: 'copy-failed',
      detail: expect.stringContaining(`no field id for ${path},`),
    });
    const [a, b] = [createField('a', 'int', 1), createField('b', 'int', 2)];
    expect(await readPublished([a, b, createField('added', 'int', 3)], AB[0])).toBe('as it is');
    expect(await readPublished([a, createField('l', createList('int'), 2)], 'SELECT 1 AS a, [2] AS l')).toBe(
      'as it is',
    );
    expect(await readPublished([a, b], 'SELECT 2 AS b, 1 AS a')).toEqual(createExpectedBlock('a'));
    expect(await readPublished([a, b], 'SELECT 1 AS a, 2 AS other')).toEqual(createExpectedBlock('b'));
    expect(await readPublished([a, b], AB[0], '{a: 1}')).toEqual(createExpectedBlock('b'));
    const nested = [createField('s', createStruct(createField('x', 'int', 2)), 1)];
    expect(await readPublished(nested, 'SELECT {x: 1} AS s')).toEqual(createExpectedBlock('s.x'));
    expect(await readPublished(nested, 'SELECT {x: 1} AS s', '{s: {__duckdb_field_id: 1}}')).toEqual(
      createExpectedBlock('s.x'),
    );
  });

  test('a file without ids is blocked if the table needs them', async () => {
    const table = createTemporaryTable([createField('a', 'int', 1, { storedNames: ['a'] })], {
      requiresFooterCheck: true,
    });
    table.definition.needsFieldIds = true;
    expect((await table.resolve([await table.write('with', ...AB)])).kind).toBe('resolved');
    expect((await table.resolve([await table.write('without', AB[0])])).block).toEqual({
      reason: 'copy-failed',
      detail: expect.stringContaining('has no field ids'),
    });
  });

  test('physical names win over ids where the table has none', async () => {
    expect(await readPublished([createField('a', 'int', undefined, { storedNames: ['b'] })], ...AB)).toEqual([
      { a: 2 },
    ]);
  });

  test('stored names that differ only in case', async () => {
    const table = createTemporaryTable([createField('A', 'int', 2)], { requiresFooterCheck: true });
    const elements = [
      { name: 'a', type: 'INT32', field_id: 1 },
      { name: 'A', type: 'INT32', field_id: 2 },
    ];
    expect(
      await readRows((await table.resolve([table.writeWithSchema('f', elements, { a: [1], A: [2] })])).paths),
    ).toEqual([{ A: 2 }]);
  });

  test.each([`x" AS y; --`, "it's", 'a.b', 'größe $1 ?', '*'])('the name %s stays text', async (name) => {
    expect(await readPublished([createField(name, 'int', 1)], ...AB)).toEqual([{ [name]: 1 }]);
  });

  test('members are renamed at any depth, and null stays apart from empty', async () => {
    const createPairType = (id) => createStruct(createField('a', 'int', id + 1), createField('new name', 'int', id));
    const formatFieldIds = (id, own) => `{__duckdb_field_id: ${own}, a: ${id}, b: ${id + 1}}`;
    const rows = await readPublished(
      [
        createField('s', createPairType(10), 1),
        createField('l', createList(createList(createPairType(20))), 2),
        createField('m', createMap('string', createPairType(30)), 3),
      ],
      `FROM (VALUES ({a: 1, b: 2}, [[{a: 3, b: 4}, NULL], [], NULL], MAP {'k': {a: 5, b: 6}, 'n': NULL}),
        ({a: NULL, b: NULL}, [], MAP {}), (NULL, NULL, NULL)) t(s, l, m)`,
      `{s: ${formatFieldIds(10, 1)}, l: {__duckdb_field_id: 2, element: {__duckdb_field_id: 4, element: ${formatFieldIds(20, 5)}}},
        m: {__duckdb_field_id: 3, key: 6, value: ${formatFieldIds(30, 7)}}}`,
    );
    expect(JSON.parse(JSON.stringify(rows, (_, value) => value ?? null))).toEqual([
      {
        s: { a: 2, 'new name': 1 },
        l: [[{ a: 4, 'new name': 3 }, null], [], null],
        m: { k: { a: 6, 'new name': 5 }, n: null },
      },
      { s: { a: null, 'new name': null }, l: [], m: {} },
      { s: null, l: null, m: null },
    ]);
  });

  test.each(['x', 'renamed'])(
    'a two-level list of structs, as older writers lay it out, with member %s',
    async (name) => {
      const table = createTemporaryTable(
        [createField('new', createList(createStruct(createField(name, 'int', 2))), 1)],
        {
          requiresFooterCheck: true,
        },
      );
      const elements = [
        { name: 'l', converted_type: 'LIST', num_children: 1, field_id: 1 },
        { name: 'array', repetition_type: 'REPEATED', num_children: 1 },
        { name: 'x', type: 'INT32', repetition_type: 'REQUIRED', field_id: 2 },
      ];
      const resolved = await table.resolve([table.writeWithSchema('f', elements, { l: [[1, 2], []] })]);
      expect(resolved.block).toBeUndefined();
      expect(await readRows(resolved.paths)).toEqual([{ new: [{ [name]: 1 }, { [name]: 2 }] }, { new: [] }]);
    },
  );

  test('a struct whose members are all new is still there', async () => {
    const rows = await readPublished(
      [createField('s', createStruct(createField('new', 'int', 3)), 1)],
      'SELECT {a: 1} AS s',
      '{s: {__duckdb_field_id: 1, a: 2}}',
    );
    expect(rows).toEqual([{ s: { new: null } }]);
  });

  test('a partition value comes before a default, and a stored value before both', async () => {
    const columns = [
      createField('a', 'int', 1, { initialDefault: '8' }),
      createField('p', 'int', 3, { initialDefault: '8' }),
    ];
    expect(await readPublished(columns, ...AB, { 1: '9', 3: '9' })).toEqual([{ a: 1, p: 9 }]);
    expect(await readPublished(columns, ...AB, { 3: null })).toBe('as it is');
  });

  test('defaults of every type', async () => {
    const cases = [
      ['boolean', false, false],
      ['long', '-9223372036854775808', -(2n ** 63n)],
      ['float', 0.1, Math.fround(0.1)],
      ['double', 'NaN', Number.NaN],
      [createDecimal(9, 2), '-14.25', -14.25],
      ['string', "it's\0é", "it's\0é"],
      ['string', '', ''],
      ['binary', '00FF', new Uint8Array([0, 255])],
      ['uuid', 'f79c3e09-677c-4bbd-a479-3f349cb785e7', 'f79c3e09-677c-4bbd-a479-3f349cb785e7'],
      ['date', '1969-12-31', -1],
      ['time', '00:00:01.000002', 1_000_002n],
      ['timestamp', '1970-01-01T00:00:01.000002', 1_000_002n],
      ['timestamptz', '1970-01-01T00:00:01.000002+00:00', 1_000_002n],
      ['timestamp_ns', '1970-01-01T00:00:01.000000002', 1_000_000_002n],
      ['timestamptz_ns', '1970-01-01T00:00:01.000000002+00:00', 1_000_000_002n],
      [createList('int'), ['1', null], [1, null]],
      [createMap('string', 'int'), { keys: ['k'], values: ['1'] }, { k: 1 }],
      [
        createStruct(createField('x', 'int', 90), createField('y', 'int', 91, { initialDefault: '2' })),
        { 90: '1' },
        { x: 1, y: 2 },
      ],
    ];
    const columns = cases.map(([type, initialDefault], n) => createField(`d${n}`, type, 10 + n, { initialDefault }));
    expect(Object.values((await readPublished(columns, ...AB))[0])).toEqual(cases.map(([, , value]) => value));
  });
});

describe('changed types', () => {
  test.each([
    ['1::TINYINT', 'short', 'as it is'],
    ['1', 'long', 'as it is'],
    ['1.5::FLOAT', 'double', 'as it is'],
    ['1.25::DECIMAL(4,2)', createDecimal(30, 2), 'as it is'],
    ['1.25::DECIMAL(4,2)', createDecimal(6, 4), [{ v: expect.closeTo(1.25, 9) }]],
    ['2147483647', 'double', [{ v: 2147483647 }]],
    ['7::BIGINT', createDecimal(22, 2), [{ v: 7 }]],
    ['4294967295::UINTEGER', 'long', [{ v: 4294967295n }]],
    ["DATE '1970-01-02'", 'timestamp', [{ v: 86_400_000_000n }]],
    ["DATE '1970-01-02'", 'timestamp_ns', [{ v: 86_400_000_000_000n }]],
    ['19000', 'date', 'as it is'],
    ["TIMESTAMP_NS '1970-01-01 00:00:00.000001999'", 'timestamp_ns', 'as it is'],
    ["TIMESTAMP_NS '1970-01-01 00:00:00.000001999'", 'timestamp', [{ v: 1n }]],
    ["TIMESTAMPTZ_NS '1970-01-01 00:00:00.000001999+00'", 'timestamptz', [{ v: 1n }]],
    ["[TIMESTAMP_NS '1969-12-31 23:59:59.999999999']", createList('timestamptz'), [{ v: [-1n] }]],
    ["[DATE '1970-01-02']", createList('timestamp'), [{ v: [86_400_000_000n] }]],
    ["MAP {'k': 1}", createMap('string', 'double'), [{ v: { k: 1 } }]],
    ["'1'", 'int', { reason: 'copy-failed', detail: expect.stringContaining('holds v in a type') }],
    [
      '1.25::DECIMAL(4,2)',
      createDecimal(4, 1),
      { reason: 'copy-failed', detail: expect.stringContaining('holds v in a type') },
    ],
    ['12345678901', 'int', { reason: 'copy-failed', detail: expect.not.stringContaining('12345678901') }],
  ])('%s as %j', async (value, type, expected) => {
    expect(await readPublished([createField('v', type)], `SELECT ${value} AS v`)).toEqual(expected);
  });
});

test("lists are recognised in each layout of Parquet's compatibility rules", () => {
  const int = { name: 'x', type: 'INT32' };
  const group = (name, num_children, more = {}) => ({ name, num_children, ...more });
  const makeRepeated = (element) => ({ ...element, repetition_type: 'REPEATED' });
  const parseElementType = (...elements) => parseStoredFields([group('root', 1), ...elements])[0].type.element;
  const outer = group('l', 1, { converted_type: 'LIST' });
  expect(parseElementType(makeRepeated(int)).kind).toBe('int');
  expect(parseElementType(outer, makeRepeated(int)).kind).toBe('int');
  expect(parseElementType(outer, makeRepeated(group('bag', 1)), int).kind).toBe('int');
  expect(parseElementType(outer, makeRepeated(group('element', 2)), int, int).kind).toBe('struct');
  expect(parseElementType(outer, makeRepeated(group('array', 1)), int).kind).toBe('struct');
  expect(parseElementType(outer, makeRepeated(group('l_tuple', 1)), int).kind).toBe('struct');
  expect(parseElementType(outer, makeRepeated({ ...outer, name: 'array' }), makeRepeated(int))).toEqual({
    kind: 'list',
    element: { kind: 'int' },
  });
  expect(() => parseStoredFields([group('root', 2), int])).toThrow(/ends early/);
});
