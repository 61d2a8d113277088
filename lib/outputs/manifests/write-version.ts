import type { CopyOptions } from '../../reconcile/copy-options.js';
import type { Consistency } from '../../reconcile/settings.js';
import type { Copier } from '../../rewrite/copy-job.js';
import { resolveFiles } from '../../rewrite/resolve-files.js';
import { getManifestLocation, parseManifest } from '../../symlink/manifest.js';
import { mapConcurrently } from '../../table/concurrency.js';
import { TidemarkError } from '../../table/errors.js';
import { normalizeLocation } from '../../table/location.js';
import type { ObjectStore } from '../../table/object-store.js';
import type { TableVersion } from '../../table/table-version.js';
import { flagMismatchedPartitions } from './flag-mismatches.js';
import { type BlockedPartition, groupLiveFilesByPartition, listBlocks } from './group-files.js';
import { CONCURRENT_MANIFESTS, ManifestListing, validateManifestLength } from './manifest-listing.js';
import { writeOriginMarker } from './origin.js';
import { type PartitionPlan, PartitionPlanner } from './plan-partition.js';
import { type RowEffect, selectRowMoves, writeRetryManifests } from './row-moves.js';

export interface WriteVersionOptions extends CopyOptions {
  readonly consistency?: Consistency;
  readonly store: ObjectStore;
  readonly copier: Copier;
  /** Counts partitions. */
  readonly onProgress?: (done: number, total: number) => void;
}

interface ManifestUpdate {
  readonly manifest: string;
  readonly text: string;
}

export interface WrittenManifests {
  readonly table: string;
  readonly mode: 'symlink_format_manifest';
  /** Delta's version or Iceberg's snapshot id. Null for a table that has no snapshot. */
  readonly version: bigint | null;
  readonly manifests_generated: number;
  readonly manifests_removed: number;
  readonly files_listed: number;
  /** The size of the files that are published as copies. */
  readonly copy_bytes: number;
  readonly blocked: readonly BlockedPartition[];
}

/** Writes a version's manifests straight from the table, without a file index or any state. */
export async function writeVersionManifests(
  version: TableVersion,
  options: WriteVersionOptions,
): Promise<WrittenManifests> {
  const { store, copier } = options;
  const { location, format } = version;
  // Everything is read before anything is written, so that an unreadable table is left as it was.
  const { definition, glueDefinition, partitions } = await groupLiveFilesByPartition(version);
  const snapshot = await version.snapshot();

  const listing = await ManifestListing.list(store, location);
  const manifests = partitions.map(({ partitionPath }) => getManifestLocation(location, partitionPath));
  // Without a Glue table to block, a partition that has no manifest would read as empty.
  const tooLong = manifests.map(validateManifestLength).find((block) => block);
  if (tooLong) throw new TidemarkError('LIMIT_EXCEEDED', tooLong.detail, { location });
  const planner = new PartitionPlanner({ store, copier, location, format, definition }, options, resolveFiles);
  const checkedPartitions = await flagMismatchedPartitions(partitions, listing, planner.context);
  if (listing.locations.length === 0) await writeOriginMarker(store, location);
  const orphans = listing.findOrphanFiles(manifests, definition.partitionKeys);
  await store.delete(orphans.beforeWriting);

  // Until the run ends, a new manifest that a power failure leaves empty reads the same as its absence did.
  const writeManifest = ({ manifest, text }: ManifestUpdate, mayBeLost: boolean) =>
    store.write(manifest, text, { mayBeLost: mayBeLost && !listing.has(manifest) });
  const checksRowMoves = options.consistency !== 'partition' && listing.locations.length > 0;
  const deferred: (ManifestUpdate & RowEffect)[] = [];
  let doneCount = 0;
  const results = await mapConcurrently(checkedPartitions, CONCURRENT_MANIFESTS, async (partition) => {
    const { manifest, text, paths, ...plan } = (await planner.planPartition(partition)) as PartitionPlan;
    if (checksRowMoves) {
      const previousText = await listing.read(manifest);
      if (previousText !== text) deferred.push({ manifest, text, ...compareManifests(previousText ?? '', text) });
    } else if (!(await listing.hasContent(manifest, text))) await writeManifest({ manifest, text }, true);
    options.onProgress?.(++doneCount, partitions.length);
    return { ...plan, fileCount: paths.length };
  });

  const emptied = orphans.afterWriting.map((manifest) => ({ manifest, text: '', addsRows: false, removesRows: true }));
  const rowMoves = checksRowMoves ? selectRowMoves([...deferred, ...emptied]) : [];
  await writeRetryManifests(
    store,
    location,
    rowMoves.map(({ manifest }) => manifest),
  );
  await mapConcurrently(deferred, CONCURRENT_MANIFESTS, (update) => writeManifest(update, rowMoves.length === 0));
  await store.flush?.(manifests.filter((manifest) => !listing.has(manifest)));
  await store.delete(orphans.afterWriting);
  return {
    table: location,
    mode: 'symlink_format_manifest',
    version: snapshot?.id ?? null,
    manifests_generated: results.length,
    manifests_removed: orphans.beforeWriting.length + orphans.afterWriting.length,
    files_listed: results.reduce((sum, { fileCount }) => sum + fileCount, 0),
    copy_bytes: results.reduce((sum, { copyBytes }) => sum + copyBytes, 0),
    blocked: listBlocks(glueDefinition, results),
  };
}

/** Without the commits in between, any file that is added or removed may carry rows to or from another partition. */
function compareManifests(previousText: string, text: string): RowEffect {
  const previous = new Set(parseManifest(previousText).map(normalizeLocation));
  const paths = parseManifest(text);
  const keptCount = paths.filter((path) => previous.has(path)).length;
  return { addsRows: keptCount < paths.length, removesRows: keptCount < previous.size };
}
