import { describe, expect, test } from 'vitest';
import { findDeltaHead } from '../../lib/formats/delta/head.js';
import { buildCheckpoint } from './checkpoint-file.js';
import {
  buildCheckpointActions,
  createAdd,
  createColumn,
  createLog,
  createMetaData,
  createProtocol,
  createRemove,
  getRelativePaths,
  padVersion,
  ROOT,
  toJsonLines,
} from './log-writer.js';
import { collectAll, readLiveFiles, StepConsumer } from './read-log.js';

async function startConsumer(log) {
  const consumer = new StepConsumer();
  const consumeSteps = (maxSteps?) => consumer.consumeSteps(ROOT, log.store, maxSteps);
  const first = await consumeSteps();
  log.store.takeRequests();
  return { consumer, consumeSteps, first };
}

describe('cost', () => {
  const PROBES = ['HEAD 1.json', 'GET 2.json', 'HEAD 3.json'];

  test('one new commit takes three reads and no listing', async () => {
    const log = createLog(createAdd('a')).commit(createAdd('b')).checkpoint(buildCheckpointActions('a', 'b')).clean(1);
    const { consumeSteps } = await startConsumer(log);
    log.commit(createAdd('c')).checkpoint(buildCheckpointActions('a', 'b', 'c'));
    expect(await consumeSteps()).toEqual(['changes 2']);
    expect(log.store.takeRequests()).toEqual(PROBES);
  });

  test('an unchanged table has the same version token, after one listing', async () => {
    const log = createLog(createAdd('a')).commit(createAdd('b'));
    const { consumer, consumeSteps } = await startConsumer(log);
    expect((await findDeltaHead(ROOT, log.store, consumer.versionToken)).versionToken).toBe(consumer.versionToken);
    expect(log.store.takeRequests()).toEqual([...PROBES, 'LIST 1']);
    expect(await consumeSteps()).toEqual(['changes 1*']);
    expect(getRelativePaths(consumer.liveFiles)).toEqual(['a', 'b']);
  });

  test('several new commits take one listing', async () => {
    const log = createLog(createAdd('a')).commit(createAdd('b'));
    const { consumeSteps } = await startConsumer(log);
    log.commit(createAdd('c')).commit(createAdd('d'));
    expect(await consumeSteps()).toEqual(['changes 2', 'changes 3']);
    expect(log.store.takeRequests()).toEqual([...PROBES, 'LIST 1', 'GET 2.json', 'GET 3.json']);
  });

  test('a poll of an unchanged table takes no listing, and finds a checkpoint after deleted commits', async () => {
    const log = createLog(createAdd('a')).commit(createAdd('b'));
    const { consumer } = await startConsumer(log);
    const poll = () => findDeltaHead(ROOT, log.store, consumer.versionToken, true);
    expect((await poll()).versionToken).toBe(consumer.versionToken);
    expect(log.store.takeRequests()).toEqual(['HEAD 1.json', 'GET 2.json', 'GET _last_checkpoint']);

    log.commit().commit().commit(createAdd('c')).checkpoint(buildCheckpointActions('c')).dropCommit(2).dropCommit(3);
    expect(await (await (await poll()).open()).snapshot()).toMatchObject({ id: 4n });
  });

  test('a head that was found without a listing opens from the last checkpoint', async () => {
    const log = createLog(createAdd('a')).commit(createAdd('b')).checkpoint(buildCheckpointActions('a', 'b'));
    const { consumer } = await startConsumer(log);
    const head = await findDeltaHead(ROOT, log.commit(createAdd('c')).store, consumer.versionToken);
    expect(getRelativePaths(await readLiveFiles(await head.open()))).toEqual(['a', 'b', 'c']);
    expect(log.store.takeRequests()).not.toContain('GET 0.json');
  });

  test('a commit that is larger than the probe is read in full', async () => {
    const log = createLog();
    const { consumer, consumeSteps } = await startConsumer(log);
    log.commit({ commitInfo: { userMetadata: 'x'.repeat(5 << 20) } }, createAdd('a'));
    await consumeSteps();
    expect(getRelativePaths(consumer.liveFiles)).toEqual(['a']);
  });

  test('a backfill reads each commit once', async () => {
    const log = createLog();
    for (let n = 1; n < 120; n++) log.commit(createAdd(`f${n}`));
    await new StepConsumer().consumeSteps(ROOT, log.store);
    const commits = Array.from({ length: 120 }, (_, n) => `GET ${n}.json`);
    expect(log.store.takeRequests()).toEqual(['GET _last_checkpoint', 'LIST', ...commits]);
  });
});

