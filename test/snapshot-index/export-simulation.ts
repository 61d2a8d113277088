import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parquetReadObjects } from 'hyparquet';
import { vi } from 'vitest';
import { exportRows, type TableRow } from '../../lib/snapshot-index/export.js';
import { REFRESHES, SNAPSHOTS } from '../../lib/snapshot-index/index-tables.js';
import { getMonthManifestPrefix, type IndexMonth } from '../../lib/snapshot-index/layout.js';
import { rebuildIndex } from '../../lib/snapshot-index/rebuild.js';
import { isTidemarkError, TidemarkError } from '../../lib/table/errors.js';
import { getParent } from '../../lib/table/location.js';
import type { ObjectStore, StoredObject } from '../../lib/table/object-store.js';
import { type CallScheduler, createMemoryStore, isManifest, splitLines } from './memory-store.js';
import { createRefreshRow, createSnapshotRow } from './rows.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const SHARDS = 3;

/** Deliberate bugs in export, each of which the simulation must detect. */
export interface InjectedBug {
  store?(store: ObjectStore): ObjectStore;
  clock?(now: number): number;
  redelivered?(row: TableRow): TableRow;
}

/** Several shards and a rebuild write at once through a faulty network. The invariants are checked after every write. */
export async function simulateExport(random: () => number, bug: InjectedBug = {}) {
  const pickBelow = (limit: number) => Math.floor(random() * limit);
  const objects = new Map<string, StoredObject>();
  let now = Date.parse('2026-12-31T22:00:00Z');
  const invariants = new Invariants(objects, () => now);
  const stored: TableRow[] = [];
  const pendingCalls: (() => Promise<void>)[] = [];
  /** A rebuild also waits for its temporary files, and no other call may run meanwhile. */
  let rebuildIsBusy = false;
  let faultRate = [0, 0.03, 0.1][pickBelow(3)];

  /** The store and the clock of one invocation. Once it has crashed, none of its calls has any effect. */
  function createInvocation(isRebuild = false) {
    let crashed = false;
    const scheduleCall: CallScheduler = (call, effect) =>
      new Promise((resolve, reject) => {
        if (isRebuild) rebuildIsBusy = false;
        pendingCalls.push(async () => {
          if (isRebuild) rebuildIsBusy = true;
          const fault =
            random() < faultRate ? ['rejected', 'unanswered', 'resent', 'crash', 'late crash'][pickBelow(5)] : '';
          const failure = new TidemarkError('UNAVAILABLE', fault || 'crashed');
          crashed ||= fault === 'crash';
          if (crashed || fault === 'rejected') return reject(failure);
          const before = objects.get(call.location);
          try {
            const result = effect();
            crashed ||= fault === 'late crash';
            if (fault === 'resent' && call.action === 'write') scheduleCall(call, effect).then(resolve, reject);
            else if (fault === 'unanswered' || crashed) reject(failure);
            else resolve(result);
          } catch (error) {
            reject(error);
          }
          if (objects.get(call.location) !== before) await invariants.checkChange(call.location, before);
        });
      });
    const store = createMemoryStore(objects, () => now, scheduleCall);
    const registerMonth = (month: IndexMonth) =>
      scheduleCall(
        { action: 'write', location: 'glue' },
        () => void invariants.partitions.add(getMonthManifestPrefix(month)),
      );
    return {
      registerMonth,
      store: bug.store?.(store) ?? store,
      stateLocation: 's3://own',
      now: () => bug.clock?.(now) ?? now,
    };
  }

  function createRow(): TableRow {
    const id = stored.length;
    const observed_at = new Date(now);
    const committed_at = new Date(random() < 0.9 ? now - pickBelow(MINUTE) : [0, 4e12, now - 900 * HOUR][pickBelow(3)]);
    // `duration_ms` and `added_files` number the rows for the invariants, which are then independent of the keys.
    const row =
      random() < 0.15
        ? {
            table: REFRESHES,
            row: createRefreshRow({ refresh_id: `r${id}`, refreshed_at: observed_at, duration_ms: id }),
          }
        : {
            table: SNAPSHOTS,
            row: createSnapshotRow({ snapshot_id: 2n ** 62n + BigInt(id), committed_at, observed_at, added_files: id }),
          };
    stored.push(row);
    return row;
  }

  async function retryUntilDone(work: () => Promise<unknown>) {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!isTidemarkError(error) || !error.retryable) throw error;
      }
    }
  }

  async function runShard() {
    const delivered: TableRow[] = [];
    for (let batches = 4 + pickBelow(6); batches > 0; batches--) {
      const redeliveredRows = random() < 0.25 ? delivered.filter(() => random() < 0.3) : [];
      const newRows = Array.from({ length: 1 + pickBelow(2) }, createRow);
      delivered.push(...newRows);
      const batch = [...redeliveredRows.map(bug.redelivered ?? ((row) => row)), ...newRows];
      await retryUntilDone(async () => {
        const { maintenanceErrors } = await exportRows(createInvocation(), batch);
        for (const error of maintenanceErrors) assert(isTidemarkError(error) && error.retryable, String(error));
      });
      for (const { row } of batch)
        assert(invariants.visible.has(getRowId(row)), 'a row of a finished batch is not visible');
    }
  }

  async function runRebuild() {
    for (let turns = pickBelow(150); turns > 0; turns--)
      await createInvocation()
        .store.stat('s3://own/none')
        .catch(() => {});
    rebuildIsBusy = true;
    await retryUntilDone(() =>
      rebuildIndex(createInvocation(true), async function* () {
        yield [...stored];
      }),
    );
    rebuildIsBusy = false;
  }

  async function runActors(...actors: Promise<unknown>[]) {
    let running = true;
    const all = Promise.all(actors).finally(() => {
      running = false;
    });
    all.catch(() => {});
    while (running) {
      await nextTurn();
      vi.runAllTimers();
      await nextTurn();
      if (rebuildIsBusy) continue;
      // Occasionally every writer stalls, for less than a query may take or for more.
      now += random() < 0.03 ? [10, 25, 65][pickBelow(3)] * MINUTE : pickBelow(2000);
      await pendingCalls.splice(pickBelow(pendingCalls.length), 1)[0]?.();
    }
    await all;
  }

  await runActors(...Array.from({ length: SHARDS }, runShard), ...(random() < 0.4 ? [runRebuild()] : []));
  faultRate = 0;
  for (let round = 0; round < 2; round++) {
    now += 2 * HOUR;
    await runActors(exportRows(createInvocation(), []));
  }
  assert.equal(invariants.visible.size, stored.length, 'rows are missing');
  const files = [...objects.keys()].filter((location) => location.endsWith('.parquet'));
  assert.deepEqual(files.sort(), invariants.listed.sort(), 'unlisted files were left behind');
  return invariants.counts;
}

