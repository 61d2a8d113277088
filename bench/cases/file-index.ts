import assert from 'node:assert/strict';
import type { Call } from '../../lib/testing/call.js';
import { mockLake } from '../../lib/testing/lake.js';
import { createLakeWithTable, drainLiveQueue, LATENCY_MS } from '../loopback.js';
import { summarizeSamples } from '../measure.js';
import { expectBelow, type Result, type Row } from '../results.js';
import { Table } from '../table.js';

const COMMIT_COUNT = 3;
const formatKilobytes = (bytes: number) => `${Math.round(bytes / 1000).toLocaleString('en')} kB`;

/** Appends single files to one huge partition, with and without its manifest. */
export async function measureLargePartition(): Promise<Result> {
  const rows: Row[] = [];
  for (const [name, fileCount] of [
    ['delta-200k-one-partition', 200_000],
    ['delta-2m-one-partition', 1_990_000],
  ] as const) {
    for (const manifests of [true, false]) {
      const table = new Table(name);
      const sources = [{ location: `s3://${table.name}/lake`, manifests }];
      const lake = mockLake({ sources, ticking: true, intercept: false, export: false });
      table.upload(lake);
      await drainLiveQueue(lake);
      lake.timing.latencyMs = LATENCY_MS;
      lake.calls.length = 0;

      const samples: { seconds: number }[] = [];
      for (let number = 1; number <= COMMIT_COUNT; number++) {
        table.upload(lake, number);
        const startedAt = performance.now();
        await drainLiveQueue(lake);
        samples.push({ seconds: (performance.now() - startedAt) / 1000 });
      }
      assert.equal(lake.snapshots(table.uri).at(-1)?.total_files, fileCount + COMMIT_COUNT);
      const { measured, ...target } = expectBelow(countStateBytes(lake.calls) / COMMIT_COUNT, 100_000, formatKilobytes);
      rows.push({
        workload: `One file appended to a partition of ${fileCount.toLocaleString('en')}, ${manifests ? 'published' : 'only indexed'}`,
        tidemark: summarizeSamples('Tidemark', samples),
        targets: [{ ...target, measured: `${measured} written besides the manifest` }],
      });
    }
  }
  return { rows };
}

function countStateBytes(calls: readonly Call[]): number {
  return calls
    .filter(({ command, input }) => command === 'PutObject' && !String(input.Key).endsWith('/manifest'))
    .reduce((sum, { input }) => sum + Buffer.byteLength(input.Body as Buffer), 0);
}

/** Builds a table of 1,000,000 files in one invocation, and again with a timeout that is far too short for that. */
export async function measureResumedBuild(): Promise<Result> {
  const rows: Row[] = [];
  for (const format of ['Delta', 'Iceberg']) {
    const build = async (timeoutMs: number) => {
      const table = new Table(`${format.toLowerCase()}-1m-narrow`);
      const lake = createLakeWithTable(table);
      lake.timeouts.refresh = timeoutMs;
      let seconds = 0;
      let invocationCount = 0;
      while ((await lake.state(table.uri))?.status !== 'current') {
        const startedAt = performance.now();
        const invocation = await lake.step();
        assert.equal(invocation?.outcome, 'succeeded');
        if (invocation?.function !== 'refresh') continue;
        seconds += (performance.now() - startedAt) / 1000;
        invocationCount++;
      }
      assert.equal(Object.values(lake.manifests(table.uri)).flat().length, 1e6);
      return { seconds, invocationCount };
    };
    const uninterrupted = await build(300_000);
    const timeoutMs = Math.round((uninterrupted.seconds * 1000) / 2);
    const resumed = await build(timeoutMs);
    const ratio = resumed.seconds / uninterrupted.seconds;
    rows.push({
      workload: `First build of 1,000,000 files with a timeout of half its time, ${format}`,
      tidemark: summarizeSamples('Tidemark', [resumed]),
      others: [summarizeSamples('one invocation', [uninterrupted])],
      targets: [
        {
          measured: `${resumed.invocationCount} invocations, ${ratio.toFixed(2)}× the time`,
          expected: 'at most 2×',
          isMet: ratio <= 2,
        },
      ],
    });
  }
  return { rows };
}
