import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  createDecimal,
  createField,
  createStruct,
  createTemporaryTable,
  readIds,
  readRows,
  toEqualityDeletes,
  withVector,
  writeFramedVector,
  writePositionDeletes,
} from './temporary-table.js';

const selectIds = (count) => `SELECT range::INT AS id FROM range(${count})`;

describe('deletion vectors', () => {
  test('positions count through row groups and containers, in either layout and in a file', async () => {
    const table = createTemporaryTable();
    const file = await table.write('a', selectIds(70_001), undefined, ', ROW_GROUP_SIZE 10000');
    const positions = [0, 7, 8, 10_239, 10_240, 65_535, 65_536, 70_000];
    const live = Array.from({ length: 70_001 }, (_, id) => id).filter((id) => !positions.includes(id));
    const framed = { ...file, vector: writeFramedVector(table.preparePath('v.bin'), positions) };
    for (const deleted of [withVector(file, positions), withVector(file, positions, 'native'), framed]) {
      expect((await readIds(await table.resolve([deleted]))).join()).toBe(live.join());
    }
  });

  test('a corrupt vector blocks', async () => {
    const table = createTemporaryTable();
    const file = await table.write('a', selectIds(9));
    const vector = writeFramedVector(table.preparePath('v.bin'), [1, 2]);
    const getBlockDetail = async (vector) => (await table.resolve([{ ...file, vector }])).block.detail;
    expect(await getBlockDetail({ ...vector, records: 3 })).toMatch(/v\.bin.*holds 2 positions where the table says 3/);
    expect(await getBlockDetail({ ...vector, offset: 2 })).toMatch(/wrong length/);
    expect(await getBlockDetail({ kind: 'vector', records: 1, inline: 'AAAAAAAAAAA=' })).toMatch(/magic number/);
    const { inline } = withVector(file, [1, 2]).vector;
    expect(await getBlockDetail({ kind: 'vector', records: 2, inline: inline.slice(0, -8) })).toMatch(
      /truncated or corrupt/,
    );
    const bytes = readFileSync(vector.path);
    bytes[vector.length - 5] ^= 4;
    writeFileSync(vector.path, bytes);
    expect(await getBlockDetail(vector)).toMatch(/checksum/);
  });

  test.each(['file_row_number', 'FILE_ROW_NUMBER', 'c0', 'v0', 'file'])(
    'a column called %s is not the position',
    async (name) => {
      const table = createTemporaryTable([createField('id', 'int'), createField(name, 'long')]);
      const file = await table.write('a', `SELECT range::INT AS id, 2 - range AS "${name}" FROM range(3)`);
      const { paths } = await table.resolve([withVector(file, [0])]);
      expect(await readRows(paths)).toEqual([
        { id: 1, [name]: 1n },
        { id: 2, [name]: 0n },
      ]);
    },
  );
});

test('an equality delete on a column called file_index applies only to the files that are older', async () => {
  const table = createTemporaryTable([createField('file_index', 'int', 1)]);
  const writeKeys = (name, keys) => table.write(name, `SELECT unnest([${keys}]) AS file_index`, '{file_index: 1}');
  const files = [
    { ...(await writeKeys('a', [0, 1, 7])), sequence: 1 },
    { ...(await writeKeys('b', [1, 7, 8])), sequence: 2 },
  ];
  const deleteFiles = [
    { ...toEqualityDeletes(await writeKeys('first', [1]), [1]), sequence: 2 },
    { ...toEqualityDeletes(await writeKeys('second', [7]), [1]), sequence: 3 },
  ];
  const { paths } = await table.resolve(files, deleteFiles);
  expect((await readRows(paths)).map(({ file_index }) => file_index).sort()).toEqual([0, 1, 8]);
});

describe('position deletes', () => {
  test('apply under any form of the path, twice or past the end, and to no other file', async () => {
    const table = createTemporaryTable();
    const file = await table.write('a%20b', selectIds(7));
    const moved = { from: 's3://lake/t', to: table.location };
    const deleteFiles = [
      writePositionDeletes(table, 'd', [
        [file.path, 0],
        [`file://${file.path}`, 1],
        [`${table.location}/a b`, 5],
        [file.path, 99],
      ]),
      writePositionDeletes(
        table,
        'e',
        [
          [`file:${file.path}`, 1],
          [`file:${file.path}`, 2],
        ],
        { target: file.path },
      ),
      writePositionDeletes(
        table,
        'f',
        [
          ['s3a://lake/t/a%20b', 3],
          ['s3://lake/t2/a%20b', 6],
        ],
        { moved },
      ),
    ];
    expect(await readIds(await table.resolve([file], deleteFiles))).toEqual([4, 5, 6]);
  });

  test.each([false, true])('a file of other columns blocks (with a target: %s)', async (hasTarget) => {
    const table = createTemporaryTable();
    const file = await table.write('a', selectIds(2));
    const entry = writePositionDeletes(table, 'd', [[file.path, 0]], { target: hasTarget ? file.path : undefined });
    await table.write('d', selectIds(1));
    expect((await table.resolve([file], [entry])).block).toEqual({
      reason: 'copy-failed',
      detail: expect.stringContaining(entry.deletes.path),
    });
  });
});

