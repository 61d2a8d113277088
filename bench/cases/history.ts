import assert from 'node:assert/strict';
import { type MockLake, mockLake } from '../../lib/testing/lake.js';
import { expectBelow, type Result, type Row } from '../results.js';
import { Table } from '../table.js';

const createLake = (source = 's3://lake/warehouse') => mockLake({ sources: [source], intercept: false, export: false });
const formatRequests = (count: number) => `${count.toLocaleString('en')} requests`;
const formatGrowth = (ratio: number) => `${ratio.toFixed(1)}× the bytes read`;

/** Counts the requests and bytes that a long history costs. It measures no time. */
export async function measureHistory(): Promise<Result> {
  const rows: Row[] = [];
  for (const [name, label] of [
    ['iceberg-5k-snapshots', '5,000 snapshots, Iceberg'],
    ['iceberg-50k-snapshots', '50,000 snapshots, Iceberg'],
    ['delta-snapshots', '50,000 commits and a checkpoint, Delta'],
  ] as const) {
    const { requestCount } = await runFirstBuild(new Table(name));
    rows.push({
      workload: `First build of ${label}, until the head is published`,
      targets: [expectBelow(requestCount, 200, formatRequests)],
    });
  }

  const short = await runFirstBuild(new Table('iceberg-500-appends'));
  const long = await runFirstBuild(new Table('iceberg-1500-appends'));
  rows.push({
    workload: 'First build and backfill of 1,500 Iceberg appends without manifest merging, against 500',
    targets: [expectBelow(long.bytesRead / short.bytesRead, 4, formatGrowth)],
  });

  const limit = (await countAppendRequests(10)) + 1;
  for (const snapshotCount of [100, 1000]) {
    rows.push({
      workload: `An Iceberg append with a string key and no partition summaries, after ${snapshotCount} snapshots, against 10`,
      targets: [expectBelow(await countAppendRequests(snapshotCount), limit, formatRequests)],
    });
  }
  return { rows };
}

async function runFirstBuild(table: Table): Promise<{ requestCount: number; bytesRead: number }> {
  const lake = createLake(`s3://${table.name}/lake`);
  table.upload(lake);
  // A Delta table needs a checkpoint before its head, or the head's row takes a replay of the whole log.
  if (!table.isIceberg) table.upload(lake, 1);
  await lake.enqueue({ location: table.uri });
  while ((await lake.state(table.uri))?.status !== 'current') assert(await lake.step('live'));
  const requestCount = countRefreshRequests(lake);

  await lake.drain();
  const snapshotIds = new Set(lake.snapshots(table.uri).map((row) => row.snapshot_id));
  assert(lake.snapshots(table.uri).every(({ parent_id }) => parent_id === null || snapshotIds.has(parent_id)));
  const reads = lake.calls.filter(({ command, input }) => command === 'GetObject' && input.Bucket === table.name);
  const bytesRead = reads.reduce(
    (sum, { input }) => sum + (lake.s3.get(`s3://${table.name}/${input.Key}`)?.length ?? 0),
    0,
  );
  return { requestCount, bytesRead };
}

/** The kit writes manifest lists without partition summaries. */
async function countAppendRequests(snapshotCount: number): Promise<number> {
  const lake = createLake();
  const table = await lake.buildTable({
    format: 'iceberg',
    location: 's3://lake/warehouse/orders',
    name: 'sales.orders',
    columns: { id: 'long', region: 'string' },
    partitionBy: ['region'],
  });
  table.log.isInTransaction = true;
  for (let id = 1; id < snapshotCount; id++) await table.append([{ id, region: `r${id % 5}` }]);
  table.log.isInTransaction = false;
  // The first commit after a backfill also deletes its state, so the second is measured.
  for (const id of [0, -1, -2]) {
    lake.calls.length = 0;
    await table.append([{ id, region: 'r0' }]);
    await lake.drain();
  }
  assert.equal(Object.values(lake.manifests(table.location)).flat().length, snapshotCount + 2);
  return countRefreshRequests(lake);
}

function countRefreshRequests(lake: MockLake): number {
  return lake.calls.filter((call) => call.function === 'refresh').length;
}
