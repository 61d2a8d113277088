import { describe, expect, onTestFinished, test } from 'vitest';
import { openIndex } from '../../lib/index.js';
import { mockLake } from '../../lib/testing/index.js';
import { runTidemark } from '../cli/run-cli.js';

const location = 's3://lake/warehouse/orders';
const NO_WAIT = { timeoutMs: 0 };

async function createPublishedTable(format, options = {}) {
  const lake = mockLake({ export: false, ...options });
  onTestFinished(() => lake.restore());
  const table = await lake.buildTable({ format, location, columns: { id: 'long' } });
  const first = await table.append([{ id: 1 }]);
  await lake.drain();
  lake.clock.advance(1000);
  return { lake, table, first, index: await openIndex() };
}

describe.each(['delta', 'iceberg'])('%s', (format) => {
  test('a snapshot that is indexed counts only once its manifests are written', async () => {
    const { lake, table, first, index } = await createPublishedTable(format);
    const where = ({ input }) => input.Key.endsWith('/manifest');
    const removeFault = lake.inject('deny', { command: 'PutObject', where, times: Infinity });
    const { snapshotId } = await table.append([{ id: 2 }]);
    await lake.drain({ waitMs: 0 });
    expect(await index.latestSnapshot(location)).toMatchObject({ snapshot_id: snapshotId });
    expect(await index.getPublishedSnapshot(location)).toMatchObject({
      snapshot_id: first.snapshotId,
      live_records: 1,
    });
    await expect(index.waitForSnapshot(location, snapshotId, NO_WAIT)).rejects.toThrow(/failing .*s3:PutObject/);

    const waiting = index.waitForSnapshot(location, `${snapshotId}`);
    removeFault();
    const later = await table.append([{ id: 3 }]);
    await lake.drain();
    expect([snapshotId, later.snapshotId]).toContain((await waiting).snapshot_id);
    expect(await index.waitForSnapshot(location, snapshotId, NO_WAIT)).toMatchObject({ snapshot_id: later.snapshotId });
  });

  test('an index-only table counts once it is recorded', async () => {
    const { first, index } = await createPublishedTable(format, { sources: [{ location, manifests: false }] });
    expect(await index.waitForSnapshot(location, first.snapshotId, NO_WAIT)).toMatchObject({ live_records: 1 });
    expect(await index.getPublishedSnapshot(`${location}2`)).toBeUndefined();
  });

  test.each([0, 2])('a table that is created again is awaited, after %i more commits of the old one', async (count) => {
    const { lake, table, index } = await createPublishedTable(format);
    for (let id = 0; id < count; id++) await table.append([{ id }]);
    await lake.drain();
    await lake.ports.store.delete(lake.s3.list(location).filter((path) => /\/(_delta_log|metadata)\//.test(path)));
    const replacement = await lake.buildTable({ format, location, columns: { id: 'long' } });
    const { snapshotId } = await replacement.append([{ id: 7 }, { id: 8 }]);
    await expect(index.waitForSnapshot(location, snapshotId, NO_WAIT)).rejects.toThrow('was not published');
    await lake.drain();
    expect(await index.waitForSnapshot(location, snapshotId, NO_WAIT)).toMatchObject({ live_records: 2 });
  });

  test('a rollback is awaited, although later snapshots are published', async () => {
    const { lake, table, first, index } = await createPublishedTable(format);
    await table.append([{ id: 2 }]);
    await lake.drain();
    lake.clock.advance(1000);
    const { snapshotId } = await table.restore(first);
    expect(await runTidemark('wait', location, '--timeout', '0')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not published'),
    });
    await expect(index.waitForSnapshot(location, snapshotId, NO_WAIT)).rejects.toThrow('was not published');
    await lake.drain();
    expect(await index.waitForSnapshot(location, snapshotId, NO_WAIT)).toMatchObject({ snapshot_id: snapshotId });
    const { code, stdout } = await runTidemark('wait', location, '--timeout', '1m');
    expect([code, stdout]).toEqual([0, `orders is published at ${snapshotId}.\n`]);
  });
});

test('a staged snapshot is not published, whatever is committed after it', async () => {
  const { lake, table, index } = await createPublishedTable('iceberg');
  const stagedId = await table.log.stageSnapshot(await table.withRows([{ id: 2 }]));
  await table.append([{ id: 3 }]);
  await lake.drain();
  await expect(index.waitForSnapshot(location, stagedId, NO_WAIT)).rejects.toThrow('was not published');
});

test('invalid arguments are rejected at once', async () => {
  const { index } = await createPublishedTable('delta');
  for (const args of [[undefined], [2 ** 60], ['head'], [1n, { timeoutMs: '5s' }], [1n, { timeout: 5 }]]) {
    await expect(index.waitForSnapshot(location, ...args)).rejects.toMatchObject({ code: 'USAGE' });
  }
  for (const flag of ['--timeout=soon', '--timeout=', '--timeout=-1s', '--snapshot=head']) {
    expect(await runTidemark('wait', location, flag)).toMatchObject({ code: 2 });
  }
});
