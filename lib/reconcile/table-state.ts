import type { TableActivity } from '../snapshot-index/alerts/activity.js';
import type { TableFormat } from '../table/snapshot.js';

// These types are a stored format: plain JSON, with times in epoch milliseconds. Only transitions.ts creates values.

export const STATE_VERSION = 2;

/** The reconciler's record of one table, replaced by compare-and-swap. `summarizeState` derives the status from it. */
export interface TableState {
  readonly version: typeof STATE_VERSION;
  readonly location: string;
  /** Changes with every write. */
  readonly revision: string;
  /** The table's name in Tidemark's Glue databases and in the index. */
  readonly name: string;
  /** Names from before a rename. They stay reserved until every output has been published under `name`. */
  readonly formerNames?: readonly string[];
  readonly lease?: Lease;
  /** The highest file index generation so far. It keeps rising when the table is dropped and created again. */
  readonly generation: number;
  /** The file index had no unreferenced objects at this generation. */
  readonly collectedGeneration?: number;
  /** Release 0.1.0 built the file index, and it has not been checked for what that release misread. */
  readonly needsIndexCheck?: true;
  readonly source: SourceState;
  /** Set while reading the table or recording it in the index fails. */
  readonly failure?: Failure;
  readonly suspension?: Suspension;
  /** By output name. An output that is disabled, or has not run yet, has no entry. */
  readonly outputs: Readonly<Record<string, OutputState>>;
  /** The table's ownership marker names this deployment. */
  readonly isOwner?: true;
  /** The users' own Glue tables over the table's manifests, as of the last sweep. Sorted, and absent if there are none. */
  readonly manifestReaders?: readonly string[];
  /** Describes what a deleted output had to leave in the table. */
  readonly leftovers?: Reason;
  /** When the derived status last changed. */
  readonly statusSince: number;
  /** When the oldest commit that readers do not get yet was first seen. */
  readonly behindSince?: number;
}

/** Exclusive right to write outputs and refresh rows. `expiresAt` is later than the holder's invocation deadline. */
export interface Lease {
  readonly owner: string;
  readonly expiresAt: number;
  /** Counts consecutive attempts at a repeatedly delivered request. An attempt that completes releases the lease. */
  readonly attemptCount?: number;
}

/** The owner of the expired lease that `suspend` and `resume` leave. */
export const COMMAND_LEASE_OWNER = 'command';

export type SourceState =
  /** The table has a name, and has not been read yet. `table` is the deleted table that was at its location. */
  | { readonly kind: 'new'; readonly table?: TableIdentity; readonly fileIndex?: undefined }
  /** The file index is at an older snapshot than the head, because an invocation reached its deadline. */
  | { readonly kind: 'indexing'; readonly table: TableIdentity; readonly fileIndex: FileIndexRef }
  /** The file index is at the head whose token is `versionToken`. */
  | {
      readonly kind: 'tracked';
      readonly table: TableIdentity;
      readonly fileIndex: FileIndexRef;
      readonly versionToken: string;
      readonly pollHint?: string;
      /** What a backfill learned for the alert rules. The next commit moves it into the file index. */
      readonly activity?: TableActivity;
    }
  /** The head requires a feature that Tidemark does not support. */
  | {
      readonly kind: 'unsupported';
      readonly reason: Reason;
      readonly table?: TableIdentity;
      readonly fileIndex?: FileIndexRef;
    }
  /** The table was dropped, excluded or purged. Its outputs are deleted next. */
  | {
      readonly kind: 'deleted';
      readonly reason: Reason;
      readonly cause: DeletionCause;
      readonly table?: TableIdentity;
      readonly fileIndex?: undefined;
    };

/** Outputs stay at one snapshot, while the index goes on recording commits. */
export interface Suspension {
  readonly snapshotId: string | null;
  /** Absent until the snapshot has a file index. */
  readonly version?: VersionRef;
  /** Files of the snapshot have been deleted. */
  readonly error?: Reason;
}

