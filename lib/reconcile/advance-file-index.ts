import { type ChangeSummary, compareDefinitions, mergeChanges, NO_CHANGES } from '../file-index/change-log.js';
import type { Effect } from '../file-index/editor.js';
import { FileIndex } from '../file-index/file-index.js';
import { FileIndexCorruptError } from '../file-index/storage.js';
import { getRecordCount } from '../file-index/totals.js';
import type { Head, HistoryLimit, Step } from '../table/head.js';
import { applySteps } from './apply-steps.js';
import type { ReconcileContext } from './context.js';
import { adoptActivity } from './history-recorder.js';
import { listOutputVersions, listQueryableOutputs } from './table-state.js';
import { advanceSource, startBackfill } from './transitions.js';

/** A snapshot costs about four requests, so a first build leaves most of a long history to the backfill. */
const FIRST_BUILD_HISTORY: HistoryLimit = { maxLength: 100, recentCount: 20 };
/** Time that the shards of the largest table take to write. Large partitions are not split into segments within it. */
const SAVE_MARGIN_MS = 150_000;
/** Stopping at a staged or branch snapshot would announce its partitions as changed. */
const MAX_OVERDUE_STEPS = 50;

/**
 * Applies commits to the file index until it reaches `head` or the deadline, and adds an index row for each snapshot.
 * The new root takes effect with the next state write.
 */
export async function advanceFileIndex(context: ReconcileContext, head: Head, rebuild: boolean): Promise<void> {
  const { ports, activity } = context;
  const fileIndex = await openForUpdate(context, rebuild);
  const { cursor, definition: previousDefinition } = fileIndex.position;
  const recorded = context.state.source.table;
  const previousHeadAt = (cursor !== undefined && recorded?.head?.currentAt) || 0;
  const generation = context.state.generation + 1;
  const backfill = ports.outputs.find(({ backfillsHistory }) => backfillsHistory);
  const isBackfilling = backfill !== undefined && context.state.outputs[backfill.name]?.checkpoint !== undefined;
  let changes = NO_CHANGES;

  const { isAtHead, identity, hasSkippedHistory, flushRows } = await applySteps(head, fileIndex, {
    ports,
    tableName: context.state.name,
    recorded,
    generation,
    historyLimit: backfill && (!recorded || isBackfilling) ? FIRST_BUILD_HISTORY : undefined,
    hasSkippedHistory: isBackfilling,
    maxOverdueSteps: MAX_OVERDUE_STEPS,
    isNearDeadline: () => context.isNearDeadline(),
    onStep(step, effect, isRollback) {
      changes = mergeChanges(changes, summarizeStep(step, effect, isRollback));
      const { madeCurrentAt } = step;
      if (madeCurrentAt !== null && madeCurrentAt > previousHeadAt) activity.oldestNewCommitAt ??= madeCurrentAt;
    },
  });

  const { definition } = fileIndex.position;
  if (isAtHead && definition) {
    const committedAt = identity.head?.committedAt ?? null;
    changes = mergeChanges(changes, {
      ...NO_CHANGES,
      ...compareDefinitions(previousDefinition, definition),
      committedAt,
    });
  }
  const boundaries = listOutputVersions(context.state).map((version) => version.generation);
  fileIndex.changeLog = fileIndex.changeLog.append(generation, changes, boundaries);
  const [root] = await Promise.all([
    fileIndex.save(generation, () => context.isNearDeadline(SAVE_MARGIN_MS)),
    flushRows(),
  ]);

  context.cacheFileIndex({ root, generation }, fileIndex);
  context.update(advanceSource, {
    table: identity,
    fileIndex: { root, generation },
    head: isAtHead ? head : undefined,
  });
  if (backfill && hasSkippedHistory && !isBackfilling) context.update(startBackfill, backfill.name);
  activity.isUnfinished ||= !isAtHead;
  // With a queryable output, the refresh row reports these when that output publishes them.
  if (listQueryableOutputs(context.state).length === 0) {
    activity.isRollback ||= changes.isRollback;
    activity.schemaChanged ||= changes.schemaChange !== 'none';
  }
}

/** A private copy, since outputs may read the previous version. A rebuild keeps only what describes changes. */
async function openForUpdate(context: ReconcileContext, rebuild: boolean): Promise<FileIndex> {
  const { fileIndexStorage, oldestGeneration } = context;
  const root = context.state.source.fileIndex?.root;
  const empty = new FileIndex(fileIndexStorage, oldestGeneration);
  if (root === undefined) return empty;
  try {
    const previous = await FileIndex.open(fileIndexStorage, root, oldestGeneration);
    const { source } = context.state;
    if (source.kind === 'tracked' && source.activity) adoptActivity(previous, source.activity);
    if (!rebuild) return previous;
    empty.position = { definition: previous.position.definition };
    empty.changeLog = previous.changeLog;
  } catch (error) {
    if (!rebuild || !(error instanceof FileIndexCorruptError)) throw error;
  }
  return empty;
}

function summarizeStep(step: Step, effect: Effect | undefined, isRollback: boolean): ChangeSummary {
  const { snapshot, files, madeCurrentAt } = step;
  const isFullSnapshot = files.kind === 'fullSnapshot';
  const hasRemovedFiles = effect?.removed.files !== 0;
  if (madeCurrentAt === null) return { ...NO_CHANGES, isFullSnapshot, hasRemovedFiles };
  const countRecords = (side: 'added' | 'removed') => (effect ? getRecordCount(effect[side]) : null);
  return {
    ...NO_CHANGES,
    isFullSnapshot,
    hasRemovedFiles,
    isRollback,
    operations: snapshot?.operation && (step.isNew || !isRollback) ? [snapshot.operation] : [],
    addedRecords: countRecords('added'),
    removedRecords: countRecords('removed'),
  };
}
