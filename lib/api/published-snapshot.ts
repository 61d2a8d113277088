import { setTimeout as sleep } from 'node:timers/promises';
import type { StateStore } from '../reconcile/ports.js';
import { summarizeState, type TableSummary } from '../reconcile/summary.js';
import { getHeadVersion, listQueryableOutputs, type TableState } from '../reconcile/table-state.js';
import type { SnapshotRow } from '../snapshot-index/columns.js';
import { TidemarkError } from '../table/errors.js';
import type { TableVersion } from '../table/table-version.js';

const DEFAULT_TIMEOUT_MS = 300_000;
const POLL_INTERVAL_MS = { first: 50, max: 1000 };
const MAX_ANCESTOR_LOOKUPS = 100;

export interface IndexReader {
  getSnapshot(key: Pick<SnapshotRow, 'table_location' | 'table_id' | 'snapshot_id'>): Promise<SnapshotRow | undefined>;
  latestSnapshot(location: string): Promise<SnapshotRow | undefined>;
  snapshotAt(location: string, time: Date): Promise<SnapshotRow | undefined>;
}

export interface IndexStores {
  readonly states: Pick<StateStore, 'get'>;
  readonly index: IndexReader;
}

export interface WaitTarget {
  readonly location: string;
  /** Null for a table that has no snapshot. */
  readonly snapshotId: bigint | null;
  /** Opens the table's head. The state alone cannot show a rollback or a new table that it has not recorded yet. */
  openHead(summary: TableSummary): Promise<TableVersion>;
}

/** What readers get. `row` is undefined if the table has no snapshot. */
interface Publication {
  readonly summary: TableSummary;
  readonly row: SnapshotRow | undefined;
}

export async function readPublishedSnapshot(stores: IndexStores, location: string): Promise<SnapshotRow | undefined> {
  return (await readPublication(stores, await stores.states.get(location)))?.row;
}

/** Polls the table's state until readers get `target` or a later snapshot. */
export async function waitUntilPublished(
  stores: IndexStores,
  target: WaitTarget,
  timeoutMs = DEFAULT_TIMEOUT_MS,
): Promise<Publication> {
  const deadline = performance.now() + timeoutMs;
  let checkedRevision: string | undefined;
  for (let intervalMs = POLL_INTERVAL_MS.first; ; intervalMs = Math.min(2 * intervalMs, POLL_INTERVAL_MS.max)) {
    const state = await stores.states.get(target.location);
    const publication = state?.revision === checkedRevision ? undefined : await readPublication(stores, state);
    if (publication && (await hasReachedTarget(stores, publication, target))) return publication;
    checkedRevision = state?.revision;
    const remainingMs = deadline - performance.now();
    if (remainingMs <= 0) throw createTimeoutError(target, timeoutMs, state && summarizeState(state));
    await sleep(Math.min(intervalMs, remainingMs));
  }
}

/** Returns undefined while readers get no version of the table that is now at the location. */
async function readPublication(stores: IndexStores, state: TableState | undefined): Promise<Publication | undefined> {
  if (!state) return undefined;
  const summary = summarizeState(state);
  const outputs = listQueryableOutputs(state);
  // An index-only table counts as published once it is recorded.
  const version = outputs.length === 0 ? getHeadVersion(state) : summary.published;
  if (!version || outputs.some(({ pending }) => pending?.isRebuilding)) return undefined;
  if (version.snapshotId === null) return { summary, row: undefined };
  const row = await readSnapshotRow(stores, summary, BigInt(version.snapshotId));
  return row && { summary, row };
}

function readSnapshotRow({ index }: IndexStores, { location, tableId = '' }: TableSummary, snapshotId: bigint) {
  return index.getSnapshot({ table_location: location, table_id: tableId, snapshot_id: snapshotId });
}

async function hasReachedTarget(
  stores: IndexStores,
  { summary, row: published }: Publication,
  { snapshotId, openHead }: WaitTarget,
): Promise<boolean> {
  const isTarget = (published?.snapshot_id ?? null) === snapshotId;
  // Unlike a Delta version, an Iceberg id is not reused by a table that is created again.
  if (isTarget && published && summary.format === 'iceberg') return true;
  const head = await openHead(summary);
  if (head.format !== summary.format || (await head.definition()).tableId !== summary.tableId) return false;
  if (isTarget || snapshotId === null) return true;
  if (!published) return false;
  if (summary.format === 'delta') return published.snapshot_id > snapshotId;

  // Iceberg's ids are random, so the index has to order them.
  const target = await readSnapshotRow(stores, summary, snapshotId);
  if (!target) return false;
  // After a rollback, the target became current later than the snapshots that were committed after it.
  const currentAt = (await head.history()).findLast((entry) => entry.snapshot_id === snapshotId)?.timestamp_ms ?? 0;
  const isHead = summary.head?.snapshotId === `${published.snapshot_id}`;
  const publishedAt = (isHead ? summary.head?.currentAt : published.made_current_at?.getTime()) ?? 0;
  if (target.made_current_at && publishedAt > Math.max(target.made_current_at.getTime(), currentAt)) return true;
  if (publishedAt < currentAt) return false;
  // The target was committed in the same millisecond, or to a branch that was fast-forwarded later.
  let ancestor: SnapshotRow | undefined = published;
  for (let count = 0; ancestor && count < MAX_ANCESTOR_LOOKUPS; count++) {
    if (ancestor.parent_id === snapshotId) return true;
    if (ancestor.parent_id === null || ancestor.committed_at < target.committed_at) return false;
    ancestor = await readSnapshotRow(stores, summary, ancestor.parent_id);
  }
  return false;
}

function createTimeoutError({ location, snapshotId }: WaitTarget, timeoutMs: number, summary?: TableSummary) {
  const reason = summary?.reason ? ` (${summary.reason.message})` : '';
  const progress = summary
    ? `the table is ${summary.status}${reason}, and its published snapshot is ${summary.published?.snapshotId ?? 'none'}`
    : 'Tidemark has not seen this table';
  return new TidemarkError(
    'UNAVAILABLE',
    `snapshot ${snapshotId} was not published within ${timeoutMs} ms: ${progress}`,
    {
      location,
      remedy: 'Check `tidemark status`, and that the stack or `tidemark local --watch` tracks the table.',
    },
  );
}
