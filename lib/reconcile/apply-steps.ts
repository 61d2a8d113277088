import { type Effect, FileIndexEditor } from '../file-index/editor.js';
import type { FileIndex } from '../file-index/file-index.js';
import type { RowChange } from '../file-index/partition-record.js';
import { SnapshotLoader } from '../file-index/snapshot-loader.js';
import type { SnapshotRow } from '../snapshot-index/columns.js';
import type { FileChanges } from '../table/data-file.js';
import { hasCode } from '../table/errors.js';
import type { Head, HistoryLimit, Step } from '../table/head.js';
import type { TableDefinition } from '../table/schema.js';
import { HistoryRecorder } from './history-recorder.js';
import type { Ports } from './ports.js';
import { buildSnapshotRow } from './snapshot-row.js';
import { findSource } from './sources.js';
import type { TableIdentity } from './table-state.js';
import { Timeline } from './timeline.js';

const ROWS_PER_BATCH = 256;

export interface ApplyOptions {
  readonly ports: Ports;
  readonly tableName: string;
  /** The table as of the last call for this file index. */
  readonly recorded: TableIdentity | undefined;
  /** The generation that the file index will be saved as. */
  readonly generation: number;
  readonly historyLimit?: HistoryLimit;
  /** An earlier call skipped snapshots, and they may not have index rows yet. */
  readonly hasSkippedHistory?: boolean;
  /** How many staged or branch snapshots to pass after the deadline, to stop at one that was current. Default 0. */
  readonly maxOverdueSteps?: number;
  isNearDeadline(): boolean;
  onStep?(step: Step, effect: Effect | undefined, isRollback: boolean): void;
}

export interface ApplyResult {
  /** False if the deadline came first. */
  readonly isAtHead: boolean;
  readonly identity: TableIdentity;
  readonly hasSkippedHistory: boolean;
  /** Adds the last index rows. It must succeed before the file index takes effect, and can run while that is saved. */
  flushRows(): Promise<void>;
}

