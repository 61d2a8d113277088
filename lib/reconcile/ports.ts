import type { RecentRoots } from '../file-index/storage.js';
import type { Copier } from '../rewrite/copy-job.js';
import type { IndexStore } from '../snapshot-index/index-store.js';
import type { HiveColumn, HivePartition, HiveTable } from '../symlink/hive-table.js';
import type { ManifestReader } from '../symlink/manifest-readers.js';
import type { Catalog } from '../table/catalog.js';
import type { TidemarkError } from '../table/errors.js';
import type { ObjectStore } from '../table/object-store.js';
import type { EventPublisher } from '../table/table-event.js';
import type { MirrorCatalog } from './mirror-catalog.js';
import type { Owner } from './ownership.js';
import type { ReconcileRequest } from './request.js';
import type { Settings, Source } from './settings.js';
import type { TableState } from './table-state.js';

/** The reconciler's dependencies. A method that fails throws a TidemarkError, after all its writes have ended. */
export interface Ports {
  readonly settings: Settings;
  /** Holds the tables and `settings.stateLocation`. */
  readonly store: ObjectStore;
  readonly states: StateStore;
  readonly index: IndexStore;
  readonly copier: Copier;
  /** Absent in local mode. */
  readonly metastore?: Metastore;
  /** Absent in local mode, where readers find a mirror through its version hint. */
  readonly mirrorCatalog?: MirrorCatalog;
  /** The users' own Glue tables over manifests. Absent where `metastore` is. */
  readonly manifestReaders?: ManifestReaderStore;
  /** Identifies the deployment in ownership markers. Absent in local mode, which writes none. */
  readonly owner?: Owner;
  /** Whether Tidemark wrote an object. Absent in local mode, where files have no writer metadata. */
  readonly isOwnObject?: (location: string) => Promise<boolean>;
  /**
   * Set where every request is a sweep's, as in local mode. A request that finds a new commit then checks for drift
   * only once in each interval, because that check costs in proportion to the table.
   */
  readonly driftCheckIntervalMs?: number;
  /** Absent where events are disabled. */
  readonly events?: EventPublisher;
  /** Saves a warm process one read of the file index at each commit. */
  readonly recentRoots?: RecentRoots;
  /** For an output to enqueue background work on its table. Absent outside the stack's refresh function. */
  readonly queue?: RequestQueue;
  getCatalog(source: Source): Catalog | undefined;
  /** Milliseconds since the epoch. */
  now(): number;
}

export interface StateStore {
  /** Strongly consistent. */
  get(location: string): Promise<TableState | undefined>;
  /**
   * Stores `next` if the stored revision is `expected` (or nothing is stored and that is undefined), and else fails with
   * CONFLICT. A resent write finds `next.revision` in place, which counts as success.
   */
  compareAndSwap(next: TableState, expected: string | undefined): Promise<void>;
  /**
   * A state that cannot be parsed is skipped and passed to `onStateError`, or is thrown if that is not given.
   * `mayBeStale` allows states that lack the last second's writes, which halves the price.
   */
  list(onStateError?: (error: TidemarkError) => void, options?: { mayBeStale?: boolean }): AsyncIterable<TableState>;
  /** Reserves a table name unless it is taken. Returns the location that holds it now. */
  claimName(name: string, location: string): Promise<string>;
  /** Frees a name, if that location holds it. */
  releaseName(name: string, location: string): Promise<void>;
}

/** Tidemark's database of symlink tables. Methods take any number of partitions, and are idempotent. */
export interface Metastore {
  getTable(name: string): Promise<StoredTable | undefined>;
  /** Creates the table, or replaces its definition. The partition keys of an existing table must not change. */
  putTable(name: string, table: HiveTable): Promise<void>;
  /** Deletes the partitions first, so that none can appear in a later table of that name. */
  deleteTable(name: string): Promise<void>;
  listPartitions(name: string): AsyncIterable<readonly StoredPartition[]>;
  /** Partitions that exist already are updated. */
  createPartitions(name: string, columns: readonly HiveColumn[], partitions: readonly HivePartition[]): Promise<void>;
  /** Partitions that do not exist are created. */
  updatePartitions(name: string, columns: readonly HiveColumn[], partitions: readonly HivePartition[]): Promise<void>;
  deletePartitions(name: string, values: readonly (readonly string[])[]): Promise<void>;
}

export interface StoredTable extends HiveTable {
  /** False if someone has changed the storage format. */
  readonly isSymlink: boolean;
  /** The table lacks a property that `putTable` sets. */
  readonly isMissingProperties?: true;
}

/** The users' own Glue tables over manifests, by `database.table`. It can neither create nor delete a table. */
export interface ManifestReaderStore
  extends Pick<Metastore, 'listPartitions' | 'createPartitions' | 'updatePartitions' | 'deletePartitions'> {
  getReader(name: string): Promise<ManifestReader | undefined>;
  /** Replaces the reader's columns, and preserves their comments and all its other properties. */
  updateColumns(name: string, columns: readonly HiveColumn[]): Promise<void>;
}

export interface StoredPartition extends HivePartition {
  readonly columns: readonly HiveColumn[];
  readonly isSymlink: boolean;
}

export interface RequestQueue {
  /** Deduplicates only the S3 and Glue events of one commit. Background requests go to a separate queue. */
  send(requests: readonly ReconcileRequest[]): Promise<void>;
  /** Delays `request` by at most 900 seconds, without blocking later requests for its table. */
  sendDelayed(request: ReconcileRequest, delaySeconds: number): Promise<void>;
}
