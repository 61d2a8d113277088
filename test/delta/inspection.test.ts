import { describe, expect, test } from 'vitest';
import {
  buildCheckpointActions,
  createAdd,
  createColumn,
  createLog,
  createMetaData,
  createRemove,
  createVector,
  LOG,
  padVersion,
  ROOT,
} from './log-writer.js';
import { collectAll } from './read-log.js';

const inY = { partitionValues: { p: 'y' } };

/** Version 1 is checkpointed. The store's clock moves a second with each file. */
const createSampleLog = () =>
  createLog(createAdd('a'))
    .commit(createAdd('b'), createAdd('c'))
    .checkpoint(buildCheckpointActions('a', 'b', 'c'))
    .commit(createAdd('d', inY))
    .commit(
      { commitInfo: { operation: 'DELETE' } },
      createRemove('a'),
      createRemove('d'),
      createAdd('d', { ...inY, ...createVector(1, 2) }),
    );
const getCommitTime = (log, version) => log.store.objects.get(`${LOG}/${padVersion(version)}.json`).modifiedAt;

describe('requests', () => {
  const OPENING = ['GET _last_checkpoint', 'LIST 1', 'GET 2.json', 'GET 3.json', 'GET 1.checkpoint.parquet'];

  test.each([
    ['snapshot', (version) => version.snapshot(), []],
    ['definition', (version) => version.definition(), []],
    ['liveFiles', (version) => collectAll(version.liveFiles()), []],
    ['refs', (version) => version.inspect.refs(), []],
    ['manifests', (version) => version.inspect.manifests(), []],
    ['partitions', (version) => version.inspect.partitions(), []],
    ['history', (version) => version.history(), ['LIST']],
    ['countSnapshots', (version) => version.countSnapshots(), ['LIST']],
    ['files', (version) => collectAll(version.inspect.files()), ['GET 2.json', 'GET 3.json']],
    ['brief files', (version) => collectAll(version.inspect.files({ brief: true })), []],
    [
      'snapshots',
      (version) => version.inspect.snapshots(),
      ['LIST', 'GET 0.json', 'GET 1.json', 'GET 2.json', 'GET 3.json'],
    ],
  ])('%s', async (_, query, requests) => {
    const log = createSampleLog();
    await query(await log.open());
    expect(log.store.takeRequests()).toEqual([...OPENING, ...requests]);
  });
});

test('history, snapshots, refs and manifests describe the log', async () => {
  const log = createSampleLog();
  const version = await log.open();
  expect(await version.history()).toEqual(
    [0, 1, 2, 3].map((n) => ({ snapshot_id: BigInt(n), timestamp_ms: getCommitTime(log, n) })),
  );
  expect((await version.inspect.snapshots()).at(-1)).toEqual({
    committed_at: new Date(getCommitTime(log, 3)),
    snapshot_id: 3n,
    parent_id: 2n,
    operation: 'delete',
    manifest_list: `${LOG}/${padVersion(3)}.json`,
    summary: { nativeOperation: 'DELETE' },
  });
  expect(await version.inspect.refs()).toMatchObject([{ name: 'main', type: 'BRANCH', snapshot_id: 3n }]);
  expect(await version.inspect.manifests()).toMatchObject([
    { path: `${LOG}/${padVersion(1)}.checkpoint.parquet`, added_snapshot_id: 1n, added_data_files_count: null },
    { added_snapshot_id: 2n, added_data_files_count: 1, deleted_data_files_count: 0 },
    { added_snapshot_id: 3n, added_data_files_count: 1, deleted_data_files_count: 2 },
  ]);
});

test('entries distinguish existing, added and deleted files', async () => {
  const entries = (await collectAll((await createSampleLog().open()).inspect.entries())).flat();
  expect(
    entries.map(({ status, snapshot_id, data_file: file }) => [
      status,
      snapshot_id,
      file.content,
      file.file_path,
      file.record_count,
    ]),
  ).toEqual([
    [0, null, 0, `${ROOT}/b`, 3],
    [0, null, 0, `${ROOT}/c`, 3],
    [1, 3n, 0, `${ROOT}/d`, 3],
    [1, 3n, 1, 's3://lake/dv.bin', 2],
    [2, 3n, 0, `${ROOT}/a`, 3],
    [2, 3n, 0, `${ROOT}/d`, 3],
  ]);
});

