import type { TableChanges } from '../../file-index/file-index.js';
import type { PartitionHeader } from '../../file-index/partition-record.js';
import type { OutputResult, PublishContext } from '../../reconcile/output.js';
import type { OutputCondition } from '../../reconcile/table-state.js';
import { resolveFiles } from '../../rewrite/resolve-files.js';
import { buildPartitionPath } from '../../symlink/partition-path.js';
import { type ManifestsCheckpoint, type PendingWork, pickWidestScope, type Scope } from './checkpoint.js';
import { deferIfOverBudget } from './coalesce.js';
import { countDeletion, describeRecurringDeletions } from './drift.js';
import { checkNewFiles } from './footer-checks.js';
import { defineGlueTable, type GlueTableDefinition, needsTextTimestampKeys } from './glue-definition.js';
import { hasManifests, writeOriginMarker } from './origin.js';
import { PartitionStatusMap } from './partition-status.js';
import { PartitionPlanner, type ResolvedTable } from './plan-partition.js';
import { Publisher } from './publisher.js';
import { findRowMoves, isTooLargeToSwap } from './row-moves.js';
import { blockTable, deleteTable, SymlinkTable } from './symlink-table.js';
import { GlueTableGroup, resetSyncedTables } from './synced-tables.js';

/** The usual margin before the deadline, and the longest that one copy can take. */
const COPY_DEADLINE_MARGIN_MS = 130_000;

type Context = PublishContext<ManifestsCheckpoint>;

/** Makes the manifests and the Glue table match `context.version`. */
export async function publishManifests(context: Context): Promise<OutputResult<ManifestsCheckpoint>> {
  const { ports, location, source, definition, version } = context;
  const { metastore, copier } = ports;
  const changes = await context.readChanges();
  const partitionStatus = await PartitionStatusMap.open(context.fileIndexStorage, context.checkpoint?.partitionStatus);
  const rowMoves = source.consistency === 'partition' ? [] : findRowMoves(changes);
  const requiredScope = pickWidestScope(
    chooseScope(context, changes),
    partitionStatus.wasLost ? 'repair' : 'changes',
    isTooLargeToSwap(rowMoves) ? 'rebuild' : 'changes',
  );
  const deferral = requiredScope === 'changes' && (await deferIfOverBudget(context, changes, partitionStatus));
  if (deferral) return deferral;
  const glueDefinition = await readGlueDefinition(context, changes, requiredScope);
  const { checkpoint, pending } = await startPublishing(context, requiredScope, glueDefinition);

  const { name, formerNames = [] } = context.state;
  const ownTable = metastore && new SymlinkTable(metastore, name, glueDefinition.table);
  const glueTables = new GlueTableGroup(ownTable, ports.manifestReaders, glueDefinition.table, checkpoint);
  if (metastore) {
    for (const formerName of formerNames) await deleteTable(metastore, formerName, location);
    if (glueDefinition.block && pending.scope !== 'changes') {
      await blockTable(metastore, name, location);
      await glueTables.blockSyncedTables();
    }
  }
  const shouldStop = () => context.isNearDeadline(COPY_DEADLINE_MARGIN_MS);
  let storedBytes = partitionStatus.copyBytes + (checkpoint.supersededBytes ?? 0);
  const onCopy = (sourceBytes: number) => {
    storedBytes += sourceBytes;
  };
  const format = context.state.source.table?.format;
  const table = { store: context.lake, copier, location, format, definition, shouldStop, onCopy };
  const planner = new PartitionPlanner<ResolvedTable>(table, source, resolveFiles, partitionStatus.copyBytes);
  const footerCheck = await checkNewFiles(context, changes, planner.context, {
    wasStatusLost: partitionStatus.wasLost,
    previous: pending.footerCheck,
  });
  const publisher = new Publisher(context, pending, {
    planner,
    mismatchedIds: new Set([...footerCheck.mismatchedIds, ...(checkpoint.mismatchedIds ?? [])]),
    partitionStatus,
    symlinkTable: metastore && !glueDefinition.block ? glueTables : undefined,
  });
  const isComplete =
    footerCheck.progress.nextIndex === undefined && (await publisher.publishVersion(changes, rowMoves));
  if (isComplete && footerCheck.progress.isSampled) await context.continueInBackground();

  const now = ports.now();
  const statusName = await partitionStatus.save(version.generation);
  // A manifest that a repair replaces may have listed another process's copies.
  const mayLeaveGarbage = statusName || (pending.scope === 'repair' && publisher.writtenCount > 0);
  const supersededBytes = Math.max(storedBytes - partitionStatus.copyBytes, 0);
  const deletions = countDeletion(checkpoint.deletions, publisher.foundMissingManifest, now);
  const reason = glueDefinition.block
    ? { code: glueDefinition.block.reason, message: glueDefinition.block.detail }
    : partitionStatus.reason;
  const condition: OutputCondition | undefined = reason
    ? { kind: 'blocked', ...reason }
    : (glueTables.describeErrors() ?? describeRecurringDeletions(deletions));
  return {
    checkpoint: {
      ...checkpoint,
      partitionStatus: statusName,
      collectAt: mayLeaveGarbage ? Math.min(checkpoint.collectAt ?? now, now) : checkpoint.collectAt,
      supersededBytes: supersededBytes || undefined,
      retryAt: undefined,
      manifestCount: definition.partitionKeys.length === 0 ? 1 : context.fileIndex.totals.partitions,
      deletions,
      ...(isComplete && { footerScans: footerCheck.footerScans, mismatchedIds: undefined, isTakeover: undefined }),
      syncedTables: checkpoint.syncedTables && glueTables.syncState,
      pending: isComplete ? undefined : { ...publisher.pending, footerCheck: footerCheck.progress },
    },
    requeue: !isComplete,
    condition,
    // `local` deletes superseded copies when it exits, after the refresh row is written.
    gauges: partitionStatus.getGauges(ports.queue ? supersededBytes : 0),
    counts: { manifestsWritten: publisher.writtenCount, manifestsRemoved: publisher.removedCount },
  };
}

