import type { FileBatch, FileChanges } from './data-file.js';
import type { TableDefinition } from './schema.js';
import type { Snapshot, TableFormat } from './snapshot.js';
import type { TableVersion } from './table-version.js';

/** A table's latest committed version, fixed at the time of the lookup. */
export interface Head {
  readonly format: TableFormat;
  readonly location: string;
  /** Opaque version token. Two heads of one `location` have equal tokens only if no commit separates them. */
  readonly versionToken: string;
  /** Stored with the token, so that `isHeadUnchanged` needs no listing. */
  readonly pollHint?: string;
  /** `database.table`, where a catalog holds the table. */
  readonly catalogName?: string;

  /**
   * Yields the steps from `cursor` to this head, oldest first. Without a cursor, it starts at the oldest retained
   * version. If the cursor is stale (the log was cleaned, manifests expired or the table was recreated), it restarts
   * with a full snapshot. There is at least one step, and only the last is `atHead`. Consume each step before
   * requesting the next.
   *
   * `resumeId` identifies a full snapshot that the consumer has read in part. If possible, the steps include that
   * snapshot again, even if the head has moved.
   */
  steps(cursor: unknown, resumeId?: string, historyLimit?: HistoryLimit): AsyncIterable<Step>;

  /** Whether `metadataFile` is newer than this head, and so may be about to be committed. */
  isBehind(metadataFile: string): boolean;

  /** Opens the head, or the version `at` a snapshot id, version number, ref or time. */
  open(at?: bigint | string | Date): Promise<TableVersion>;
}

/** Lets steps without a cursor start near the head. */
export interface HistoryLimit {
  /** A history of up to this many versions is reported in full. */
  readonly maxLength: number;
  /** How many of the newest versions of a longer history are reported. */
  readonly recentCount: number;
}

/** Updates the consumer's set of live files to one snapshot, which is not always a child of the previous one. */
export interface Step {
  /** Null for a table that has no snapshot. */
  readonly snapshot: Snapshot | null;
  /** True if no earlier step reported this snapshot. Its `changes` are then relative to its parent. */
  readonly isNew: boolean;
  /** When this snapshot became current, by its commit or by a rollback. Null if this step is neither. */
  readonly madeCurrentAt: number | null;
  readonly atHead: boolean;
  /** Set on the first step if a `HistoryLimit` omitted older snapshots. Cursors treat those as reported. */
  readonly skipsHistory?: true;
  /** The partitions of `files` use its partition keys. After a step that is `atHead`, all live files do. */
  readonly definition: TableDefinition;
  readonly files: StepFiles;
  /**
   * Returns versioned JSON from which `steps` resumes after this step. Called only for the last step that is applied.
   */
  cursor(): unknown;
}

/** Lets a consumer read a full snapshot over several invocations. */
export interface ResumableSnapshot {
  /** Snapshots with equal ids yield the same data files in the same order and sections. */
  readonly id: string;
  /** Yields the data files from the start of `section`, and after them every delete file. */
  readFrom(section: number): AsyncIterable<FileBatch>;
}

export type StepFiles =
  /** The net change since the last step: a file that is live before and after, unchanged, is in neither list. */
  | { readonly kind: 'changes'; readonly changes: FileChanges }
  /** A full snapshot: every live file once. It replaces the consumer's files. */
  | {
      readonly kind: 'fullSnapshot';
      readonly batches: AsyncIterable<FileBatch>;
      readonly resumable?: ResumableSnapshot;
    }
  /** The snapshot is in the log, but its files can no longer be determined. The consumer's files do not change. */
  | { readonly kind: 'unknown' };