const getRowId = (row: Record<string, unknown>) => Number(row.added_files ?? row.duration_ms);

/** What a query may rely on. */
class Invariants {
  visible = new Set<number>();
  listed: string[] = [];
  readonly partitions = new Set<string>();
  readonly counts = { swaps: 0, deletions: 0 };
  readonly #unlistedAt = new Map<string, number>();
  readonly #ids = new Map<string, number[]>();

  constructor(
    readonly objects: Map<string, StoredObject>,
    readonly now: () => number,
  ) {}

  async checkChange(location: string, before: StoredObject | undefined) {
    const after = this.objects.get(location);
    if (isManifest(location)) {
      assert(this.partitions.has(getParent(location)), 'a manifest is in no partition');
      return this.#checkSwap();
    }
    if (!location.endsWith('.parquet') || !before) return;
    if (after) return assert(after.etag === before.etag, 'a file was overwritten');
    this.counts.deletions++;
    assert(!this.listed.includes(location), 'a listed file was deleted');
    assert(this.now() - (this.#unlistedAt.get(location) ?? 0) >= HOUR, 'a file was deleted under a query');
  }

  async #checkSwap() {
    this.counts.swaps++;
    for (const location of this.listed) this.#unlistedAt.set(location, this.now());
    this.listed = [...this.objects.values()].filter(({ location }) => isManifest(location)).flatMap(splitLines);
    const ids: number[] = [];
    for (const location of this.listed) ids.push(...(await this.#readRowIds(location)));
    const visible = new Set(ids);
    assert.equal(visible.size, ids.length, 'a row is visible twice');
    for (const id of this.visible) assert(visible.has(id), 'a visible row vanished');
    this.visible = visible;
  }

  async #readRowIds(location: string) {
    const object = this.objects.get(location);
    assert(object, 'a listed file does not exist');
    if (!this.#ids.has(location)) {
      const columns = [location.includes('/snapshots/') ? 'added_files' : 'duration_ms'];
      this.#ids.set(
        location,
        (await parquetReadObjects({ file: new Uint8Array(object.bytes).buffer, columns })).map(getRowId),
      );
    }
    return this.#ids.get(location) as number[];
  }
}
