import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { FileIndex } from '../file-index/file-index.js';
import { FileIndexStorage } from '../file-index/storage.js';
import type { Head } from '../table/head.js';
import type { ObjectStore } from '../table/object-store.js';
import { createConfinedStore } from './confined-store.js';
import type { Output } from './output.js';
import type { Ports } from './ports.js';
import type { ReconcileRequest } from './request.js';
import type { Source } from './settings.js';
import { findSource } from './sources.js';
import { type FileIndexRef, type Lease, listOutputVersions, type TableState } from './table-state.js';
import { createState, prepareWrite, renameTable } from './transitions.js';

/** Covers clock skew, and requests that are in flight when a function is killed. */
const LEASE_MARGIN_MS = 30_000;
const LEASE_WITHOUT_DEADLINE_MS = 24 * 3_600_000;
/** Time to finish the started writes and record progress. */
const DEADLINE_MARGIN_MS = 30_000;

/** The ports, and the outputs that an adapter has registered. */
export interface ReconcilePorts extends Ports {
  /** An output comes after those that it depends on. */
  readonly outputs: readonly Output[];
}

export interface ReconcileOptions {
  /** When the process will be killed, in epoch milliseconds. */
  readonly deadline?: number;
  /** Counts partitions. */
  readonly onProgress?: (done: number, total: number) => void;
}

/** What one reconciliation has done so far, for its outcome and its refresh row. */
export interface Activity {
  manifestsWritten: number;
  manifestsRemoved: number;
  isRollback: boolean;
  schemaChanged: boolean;
  /** Work is left that another invocation should start at once. */
  isUnfinished: boolean;
  /** When the first of the newly indexed snapshots became current. */
  oldestNewCommitAt?: number;
  readonly errors: unknown[];
}

/** One reconciliation of one table: its working copy of the state, its lease and its deadline. */
export class ReconcileContext {
  readonly owner = randomUUID();
  readonly location: string;
  /** Undefined if no source includes the table. */
  readonly source: Source | undefined;
  readonly startedAt: number;
  readonly lake: ObjectStore;
  readonly fileIndexStorage: FileIndexStorage;
  readonly activity: Activity = {
    manifestsWritten: 0,
    manifestsRemoved: 0,
    isRollback: false,
    schemaChanged: false,
    isUnfinished: false,
    errors: [],
  };
  /** The head, once it has been found. */
  head: Head | undefined;
  /** The state as it was last read or written. */
  stored: TableState | undefined;
  /** A state write failed, so `stored` may be out of date. Every further write fails until `reloadState`. */
  writeError: unknown;

  #working: TableState | undefined;
  #attemptCount: number | undefined;
  #finishedAt: number | undefined;
  readonly #fileIndexes = new Map<string, Promise<FileIndex>>();
  readonly #serializeWrite = pLimit(1);

  constructor(
    readonly ports: ReconcilePorts,
    readonly request: ReconcileRequest,
    /** The state before this reconciliation. */
    readonly initial: TableState | undefined,
    readonly options: ReconcileOptions,
  ) {
    const { sources, stateLocation } = ports.settings;
    const readable = sources.flatMap((source) => [source.location, ...(source.copyFrom ?? [])]);
    this.location = request.location;
    this.source = findSource(this.location, sources);
    this.startedAt = ports.now();
    this.lake = createConfinedStore(ports.store, this.location, [...readable, this.location]);
    this.fileIndexStorage = new FileIndexStorage(ports.store, stateLocation, this.location, ports.recentRoots);
    this.stored = initial;
    this.#working = initial;
  }

  get hasState(): boolean {
    return this.#working !== undefined;
  }

