import { describe, expect, test } from 'vitest';
import { FileIndex } from '../../lib/file-index/file-index.js';
import { SnapshotLoader } from '../../lib/file-index/snapshot-loader.js';
import { buildCheckpoint } from '../delta/checkpoint-file.js';
import { buildCheckpointActions, createAdd, padVersion, toJsonLines } from '../delta/log-writer.js';
import { createLake, createOrders, LOCATION, listPublishedFiles } from '../reconcile/published-table.js';
import { buildFileIndex, createFile, readAllFiles } from './helpers.js';

describe('a load that is interrupted after every batch', () => {
  const files = Array.from({ length: 60 }, (_, id) => ({ ...createFile(id % 7, id), sequence: 60 - id }));
  const deletes = { kind: 'vector', records: 1, inline: '' };
  const deleteFiles = [{ deletes, partition: files[0].partition, sequence: 99, target: files[0].path }];

  function createSnapshot(id, batchSize) {
    function* readFrom(firstSection) {
      for (let start = firstSection * 20; start < files.length; start += batchSize) {
        yield { files: files.slice(start, start + batchSize), deleteFiles: [], section: Math.floor(start / 20) };
      }
      yield { files: [], deleteFiles };
    }
    return { batches: readFrom(0), resumable: { id, readFrom } };
  }

  /** Returns the file index after the last invocation. `getSnapshot` is called with each invocation's number. */
  async function loadInSteps(getSnapshot) {
    let { storage, root } = await buildFileIndex([createFile('previous', 0)]);
    for (let generation = 2; ; generation++) {
      const fileIndex = await FileIndex.open(storage, root, 1);
      expect(await readAllFiles(fileIndex)).toMatchObject([{ path: '/t/previous/0' }]);
      const loader = new SnapshotLoader(fileIndex, { generation, isNearDeadline: () => true });
      const result = await loader.load(getSnapshot(generation - 1));
      root = await fileIndex.save(generation);
      await storage.deleteUnreferencedObjects(generation, new Set([root, ...fileIndex.objects]));
      if (result) return { ...result, invocationCount: generation - 1, saved: await FileIndex.open(storage, root, 1) };
    }
  }

  test.each([
    ['the same batches', () => createSnapshot('a', 10)],
    ['other batch sizes', (invocation) => createSnapshot('a', [4, 10, 5][invocation % 3])],
    ['another snapshot', (invocation) => createSnapshot(invocation < 3 ? 'a' : 'b', 10)],
  ])('has every entry once when it resumes with %s', async (_, getSnapshot) => {
    const { saved, oldestSequence, invocationCount } = await loadInSteps(getSnapshot);
    expect(invocationCount).toBeGreaterThan(6);
    expect((await readAllFiles(saved)).sort((a, b) => a.size - b.size)).toEqual(files);
    expect(saved.totals).toMatchObject({ files: 60, partitions: 7, deleteFiles: 1, deletedRecords: 1 });
    expect([oldestSequence, saved.position.load]).toEqual([1, undefined]);
  });
});

describe('a first build with a short timeout', () => {
  /** Each read of a sidecar or a manifest takes 200 ms, so an invocation of 60 s cannot read 300 of them. */
  function createSlowLake() {
    const lake = createLake();
    lake.timeouts.refresh = 60_000;
    lake.beforeCall(({ function: name, command, input }) => {
      if (name === 'refresh' && command === 'GetObject' && /_sidecars|-m\d+\.avro$/.test(input.Key))
        lake.clock.advance(200);
    });
    return lake;
  }

  /** Makes a commit after every invocation, until the table is published. Returns the number of invocations. */
  async function buildWhileCommitting(lake, commit) {
    let invocationCount = 0;
    while (invocationCount < 40 && !(await lake.state(LOCATION))?.published) {
      const invocation = await lake.step();
      expect(invocation.outcome).toBe('succeeded');
      if (invocation.function === 'refresh') await commit(++invocationCount);
    }
    await lake.drain();
    expect(await lake.state(LOCATION)).toMatchObject({ status: 'current' });
    return invocationCount;
  }

  test('completes for a busy Delta table', async () => {
    const lake = createSlowLake();
    const put = (name, content) => lake.s3.put(`${LOCATION}/_delta_log/${name}`, Buffer.from(content));
    const paths = Array.from({ length: 300 }, (_, index) => `file-${index}`);
    for (const [index, path] of paths.entries()) {
      put(`_sidecars/${path}.parquet`, buildCheckpoint([createAdd(path, { partitionValues: { p: `${index % 3}` } })]));
    }
    const sidecars = paths.map((path) => ({ sidecar: { path: `${path}.parquet` } }));
    put(`${padVersion(5)}.checkpoint.uuid.json`, toJsonLines([...buildCheckpointActions(), ...sidecars]));
    put(`${padVersion(5)}.json`, toJsonLines([{ commitInfo: {} }]));

    const invocationCount = await buildWhileCommitting(lake, (number) => {
      paths.push(`later-${number}`);
      put(`${padVersion(5 + number)}.json`, toJsonLines([createAdd(paths.at(-1))]));
    });
    expect(invocationCount).toBeGreaterThan(2);
    expect(invocationCount).toBeLessThan(12);
    expect(listPublishedFiles(lake)).toEqual(paths.map((path) => `${LOCATION}/${path}`).sort());
    expect(lake.snapshots(LOCATION).map((row) => row.total_files)).toEqual(
      Array.from({ length: invocationCount + 1 }, (_, index) => 300 + index),
    );
  });

  test('completes for a busy Iceberg table', async () => {
    const lake = createSlowLake();
    const table = await createOrders(lake, 'iceberg');
    for (let id = 0; id < 300; id++) await table.append([{ id, day: id % 3 }]);
    await table.log.expireSnapshots();

    const invocationCount = await buildWhileCommitting(lake, (id) => table.append([{ id, day: 0 }]));
    expect(invocationCount).toBeGreaterThan(2);
    expect(invocationCount).toBeLessThan(30);
    expect(listPublishedFiles(lake)).toEqual(table.files());
    expect(lake.snapshots(LOCATION).at(-1).total_files).toBe(303 + invocationCount);
  });
});