test('partitions sum their files, and an unknown count stays unknown', async () => {
  const log = createSampleLog().commit(
    createAdd('e', { partitionValues: { p: 'z' }, stats: null }),
    createAdd('f', { partitionValues: { p: 'z' } }),
  );
  expect(await (await log.open()).inspect.partitions()).toMatchObject([
    { partition: { p: 'x' }, record_count: 6, file_count: 2, total_data_file_size_in_bytes: 20, last_updated_at: null },
    {
      partition: { p: 'y' },
      position_delete_record_count: 2,
      position_delete_file_count: 1,
      last_updated_at: new Date(getCommitTime(log, 3)),
    },
    { partition: { p: 'z' }, record_count: null, last_updated_snapshot_id: 4n },
  ]);
});

test('bounds keep every digit', async () => {
  const columns = [
    createColumn('n', 'long'),
    createColumn('d', 'decimal(30,2)'),
    createColumn('t', 'timestamp'),
    createColumn('constructor', 'string'),
  ];
  const stats =
    '{"numRecords":3,"nullCount":{"n":1},"minValues":{"n":9007199254740993,"d":1234567890123456789.1,"t":"2024-01-01T10:00:00.000-08:00"}}';
  const version = await createLog(createMetaData({ columns, partitionColumns: [] }), createAdd('a', { stats })).open();
  expect((await collectAll(version.inspect.files()))[0][0].readable_metrics).toMatchObject({
    n: { lower_bound: 9007199254740993n, upper_bound: null, null_value_count: 1, value_count: 3 },
    d: { lower_bound: '1234567890123456789.10', null_value_count: null },
    t: { lower_bound: '2024-01-01T18:00:00+00:00' },
    constructor: { lower_bound: null },
  });
});

describe('earlier versions', () => {
  test('by number, ref and time', async () => {
    const log = createSampleLog();
    expect(await log.listPaths(0n)).toEqual(['a']);
    expect(await log.listPaths('2')).toEqual(['a', 'b', 'c', 'd']);
    expect(await log.listPaths('main')).toEqual(['b', 'c', 'd']);
    expect(await log.listPaths(new Date(getCommitTime(log, 2)))).toEqual(['a', 'b', 'c', 'd']);
    expect(await log.listPaths(new Date(getCommitTime(log, 2) - 1))).toEqual(['a', 'b', 'c']);
    expect((await (await log.open(2n)).history()).at(-1).snapshot_id).toBe(2n);
  });

  test.each([9n, -1n, 2n ** 70n, 'audit', new Date(0), 0n, 1n])('%s is not found in a cleaned log', async (at) => {
    const log = createLog()
      .commit(createAdd('a'))
      .commit(createAdd('b'))
      .checkpoint(buildCheckpointActions('a', 'b'))
      .clean(1);
    await expect(log.open(at)).rejects.toMatchObject({ code: 'SNAPSHOT_NOT_FOUND' });
  });

  test('in-commit timestamps count from the version that enabled them', async () => {
    const START = 1_800_000_000_000;
    const createCommitInfo = (n) => ({ commitInfo: { inCommitTimestamp: START + n * 10 } });
    const configuration = { 'delta.enableInCommitTimestamps': 'true', 'delta.inCommitTimestampEnablementVersion': '1' };
    const log = createLog().commit(createCommitInfo(1), createMetaData({ configuration }));
    for (let n = 2; n < 8; n++) log.commit(createCommitInfo(n));
    log.checkpoint([buildCheckpointActions()[0], createMetaData({ configuration })]).commit(createCommitInfo(8));

    const times = (await (await log.open()).history()).map(({ timestamp_ms }) => timestamp_ms);
    expect(times).toEqual([getCommitTime(log, 0), ...[1, 2, 3, 4, 5, 6, 7, 8].map((n) => START + n * 10)]);
    for (const [offset, id] of [
      [9, 0n],
      [10, 1n],
      [59, 5n],
      [900, 8n],
    ]) {
      expect(await (await log.open(new Date(START + offset))).snapshot()).toMatchObject({ id });
    }
  });
});