function chooseScope(context: Context, changes: TableChanges): Scope {
  const { checkpoint, published, version, definition, source, repair } = context;
  if (!published || !checkpoint?.isPublishing || changes.isNewTable || changes.schemaChange === 'breaking')
    return 'rebuild';
  // Columns that are added at the end can be shown to readers gradually, because old files read as NULL there. The new
  // definition does not promise that for a file that is being removed.
  if (changes.schemaChange === 'additive' && (changes.hasRemovedFiles || definition.requiresFooterCheck))
    return 'rebuild';
  // After a full snapshot, nothing tells which partitions rows may have moved between.
  const isSameVersion = version.snapshotId === published.snapshotId && version.generation <= published.generation + 1;
  const mayMoveRows = source.consistency !== 'partition' && definition.partitionKeys.length > 0 && !isSameVersion;
  if (changes.isFullSnapshot && mayMoveRows) return 'rebuild';
  const affectsAll = changes.isFullSnapshot || changes.hasFooterCheckChanged || changes.schemaChange === 'additive';
  return pickWidestScope(checkpoint.pending?.scope, repair || affectsAll ? 'repair' : 'changes');
}

/** The definition depends on partition values. An ordinary commit can add only those of the partitions that it changed. */
async function readGlueDefinition(context: Context, changes: TableChanges, scope: Scope): Promise<GlueTableDefinition> {
  const { checkpoint, definition, fileIndex, location } = context;
  const needsAll = scope !== 'changes' || checkpoint?.isTableBlocked;
  const records = needsAll ? await fileIndex.listChangedPartitions(-1) : changes.partitions.map(({ record }) => record);
  const headers: PartitionHeader[] = records.map(({ header }) => header).filter(({ totals }) => totals.files > 0);
  // Once the keys are strings they stay so, until a rebuild defines the table again.
  const hasTextTimestampKeys =
    (checkpoint?.hasTextTimestampKeys && scope !== 'rebuild') ||
    needsTextTimestampKeys(
      definition,
      headers.map(({ id }) => id),
    );
  return defineGlueTable(location, definition, {
    hasTextTimestampKeys,
    hasUnsupportedValue: fileIndex.totals.unsupportedValueFiles > 0,
    partitionPaths: headers.map(({ rawValues }) => buildPartitionPath(definition.partitionKeys, rawValues)),
  });
}

/**
 * Stores what a later invocation must know if this one crashes. An ordinary commit needs no write here: the file index
 * records which partitions changed after the published version.
 */
async function startPublishing(
  context: Context,
  requiredScope: Scope,
  { block, hasTextTimestampKeys }: GlueTableDefinition,
): Promise<{ checkpoint: ManifestsCheckpoint; pending: PendingWork }> {
  const { checkpoint: previous = {}, fileIndex, definition, source } = context;
  const isTableBlocked = block && (true as const);
  const keepsDefinition =
    previous.isTableBlocked === isTableBlocked && previous.hasTextTimestampKeys === hasTextTimestampKeys;
  const scope = keepsDefinition ? requiredScope : 'rebuild';
  const pending = context.isResumed && previous.pending?.scope === scope ? previous.pending : { scope };
  const mayCopy =
    fileIndex.totals.deleteFiles > 0 || definition.requiresFooterCheck || source.oneFolder || previous.partitionStatus;
  const now = context.ports.now();
  const collectAt = mayCopy || scope === 'rebuild' ? Math.min(previous.collectAt ?? now, now) : previous.collectAt;

  // Before `isPublishing` is stored, which would let a deletion remove another deployment's manifests.
  if (scope !== 'changes') await context.claimOwnership();
  const { lake, location, state } = context;
  const isTakeover = previous.isPublishing ? previous.isTakeover : (await hasManifests(lake, location)) || undefined;
  if (!previous.isPublishing && !isTakeover) await writeOriginMarker(lake, location);
  const startsRepair = pending !== previous.pending && scope !== 'changes';
  const checkpoint: ManifestsCheckpoint = {
    ...previous,
    isPublishing: true,
    isTakeover,
    syncedTables: startsRepair ? resetSyncedTables(state, source, previous) : previous.syncedTables,
    verification: undefined,
    isTableBlocked,
    hasTextTimestampKeys,
    collectAt,
    pending,
  };
  const startsCollection = previous.collectAt === undefined && collectAt !== undefined;
  if (pending !== previous.pending && (scope !== 'changes' || startsCollection)) {
    await context.saveCheckpoint(checkpoint, { isRebuilding: scope === 'rebuild' });
  }
  return { checkpoint, pending };
}
