import { describe, expect, test } from 'vitest';
import { createTemporaryDirectory } from '../cli/local-tables.js';
import { runTidemark } from '../cli/run-cli.js';
import { createLake, LOCATION, runSweep } from '../reconcile/published-table.js';

const COMMIT_COUNT = 130;

/** Writes a table whose every commit has one row, before Tidemark sees it. */
async function buildHistory(format, lakeOptions = {}, checkpointId = 100) {
  const lake = createLake(lakeOptions);
  const name = format === 'iceberg' ? 'sales.orders' : undefined;
  const columns = { id: 'long', day: 'int' };
  const table = await lake.buildTable({ format, location: LOCATION, name, columns, partitionBy: ['day'] });
  if (format === 'iceberg') table.log.isInTransaction = true;
  for (let id = 0; id < COMMIT_COUNT; id++) {
    lake.clock.advance(1000);
    if (id % 40 === 39) await table.overwrite([{ id, day: 0 }]);
    else await table.append([{ id, day: id % 3 }]);
    if (format === 'delta' && id === checkpointId) await writeCheckpoint(lake, table);
  }
  if (format === 'iceberg') {
    table.log.isInTransaction = false;
    await table.log.publish();
  }
  return { lake, table };
}

/** The kit writes a checkpoint only when it cleans the log, so the deleted commits are restored. */
async function writeCheckpoint(lake, table) {
  const commits = lake.s3.list(`${LOCATION}/_delta_log`).map((location) => [location, lake.s3.get(location)]);
  await table.log.cleanLog();
  for (const [location, bytes] of commits) if (!lake.s3.get(location)) lake.s3.put(location, bytes);
}

async function publishHead(lake) {
  while ((await lake.state(LOCATION))?.status !== 'current') await lake.step();
}

function expectCompleteHistory(lake, table) {
  const fileCounts = table.versions.flatMap(({ snapshotId, content }) =>
    snapshotId === null ? [] : [[snapshotId, content.files.length]],
  );
  const rows = lake.snapshots(LOCATION);
  expect(new Map(rows.map((row) => [row.snapshot_id, row.total_files]))).toEqual(new Map(fileCounts));
  expect(rows).toHaveLength(new Map(fileCounts).size);
  expect(rows.filter((row) => row.follows_gap || row.added_files === null)).toEqual([]);
  expect(Object.values(lake.manifests(LOCATION)).flat().sort()).toEqual(table.files());
}

describe.each(['delta', 'iceberg'])('the first build of a long %s history', (format) => {
  test('publishes the head within 200 requests, and then indexes every snapshot', async () => {
    const { lake, table } = await buildHistory(format);
    while (lake.ready().includes('event')) await lake.step('event');
    lake.calls.length = 0;
    await publishHead(lake);
    expect(lake.calls.length).toBeLessThan(200);
    expect(Object.values(lake.manifests(LOCATION)).flat().sort()).toEqual(table.files());
    expect(lake.snapshots(LOCATION).length).toBeLessThan(30);
    expect(lake.snapshots(LOCATION).at(-1)).toMatchObject({
      snapshot_id: table.versions.at(-1).snapshotId,
      added_files: 1,
    });

    await lake.drain();
    expectCompleteHistory(lake, table);
    expect(lake.refreshes(LOCATION).map(({ status }) => status)).toEqual(['current']);
  });

  test('continues across invocations, faults, commits and a rollback, and leaves nothing behind', async () => {
    const { lake, table } = await buildHistory(format, { callMs: 150 });
    await publishHead(lake);
    const listStoragePrefixes = () =>
      new Set(lake.s3.list(`${lake.deployment.home}/ledger`).map((location) => location.split('/').at(-2)));
    while (listStoragePrefixes().size < 2) await lake.step();

    await table.restore(table.versions[100]);
    await table.append([{ id: -1, day: 1 }]);
    while ((await lake.state(LOCATION)).published.snapshotId !== String(table.versions.at(-1).snapshotId))
      await lake.step();
    expect(lake.snapshots(LOCATION).length).toBeLessThan(COMMIT_COUNT);
    for (const [fault, skip] of [
      ['crash-after', 25],
      ['throttle', 20],
      ['lost-reply', 30],
    ]) {
      const removeFault = lake.inject(fault, { function: 'refresh', skip });
      await lake.step();
      removeFault();
    }
    await lake.drain();
    await runSweep(lake);

    expectCompleteHistory(lake, table);
    expect(listStoragePrefixes().size).toBe(1);
    expect((await lake.ports.states.get(LOCATION)).outputs).not.toHaveProperty('history');
  });
});

test.each([COMMIT_COUNT - 5, COMMIT_COUNT - 2])(
  'a first build starts at the only checkpoint, of commit %i',
  async (id) => {
    const { lake, table } = await buildHistory('delta', {}, id);
    await publishHead(lake);
    expect(lake.requests()['s3:GetObject']).toBeLessThan(40);
    await lake.drain();
    expectCompleteHistory(lake, table);
  },
);

test('local completes the backfill, and reports the manifests that it wrote before', async () => {
  const { lake, table } = await buildHistory('delta');
  const directory = createTemporaryDirectory();
  lake.save(LOCATION, `${directory}/orders`);
  const [row] = JSON.parse((await runTidemark('local', directory, '--json')).stdout);
  expect(row).toMatchObject({ status: 'current', manifests_written: 3 });
  const { stdout } = await runTidemark(
    'sql',
    'SELECT count(*)::INT AS n FROM snapshots',
    '--local',
    directory,
    '--json',
  );
  expect(JSON.parse(stdout)).toEqual([{ n: table.versions.length }]);
});