  /** The working copy, with the transitions that are not stored yet. */
  get state(): TableState {
    if (!this.#working) throw new Error(`${this.location} has no state before its name is assigned`);
    return this.#working;
  }

  get holdsLease(): boolean {
    return this.stored?.lease?.owner === this.owner;
  }

  get isLeasedToOther(): boolean {
    return !this.holdsLease && (this.stored?.lease?.expiresAt ?? 0) > this.ports.now();
  }

  get hasUnsavedChanges(): boolean {
    return !isDeepStrictEqual(toStoredForm(this.#working), toStoredForm(this.stored));
  }

  assignName(name: string): void {
    this.#working = this.#working ? renameTable(this.#working, name) : createState(this.location, name, this.startedAt);
  }

  /** Applies a transition to the working copy. */
  update<Args extends unknown[]>(transition: (state: TableState, ...args: Args) => TableState, ...args: Args): void {
    this.#working = transition(this.state, ...args);
  }

  isNearDeadline(marginMs = DEADLINE_MARGIN_MS): boolean {
    const { deadline } = this.options;
    // However short the invocation is, half of it is available for work.
    return deadline !== undefined && deadline - this.ports.now() < Math.min(marginMs, (deadline - this.startedAt) / 2);
  }

  async acquireLease(): Promise<void> {
    await this.#serializeWrite(() => (this.holdsLease ? undefined : this.#writeState(this.#createLease())));
  }

  /** Stores the working copy, and acquires or keeps the lease. */
  saveState(attemptCount = this.#attemptCount): Promise<void> {
    this.#attemptCount = attemptCount;
    return this.#serializeWrite(() => this.#writeState(this.#createLease()));
  }

  /** Stores the working copy without a lease. */
  releaseLease(): Promise<void> {
    return this.#serializeWrite(() => this.#writeState(undefined));
  }

  /** The working copy with a new revision, and with the times that the remaining writes will store. */
  async previewFinalState(): Promise<TableState> {
    // After a failed write, the revision must exceed that of the earlier preview.
    if (this.#finishedAt !== undefined) await this.saveState();
    this.#finishedAt = this.ports.now();
    return this.#prepareWrite(undefined);
  }

  /** Discards the working copy. Returns false if another worker has written the state since this one did. */
  async reloadState(): Promise<boolean> {
    const current = await this.ports.states.get(this.location);
    // A write may have succeeded although it reported an error.
    const isOwn = current?.revision === this.stored?.revision || current?.lease?.owner === this.owner;
    this.stored = current;
    this.#working = current;
    this.writeError = undefined;
    return isOwn;
  }

  openFileIndex({ root }: FileIndexRef): Promise<FileIndex> {
    const fileIndex = this.#fileIndexes.get(root) ?? FileIndex.open(this.fileIndexStorage, root, this.oldestGeneration);
    this.#fileIndexes.set(root, fileIndex);
    return fileIndex;
  }

  /** Makes a file index that this reconciliation has saved available without a read. */
  cacheFileIndex({ root }: FileIndexRef, fileIndex: FileIndex): void {
    this.#fileIndexes.set(root, Promise.resolve(fileIndex));
  }

  /** No output needs the changes up to this generation any more. */
  get oldestGeneration(): number {
    return Math.min(this.state.generation, ...listOutputVersions(this.state).map(({ generation }) => generation));
  }

  #createLease(): Lease {
    const { deadline = this.ports.now() + LEASE_WITHOUT_DEADLINE_MS } = this.options;
    return { owner: this.owner, expiresAt: deadline + LEASE_MARGIN_MS, attemptCount: this.#attemptCount };
  }

  #prepareWrite(lease: Lease | undefined): TableState {
    const revision = createRevision(this.stored?.revision);
    return prepareWrite(this.state, this.stored, { revision, lease, now: this.#finishedAt ?? this.ports.now() });
  }

  async #writeState(lease: Lease | undefined): Promise<void> {
    if (this.writeError) throw this.writeError;
    const next = this.#prepareWrite(lease);
    try {
      await this.ports.states.compareAndSwap(next, this.stored?.revision);
    } catch (error) {
      this.writeError = error;
      throw error;
    }
    this.stored = next;
    // Concurrent outputs may have changed the working copy during the write.
    const { revision, statusSince, behindSince } = next;
    this.#working = { ...this.state, revision, lease, statusSince, behindSince };
  }
}

/** Revisions sort chronologically, and two workers never create the same one. */
export function createRevision(previous = '0'): string {
  return `${String(Number.parseInt(previous, 10) + 1).padStart(10, '0')}-${randomUUID().slice(-12)}`;
}

function toStoredForm(state: TableState | undefined): unknown {
  return state && JSON.parse(JSON.stringify(state));
}
