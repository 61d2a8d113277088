import { expect, test, vi } from 'vitest';
import { FileIndexEditor } from '../../lib/file-index/editor.js';
import { FileIndex } from '../../lib/file-index/file-index.js';
import { scanPartition } from '../../lib/file-index/scan-files.js';
import { FileIndexCorruptError } from '../../lib/file-index/storage.js';
import { createRandom } from '../simulation/random.js';
import { buildFileIndex, createChanges, createFile, readAllFiles } from './helpers.js';

const UNPARTITIONED = { values: [] };
const createFiles = (count, firstId = 0, overrides = {}) =>
  Array.from({ length: count }, (_, index) => ({ ...createFile(0, firstId + index), ...overrides }));
const describeFiles = (files) =>
  files
    .map(({ path, size, partition }) => `${path} ${size} ${partition.values}`)
    .sort()
    .join('\n');

/** Applies `changes` as the generation after `generation`, and deletes every object that the new root does not need. */
async function commit(storage, root, generation, ...changes) {
  const fileIndex = await FileIndex.open(storage, root, generation);
  const editor = new FileIndexEditor(fileIndex);
  for (const each of changes) await editor.apply(each, 'any');
  const newRoot = await fileIndex.save(generation + 1);
  await storage.deleteUnreferencedObjects(generation + 1, new Set([newRoot, ...fileIndex.objects]));
  return { root: newRoot, saved: await FileIndex.open(storage, newRoot, generation) };
}

test.each([20_000, 100_000])(
  'an append to %i unpartitioned files reads one segment and writes under 2 kB',
  async (count) => {
    const { store, storage, root } = await buildFileIndex(createFiles(count, 0, { partition: UNPARTITIONED }));
    const [reads, writes] = [vi.spyOn(store, 'read'), vi.spyOn(store, 'write')];
    const fileIndex = await FileIndex.open(storage, root, 1);
    await new FileIndexEditor(fileIndex).apply(createChanges(createFiles(1, count, { partition: UNPARTITIONED })));
    await fileIndex.save(2);

    expect(reads).toHaveBeenCalledTimes(2);
    expect(writes.mock.calls.map(([, bytes]) => bytes.length < 2000)).toEqual([true]);
    expect(await readAllFiles(fileIndex)).toHaveLength(count + 1);
  },
);

test('large partitions match a model through adds, replacements, moves and removes', async () => {
  const initial = [...createFiles(17_000), ...createFiles(5000, 17_000, { partition: { values: ['1'] } })];
  let { storage, root } = await buildFileIndex(initial);
  const model = new Map(initial.map((file) => [file.path, file]));
  const random = createRandom(5);
  let nextId = initial.length;
  const createRandomChanges = () => {
    const live = [...model.values()];
    const pickFiles = (count) => [...new Set(Array.from({ length: count }, () => random.pick(live)))];
    const removed = pickFiles(random.pick([0, 2, 2, 6000]));
    const replaced = pickFiles(2).map((file) => ({ ...file, size: 7, partition: { values: [`${random.below(3)}`] } }));
    const added = [...replaced, ...createFiles(random.pick([1, 1, 30, 2500]), nextId)];
    nextId += added.length;
    for (const { path } of removed) model.delete(path);
    for (const file of added) model.set(file.path, file);
    return createChanges(added, random.below(2) ? removed : removed.map(({ path }) => ({ path })));
  };
  for (let generation = 1; generation <= 8; generation++) {
    const result = await commit(storage, root, generation, createRandomChanges(), createRandomChanges());
    root = result.root;
    expect(describeFiles(await readAllFiles(result.saved))).toBe(describeFiles([...model.values()]));
    const bytes = [...model.values()].reduce((sum, { size }) => sum + size, 0);
    expect(result.saved.totals).toMatchObject({ files: model.size, bytes });
  }
});