/** Applies the steps to `head` to `fileIndex`, until the deadline, and adds an index row for each new snapshot. */
export async function applySteps(head: Head, fileIndex: FileIndex, options: ApplyOptions): Promise<ApplyResult> {
  const { ports, recorded, generation, historyLimit, maxOverdueSteps = 0 } = options;
  const { location } = head;
  const { cursor, load, definition: previousDefinition } = fileIndex.position;
  const editor = new FileIndexEditor(fileIndex);
  const table = { table_name: options.tableName, table_location: location, format: head.format };
  const timeline = new Timeline(recorded, cursor !== undefined);
  let previousId = timeline.head?.snapshotId ? BigInt(timeline.head.snapshotId) : null;
  // Every file of a first build is new, so none needs `addedAt`.
  const addedAt = previousDefinition && generation;
  let lastStep: Step | undefined;
  let overdueStepCount = 0;
  let tableId = recorded?.tableId;
  let hasSkippedHistory = options.hasSkippedHistory ?? false;

  const recorder = new HistoryRecorder(
    { table_name: table.table_name, table_location: location },
    fileIndex,
    timeline.head,
  );
  const commitTags = findSource(location, ports.settings.sources)?.commitTags;
  const rows: SnapshotRow[] = [];
  const flushRows = async () => {
    if (rows.length > 0) await ports.index.addSnapshots(rows.splice(0));
    await recorder.flushRows(ports.index);
  };

  for await (const reported of head.steps(cursor, load?.resumeId, historyLimit)) {
    hasSkippedHistory ||= reported.skipsHistory === true;
    const loaded =
      reported.files.kind === 'fullSnapshot'
        ? await new SnapshotLoader(fileIndex, options).load(reported.files, getInitialCommitTime(reported))
        : {};
    if (!loaded) {
      // The next invocation continues after the previous step, and so gets this one again.
      if (lastStep) fileIndex.position = getPositionAfter(lastStep, fileIndex.position);
      tableId ??= reported.definition.tableId;
      break;
    }
    const isRollback = previousDefinition !== undefined && timeline.isRollback(reported);
    const step = timeline.followStep(reported, ports.now());
    const { snapshot, files, madeCurrentAt } = step;
    const effect =
      files.kind === 'changes'
        ? await editor.apply(
            stampAddedFiles(files.changes, addedAt),
            classifyRowChange(step),
            madeCurrentAt ?? undefined,
          )
        : undefined;
    options.onStep?.(step, effect, isRollback);

    let row: SnapshotRow | undefined;
    if (snapshot && step.isNew) {
      const observation = {
        totals: fileIndex.totals,
        effect,
        oldestSequence: loaded.oldestSequence,
        previousId,
        commitTags,
      };
      row = buildSnapshotRow({ ...table, observed_at: new Date(ports.now()) }, step, snapshot, observation);
      if (rows.push(row) >= ROWS_PER_BATCH) await flushRows();
    } else if (snapshot && madeCurrentAt !== null) {
      await flushRows();
      const key = { table_location: location, table_id: step.definition.tableId, snapshot_id: snapshot.id };
      await ports.index.markCurrent(key, new Date(madeCurrentAt)).catch((error) => {
        // The backfill adds the snapshot's row, and later reaches this step too.
        if (!hasSkippedHistory || !hasCode(error, 'SNAPSHOT_NOT_FOUND')) throw error;
      });
    }
    recorder.recordStep(step, row, ports.now());
    previousId = snapshot?.id ?? null;

    lastStep = step;
    tableId = step.definition.tableId;
    const mustStop = options.isNearDeadline() && (madeCurrentAt !== null || ++overdueStepCount > maxOverdueSteps);
    if (step.atHead || mustStop) {
      fileIndex.position = getPositionAfter(step, fileIndex.position);
      break;
    }
  }
  const isAtHead = lastStep?.atHead === true;
  if (tableId === undefined || !(isAtHead || options.isNearDeadline() || fileIndex.position.load)) {
    throw new Error(`the reader of ${location} ended without a step at the head`);
  }

  const identity = {
    format: head.format,
    tableId,
    catalogName: head.catalogName,
    head: lastStep ? timeline.head : recorded?.head,
  };
  return { isAtHead, identity, hasSkippedHistory, flushRows };
}

function stampAddedFiles(changes: FileChanges, addedAt: number | undefined): FileChanges {
  if (addedAt === undefined) return changes;
  return { ...changes, added: { ...changes.added, files: changes.added.files.map((file) => ({ ...file, addedAt })) } };
}

/** Undefined for a step to a snapshot that does not become current, such as a staged one. */
function classifyRowChange({ snapshot, isNew, madeCurrentAt }: Step): RowChange | undefined {
  if (madeCurrentAt === null) return undefined;
  const operation = isNew ? snapshot?.operation : undefined;
  if (operation === 'replace' || operation === 'metadata') return 'none';
  return operation === 'delete' ? 'delete' : 'any';
}

/** Returns undefined unless the step's snapshot is the table's first, which added all of its files. */
function getInitialCommitTime({ snapshot }: Step): number | undefined {
  return snapshot?.parentId === null && (snapshot.sequence ?? 2) <= 1 ? snapshot.committedAt : undefined;
}

function getPositionAfter(step: Step, position: FileIndex['position']): FileIndex['position'] {
  const cursor = step.cursor();
  return step.atHead
    ? { cursor, definition: retainFooterCheck(step.definition, position) }
    : { ...position, cursor, ...(step.definition.requiresFooterCheck && { requiresFooterCheck: true }) };
}

/** Table metadata can lose the schema that a live file was written with, so the file index remembers that it saw one. */
function retainFooterCheck(definition: TableDefinition, previous: FileIndex['position']): TableDefinition {
  const wasRequired = previous.definition?.requiresFooterCheck && previous.definition.tableId === definition.tableId;
  return previous.requiresFooterCheck || wasRequired ? { ...definition, requiresFooterCheck: true } : definition;
}
