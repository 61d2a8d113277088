import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exportRows } from '../../lib/snapshot-index/export.js';
import type { IndexFile } from '../../lib/snapshot-index/index-file.js';
import { SNAPSHOTS } from '../../lib/snapshot-index/index-tables.js';
import { planMerge } from '../../lib/snapshot-index/merge.js';
import { readIndexFile } from '../../lib/snapshot-index/parquet-rows.js';
import { rebuildIndex } from '../../lib/snapshot-index/rebuild.js';
import { decodeRow, encodeRow } from '../../lib/snapshot-index/row-json.js';
import type { StoredObject } from '../../lib/table/object-store.js';
import { type Call, createMemoryStore, isManifest, splitLines } from './memory-store.js';
import { createSnapshotRow } from './rows.js';

const START = Date.parse('2026-06-15');
const MANIFEST = 's3://own/index/v1/snapshots/manifests/month=2026-06/manifest';

const createTableRow = (n: number, fields = {}) => ({
  table: SNAPSHOTS,
  row: createSnapshotRow({ snapshot_id: BigInt(n), committed_at: new Date(START + n * 1000), ...fields }),
});

function createBucket() {
  const objects = new Map<string, StoredObject>();
  const calls: Call[] = [];
  const store = createMemoryStore(
    objects,
    () => START,
    async (call, effect) => {
      calls.push(call);
      return effect();
    },
  );
  const listFiles = () => [...objects.values()].filter(({ location }) => isManifest(location)).flatMap(splitLines);
  const readRows = async () =>
    (await Promise.all(listFiles().map((file) => readIndexFile(store, SNAPSHOTS, file)))).flat();
  const readIds = async () => (await readRows()).map((row) => Number(row.snapshot_id)).sort((a, b) => a - b);
  const context = { store, stateLocation: 's3://own', registerMonth: async () => {}, now: () => START };
  const rebuildFromRows = (stored) =>
    rebuildIndex(context, async function* () {
      yield stored;
    });
  return { objects, calls, files: listFiles, rows: readRows, ids: readIds, context, rebuildFromRows };
}

test('a new batch reads no Parquet file, and a repeated one reads only its own and writes nothing', async () => {
  const { calls, context } = createBucket();
  for (const n of [1, 2, 3, 4]) await exportRows(context, [createTableRow(n)]);
  const listActions = async (batch) => {
    calls.length = 0;
    const { addedRowCount } = await exportRows(context, batch);
    return [addedRowCount, ...calls.map(({ action, location }) => `${action} ${location.split(/[./]/).at(-1)}`)];
  };
  expect(await listActions([createTableRow(5), createTableRow(6), createTableRow(5)])).toEqual([
    2,
    'read manifest',
    'write parquet',
    'write manifest',
    'stat json',
  ]);
  expect(await listActions([createTableRow(2)])).toEqual([0, 'read manifest', 'read parquet', 'stat json']);
});

test('merging changes no row', async () => {
  const { context, files, rows } = createBucket();
  const summaries = [{}, { a: '', 'é😀': '\n' }, { key: 'k', value: 'v' }];
  const batch = Array.from({ length: 8 }, (_, n) =>
    createTableRow(n, {
      parent_id: n % 2 ? null : 2n ** 63n - 1n,
      total_bytes: 2 ** 53 - 1,
      summary: summaries[n % 3],
    }),
  );
  for (const one of batch) await exportRows(context, [one]);
  expect(files()).toHaveLength(1);
  expect(await rows()).toEqual(batch.map(({ row }) => row));
});

test("a file with 0.1.0's columns merges with newer ones, and its new columns are null", async () => {
  const { context, files, rows } = createBucket();
  const columns = SNAPSHOTS.columns.slice(
    0,
    SNAPSHOTS.columns.findIndex(({ name }) => name === 'job_id'),
  );
  const batch = Array.from({ length: 8 }, (_, n) => createTableRow(n, { job_id: n < 4 ? null : 'new' }));
  for (const { table, row } of batch)
    await exportRows(context, [{ table: row.job_id ? table : { ...table, columns }, row }]);
  expect(files()).toHaveLength(1);
  expect(await rows()).toEqual(batch.map(({ row }) => row));
});

