import { buildRemediationSql } from '../formats/remediation.js';
import { flagMismatchedPartitions } from '../outputs/manifests/flag-mismatches.js';
import { type BlockedPartition, groupLiveFilesByPartition, listBlocks } from '../outputs/manifests/group-files.js';
import { CONCURRENT_MANIFESTS, ManifestListing } from '../outputs/manifests/manifest-listing.js';
import { type PartitionPlan, PartitionPlanner } from '../outputs/manifests/plan-partition.js';
import type { CopyOptions } from '../reconcile/copy-options.js';
import { getCopyDirectory } from '../rewrite/locations.js';
import { type PartitionFiles, previewFiles } from '../rewrite/resolve-files.js';
import type { BlockReason } from '../symlink/blocked.js';
import { getManifestLocation, parseManifest } from '../symlink/manifest.js';
import { findRedshiftManifestProblem, findRedshiftTableProblems } from '../symlink/redshift.js';
import { mapConcurrently } from '../table/concurrency.js';
import { isWithin } from '../table/location.js';
import { listAll, type ObjectStore } from '../table/object-store.js';
import type { TableFormat } from '../table/snapshot.js';
import type { TableVersion } from '../table/table-version.js';

interface CheckOptions extends CopyOptions {
  readonly store: ObjectStore;
  /** For the remediation SQL. */
  readonly catalogName?: string;
}

export interface CheckResult {
  readonly table: string;
  readonly format: TableFormat;
  readonly version: bigint | null;
  /** Whether its files can be listed as they are, some need copies, or some partitions cannot be published. */
  readonly verdict: 'as-is' | 'copies' | 'blocked';
  readonly partitions: number;
  readonly files: number;
  /** The size of the files that need copies. */
  readonly copy_bytes: number;
  readonly blocked: readonly BlockedPartition[];
  /** Spark SQL that removes the cause of the blocks or copies. Null if there is no need, or no such statement. */
  readonly remedy: string | null;
  /** Columns that Hive cannot represent, and that the symlink table leaves out. */
  readonly omitted_columns: readonly string[];
  /** Empty when Redshift Spectrum's documented rules hold. */
  readonly redshift_problems: readonly string[];
  /** Whether the manifests that are there match this version. */
  readonly manifests: 'current' | 'drifted' | 'absent';
  /** The manifests that are incorrect, missing or orphaned. */
  readonly drifted: readonly string[];
}

/** Reports what publishing a version would take, and whether its manifests are up to date. It writes nothing. */
export async function checkTable(version: TableVersion, options: CheckOptions): Promise<CheckResult> {
  const { store } = options;
  const { location, format } = version;
  const { definition, glueDefinition, partitions } = await groupLiveFilesByPartition(version);
  const listing = await ManifestListing.list(store, location);
  const copyDirectory = getCopyDirectory(location, '');
  const copies = new Set(
    (await listAll(store, copyDirectory, { recursive: true })).objects.map((object) => object.location),
  );
  const planner = new PartitionPlanner({ store, location, format, definition }, options, previewFiles);
  const checkedPartitions = await flagMismatchedPartitions(partitions, listing, planner.context);

  const checkPartition = async (partition: PartitionFiles) => {
    const { text, paths, ...plan } = (await planner.planPartition(partition)) as PartitionPlan;
    const lacksCopy = plan.copyBytes > 0 && paths.some((path) => isWithin(path, copyDirectory) && !copies.has(path));
    const isCurrent = !lacksCopy && (await listing.listsSameFiles(plan.manifest, text));
    return { ...plan, partition, isCurrent, redshiftProblem: findRedshiftManifestProblem(location, paths) };
  };
  // The reconciler gives the copy budget to the partitions that asked first, which are those that list copies now.
  const listsCopies = await mapConcurrently(partitions, CONCURRENT_MANIFESTS, async ({ partitionPath }) => {
    const text =
      copies.size > 0 ? await listing.readAndRetain(getManifestLocation(location, partitionPath)) : undefined;
    return parseManifest(text ?? '').some((path) => copies.has(path));
  });
  const checkGroup = (withCopies: boolean) =>
    mapConcurrently(
      checkedPartitions.filter((_, index) => listsCopies[index] === withCopies),
      CONCURRENT_MANIFESTS,
      checkPartition,
    );
  const results = [...(await checkGroup(true)), ...(await checkGroup(false))];

  const blocked = listBlocks(glueDefinition, results);
  const copyBytes = results.reduce((sum, result) => sum + result.copyBytes, 0);
  const example = results.find(({ block }) => block) ?? results.find((result) => result.copyBytes > 0);
  const cause =
    glueDefinition.block?.reason ??
    (example && findCause(example.partition, example.block?.reason, definition.requiresFooterCheck));
  const orphans = listing.findOrphanFiles(
    results.map(({ manifest }) => manifest),
    definition.partitionKeys,
  );
  const drifted = [
    ...results.filter(({ isCurrent }) => !isCurrent).map(({ manifest }) => manifest),
    // Engines skip hidden files, such as the checksums that Spark leaves.
    ...[...orphans.beforeWriting, ...orphans.afterWriting].filter((orphan) => !/\/[._][^/]*$/.test(orphan)),
  ];
  const describeProblem = (problem: string, text: string) => {
    const count = results.filter(({ redshiftProblem }) => redshiftProblem === problem).length;
    return count > 0 ? [`${count} of ${results.length} manifests ${text}; --one-folder gathers them`] : [];
  };
  return {
    table: location,
    format,
    version: (await version.snapshot())?.id ?? null,
    verdict: blocked.length > 0 ? 'blocked' : copyBytes > 0 ? 'copies' : 'as-is',
    partitions: partitions.length,
    files: partitions.reduce((sum, { files }) => sum + files.length, 0),
    copy_bytes: copyBytes,
    blocked,
    remedy: cause ? buildRemediationSql(cause, { format, location, catalogName: options.catalogName }) : null,
    omitted_columns: glueDefinition.omittedColumns,
    redshift_problems: [
      ...describeProblem('other-bucket', 'list files in another bucket'),
      ...describeProblem('several-folders', 'list files in several directories'),
      ...findRedshiftTableProblems(glueDefinition.table),
    ],
    manifests: drifted.length === 0 ? 'current' : listing.locations.length === 0 ? 'absent' : 'drifted',
    drifted: listing.locations.length === 0 ? [] : drifted,
  };
}

/** What makes a partition need copies, where the block says only that they could not be made. */
function findCause(
  { files, deleteFiles, inspectAllFooters }: PartitionFiles,
  reason: BlockReason | undefined,
  hasMappedColumns: boolean,
): BlockReason {
  if (reason && reason !== 'over-budget' && reason !== 'copy-failed') return reason;
  if (files.some((file) => file.vector)) return 'deletion-vectors';
  if (deleteFiles.length > 0) return 'delete-files';
  if (hasMappedColumns) return 'mapped-columns';
  // The remedy for this reason rewrites the files with the table's own engine.
  return inspectAllFooters ? 'copy-failed' : 'hidden-file-name';
}