describe('paths in position deletes', () => {
  test("a moved table's may name the file system that its location omits", async () => {
    const table = createTemporaryTable();
    const file = await table.write('a', selectIds(3));
    const moved = { from: '/warehouse/t', to: table.location };
    for (const target of [undefined, file.path]) {
      const deletes = writePositionDeletes(table, `d${!target}`, [['hdfs://node:8020/warehouse/t/a', 1]], {
        moved,
        target,
      });
      expect(await readIds(await table.resolve([file], [deletes]))).toEqual([0, 2]);
    }
  });

  test('a file that does not name the target that the metadata gives it blocks', async () => {
    const table = createTemporaryTable();
    const file = await table.write('a', selectIds(3));
    const { block } = await table.resolve(
      [file],
      [writePositionDeletes(table, 'd', [['/old/a', 1]], { target: file.path })],
    );
    expect(block).toEqual({ reason: 'copy-failed', detail: expect.stringContaining(`does not name ${file.path}`) });
  });

  test('a row without a path deletes nothing', async () => {
    const table = createTemporaryTable();
    const file = await table.write('a', selectIds(3));
    const deletes = writePositionDeletes(table, 'd', [
      [null, 0],
      [file.path, 1],
    ]);
    expect(await readIds(await table.resolve([file], [deletes]))).toEqual([0, 2]);
  });
});