export type DeletionCause = 'dropped' | 'excluded' | 'purged';

export interface TableIdentity {
  readonly format: TableFormat;
  readonly tableId: string;
  /** `database.table`, where a catalog holds the table. */
  readonly catalogName?: string;
  /** The last current snapshot that was recorded in the index. */
  readonly head?: VersionStamp;
}

export interface VersionStamp {
  /** Decimal. Null for a table that has no snapshot. */
  readonly snapshotId: string | null;
  /** When it became the table's current snapshot. */
  readonly currentAt: number | null;
  readonly committedAt: number | null;
  /** It became current through a rollback or a fast-forward, not through its own commit. */
  readonly byMove?: true;
}

export interface FileIndexRef {
  /** The name of the root object. */
  readonly root: string;
  readonly generation: number;
}

/** A version that outputs can publish. Garbage collection keeps its file index while the state refers to it. */
export interface VersionRef extends FileIndexRef {
  readonly snapshotId: string | null;
}

export interface OutputState<Checkpoint = unknown> {
  readonly settingsHash: string;
  /** Copied from `Output.isQueryable`, so that the status can be derived from the state alone. */
  readonly isQueryable?: true;
  /** The last version that the output completed. `at` is when it first completed that snapshot. */
  readonly published?: VersionRef & { readonly at: number };
  /** Set from the start of a run until the output completes a version. */
  readonly pending?: PendingRun;
  readonly failure?: Failure;
  readonly condition?: OutputCondition;
  readonly gauges?: OutputGauges;
  /** Private to the output. */
  readonly checkpoint?: Checkpoint;
}

export interface PendingRun {
  readonly repair?: true;
  /** Queries of the output fail until the run completes. */
  readonly isRebuilding?: true;
  /** The run reached its deadline. It completes this version before any newer one, or a busy table would never finish. */
  readonly resumeVersion?: VersionRef;
  /** The output stays at its published version on purpose. */
  readonly isDeferred?: true;
}

/**
 * `blocked`: some or all queries fail on purpose. `inactive`: the output does not apply to this table. `notice`: queries
 * are correct, but the table's owner should act.
 */
export interface OutputCondition extends Reason {
  readonly kind: 'blocked' | 'inactive' | 'notice';
}

/** Totals that every refresh row repeats. A total of zero is left out. */
export interface OutputGauges {
  readonly blockedPartitions?: number;
  readonly copyBytes?: number;
}

export interface Failure {
  readonly reason: Reason;
  /** Consecutive failures. */
  readonly count: number;
  readonly failedAt: number;
}

export interface Reason {
  /** An error code or a block reason. */
  readonly code: string;
  readonly message: string;
}

/** The head, unless the file index has not reached it. */
export function getHeadVersion({ source }: TableState): VersionRef | undefined {
  return source.kind === 'tracked'
    ? { ...source.fileIndex, snapshotId: source.table.head?.snapshotId ?? null }
    : undefined;
}

/** The version that readers should get. Undefined while it has no file index. */
export function getDesiredVersion(state: TableState): VersionRef | undefined {
  return state.suspension ? state.suspension.version : getHeadVersion(state);
}

/** The versions that outputs have published, will resume or are suspended at. Changes after them must stay readable. */
export function listOutputVersions({ outputs, suspension }: TableState): VersionRef[] {
  const versions = Object.values(outputs).flatMap(({ published, pending }) => [published, pending?.resumeVersion]);
  return [...versions, suspension?.version].flatMap((version) => version ?? []);
}

/** The outputs that engines query, or will once they are built. */
export function listQueryableOutputs({ outputs }: TableState): OutputState[] {
  return Object.values(outputs).filter(({ isQueryable, condition }) => isQueryable && condition?.kind !== 'inactive');
}

/** Whether a table is deleted and its clean-up is complete, so that the sweep can skip it. */
export function isTombstone({ source, outputs, lease, failure }: TableState): boolean {
  return source.kind === 'deleted' && Object.keys(outputs).length === 0 && !lease && !failure;
}