describe('histories', () => {
  test('commits before the oldest checkpoint have unknown files', async () => {
    const log = createLog().commit(createAdd('a')).commit(createAdd('b')).checkpoint(buildCheckpointActions('a', 'b'));
    log
      .commit(createAdd('c'))
      .checkpoint(buildCheckpointActions('a', 'b', 'c'))
      .clean(1);
    expect((await startConsumer(log)).first).toEqual(['unknown 1', 'fullSnapshot 2', 'changes 3']);
  });

  test('a log cleaned past the cursor restarts with a full snapshot', async () => {
    const log = createLog(createAdd('a'));
    const { consumer, consumeSteps } = await startConsumer(log);
    log
      .commit(createRemove('a'))
      .commit(createAdd('b'))
      .checkpoint(buildCheckpointActions('b'))
      .commit(createAdd('c'))
      .clean(2);
    expect(await consumeSteps()).toEqual(['fullSnapshot 2', 'changes 3']);
    expect(getRelativePaths(consumer.liveFiles)).toEqual(['b', 'c']);
  });

  test.each([0, 1, 2])('a recreated table, with %i more commits, restarts with a full snapshot', async (commits) => {
    const log = createLog(createAdd('old')).commit(createAdd('older')).writeLastCheckpoint();
    const { consumer, consumeSteps } = await startConsumer(log);
    log.drop().commit(createProtocol(), createMetaData({ id: 'second' }));
    for (let n = 1; n <= commits; n++) log.commit(createAdd(`f${n}`));
    expect(await consumeSteps()).toEqual(['fullSnapshot 0', 'changes 1', 'changes 2'].slice(0, commits + 1));
    expect(consumer.liveFiles).toHaveLength(commits);
  });

  test('a gap after the cursor fails until a checkpoint covers it', async () => {
    const log = createLog(createAdd('a'));
    const { consumer, consumeSteps } = await startConsumer(log);
    log.commit(createRemove('a')).commit(createAdd('b')).dropCommit(1);
    await expect(consumeSteps()).rejects.toMatchObject({ code: 'LOG_GAP' });
    log.checkpoint(buildCheckpointActions('b'));
    expect(await consumeSteps()).toEqual(['fullSnapshot 2']);
    expect(getRelativePaths(consumer.liveFiles)).toEqual(['b']);
  });

  test('skips the versions with a reader feature that was later dropped', async () => {
    const log = createLog(createAdd('a'));
    const { consumer, consumeSteps } = await startConsumer(log);
    log
      .commit(createProtocol(['future']))
      .commit(createAdd('b'))
      .checkpoint([createProtocol(['future']), createMetaData(), createAdd('a'), createAdd('b')]);
    await expect(consumeSteps()).rejects.toMatchObject({ code: 'UNSUPPORTED_TABLE' });
    log.commit(createProtocol()).commit(createAdd('c'));
    expect(await consumeSteps()).toEqual(['unknown 1', 'unknown 2', 'fullSnapshot 3', 'changes 4']);
    expect(getRelativePaths(consumer.liveFiles)).toEqual(['a', 'b', 'c']);
  });

  test('skips a corrupt old commit', async () => {
    const log = createLog()
      .commit(createAdd('a'))
      .commit(createAdd('b'))
      .checkpoint(buildCheckpointActions('a', 'b'))
      .put(`${padVersion(1)}.json`, '{');
    expect((await startConsumer(log)).first).toEqual(['fullSnapshot 0', 'unknown 1', 'fullSnapshot 2']);
  });

  test('skips an old checkpoint that fails only once its files are read', async () => {
    const log = createLog()
      .commit(createAdd('a'))
      .commit(createAdd('b'))
      .checkpoint(buildCheckpointActions('a', 'b'))
      .clean(1);
    log.put(
      `${padVersion(1)}.checkpoint.parquet`,
      buildCheckpoint([...buildCheckpointActions(), { sidecar: { path: 'gone.parquet' } }]),
    );
    expect((await startConsumer(log)).first).toEqual(['unknown 1', 'fullSnapshot 2']);
  });

  test('reports every version of a long unreadable range', async () => {
    const log = createLog().commit(createProtocol(['future']));
    for (let n = 0; n < 600; n++) log.commit(createAdd(`f${n}`));
    const { first } = await startConsumer(log.commit(createProtocol()));
    expect(first).toEqual([
      'fullSnapshot 0',
      ...Array.from({ length: 601 }, (_, n) => `unknown ${n + 1}`),
      'fullSnapshot 602',
    ]);
  });

  test('new partition columns re-key the surviving files, also when the consumer stops in between', async () => {
    const log = createLog(createAdd('a', { partitionValues: { p: 'x', q: 'y' } }), createAdd('b'));
    const { consumer, consumeSteps } = await startConsumer(log);
    log.commit(
      createMetaData({ partitionColumns: ['q'] }),
      createRemove('b', { partitionValues: { p: 'x', q: null } }),
    );
    expect(await consumeSteps(1)).toEqual(['changes 1']);
    expect(consumer.steps.at(-1).atHead).toBe(false);
    expect(consumer.steps.at(-1).files.changes.removed).toEqual([{ path: `${ROOT}/b`, vector: null }]);
    expect(await consumeSteps()).toEqual(['fullSnapshot 1*']);
    expect(consumer.liveFiles).toMatchObject([{ path: `${ROOT}/a`, partition: { values: ['y'] } }]);
  });

  test("renaming a mapped partition column changes only the key's name", async () => {
    const createNamedAction = (name) =>
      createMetaData({
        columns: [createColumn(name, 'string', { 'delta.columnMapping.physicalName': 'p' })],
        partitionColumns: [name],
        configuration: { 'delta.columnMapping.mode': 'name' },
      });
    const { consumer, first } = await startConsumer(
      createLog(createNamedAction('p'), createAdd('a')).commit(createNamedAction('area')),
    );
    expect(first).toEqual(['fullSnapshot 0', 'changes 1']);
    expect(consumer.steps[1]).toMatchObject({
      definition: { partitionKeys: [{ name: 'area' }] },
      snapshot: { schemaChanged: true },
    });
  });

  test('a remove has a partition only if it states every value', async () => {
    const values = [{ p: 'x' }, { p: null }, {}, undefined];
    const log = createLog().commit(...values.map((partitionValues) => createRemove('a', { partitionValues })));
    const { removed } = (await startConsumer(log)).consumer.steps[1].files.changes;
    expect(removed.map(({ partition }) => partition?.values)).toEqual([['x'], [null], undefined, undefined]);
  });

  test("restarts with a full snapshot from another format's cursor, and rejects a later release's", async () => {
    const { consumer, consumeSteps } = await startConsumer(createLog(createAdd('a')));
    const { cursor } = consumer;
    consumer.cursor = { version: 1, manifests: [] };
    expect(await consumeSteps()).toEqual(['fullSnapshot 0']);
    consumer.cursor = { ...cursor, version: 2 };
    await expect(consumeSteps()).rejects.toMatchObject({ code: 'UNSUPPORTED_STATE' });
  });
});