test('adding a file in a segment again, unchanged, changes no partition', async () => {
  const { storage, root, files } = await buildFileIndex(createFiles(5000));
  const { saved } = await commit(storage, root, 1, createChanges([files[7]]));
  expect(await saved.listChangedPartitions(1)).toEqual([]);
  expect(await readAllFiles(saved)).toHaveLength(5000);
});

test('the partition path follows the raw values of the live files in segments', async () => {
  const partition = { values: ['0'], rawValues: ['+0'] };
  const { storage, root, files } = await buildFileIndex([...createFiles(2, 0, { partition }), ...createFiles(5000, 2)]);
  const getRawValues = async ({ saved }) => (await saved.listChangedPartitions(-1))[0].header.rawValues;
  const first = await commit(storage, root, 1, createChanges([], [files[0]]));
  expect(await getRawValues(first)).toEqual(['+0']);
  expect(await getRawValues(await commit(storage, first.root, 2, createChanges([], [files[1]])))).toEqual(['0']);
});

test("Iceberg's repeated paths and delete files apply to files in segments", async () => {
  const { storage, root, files } = await buildFileIndex(createFiles(5000, 0, { sequence: 1 }));
  const deletes = { kind: 'vector', records: 1, inline: '' };
  const deleteFiles = [{ deletes, partition: files[0].partition, sequence: 2, target: files[1].path }];
  const added = { files: [{ ...files[0], sequence: 2 }], deleteFiles };
  const first = await commit(storage, root, 1, { ...createChanges([]), added });
  expect(first.saved.totals).toMatchObject({ files: 5001, deletedRecords: 1 });

  const { saved } = await commit(storage, first.root, 2, createChanges([], [files[0]]));
  expect((await readAllFiles(saved)).filter(({ path }) => path === files[0].path)).toMatchObject([{ sequence: 2 }]);
});

test('a missing segment is an error, not a smaller partition', async () => {
  const { storage, root } = await buildFileIndex(createFiles(5000));
  await storage.deleteUnreferencedObjects(1, new Set([root]));
  await expect(readAllFiles(await FileIndex.open(storage, root, 1))).rejects.toBeInstanceOf(FileIndexCorruptError);
});

test('a large partition that is stored in its shard, as by 0.1.0, moves to segments at its next commit', async () => {
  const skipSegments = (fileIndex) => Object.assign(fileIndex, { save: fileIndex.save.bind(fileIndex, 1, () => true) });
  const { storage, root } = await buildFileIndex(createFiles(5000), skipSegments);
  expect((await (await FileIndex.open(storage, root, 1)).listChangedPartitions(-1))[0].inlineFileCount).toBe(5000);
  const { saved } = await commit(storage, root, 1, createChanges(createFiles(1, 5000)));
  expect((await saved.listChangedPartitions(-1))[0].inlineFileCount).toBe(0);
  expect(await readAllFiles(saved)).toHaveLength(5001);
});

test('a scan that stops and continues gets each file once, and reads one segment at a time', async () => {
  const files = createFiles(50_000, 0, { partition: UNPARTITIONED });
  const added = createFiles(50, files.length, { partition: UNPARTITIONED });
  const { store, storage, root } = await buildFileIndex(files);
  const { saved } = await commit(storage, root, 1, createChanges(added, files.slice(0, 50)));
  const [record] = await saved.listChangedPartitions(-1);
  const reads = vi.spyOn(store, 'read');
  const scanned = [];
  for (let hasMore = true; hasMore; ) {
    hasMore = false;
    reads.mockClear();
    for await (const run of scanPartition(record, -1, scanned.at(-1)?.path)) {
      scanned.push(...run.slice(0, 5000));
      hasMore = run.length > 0;
      if (hasMore) break;
    }
    expect(reads.mock.calls.length).toBeLessThanOrEqual(2);
  }
  expect(describeFiles(scanned)).toBe(describeFiles([...files.slice(50), ...added]));
});
