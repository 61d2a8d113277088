import assert from 'node:assert/strict';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Call, Invocation } from '../../lib/testing/call.js';
import type { MockLake } from '../../lib/testing/lake.js';
import { computeBill, type Usage } from '../bill.js';
import { createLakeWithTable, LATENCY_MS } from '../loopback.js';
import { comparePrograms, summarizeSamples } from '../measure.js';
import { BENCH_DIRECTORY } from '../paths.js';
import { createSparkProgram } from '../programs.js';
import { expectBelow, formatDuration, type Result, type Row } from '../results.js';
import { Table } from '../table.js';

/** The commits go to random partitions first, and then to the newest partition, of which the first are not timed. */
const [RANDOM_COMMITS, WARM_UP_COMMITS, STEADY_COMMITS] = [10, 2, 64];
/** A million commits a month put this many into export's window of 30 seconds. */
const COMMITS_PER_EXPORT = 12;
/** 15 to publish and index a commit, and 2 to send and acknowledge its event. */
const MAX_REQUESTS = 17;
/** Just after the commits of bench/tables/. At a later time, the tables would have a `late` alert. */
const TABLE_TIME_MS = 1_700_000_200_000;

export async function measureHandlers(): Promise<Result> {
  const rows: Row[] = [];
  const bills: Record<string, Record<string, number>> = {};
  for (const [format, name] of Object.entries({ Delta: 'delta-1m', 'Iceberg in Glue': 'iceberg-1m-narrow' })) {
    const table = new Table(name);
    const lake = createLakeWithTable(table, TABLE_TIME_MS);
    await lake.drain();
    lake.timing.latencyMs = LATENCY_MS;
    const randomUsage = await measureCommits(table, lake, 1, RANDOM_COMMITS);
    await measureCommits(table, lake, 1 + RANDOM_COMMITS, WARM_UP_COMMITS);
    const steadyUsage = await measureCommits(table, lake, 1 + RANDOM_COMMITS + WARM_UP_COMMITS, STEADY_COMMITS);
    assert.equal(
      lake.snapshots(table.uri).at(-1)?.total_files,
      1e6 + RANDOM_COMMITS + WARM_UP_COMMITS + STEADY_COMMITS,
    );

    for (const [where, usage] of Object.entries({
      'the same partition': steadyUsage,
      'another partition': randomUsage,
    })) {
      const subject = summarizeSamples('Tidemark', usage.samples);
      const requests = usage.calls.filter((call) => call.function !== 'export').length / usage.commits;
      rows.push({
        workload: `A one-partition commit to 1,000,000 files through the warm handlers, ${format}, ${where} each time`,
        tidemark: subject,
        others: table.isIceberg || usage === randomUsage ? [] : [await measureSparkHook(table)],
        targets: [
          expectBelow(subject.seconds, 0.3, formatDuration),
          {
            measured: `${Math.round(requests)} requests`,
            expected: `at most ${MAX_REQUESTS}`,
            isMet: Math.round(requests) <= MAX_REQUESTS,
          },
        ],
      });
      bills[`${format}, ${where}`] = computeBill(usage);
    }
  }
  const formatDollars = (amount: number) => `$${amount.toFixed(2)}`;
  const totals = Object.values(bills).map((bill) => Object.values(bill).reduce((sum, item) => sum + item));
  for (const [index, name] of Object.keys(bills).entries()) {
    rows.push({
      workload: `A million such commits, ${name}`,
      targets: [expectBelow(totals[index] as number, 25, formatDollars)],
    });
  }
  const items = Object.keys(Object.values(bills)[0] ?? {});
  const lines = items.map((item) => [item, ...Object.values(bills).map((bill) => formatDollars(bill[item] as number))]);
  return {
    rows,
    tables: { cost: [['Item', ...Object.keys(bills)], ...lines, ['Total', ...totals.map(formatDollars)]] },
  };
}

/** Makes commits one at a time. A sample runs from the commit until every handler but export has finished with it. */
async function measureCommits(table: Table, lake: MockLake, first: number, commits: number) {
  const [calls, logs] = [lake.calls.length, lake.logs.length];
  const invocations: Usage['invocations'][number][] = [];
  const samples: { seconds: number }[] = [];
  const deliver = async (channels: readonly string[]) => {
    for (;;) {
      const channel = lake.ready().find((ready) => channels.includes(ready));
      if (!channel) return;
      const startedAt = performance.now();
      const invocation = (await lake.step(channel)) as Invocation;
      assert.equal(invocation.outcome, 'succeeded');
      invocations.push({ function: invocation.function, milliseconds: performance.now() - startedAt, channel });
    }
  };
  for (let commitNumber = 1; commitNumber <= commits; commitNumber++) {
    table.upload(lake, first + commitNumber - 1);
    const startedAt = performance.now();
    // Each event has an invocation of its own, so the two of an Iceberg commit are routed concurrently.
    await Promise.all(lake.events.map(() => deliver(['event', 'live', 'later'])));
    samples.push({ seconds: (performance.now() - startedAt) / 1000 });
    assert.equal(lake.refreshes(table.uri).at(-1)?.manifests_written, 1);
    if (commitNumber % COMMITS_PER_EXPORT === 0 || commitNumber === commits) await deliver(['stream']);
  }
  // The data file, and Delta's commit file or Iceberg's manifest, manifest list and metadata file.
  const writerObjects = table.isIceberg ? 4 : 2;
  const used = { calls: lake.calls.slice(calls) as Call[], logs: lake.logs.slice(logs), invocations };
  return { ...used, commits, samples, writerObjects, bucket: table.name };
}

/** Spark writes its own commits, so it runs on copies of the tables. */
async function measureSparkHook(table: Table) {
  const temporaryDirectory = join(BENCH_DIRECTORY, 'spark');
  rmSync(temporaryDirectory, { recursive: true, force: true });
  const copies = [new Table('delta-small'), table].map(({ name, directory }) => {
    cpSync(directory, join(temporaryDirectory, name), { recursive: true });
    return join(temporaryDirectory, name);
  });
  const [measurement] = await comparePrograms(
    [createSparkProgram("Spark's hook, with no latency", 'measure_spark_hook', ...copies)],
    1,
  );
  rmSync(temporaryDirectory, { recursive: true });
  return measurement;
}
