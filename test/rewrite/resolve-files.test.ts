import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { TidemarkError } from '../../lib/table/errors.js';
import {
  createField,
  createTemporaryTable,
  PARTITION,
  readIds,
  toEqualityDeletes,
  withVector,
  writeFramedVector,
  writePositionDeletes,
} from './temporary-table.js';

const selectIds = (from, to) => `SELECT range::INT AS id FROM range(${from}, ${to})`;
const createDataFile = (path, more = {}) => ({ path, partition: PARTITION, size: 10, records: 1, ...more });
const getBlockReason = async (resolved) => (await resolved).block?.reason;
const listCalledMethods = (table) => table.calls.map(([method]) => method);

describe('files that are listed as they are', () => {
  test('cost no request and no budget, in any location', async () => {
    const table = createTemporaryTable();
    const paths = ['s3://lake/t/a b%20#?.parquet', 's3://lake/t/_hidden/.folder/b', 's3://other/clone/c..parquet'];
    const resolved = await table.resolve(
      paths.map((path) => createDataFile(path)),
      [],
      { location: 's3://lake/t' },
    );
    expect(resolved).toEqual({ kind: 'resolved', paths, copyBytes: 0 });
    expect([table.calls, table.reserved]).toEqual([[], []]);
  });

  test('a delete file that is older than the data, and an empty vector, cost no request', async () => {
    const table = createTemporaryTable();
    const files = [
      createDataFile(`${table.location}/a`, { sequence: 1 }),
      withVector(createDataFile(`${table.location}/b`, { sequence: 1 }), []),
    ];
    const old = toEqualityDeletes(createDataFile(`${table.location}/d`), [1], { format: 'orc' });
    expect((await table.resolve(files.slice(0, 1), [old])).paths).toEqual([files[0].path]);
    expect((await table.resolve(files)).paths).toEqual(files.map(({ path }) => path));
    expect(table.calls).toEqual([]);
  });

  test('a footer is read once, also with rewriting off', async () => {
    const table = createTemporaryTable(undefined, { requiresFooterCheck: true });
    const [a, b] = [
      await table.write('a', selectIds(0, 2), '{id: 1}'),
      await table.write('b', selectIds(2, 4), '{id: 1}'),
    ];
    await table.resolve([a], [], { rewrite: false });
    expect((await table.resolve([a, b], [], { rewrite: false })).paths).toEqual([a.path, b.path]);
    const reads = table.calls.filter(([, location]) => !location.includes('_tidemark'));
    expect(reads).toEqual([['read', b.path, { last: expect.any(Number) }]]);
    await table.resolve([a, b]);
    expect(listCalledMethods(table)).toEqual(['read']);
  });
});

