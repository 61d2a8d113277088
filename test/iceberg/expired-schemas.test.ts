import { expect, test, vi } from 'vitest';
import { openIcebergHead } from '../../lib/formats/iceberg/head.js';
import { TidemarkError } from '../../lib/table/errors.js';
import { encodeParquetFile } from '../../lib/testing/tables/parquet-file.js';
import { collectBatches } from './memory-store.js';
import { LOCATION, ModelTable } from './model-table.js';

const KNOWN = { 1: 'id', 2: 'region' };

/** Each commit writes two files with these names by field id. Then manifests are merged, and the commits expire. */
function createExpiredTable(...commits) {
  const table = new ModelTable();
  const ids = commits.map((names) => {
    const add = ['eu', 'us'].map((p1000) => table.createFile({ p1000 }));
    const columns = Object.entries(names).map(([id, name]) => ({ id: Number(id), name, type: 'long', values: [1n] }));
    for (const { file_path } of add) table.store.objects.set(file_path, Buffer.from(encodeParquetFile(columns)));
    return table.commit({ add });
  });
  table.commit({ merge: true });
  table.expire(ids);
  return table;
}

const listFooterReads = ({ store }) => store.requests.filter((request) => request.endsWith('.parquet'));
const detectFooterCheck = async (version) =>
  (await collectBatches(version.liveFiles())).some((batch) => batch.requiresFooterCheck);

test.each([
  ['the names of the schema', KNOWN, false],
  ['a metadata column', { ...KNOWN, 2147483540: '_row_id' }, false],
  ['another name for a field', { 1: 'key', 2: 'region' }, true],
  ['two names swapped', { 1: 'region', 2: 'id' }, true],
  ['a field that no schema has', { ...KNOWN, 9: 'ts' }, true],
])('an expired commit with %s', async (_, names, expected) => {
  expect(await detectFooterCheck(await createExpiredTable(KNOWN, names, KNOWN).open())).toBe(expected);
});

test('one footer is read for each expired commit, and none for a commit that is kept', async () => {
  const table = createExpiredTable(KNOWN, KNOWN, KNOWN);
  table.commit({ add: [table.createFile({ p1000: 'eu' })] });
  table.commit({ merge: true });
  await detectFooterCheck(await table.open());
  expect(listFooterReads(table)).toHaveLength(3);
});

test('a walk reads no footer, also where deletes make it read partitions', async () => {
  const table = createExpiredTable(KNOWN);
  table.commit({ add: [table.createFile({ p1000: 'eu' }, { content: 1 })] });
  await collectBatches((await table.open()).liveFiles({ skip: ['partition'] }));
  expect(listFooterReads(table)).toEqual([]);
});

test('an incremental read fetches no footer for files that only move to another manifest', async () => {
  const table = createExpiredTable(KNOWN);
  const consumeSteps = async (from) => {
    let cursor = from;
    for await (const step of (await table.findHead()).steps(from)) {
      if (step.files.kind === 'fullSnapshot') await collectBatches(step.files.batches);
      cursor = step.cursor();
    }
    return cursor;
  };
  const cursor = await consumeSteps(undefined);
  expect(listFooterReads(table)).toHaveLength(1);
  table.commit({ add: [table.createFile({ p1000: 'eu' })], merge: true });
  await consumeSteps(cursor);
  expect(listFooterReads(table)).toHaveLength(1);
});

function openWithFailingDataReads(code) {
  const table = createExpiredTable(KNOWN);
  const { read } = table.store;
  vi.spyOn(table.store, 'read').mockImplementation((location) =>
    location.endsWith('.parquet') ? Promise.reject(new TidemarkError(code, 'no')) : read(location),
  );
  return table.open();
}

test.each(['OBJECT_NOT_FOUND', 'CORRUPT_FILE', 'ACCESS_DENIED', 'FORBIDDEN_LOCATION'])(
  'a footer that fails with %s requires a footer check of all files',
  async (code) => {
    expect(await detectFooterCheck(await openWithFailingDataReads(code))).toBe(true);
  },
);

test('a throttled footer fails the read', async () => {
  await expect(detectFooterCheck(await openWithFailingDataReads('UNAVAILABLE'))).rejects.toMatchObject({
    code: 'UNAVAILABLE',
  });
});

test('a file outside a moved table requires a footer check, and is not opened', async () => {
  const table = new ModelTable();
  const first = table.commit({ add: [table.createFile({ p1000: 'eu' }, { file_path: 's3://elsewhere/a.parquet' })] });
  table.commit({ merge: true });
  table.expire([first]);
  const head = await openIcebergHead(table.save(), { store: table.store, moved: true });
  expect([head.location, await detectFooterCheck(await head.open()), listFooterReads(table)]).toEqual([
    LOCATION,
    true,
    [],
  ]);
});