describe('resuming a full snapshot', () => {
  async function findFullSnapshot(log, resumeId?) {
    for await (const { files } of (await findDeltaHead(ROOT, log.store)).steps(undefined, resumeId)) {
      if (files.kind === 'fullSnapshot') return files;
    }
  }
  const describeBatches = async (batches) =>
    (await collectAll(batches)).map(({ section, files }) => ({ section, paths: getRelativePaths(files) }));

  test('starts at any row group of any part, and keeps its id while the head moves', async () => {
    const log = createLog().commit().clean(1);
    for (const [index, paths] of [
      ['a', 'b', 'c'],
      ['d', 'e', 'f'],
    ].entries()) {
      const part = buildCheckpoint(buildCheckpointActions(...paths), { rowGroupSize: 2 });
      log.put(`${padVersion(1)}.checkpoint.${padVersion(index + 1, 10)}.${padVersion(2, 10)}.parquet`, part);
    }
    const { batches, resumable } = await findFullSnapshot(log);
    const all = await describeBatches(batches);
    expect(all.map(({ paths }) => paths.join(''))).toEqual(['ab', 'c', 'de', 'f']);

    log.commit(createAdd('g')).checkpoint(buildCheckpointActions('a', 'b', 'c', 'd', 'e', 'f', 'g'));
    const resumed = (await findFullSnapshot(log, resumable.id)).resumable;
    expect(resumed.id).toBe(resumable.id);
    for (const [index, { section }] of all.entries()) {
      expect(await describeBatches(resumed.readFrom(section))).toEqual(all.slice(index));
    }
  });

  test('has another id after the checkpoint is rewritten', async () => {
    const log = createLog().commit().checkpoint(buildCheckpointActions('a', 'b')).clean(1);
    const { id } = (await findFullSnapshot(log)).resumable;
    log.checkpoint(buildCheckpointActions('b', 'a'));
    expect((await findFullSnapshot(log, id)).resumable.id).not.toBe(id);
  });

  test('starts at the newest checkpoint if the older ones are too large to validate', async () => {
    const log = createLog();
    for (const paths of [['a'], ['a', 'b']])
      log.commit(createAdd(paths.at(-1))).checkpoint(buildCheckpointActions(...paths));
    const largeSidecar = { sidecar: { path: 'large.parquet', sizeInBytes: 2 ** 31 } };
    log.put('_sidecars/large.parquet', buildCheckpoint([createAdd('a')]));
    log.put(`${padVersion(1)}.checkpoint.uuid.json`, toJsonLines([...buildCheckpointActions(), largeSidecar]));
    expect((await startConsumer(log.clean(1))).first).toEqual(['unknown 1', 'fullSnapshot 2']);
  });
});

