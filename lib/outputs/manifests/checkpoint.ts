import type { FileScan } from '../../file-index/scan-files.js';
import type { TableState } from '../../reconcile/table-state.js';

const SCOPES = ['changes', 'repair', 'rebuild'] as const;

/**
 * `changes`: write the partitions that changed. `repair`: compare every manifest and Glue partition with the file index,
 * in an order that is safe for readers. `rebuild`: the same, while queries of the Glue table are disabled.
 */
export type Scope = (typeof SCOPES)[number];

/** The stored state of the manifests output. */
export interface ManifestsCheckpoint {
  /** Manifests and a Glue table may exist. It is stored before the first of them is written. */
  readonly isPublishing?: true;
  /** Queries of the whole Glue table fail on purpose. */
  readonly isTableBlocked?: true;
  /** The Glue table declares its timestamp partition keys as strings. */
  readonly hasTextTimestampKeys?: true;
  /** The name of the object that holds the `PartitionStatusMap`. */
  readonly partitionStatus?: string;
  /** When to look for copies that no manifest lists. */
  readonly collectAt?: number;
  /** The size of the stored copies that no manifest lists. Publishing estimates it, and garbage collection measures it. */
  readonly supersededBytes?: number;
  /** When the delayed request for a deferred version arrives. */
  readonly retryAt?: number;
  /** How many manifests the published version has. */
  readonly manifestCount?: number;
  /** How often another process has recently deleted manifests or copies. */
  readonly deletions?: { readonly count: number; readonly lastAt: number };
  /** The footers that are still unchecked: the scan in progress, and at most one more. Read it with `getFooterScans`. */
  readonly footerScans?: readonly FileScan[];
  /** The partitions in which a scan found a mismatched file, until they are published again. */
  readonly mismatchedIds?: readonly string[];
  /** The first build is in progress, over manifests that existed before it. */
  readonly isTakeover?: true;
  /** The users' Glue tables that are kept in step, by name. */
  readonly syncedTables?: Readonly<Record<string, SyncState>>;
  /** Set while Spark writes the manifests. */
  readonly verification?: SparkVerification;
  readonly pending?: PendingWork;
}

export interface SyncState {
  /** The table was not in step before the repair or rebuild that is in progress. */
  readonly isNew?: true;
  /** A permanent error. The table is not updated until the next repair. */
  readonly error?: string;
}

export interface SparkVerification {
  /** Spark's manifests matched the table at this generation. */
  readonly generation: number;
  readonly staleManifest?: string;
  /** When the sweep has to verify them again. */
  readonly dueAt?: number;
}

/** Work that is wider than the changes require, or that an invocation left unfinished. */
export interface PendingWork {
  readonly scope: Scope;
  /** The partitions up to this id are written. */
  readonly doneThrough?: string;
  /** The partitions between which rows may have moved are written. */
  readonly areMovesDone?: true;
  readonly footerCheck?: FooterCheckProgress;
}

/** What the check of a version's new files has found so far. */
export interface FooterCheckProgress {
  readonly mismatchedIds: readonly string[] | 'all';
  readonly isSampled: boolean;
  /** Set while the check is unfinished. */
  readonly nextIndex?: number;
}

export function getManifestsCheckpoint(state: TableState | undefined): ManifestsCheckpoint | undefined {
  return state?.outputs.manifests?.checkpoint as ManifestsCheckpoint | undefined;
}

export function pickWidestScope(...scopes: readonly (Scope | undefined)[]): Scope {
  return SCOPES.findLast((scope) => scopes.includes(scope)) ?? 'changes';
}
