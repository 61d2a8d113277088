import assert from 'node:assert/strict';
import { type MockLake, mockLake } from '../../lib/testing/lake.js';
import type { Result, Row, Target } from '../results.js';

type CreateUpsertStream = (lake: MockLake) => { location: string; commit(): void };

const MINUTE_MS = 60_000;
const BUDGET_IN_COPIES = 10;

/** Counts the requests and the stored copies of the two workloads that rewrite files with every commit. */
export async function measureCopies(): Promise<Result> {
  const rows = [];
  for (const scale of [1, 10]) rows.push(await measureUpsert(100 * scale), await measureDeletionVectors(120 * scale));
  return { rows };
}

async function measureUpsert(commitCount: number): Promise<Row> {
  const lake = mockLake({ sources: [{ location: 's3://lake' }], export: false, intercept: false });
  // The module has no type annotations. With `as string`, esbuild bundles it and the compiler does not check it.
  const { createUpsertStream }: { createUpsertStream: CreateUpsertStream } = await import(
    '../../test/rewrite/upsert-stream.js' as string
  );
  const { location, commit } = createUpsertStream(lake);
  for (let count = 1; count < commitCount; count++) commit();
  await lake.drain();
  lake.calls.length = 0;
  commit();
  await lake.drain();
  assert.equal(lake.refreshes(location).at(-1)?.status, 'current');
  return {
    workload: `Upsert ${commitCount.toLocaleString('en')} of a stream with equality deletes and no compaction`,
    targets: [
      expectAtMost(lake.calls.length, 3 * commitCount, 'requests'),
      expectAtMost(lake.requests()['lambda:Invoke'] ?? 0, 0.15 * commitCount, 'rewrite calls'),
    ],
  };
}

async function measureDeletionVectors(minuteCount: number): Promise<Row> {
  const spec = { format: 'delta', location: 's3://lake/t', columns: { id: 'double' } } as const;
  const rows = Array.from({ length: 20_000 }, (_, index) => ({ id: Math.sqrt(index) }));
  const { content } = await (await mockLake({ intercept: false }).buildTable(spec)).append(rows);
  const copyBudgetBytes = BUDGET_IN_COPIES * (content.files[0]?.size ?? 0);
  const lake = mockLake({ sources: [{ location: 's3://lake', copyBudgetBytes }], export: false, intercept: false });
  const table = await lake.buildTable(spec);
  await table.append(rows);
  let [maxCopyCount, maxLagMs] = [0, 0];
  for (const { id } of rows.slice(0, minuteCount)) {
    await table.delete((row) => row.id === id, { mergeOnRead: true });
    await lake.drain({ waitMs: 0 });
    lake.clock.advance(MINUTE_MS);
    const now = lake.clock.now();
    maxCopyCount = Math.max(maxCopyCount, lake.s3.list(`${spec.location}/_tidemark/copies`).length);
    maxLagMs = Math.max(maxLagMs, now - ((await lake.state(spec.location))?.behindSince ?? now));
  }
  return {
    workload: `A deletion vector a minute for ${minuteCount / 60} hours, with a budget of ${BUDGET_IN_COPIES} copies`,
    targets: [
      expectAtMost(maxCopyCount, BUDGET_IN_COPIES + 1, 'stored copies'),
      expectAtMost(Math.round(maxLagMs / MINUTE_MS), 65, 'minutes of lag'),
    ],
  };
}

function expectAtMost(count: number, limit: number, unit: string): Target {
  const expected = `at most ${limit.toLocaleString('en')}`;
  return { measured: `${count.toLocaleString('en')} ${unit}`, expected, isMet: count <= limit };
}