describe('snapshots', () => {
  const readSnapshot = async (...actions) =>
    (await startConsumer(createLog(createAdd('a')).commit(...actions))).consumer.steps[1].snapshot;
  const noDataChange = { dataChange: false };

  test.each([
    ['append', [createAdd('b')]],
    ['delete', [createRemove('a')]],
    ['overwrite', [createRemove('a'), createAdd('b')]],
    ['delete', [{ commitInfo: { operation: 'DELETE' } }, createRemove('a'), createAdd('b')]],
    ['replace', [createRemove('a', noDataChange), createAdd('b', noDataChange)]],
    ['metadata', [createMetaData()]],
  ])('classifies an operation as %s', async (operation, actions) => {
    expect(await readSnapshot(...actions)).toMatchObject({ operation, id: 1n, parentId: 0n, schemaChanged: false });
  });

  test('keeps metrics and ids, and never predicates or free text', async () => {
    const commitInfo = {
      operation: 'MERGE',
      engineInfo: 'Spark',
      userName: 'etl',
      inCommitTimestamp: 1234,
      userMetadata: 'erase ann@example.com',
      operationParameters: { mode: 'Overwrite', predicate: '["email = ann@example.com"]' },
      operationMetrics: { numFiles: '2', num_rows: 5, replaced: 'email=ann@example.com' },
      job: { jobId: '7' },
    };
    const snapshot = await readSnapshot({ commitInfo }, { txn: { appId: 'stream', version: 9 } });
    expect(snapshot).toMatchObject({ nativeOperation: 'MERGE', engine: 'Spark', userName: 'etl', committedAt: 1234 });
    expect(snapshot.summary).toEqual({
      numFiles: '2',
      num_rows: '5',
      mode: 'Overwrite',
      jobId: '7',
      txnAppId: 'stream',
      txnVersion: '9',
    });
  });
});