describe('blocks', () => {
  test.each([
    ['s3://lake/t/a\nb', 'unsafe-path'],
    ['s3://lake/t/a\r', 'unsafe-path'],
    ['s3://lake/t/../u/a', 'unsafe-path'],
    ['s3://lake/t/./a', 'unsafe-path'],
    ['s3://lake/t//a', 'unsafe-path'],
    ['s3:///a', 'unsafe-path'],
    ['s3://lake/t/a/', 'unsafe-path'],
    ['gs://lake/t/a', 'unsafe-path'],
    ['/lake/t/a', 'unsafe-path'],
    ['s3://lake/t2/_a', 'outside-table'],
  ])('%j is %s', async (path, reason) => {
    const table = createTemporaryTable();
    const { block } = await table.resolve([createDataFile('s3://lake/t/fine'), createDataFile(path)], [], {
      location: 's3://lake/t',
    });
    expect(block.reason).toBe(reason);
    expect(block.detail).not.toMatch(/[\r\n]/);
    expect(table.calls).toEqual([]);
  });

  test('files that cannot be read', async () => {
    const table = createTemporaryTable();
    const path = `${table.location}/a`;
    expect(await getBlockReason(table.resolve([createDataFile(path, { format: 'orc' })]))).toBe('not-parquet');
    expect(await getBlockReason(table.resolve([createDataFile(path, { encrypted: true })]))).toBe('encrypted');
    expect(await getBlockReason(table.resolve([createDataFile('s3://lake/a')]))).toBe('unsafe-path');
    const createDeletes = (more) => [toEqualityDeletes(createDataFile(`${path}-deletes`), [1], more)];
    expect(await getBlockReason(table.resolve([createDataFile(path)], createDeletes({ format: 'avro' })))).toBe(
      'not-parquet',
    );
    expect(await getBlockReason(table.resolve([createDataFile(path)], createDeletes({ encrypted: true })))).toBe(
      'encrypted',
    );
  });

  test('with rewriting off, the reason says what would need it', async () => {
    const table = createTemporaryTable(undefined, { requiresFooterCheck: true });
    const file = await table.write('a', selectIds(0, 3), '{id: 1}');
    const getReasonWithoutRewrite = (files, deleteFiles = []) =>
      getBlockReason(table.resolve(files, deleteFiles, { rewrite: false }));
    expect(await getReasonWithoutRewrite([withVector(file, [1])])).toBe('deletion-vectors');
    expect(await getReasonWithoutRewrite([file], [writePositionDeletes(table, 'd', [[file.path, 0]])])).toBe(
      'delete-files',
    );
    expect(await getReasonWithoutRewrite([await table.write('b', 'SELECT 1 AS old', '{old: 1}')])).toBe(
      'mapped-columns',
    );
    expect(await getReasonWithoutRewrite([await table.write('_c', selectIds(0, 1), '{id: 1}')])).toBe(
      'hidden-file-name',
    );
    expect(
      await getReasonWithoutRewrite([file], [writePositionDeletes(table, 'e', [[`${file.path}-gone`, 0]])]),
    ).toBeUndefined();
    expect(existsSync(`${table.location}/_tidemark/copies`)).toBe(false);
  });

  test('data, vectors and delete files from outside the table are copied only from copyFrom', async () => {
    const table = createTemporaryTable();
    const inside = await table.write('a', selectIds(0, 3), '{id: 1}');
    const cases = [
      [[withVector(await table.write("../it's-too/a", selectIds(0, 3)), [1])], []],
      [[{ ...inside, vector: writeFramedVector(table.preparePath("../it's-too/v"), [1]) }], []],
      [[inside], [writePositionDeletes(table, "../it's-too/d", [[inside.path, 1]])]],
    ];
    for (const [files, deleteFiles] of cases) {
      expect(await getBlockReason(table.resolve(files, deleteFiles))).toBe('outside-table');
      expect(table.calls.filter(([, location]) => location.includes("it's-too"))).toEqual([]);
      expect(await readIds(await table.resolve(files, deleteFiles, { copyFrom: [`${table.location}-too`] }))).toEqual([
        0, 2,
      ]);
    }
  });

  test('not even the footer of a file outside a moved table is read, unless copyFrom allows it', async () => {
    const table = createTemporaryTable(undefined, { requiresFooterCheck: true });
    const files = [await table.write("../it's-too/a", selectIds(0, 3), '{id: 1}')];
    const definition = { ...table.definition, moved: true };
    for (const decide of [table.resolve, table.preview]) {
      expect(await getBlockReason(decide(files, [], { definition }))).toBe('outside-table');
      expect(table.calls.filter(([, location]) => location.includes("it's-too"))).toEqual([]);
    }
    const { paths } = await table.resolve(files, [], { definition, copyFrom: [`${table.location}-too`] });
    expect(paths).toEqual([files[0].path]);
  });

  test('a missing, truncated or encrypted file blocks until it is restored', async () => {
    const table = createTemporaryTable();
    const file = withVector(await table.write('a', selectIds(0, 3)), [1]);
    const bytes = readFileSync(file.path);
    rmSync(file.path);
    expect((await table.resolve([file])).block).toEqual({
      reason: 'copy-failed',
      detail: expect.stringContaining(file.path),
    });
    writeFileSync(file.path, bytes.subarray(0, -9));
    expect(await getBlockReason(table.resolve([file]))).toBe('copy-failed');
    writeFileSync(file.path, Buffer.concat([bytes.subarray(0, -1), Buffer.from('E')]));
    expect(await getBlockReason(table.resolve([file]))).toBe('encrypted');
    writeFileSync(file.path, Buffer.from(bytes).fill(0xff, 4, 30));
    expect(await getBlockReason(table.resolve([file]))).toBe('copy-failed');
    writeFileSync(file.path, bytes);
    expect(await readIds(await table.resolve([file]))).toEqual([0, 2]);
  });

  test('a job over the Lambda payload limit is not sent', async () => {
    const table = createTemporaryTable();
    const file = {
      ...(await table.write('a', selectIds(0, 3))),
      vector: { kind: 'vector', records: 1, inline: 'A'.repeat(6e6) },
    };
    expect(await getBlockReason(table.resolve([file]))).toBe('copy-failed');
    expect(table.jobs).toEqual([]);
  });

  test('a transient error is thrown, once the other copies have settled', async () => {
    const table = createTemporaryTable();
    const files = [
      withVector(await table.write('a', selectIds(0, 3)), [1]),
      withVector(await table.write('b', selectIds(3, 6)), [1]),
    ];
    let hasSettled = false;
    const copy = async ({ from }) => {
      if (from === files[1].path) throw new TidemarkError('UNAVAILABLE', 'throttled');
      await new Promise((resolve) => setTimeout(resolve, 20));
      hasSettled = true;
      return { kind: 'copied', records: 2 };
    };
    await expect(table.resolve(files, [], { copier: { copy } })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    expect(hasSettled).toBe(true);
  });
});

describe('copies', () => {
  test('are made of affected files only, reused, and made again when deleted', async () => {
    const table = createTemporaryTable();
    const [a, b] = [await table.write('a', selectIds(0, 3)), await table.write('b', selectIds(3, 5))];
    const resolve = (positions) => table.resolve([withVector(a, positions), b], [], { partitionPath: 'k=1/l=2' });
    const first = await resolve([1]);
    expect(first).toEqual({ kind: 'resolved', paths: [expect.any(String), b.path], copyBytes: a.size });
    expect(first.paths[0].slice(table.location.length)).toMatch(
      /^\/_tidemark\/copies\/k=1\/l=2\/[0-9a-f]{32}\.parquet$/,
    );
    expect(await readIds(first)).toEqual([0, 2, 3, 4]);

    expect(await resolve([1])).toEqual(first);
    expect([listCalledMethods(table), table.reserved]).toEqual([['read', 'list'], [a.size]]);
    rmSync(first.paths[0]);
    expect(await readIds(await resolve([1]))).toEqual([0, 2, 3, 4]);
    expect(await readIds(await resolve([0]))).toEqual([1, 2, 3, 4]);
  });

  test('are reused after an added column or a lost or corrupt cache, but not under a new table id', async () => {
    const table = createTemporaryTable([createField('id', 'int', 1)], { requiresFooterCheck: true });
    const files = [await table.write('a', 'SELECT 7 AS old', '{old: 1}')];
    const first = await table.resolve(files);
    const cacheFile = `${table.location}/_tidemark/cache/findings.json`;
    const definition = {
      ...table.definition,
      columns: [createField('new', 'string', 2), createField('id', 'long', 1)],
    };
    for (const damage of [() => {}, () => rmSync(cacheFile), () => writeFileSync(cacheFile, '{"vers')]) {
      damage();
      expect(await table.resolve(files, [], { definition })).toEqual(first);
      expect(table.jobs).toEqual([]);
    }
    expect((await table.resolve(files, [], { definition: { ...definition, tableId: 'u' } })).paths).not.toEqual(
      first.paths,
    );
    writeFileSync(cacheFile, '{"version":2}');
    await expect(table.resolve(files)).rejects.toMatchObject({ code: 'UNSUPPORTED_STATE' });
  });

  test('a file without live rows is left out', async () => {
    const table = createTemporaryTable();
    const file = await table.write('a', selectIds(0, 2), '{id: 1}');
    const nothing = { kind: 'resolved', paths: [], copyBytes: 0 };
    expect(await table.resolve([withVector(file, [0, 1])], [], { rewrite: false })).toEqual(nothing);
    expect(table.calls).toEqual([]);
    for (const jobs of [1, 0]) {
      expect(await table.resolve([file], [toEqualityDeletes(file, [1])])).toEqual(nothing);
      expect(table.jobs).toHaveLength(jobs);
    }
  });

  test('deletes that match no row cause no copy, and are tried once', async () => {
    const table = createTemporaryTable(undefined, { requiresFooterCheck: true });
    const file = await table.write('a', selectIds(0, 2), '{id: 1}');
    const deleteFiles = [toEqualityDeletes(await table.write('d', selectIds(5, 6), '{id: 1}'), [1])];
    for (const jobs of [1, 0]) {
      expect(await table.resolve([file], deleteFiles)).toEqual({ kind: 'resolved', paths: [file.path], copyBytes: 0 });
      expect(table.jobs).toHaveLength(jobs);
    }
    expect(existsSync(`${table.location}/_tidemark/copies`)).toBe(false);
  });

  test('a file that deletes missed is copied once a new column takes the name of a dropped one', async () => {
    const table = createTemporaryTable(undefined, { requiresFooterCheck: true });
    const file = await table.write('a', 'SELECT 1 AS id, 2 AS v', '{id: 1, v: 2}');
    const deleteFiles = [toEqualityDeletes(await table.write('d', selectIds(5, 6), '{id: 1}'), [1])];
    expect((await table.resolve([file], deleteFiles)).paths).toEqual([file.path]);
    const definition = { ...table.definition, columns: [createField('id', 'int', 1), createField('v', 'int', 3)] };
    expect((await table.resolve([file], deleteFiles, { definition })).paths).toEqual([
      expect.stringContaining('/copies/'),
    ]);
  });

  test('a position delete file neither costs budget for, nor renews the copy of, a file that it does not name', async () => {
    const table = createTemporaryTable();
    const [a, b] = [await table.write('a', selectIds(0, 2)), await table.write('b', selectIds(2, 4))];
    const ofA = writePositionDeletes(table, 'd', [[a.path, 0]]);
    expect(await readIds(await table.resolve([a, b], [ofA], { budget: a.size }))).toEqual([1, 2, 3]);
    expect(await readIds(await table.resolve([a, b], [ofA, writePositionDeletes(table, 'e', [[b.path, 1]])]))).toEqual([
      1, 2,
    ]);
    expect(table.jobs.map(({ from }) => from)).toEqual([b.path]);
  });

  test('the budget is reserved once, for old and new copies, before any is made', async () => {
    const table = createTemporaryTable();
    const files = [
      withVector(await table.write('a', selectIds(0, 2)), [0]),
      withVector(await table.write('b', selectIds(2, 9)), [0]),
    ];
    const bytes = files[0].size + files[1].size;
    await table.resolve(files.slice(0, 1));
    expect(await getBlockReason(table.resolve(files, [], { budget: bytes - 1 }))).toBe('over-budget');
    expect([table.reserved, table.jobs]).toEqual([[bytes], []]);
    expect((await table.resolve(files, [], { budget: bytes })).copyBytes).toBe(bytes);
  });

  test('hidden names are copied byte for byte, without the copier', async () => {
    const table = createTemporaryTable();
    const files = [await table.write('_a', selectIds(0, 1)), await table.write('x/.b', selectIds(1, 2))];
    const { paths } = await table.resolve(files);
    expect(paths.map((path) => readFileSync(path))).toEqual(files.map(({ path }) => readFileSync(path)));
    expect(listCalledMethods(table)).toEqual(['list', 'copy', 'copy']);
  });

  test('past the deadline, each call runs one task and saves its result', async () => {
    const table = createTemporaryTable();
    const [a, b] = [
      await table.write('a', selectIds(0, 2), '{id: 1}'),
      await table.write('b', selectIds(2, 4), '{id: 1}'),
    ];
    const deleteFiles = [
      writePositionDeletes(table, 'd', [[a.path, 0]]),
      toEqualityDeletes(await table.write('e', selectIds(9, 10), '{id: 1}'), [1]),
    ];
    const resolve = () => table.resolve([a, b], deleteFiles, { shouldStop: () => true });
    // One delete file, two footers and two jobs.
    for (let call = 1; call < 5; call++) expect(await resolve()).toEqual({ kind: 'unfinished' });
    expect(await readIds(await resolve())).toEqual([1, 2, 3]);
  });

  test('a queued copy does not start after the deadline', async () => {
    const table = createTemporaryTable();
    const files = [withVector(await table.write('a', selectIds(0, 2)), [0])];
    const partitionPaths = ['k=1', 'k=2'];
    // Leaves the footer in the cache, so that the copy is each partition's first task.
    for (const partitionPath of partitionPaths) await table.resolve(files, [], { partitionPath, budget: 0 });
    let started = 0;
    const copy = async () => {
      started++;
      await new Promise((resolve) => setTimeout(resolve, 20));
      return { kind: 'copied', records: 1 };
    };
    const options = { copier: { concurrency: 1, copy }, shouldStop: () => true };
    const results = await Promise.all(
      partitionPaths.map((partitionPath) => table.resolve(files, [], { partitionPath, ...options })),
    );
    expect([started, ...results.map(({ kind }) => kind).sort()]).toEqual([1, 'resolved', 'unfinished']);
  });

  test('previewing gives the same paths and writes nothing', async () => {
    const table = createTemporaryTable();
    const files = [withVector(await table.write('a', selectIds(0, 2)), [0]), await table.write('_b', selectIds(2, 4))];
    const previewed = await table.preview(files);
    expect(new Set(listCalledMethods(table))).toEqual(new Set(['read']));
    expect(await table.resolve(files)).toEqual(previewed);
    expect(await getBlockReason(table.preview(files, [], { budget: 1 }))).toBe('over-budget');
  });
});

describe('oneFolder', () => {
  test('copies a partition only when its files are in several directories', async () => {
    const table = createTemporaryTable();
    const [a, b, c] = [
      await table.write('x/a', selectIds(0, 2), '{id: 1}'),
      await table.write('x/b', selectIds(2, 4), '{id: 1}'),
      await table.write('y/a', selectIds(4, 5)),
    ];
    const resolve = (files, deleteFiles = [], options = {}) =>
      table.resolve(files, deleteFiles, { oneFolder: true, ...options });
    expect((await resolve([a, b])).paths).toEqual([a.path, b.path]);
    expect(table.calls).toEqual([]);
    const dangling = toEqualityDeletes(await table.write('d', selectIds(9, 10), '{id: 1}'), [1]);
    expect((await resolve([a, b], [dangling])).paths).toEqual([a.path, b.path]);
    expect(await getBlockReason(resolve([a, c], [], { budget: a.size }))).toBe('over-budget');
    for (const [files, rows] of [
      [
        [a, c],
        [0, 1, 4],
      ],
      [
        [withVector(a, [0]), b],
        [1, 2, 3],
      ],
    ]) {
      const resolved = await resolve(files);
      expect(new Set(resolved.paths.map(dirname))).toEqual(new Set([`${table.location}/_tidemark/copies`]));
      expect([await readIds(resolved), resolved.copyBytes]).toEqual([rows, files[0].size + files[1].size]);
    }
  });

  test('a single directory in another bucket is copied too', async () => {
    const { preview } = createTemporaryTable();
    const options = { location: 's3://lake/t', oneFolder: true };
    expect(await getBlockReason(preview([createDataFile('s3://other/t/a')], [], options))).toBe('outside-table');
    const { paths } = await preview([createDataFile('s3://other/t/a')], [], { ...options, copyFrom: ['s3://other/t'] });
    expect(paths.map(dirname)).toEqual(['s3://lake/t/_tidemark/copies']);
  });
});