describe('equality deletes', () => {
  const id = createField('id', 'int', 1);
  async function readLiveIds(columns, [rows, rowIds], [deleted, deletedIds], fieldIds, constants?) {
    const table = createTemporaryTable([id, ...columns], { requiresFooterCheck: true });
    const file = { ...(await table.write('a', rows, rowIds)), partition: { values: [], constants } };
    return readIds(
      await table.resolve([file], [toEqualityDeletes(await table.write('d', deleted, deletedIds), fieldIds)]),
    );
  }
  const buildRowsSql = (...values) => `FROM (VALUES ${values.map((value, n) => `(${n}, ${value})`)}) t(id, k)`;
  const keyed = '{id: 1, k: 2}';

  test('all fields must match, null matches null, and text is compared exactly', async () => {
    const data = `FROM (VALUES (0, 'a', 1), (1, 'a', 2), (2, NULL, 1), (3, 'A', 1), (4, '', 1), (5, NULL, NULL), (6, 'a', 1)) t(id, k, l)`;
    const columns = [createField('k', 'string', 2), createField('l', 'int', 3)];
    const deleted = [`FROM (VALUES (1, 'a', 1), (1, NULL, 1), (1, 'a', 1)) t(l, k, id)`, '{id: 1, k: 2, l: 3}'];
    expect(await readLiveIds(columns, [data, '{id: 1, k: 2, l: 3}'], deleted, [2, 3])).toEqual([1, 3, 4, 5]);
  });

  test.each([
    ['string', 'eu', "'eu'", "'us'"],
    ['string', null, 'NULL::VARCHAR', "'us'"],
    ['boolean', 'false', 'false', 'true'],
    ['date', '2024-03-09', "DATE '2024-03-09'", 'NULL'],
    [createDecimal(9, 2), '12.50', '12.50::DECIMAL(9,2)', 'NULL'],
    ['timestamptz', '2024-03-09 17:00:00.5', "TIMESTAMPTZ '2024-03-09 17:00:00.5+00'", 'NULL'],
  ])('a partition column of type %j that a migrated file lacks has the value %j', async (type, value, same, other) => {
    const key = createField('k', type, 2);
    const table = createTemporaryTable([id, key], { requiresFooterCheck: true });
    table.definition.partitionKeys.push({ name: 'k', type: key.type });
    const file = { ...(await table.write('a', selectIds(3))), partition: { values: [value] } };
    const deleted = await table.write('d', `FROM (VALUES (1, ${same}), (2, ${other})) t(id, k)`, keyed);
    expect(await readIds(await table.resolve([file], [toEqualityDeletes(deleted, [1, 2])]))).toEqual([0, 2]);
  });

  test('a dropped field is compared by the default that it had', async () => {
    const table = createTemporaryTable([id]);
    table.definition.droppedColumns = [createField('k', 'int', 2, { initialDefault: '7' })];
    const file = await table.write('a', selectIds(3), '{id: 1}');
    const deleted = await table.write('d', buildRowsSql(7, 'NULL', 8), keyed);
    expect(await readIds(await table.resolve([file], [toEqualityDeletes(deleted, [1, 2])]))).toEqual([1, 2]);
  });

  test('fields are found by id, not by name', async () => {
    expect(
      await readLiveIds(
        [createField('now', 'int', 2)],
        [buildRowsSql(1, 0), keyed],
        ['SELECT 1 AS id', '{id: 2}'],
        [2],
      ),
    ).toEqual([1]);
  });

  test.each([
    ['long', ['1', '2'], '2::BIGINT'],
    [createDecimal(20, 2), ['1.50::DECIMAL(4,2)', '2.25::DECIMAL(4,2)'], '2.25::DECIMAL(20,2)'],
    ['timestamp', ["DATE '2024-01-01'", "DATE '2024-01-02'"], "TIMESTAMP '2024-01-02'"],
    ['string', ["'e'", "'é'"], "encode('é')"],
    ['time', ["TIME '01:00:00'", "TIME '01:00:00.000001'"], "TIMETZ '01:00:00.000001+00'"],
    ['uuid', ['uuid()', "UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7'"], "unhex('f79c3e09677c4bbda4793f349cb785e7')"],
  ])('a field of type %j matches across stored types', async (type, values, deleted) => {
    expect(
      await readLiveIds(
        [createField('k', type, 2)],
        [buildRowsSql(...values), keyed],
        [`SELECT ${deleted} AS k`, '{k: 2}'],
        [2],
      ),
    ).toEqual([0]);
  });

  test('a dropped field still deletes, and is null in files from before it', async () => {
    const readded = [createField('k', 'int', 3)];
    expect(await readLiveIds(readded, [buildRowsSql(5, 6), keyed], ['SELECT 6::BIGINT AS k', '{k: 2}'], [2])).toEqual([
      0,
    ]);
    const deleted = ['SELECT 1 AS id, NULL::INT AS k', keyed];
    expect(await readLiveIds([], [selectIds(2), '{id: 1}'], deleted, [1, 2])).toEqual([0]);
    await expect(readLiveIds([], [buildRowsSql(5, 6)], deleted, [1, 2])).rejects.toThrow(/has no field ids/);
  });

  test.each([
    ['renamed', [createField('s', createStruct(createField('x', 'int', 4), createField('z', 'int', 3)), 2)]],
    ['dropped', []],
  ])('a %s member of a struct, which is null when the struct is', async (_, columns) => {
    const data = [
      buildRowsSql('{a: 1, b: 2}', '{a: 2, b: 1}', 'NULL'),
      '{id: 1, k: {__duckdb_field_id: 2, a: 3, b: 4}}',
    ];
    const deleted = ['FROM (VALUES ({b: 1}), ({b: NULL})) t(k)', '{k: {__duckdb_field_id: 2, b: 3}}'];
    expect(await readLiveIds(columns, data, deleted, [3])).toEqual([1]);
  });

  test('a field that the file lacks has its partition value, its mapped column or its default', async () => {
    const deleted = [`FROM (VALUES (0, 'eu'), (1, 'us')) t(id, k)`, keyed];
    expect(await readLiveIds([createField('k', 'string', 2)], [selectIds(2)], deleted, [1, 2], { 2: 'eu' })).toEqual([
      1,
    ]);
    expect(
      await readLiveIds(
        [createField('k', 'string', 2, { initialDefault: 'us' })],
        [selectIds(2), '{id: 1}'],
        deleted,
        [1, 2],
      ),
    ).toEqual([0]);
    expect(
      await readLiveIds(
        [createField('l', 'string', 2, { storedNames: ['k'] })],
        [buildRowsSql("'us'", "'us'")],
        deleted,
        [1, 2],
      ),
    ).toEqual([0]);
  });

  test('a delete file without the compared field blocks', async () => {
    await expect(
      readLiveIds([createField('k', 'int', 2)], [buildRowsSql('NULL::INT'), keyed], [selectIds(1), '{id: 1}'], [2]),
    ).rejects.toThrow(/lacks field 2/);
  });

  test('many files of several schemas are combined with position deletes', async () => {
    const table = createTemporaryTable([id, createField('k', 'int', 2)]);
    const file = await table.write('a', buildRowsSql(10, 11, 12, 13, 14), keyed);
    const deleteFiles = [
      toEqualityDeletes(await table.write('d', 'SELECT 0 AS id', '{id: 1}'), [1]),
      toEqualityDeletes(await table.write('e', 'SELECT 1 AS id', '{id: 1}'), [1]),
      toEqualityDeletes(await table.write('f', 'SELECT 12 AS id', '{id: 2}'), [2]),
      writePositionDeletes(table, 'g', [
        [file.path, 0],
        [file.path, 4],
      ]),
    ];
    expect(await readIds(await table.resolve([file], deleteFiles))).toEqual([3]);
  });
});