test('nothing that a writer puts in a commit can fail an export', async () => {
  const { context, rows } = createBucket();
  const { row } = createTableRow(1, {
    committed_at: new Date(Number.NaN),
    made_current_at: new Date(8e15),
    observed_at: new Date(START),
    table_id: 'lone \ud800',
    added_records: 1e300,
    added_bytes: Number.NaN,
    total_bytes: 1.5,
    engine: '😀'.repeat(100_000),
    summary: Object.fromEntries(Array.from({ length: 1000 }, (_, n) => [`key ${n}`, 'x'.repeat(5000)])),
  });
  const stored = JSON.stringify(encodeRow(SNAPSHOTS, row));
  expect(Buffer.byteLength(stored)).toBeLessThan(25_000);
  const batch = [{ table: SNAPSHOTS, row: decodeRow(SNAPSHOTS, JSON.parse(stored)) }];
  await exportRows(context, batch);
  await exportRows(context, batch);
  expect(await rows()).toMatchObject([
    {
      committed_at: new Date(0),
      made_current_at: new Date('9999-12-31T23:59:59.999Z'),
      added_records: null,
      added_bytes: null,
      total_bytes: 2,
      engine: `${'😀'.repeat(1023)}…`,
      summary: { 'key 0': `${'x'.repeat(1021)}…`, 'tidemark.omitted': '985' },
    },
  ]);
  expect(() => encodeRow(SNAPSHOTS, createSnapshotRow({ snapshot_id: 2n ** 63n }))).toThrow('does not fit in 64 bits');
});

test('a million rows in batches of any size never make 100 files, nor a file of 65,536 rows', () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 0, max: 13 }), { minLength: 3, maxLength: 30 }), (powers) => {
      let files: IndexFile[] = [];
      let [maxFileCount, maxRowCount, rewritten] = [0, 0, 0];
      const createFile = (rows: number, to: number) => ({ location: '', rows, bytes: 7000 + rows * 100, from: to, to });
      for (let total = 0, n = 0; total < 1_000_000; n++) {
        const rows = n % 50 === 0 ? 1000 : 2 ** powers[n % powers.length];
        total += rows;
        files.push(createFile(rows, n));
        maxFileCount = Math.max(maxFileCount, files.length);
        for (let inputs = planMerge(files); inputs; inputs = planMerge(files)) {
          const merged = createFile(
            inputs.reduce((sum, input) => sum + input.rows, 0),
            n,
          );
          files = [...files.filter((candidate) => !inputs?.includes(candidate)), merged];
          maxRowCount = Math.max(maxRowCount, merged.rows);
          rewritten += merged.rows;
        }
      }
      expect(maxFileCount).toBeLessThanOrEqual(31 + 35 + 1);
      expect(maxRowCount).toBeLessThan(65_536);
      expect(rewritten).toBeLessThan(5_100_000);
    }),
    { seed: 5, numRuns: 12 },
  );
});

test('files of huge rows count as full early', () => {
  const files = Array.from({ length: 8 }, (_, to) => ({ location: '', rows: 1000, bytes: 10 << 20, from: to, to }));
  expect(planMerge(files)).toHaveLength(2);
});

const replaceObject = (objects, location, text) =>
  objects.set(location, { ...objects.get(location), bytes: Buffer.from(text), size: text.length });

test.each([
  ['a lost file', ({ objects, files }) => objects.delete(files()[0])],
  ['a corrupt file', ({ objects, files }) => replaceObject(objects, files()[0], 'PAR1 and no more')],
  ['a corrupt manifest', ({ objects }) => replaceObject(objects, MANIFEST, 's3://elsewhere/secret.parquet\n')],
])('%s is reported, and a rebuild repairs it', async (_, corruptIndex) => {
  const index = createBucket();
  const stored = [1, 2, 3].map((n) => createTableRow(n));
  for (const one of stored) await exportRows(index.context, [one]);
  corruptIndex(index);
  await expect(exportRows(index.context, stored)).rejects.toThrow('Run `tidemark reindex`.');
  expect(await index.rebuildFromRows(stored)).toMatchObject({ snapshots: 3, refreshes: 0, head_moves: 0 });
  await exportRows(index.context, stored);
  expect(await index.ids()).toEqual([1, 2, 3]);
  expect(index.calls.filter(({ location }) => !location.startsWith('s3://own/'))).toEqual([]);
});

test('a failed merge withholds no row', async () => {
  const { context, objects, files } = createBucket();
  for (let n = 0; n < 7; n++) await exportRows(context, [createTableRow(n)]);
  objects.delete(files()[0]);
  expect(await exportRows(context, [createTableRow(7)])).toMatchObject({
    addedRowCount: 1,
    maintenanceErrors: [{ code: 'OBJECT_NOT_FOUND' }],
  });
});

test('a rebuild keeps what export added and merged during its scan, and empties a month with no rows', async () => {
  const { context, ids } = createBucket();
  await exportRows(context, [createTableRow(0), createTableRow(-9_000_000)]);
  await rebuildIndex(context, async function* () {
    yield [createTableRow(0)];
    for (let n = 1; n < 10; n++) await exportRows(context, [createTableRow(n)]);
    yield [createTableRow(3), createTableRow(10)];
  });
  await exportRows(context, [createTableRow(10)]);
  expect(await ids()).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
});
