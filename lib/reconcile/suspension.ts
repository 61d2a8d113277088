import { compareDefinitions, NO_CHANGES } from '../file-index/change-log.js';
import { FileIndex } from '../file-index/file-index.js';
import type { PartitionRecord } from '../file-index/partition-record.js';
import { SnapshotLoader } from '../file-index/snapshot-loader.js';
import type { Head } from '../table/head.js';
import { findMissingFiles, listFileLocations } from '../table/missing-files.js';
import type { ReconcileContext } from './context.js';
import { type FileIndexRef, listOutputVersions, listQueryableOutputs, type VersionRef } from './table-state.js';
import { advanceSource, setSuspendedVersion, setSuspensionError } from './transitions.js';

/** Builds the file index of a suspended table's version if it has none, and checks that the version's files still exist. */
export async function maintainSuspension(context: ReconcileContext): Promise<void> {
  const { head, request } = context;
  const { suspension, source } = context.state;
  if (!suspension || !source.fileIndex) return;
  if (!suspension.version && head && source.kind === 'tracked')
    await indexSuspendedVersion(context, head, suspension.snapshotId);
  else if (suspension.version && (request.background || request.repair || suspension.error)) {
    await checkFilesExist(context, suspension.version, source.fileIndex);
  }
}

/**
 * The version gets a file index of its own, with the next generation. The head's file index is then stored again with the
 * generation after that. Both are marked as full snapshots, so outputs move to the version and later back to the head in
 * the way that they follow any other change.
 */
async function indexSuspendedVersion(context: ReconcileContext, head: Head, snapshotId: string | null): Promise<void> {
  const { fileIndexStorage: storage, oldestGeneration, state } = context;
  const { source } = state;
  if (source.kind !== 'tracked') return;
  const headIndex = await FileIndex.open(storage, source.fileIndex.root, oldestGeneration);
  const version = await head.open(snapshotId === null ? undefined : BigInt(snapshotId));
  const fileIndex = new FileIndex(storage, oldestGeneration);
  const generation = state.generation + 1;
  await new SnapshotLoader(fileIndex, { generation, isNearDeadline: () => false }).load({
    // A table without a snapshot has no files. The head gives it a schema.
    batches: snapshotId === null ? [] : version.liveFiles(),
  });
  const requiresFooterCheck =
    fileIndex.position.requiresFooterCheck || headIndex.position.definition?.requiresFooterCheck;
  const definition = { ...(await version.definition()), ...(requiresFooterCheck && { requiresFooterCheck }) };
  fileIndex.position = { definition };

  const published = listQueryableOutputs(state)[0]?.published ?? source.fileIndex;
  const publishedDefinition = (await context.openFileIndex(published)).position.definition;
  const replacement = {
    ...NO_CHANGES,
    addedRecords: null,
    removedRecords: null,
    isFullSnapshot: true,
    hasRemovedFiles: true,
  };
  const boundaries = listOutputVersions(state).map((each) => each.generation);
  fileIndex.changeLog = fileIndex.changeLog.append(
    generation,
    {
      ...replacement,
      ...compareDefinitions(publishedDefinition, definition),
      isRollback: snapshotId !== source.table.head?.snapshotId,
      committedAt: (await version.snapshot())?.committedAt ?? null,
    },
    boundaries,
  );
  headIndex.changeLog = headIndex.changeLog.append(
    generation + 1,
    {
      ...replacement,
      ...compareDefinitions(definition, headIndex.position.definition ?? definition),
      committedAt: source.table.head?.committedAt ?? null,
    },
    [...boundaries, generation],
  );
  const [root, headRoot] = await Promise.all([fileIndex.save(generation), headIndex.save(generation + 1)]);
  context.cacheFileIndex({ root, generation }, fileIndex);
  context.update(advanceSource, {
    table: source.table,
    fileIndex: { root: headRoot, generation: generation + 1 },
    head: source,
  });
  context.update(setSuspendedVersion, { root, generation, snapshotId });
}

/** VACUUM and snapshot expiry delete only files that the head has removed, so only those are looked up. */
async function checkFilesExist(context: ReconcileContext, version: VersionRef, head: FileIndexRef): Promise<void> {
  const [fileIndex, headIndex] = await Promise.all([context.openFileIndex(version), context.openFileIndex(head)]);
  const changes = await headIndex.readChanges(version.generation);
  const changedIds = changes.partitions.map(({ record }) => record.header.id);
  await fileIndex.fetchPartitions(changedIds);
  const records = changes.isFullSnapshot
    ? await fileIndex.listChangedPartitions(-1)
    : changedIds.flatMap((id) => fileIndex.findPartition(id) ?? []);
  const listFiles = async (record: PartitionRecord | undefined) =>
    record ? [...listFileLocations(await record.readEntries())] : [];
  const removed: string[] = [];
  for (const record of records) {
    const live = new Set(await listFiles(headIndex.findPartition(record.header.id)));
    for (const location of await listFiles(record)) if (!live.has(location)) removed.push(location);
  }
  const missing = await findMissingFiles(context.lake, removed);
  const message =
    `The table is suspended at snapshot ${version.snapshotId}, which lacks ${missing.length} of its files, such as ` +
    `${missing[0]}. VACUUM or snapshot expiry may have deleted them. Resume the table, or suspend it at a later snapshot.`;
  context.update(setSuspensionError, missing.length > 0 ? { code: 'OBJECT_NOT_FOUND', message } : undefined);
}
