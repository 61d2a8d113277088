import { describe, expect, test } from 'vitest';
import {
  advanceHours,
  createLake,
  createPublishedTable,
  LOCATION,
  listManifestWrites,
  listPublishedFiles,
  runSweep,
} from './published-table.js';

const listAnnounced = (lake) =>
  lake.getEmittedEvents(LOCATION, 'Table Updated').map(({ detail }) => detail.snapshot_id);

describe.each(['delta', 'iceberg'])('%s', (format) => {
  test('a suspended table keeps its version through commits, sweeps and repairs, and catches up when resumed', async () => {
    const { lake, table } = await createPublishedTable(format);
    const [files, { snapshotId }] = [table.files(), table.versions.at(-1)];
    await lake.suspend(LOCATION);
    const badLoad = await table.append([{ id: 9, day: 9 }]);
    await lake.drain();
    await advanceHours(lake, 25);
    await lake.enqueue({ location: LOCATION, full: true });
    await runSweep(lake, { repairAll: true });

    expect([listPublishedFiles(lake), listManifestWrites(lake)]).toEqual([files, []]);
    expect(await lake.state(LOCATION)).toMatchObject({ status: 'suspended', behindSince: undefined });
    expect(lake.snapshots(LOCATION).at(-1).snapshot_id).toBe(badLoad.snapshotId);
    expect(lake.refreshes(LOCATION).at(-1)).toMatchObject({
      status: 'suspended',
      snapshot_id: snapshotId,
      head_snapshot_id: badLoad.snapshotId,
    });
    expect(listAnnounced(lake)).toEqual([`${snapshotId}`]);

    await lake.resume(LOCATION);
    await lake.drain();
    expect(listPublishedFiles(lake)).toEqual(table.files());
    expect(lake.refreshes(LOCATION).at(-1)).toMatchObject({ status: 'current', lag_ms: null });
    expect(listAnnounced(lake)).toEqual([`${snapshotId}`, `${badLoad.snapshotId}`]);
  });

  test('suspending at an earlier version takes a bad load and its new column from readers', async () => {
    const { lake, table } = await createPublishedTable(format);
    const [files, { snapshotId }] = [table.files(), table.versions.at(-1)];
    const listColumns = () => lake.symlinkTable(LOCATION).columns.map(({ name }) => name);
    await table.addColumn('note', 'string');
    await table.overwrite([{ id: 9, day: 9, note: 'bad' }]);
    await lake.drain();
    await lake.suspend(LOCATION, { at: snapshotId });
    await lake.drain();
    expect([listPublishedFiles(lake), listColumns(), (await lake.state(LOCATION)).status]).toEqual([
      files,
      ['id'],
      'suspended',
    ]);
    expect((await lake.ports.states.get(LOCATION)).source.kind).toBe('tracked');
    expect(lake.symlinkTable(LOCATION).partitions).toHaveLength(3);
    expect(lake.getEmittedEvents(LOCATION, 'Table Updated').at(-1).detail).toMatchObject({
      snapshot_id: `${snapshotId}`,
      is_rollback: true,
    });

    await lake.resume(LOCATION);
    await lake.drain();
    expect([listPublishedFiles(lake), listColumns()]).toEqual([table.files(), ['id', 'note']]);
  });

  test('a version whose files are gone is rejected, and one that loses them later makes the table fail', async () => {
    const { lake, table } = await createPublishedTable(format);
    const [[firstFile, secondFile], { snapshotId }] = [table.files(), table.versions.at(-1)];
    await table.delete(({ day }) => day === 0);
    await lake.drain();
    lake.s3.delete(firstFile);
    await expect(lake.suspend(LOCATION, { at: snapshotId })).rejects.toThrow(firstFile);

    await lake.suspend(LOCATION);
    await table.delete(({ day }) => day === 1);
    await advanceHours(lake, 1);
    expect((await lake.state(LOCATION)).status).toBe('suspended');
    lake.s3.delete(secondFile);
    await advanceHours(lake, 1);
    expect(await lake.state(LOCATION)).toMatchObject({
      status: 'failing',
      reason: { message: expect.stringContaining(secondFile) },
    });
    await lake.resume(LOCATION);
    await lake.drain();
    expect([(await lake.state(LOCATION)).status, listPublishedFiles(lake)]).toEqual(['current', table.files()]);
  });
});

test('a commit with an unsupported feature blocks a suspended table only when it is resumed', async () => {
  const { lake, table } = await createPublishedTable('delta');
  const files = table.files();
  await lake.suspend(LOCATION);
  table.log.extraFeatures = ['futureFeature'];
  await table.append([{ id: 9, day: 9 }]);
  await lake.drain();
  expect([(await lake.state(LOCATION)).status, listPublishedFiles(lake)]).toEqual(['suspended', files]);
  await lake.resume(LOCATION);
  await lake.drain();
  expect([(await lake.state(LOCATION)).status, listPublishedFiles(lake)[0]]).toEqual([
    'blocked',
    expect.stringContaining('unsupported-table'),
  ]);
});

test('a table that is suspended before its first snapshot stays empty, even if its file index is lost', async () => {
  const lake = createLake();
  const table = await lake.buildTable({ format: 'iceberg', location: LOCATION, columns: { id: 'int' } });
  await lake.drain();
  await lake.suspend(LOCATION);
  for (const object of lake.s3.list(`${lake.deployment.home}/ledger`)) lake.s3.delete(object);
  await table.append([{ id: 1 }]);
  await lake.drain();
  expect([(await lake.state(LOCATION)).status, listPublishedFiles(lake)]).toEqual(['suspended', []]);
});
