import type { FileIndex, TableChanges } from '../file-index/file-index.js';
import type { FileIndexStorage } from '../file-index/storage.js';
import type { TableActivity } from '../snapshot-index/alerts/activity.js';
import type { Head } from '../table/head.js';
import type { ObjectStore } from '../table/object-store.js';
import type { TableDefinition } from '../table/schema.js';
import type { Ports } from './ports.js';
import type { Source } from './settings.js';
import type {
  DeletionCause,
  OutputCondition,
  OutputGauges,
  OutputState,
  Reason,
  TableState,
  VersionRef,
} from './table-state.js';

/**
 * Something that Tidemark derives from a table and keeps up to date. The reconciler records each output's progress and
 * failures separately. Any method may be interrupted and called again, so each must be idempotent, and every write that
 * it starts must have settled when it returns or throws.
 */
export interface Output<Checkpoint = unknown> {
  /** The key of its entry in the table's state. */
  readonly name: string;
  /** Engines query it, so it determines the table's status and published version. */
  readonly isQueryable: boolean;
  /** It runs after these outputs, at the oldest version that the enabled ones have published. */
  readonly dependsOn?: readonly string[];

  /** A first build may then skip old snapshots. If it does, it gives this output an empty object as its checkpoint. */
  readonly backfillsHistory?: true;

  isEnabled(source: Source, ports: Ports, state: TableState): boolean;
  /** JSON of the settings that its content depends on. When they change, this output alone is repaired. */
  getSettings?(source: Source): unknown;
  /**
   * Called when the output is first enabled for a table. `previous` is the state before this reconciliation, with the
   * version that the output would have published in it. By default the output starts with nothing published.
   */
  getInitialState?(
    context: Pick<OutputContext<Checkpoint>, 'ports' | 'isBackground'>,
    previous: { readonly state: TableState; readonly version: VersionRef | undefined } | undefined,
  ): Pick<OutputState<Checkpoint>, 'published' | 'checkpoint'>;

  /** Publishes `context.version`. The lease is held. */
  reconcileOutput(context: PublishContext<Checkpoint>): Promise<OutputResult<Checkpoint>>;
  /** Makes queries fail, because the table's head is unsupported. The lease is held. */
  blockOutput?(context: OutputContext<Checkpoint>): Promise<OutputResult<Checkpoint>>;
  /** Removes what the output created, and returns a description of anything that it had to leave. The lease is held. */
  deleteOutput(context: OutputContext<Checkpoint>, cause: DeletionCause | 'disabled'): Promise<Reason | undefined>;

  /** Whether it has work for `sweepOutput` although the table has not changed. Pure: the sweep asks it for every table. */
  isDue?(state: OutputState<Checkpoint>, now: number): boolean;
  /**
   * Periodic work such as garbage collection, for a request from the sweep when `isDue`. It runs first, without the lease.
   * Resolve to 'run' or 'repair' to have `reconcileOutput` called even if the version has not changed.
   */
  sweepOutput?(context: OutputContext<Checkpoint>): Promise<'run' | 'repair' | undefined>;
  /** A cheap, read-only check of whether another process changed the output. The sweep asks it for every table. */
  hasDrifted?(context: DriftContext<Checkpoint>): Promise<boolean>;
  /**
   * Called at the end of every reconciliation, without the lease, when `summarizeState(context.state)` is final. It is
   * also called when the table could not be read.
   */
  observeStatus?(context: OutputContext<Checkpoint>): Promise<void>;
  /** The names of the objects in `fileIndexStorage` that a checkpoint refers to, which garbage collection keeps. */
  listReferencedObjects?(checkpoint: Checkpoint): readonly (string | undefined)[];
}

export type DriftContext<Checkpoint> = Pick<OutputContext<Checkpoint>, 'ports' | 'location' | 'state' | 'checkpoint'>;

export interface OutputContext<Checkpoint> {
  readonly ports: Ports;
  readonly location: string;
  /** The current state, including what other outputs have completed in this reconciliation. */
  readonly state: TableState;
  readonly checkpoint: Checkpoint | undefined;
  /** The lake. It reads only within the sources, and writes only below the table's two Tidemark directories. */
  readonly lake: ObjectStore;
  readonly fileIndexStorage: FileIndexStorage;
  /** The request comes from the sweep. */
  readonly isBackground: boolean;

  /** Whether less than `marginMs` is left. The default leaves time to finish the started writes and record progress. */
  isNearDeadline(marginMs?: number): boolean;
  /** Required before any write. It costs nothing when the lease is held already. */
  acquireLease(): Promise<void>;
  /** Enqueues a request like the sweep's, if there is a queue. All outputs of a reconciliation share one request. */
  continueInBackground(): Promise<void>;
  /** Replaces the checkpoint in memory. It is stored with the next state write, at the latest when reconciliation ends. */
  setCheckpoint(checkpoint: Checkpoint | undefined): void;
  /**
   * Stores the checkpoint now, under the lease, in one write with all that other outputs have completed. `isRebuilding`
   * reports the table as `building` until the output completes.
   */
  saveCheckpoint(checkpoint: Checkpoint | undefined, options?: { readonly isRebuilding?: boolean }): Promise<void>;
}

export interface PublishContext<Checkpoint> extends OutputContext<Checkpoint> {
  readonly source: Source;
  /** The version to publish. It is older than the head while the output resumes, or while a dependency is behind. */
  readonly version: VersionRef;
  /** The version that the output last completed. */
  readonly published: VersionRef | undefined;
  /** The live files at `version`. Read-only, and shared with other outputs. */
  readonly fileIndex: FileIndex;
  readonly definition: TableDefinition;
  /** Compare everything with the desired state, and fix drift. It stays set until a run completes. */
  readonly repair: boolean;
  /** The last run ended with `requeue` at this same version, so a position in its checkpoint is valid. */
  readonly isResumed: boolean;
  /** The last run crashed or failed, and may have written part of a version. */
  readonly wasInterrupted: boolean;

  /** The table's head, which may be newer than `version`. Throws the reader's error if the head could not be read. */
  getHead(): Head;
  /** What changed after `published`, up to `version`. It reads only the shards that changed. */
  readChanges(): Promise<TableChanges>;
  /** Writes the ownership marker, or throws if another deployment owns the table. Call it before a first write or repair. */
  claimOwnership(): Promise<void>;
  onProgress?(done: number, total: number): void;
}

export interface OutputResult<Checkpoint> {
  readonly checkpoint: Checkpoint | undefined;
  /** The deadline came first. The next reconciliation calls the output again with the same version. */
  readonly requeue?: boolean;
  /** Nothing was written, and the published version stays. A later reconciliation calls the output with the head. */
  readonly isDeferred?: boolean;
  readonly condition?: OutputCondition;
  readonly gauges?: OutputGauges;
  /** From a backfill that has reached the head: what the alert rules learned from the whole history. */
  readonly activity?: TableActivity;
  /** For the refresh row. */
  readonly counts?: { readonly manifestsWritten?: number; readonly manifestsRemoved?: number };
}
