import assert from 'node:assert/strict';
import pMap from 'p-map';
import { type MockLake, mockLake } from '../../lib/testing/lake.js';
import { computeBill, type Usage } from '../bill.js';
import { LATENCY_MS } from '../loopback.js';
import { expectBelow, type Result, type Row } from '../results.js';

const WAREHOUSE = 's3://lake/warehouse';
const HOUR_MS = 3_600_000;
const HOURS_PER_MONTH = 730;
const PARTITIONS_PER_TABLE = 3;
/** The construct's default for `backgroundConcurrency`. */
const BACKGROUND_CONCURRENCY = 10;

const createRange = (length: number) => Array.from({ length }, (_, index) => index);
const createLake = () => mockLake({ ticking: true, intercept: false, export: false });
const formatCount = (count: number) => count.toLocaleString('en');
const formatDollars = (amount: number) => `$${amount.toFixed(2)}`;

export async function measureSweeps(): Promise<Result> {
  const rows: Row[] = [];
  for (const [label, format, isInGlue] of [
    ['Delta', 'delta', false],
    ['Iceberg in Glue', 'iceberg', true],
    ['Hadoop Iceberg', 'iceberg', false],
  ] as const) {
    const dollars = await measureIdleLake(format, isInGlue);
    rows.push({
      workload: `A month of sweeps and repairs of 10,000 idle tables, ${label}`,
      targets: [expectBelow(dollars, 60, formatDollars)],
    });
  }
  for (const scale of [1, 10])
    rows.push(await measureDroppedTables(100 * scale, 1000), await measurePlainDataSet(scale));
  return { rows };
}

function buildTable(lake: MockLake, index: number, format: 'delta' | 'iceberg', isInGlue: boolean) {
  const spec = { location: `${WAREHOUSE}/db${index % 5}/t${index}`, columns: { id: 'long', day: 'int' } as const };
  return lake.buildTable({
    ...spec,
    format,
    partitionBy: ['day'],
    name: isInGlue ? `db${index % 5}.t${index}` : undefined,
  });
}

/** Runs a day of hourly sweeps, and scales its cost to 10,000 tables for a month. */
async function measureIdleLake(format: 'delta' | 'iceberg', isInGlue: boolean): Promise<number> {
  const tableCount = 250;
  const lake = createLake();
  for (const index of createRange(tableCount)) {
    const table = await buildTable(lake, index, format, isInGlue);
    await table.append(createRange(PARTITIONS_PER_TABLE).map((day) => ({ id: day, day })));
  }
  await lake.drain();
  // The garbage collection that follows a first build is not part of the idle cost.
  lake.clock.advance(48 * HOUR_MS);
  await lake.sweep();
  await lake.drain();

  lake.timing.latencyMs = LATENCY_MS;
  for (const records of [lake.calls, lake.logs]) records.length = 0;
  const invocations: Usage['invocations'][number][] = [];
  const timeInvocation = async (name: string, channel: string, invoke: () => Promise<unknown>) => {
    const startedAt = performance.now();
    if (await invoke()) invocations.push({ function: name, channel, milliseconds: performance.now() - startedAt });
  };
  for (const _ of createRange(24)) {
    lake.clock.advance(HOUR_MS);
    await timeInvocation('sweep', 'schedule', () => lake.sweep());
    const processMessage = () => timeInvocation('refresh', 'background', () => lake.step('background'));
    await pMap(lake.queues.background.messages, processMessage, { concurrency: BACKGROUND_CONCURRENCY });
  }
  assert.deepEqual(lake.ready(), []);
  const bill = computeBill({
    commits: 24 * tableCount,
    calls: lake.calls,
    logs: lake.logs,
    invocations,
    bucket: 'lake',
    writerObjects: 0,
  });
  const dollarsPerMillionChecks = Object.values(bill).reduce((sum, item) => sum + item);
  return (dollarsPerMillionChecks * 10_000 * HOURS_PER_MONTH) / 1e6;
}

async function measureDroppedTables(directoryCount: number, databaseCount: number): Promise<Row> {
  const lake = createLake();
  for (const index of createRange(databaseCount)) lake.glue.createDatabase(`db${index}`);
  for (const index of createRange(directoryCount)) {
    await buildTable(lake, index, 'iceberg', true);
    lake.glue.deleteTable(`db${index % 5}`, `t${index}`);
  }
  lake.events.length = 0;
  await lake.sweep();
  await lake.drain();
  const listingCount = (lake.requests()['glue:GetTables'] ?? 0) / databaseCount;
  return {
    workload: `A sweep of ${formatCount(directoryCount)} dropped Iceberg tables' directories and ${formatCount(databaseCount)} databases`,
    targets: [
      {
        measured: `${listingCount} listing of Glue, ${formatCount(lake.calls.length)} requests`,
        expected: '1 listing',
        isMet: listingCount === 1,
      },
    ],
  };
}

async function measurePlainDataSet(yearCount: number): Promise<Row> {
  const lake = createLake();
  for (const index of createRange(yearCount * 365 * 24)) {
    const [year, month, day, hour] = new Date(Date.UTC(2016, 0) + index * HOUR_MS).toISOString().split(/\D/);
    lake.s3.put(`${WAREHOUSE}/logs/year=${year}/month=${month}/day=${day}/hour=${hour}/part-0.parquet`, '');
  }
  await lake.sweep();
  return {
    workload: `A sweep of a plain data set with ${formatCount(yearCount * 365 * 24)} hourly partitions`,
    targets: [expectBelow(lake.calls.length, 50, (count) => `${count} requests`)],
  };
}
