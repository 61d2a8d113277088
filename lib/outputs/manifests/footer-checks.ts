import type { TableChanges } from '../../file-index/file-index.js';
import type { PartitionRecord } from '../../file-index/partition-record.js';
import { ALL_GENERATIONS, appendScan, type FileScan } from '../../file-index/scan-files.js';
import type { PublishContext } from '../../reconcile/output.js';
import type { FooterContext } from '../../rewrite/inspect-footer.js';
import type { FooterCheckProgress, ManifestsCheckpoint } from './checkpoint.js';

/** The stack scans the rest of a new table at once, so its first publication waits for few footers. */
const FIRST_BUILD_SAMPLING = { maxFileCount: 64, sampleSize: 32 };

/** Leaves time for the started reads, which may decode whole INT96 columns. */
export const FOOTER_DEADLINE_MARGIN_MS = 60_000;
/** A list of suspect partitions must fit in the state item. */
const MAX_STORED_MISMATCHES = 100;

export interface NewFileCheck {
  /** To store if this version has to be resumed. Nothing may be published while it has a `nextIndex`. */
  readonly progress: FooterCheckProgress;
  /** The partitions in which every footer has to be inspected. */
  readonly mismatchedIds: ReadonlySet<string>;
  /** The checkpoint's `footerScans`, once this version is published. */
  readonly footerScans: readonly FileScan[];
}

/** Checks the footers of the files that were added after the published version, or of all after a schema change. */
export async function checkNewFiles(
  context: PublishContext<ManifestsCheckpoint>,
  changes: TableChanges,
  table: FooterContext,
  { wasStatusLost, previous }: { wasStatusLost: boolean; previous: FooterCheckProgress | undefined },
): Promise<NewFileCheck> {
  const { published, fileIndex, checkpoint, ports } = context;
  // Without a queue there is no background scan, so a repair does its work.
  const replacesScan = !ports.queue && published && context.repair && getFooterScans(checkpoint).length > 0;
  const affectsAll =
    changes.isFullSnapshot || changes.isNewTable || changes.schemaChange !== 'none' || wasStatusLost || replacesScan;
  const afterGeneration = affectsAll || !published ? ALL_GENERATIONS : published.generation;
  const records = affectsAll
    ? await fileIndex.listChangedPartitions(-1)
    : changes.partitions.map(({ record }) => record);

  const { checkFooters, NO_SAMPLING } = await import('../../rewrite/check-footers.js');
  const { mismatchedPartitions, isSampled, nextIndex } =
    previous && previous.nextIndex === undefined
      ? { ...previous, mismatchedPartitions: [] }
      : await checkFooters(records, (record) => record.readFilesAddedAfter(afterGeneration), table, {
          sampling: replacesScan ? NO_SAMPLING : !published && ports.queue ? FIRST_BUILD_SAMPLING : undefined,
          startIndex: previous?.nextIndex,
          shouldStop: () => context.isNearDeadline(FOOTER_DEADLINE_MARGIN_MS),
        });
  const listIds = (partitions: Iterable<PartitionRecord>) => [...partitions].map(({ header }) => header.id);
  const earlierIds = previous?.mismatchedIds === 'all' ? listIds(records) : (previous?.mismatchedIds ?? []);
  const mismatchedIds = new Set([...earlierIds, ...listIds(mismatchedPartitions)]);
  const scans = affectsAll ? [] : getFooterScans(checkpoint);
  return {
    progress: {
      mismatchedIds: mismatchedIds.size > MAX_STORED_MISMATCHES ? 'all' : [...mismatchedIds],
      isSampled,
      nextIndex,
    },
    mismatchedIds,
    footerScans: isSampled ? appendScan(scans, afterGeneration) : scans,
  };
}

/** Release 0.1.0 stored no `footerScans`, and listed most files without reading their footers. */
export function getFooterScans(checkpoint: ManifestsCheckpoint | undefined): readonly FileScan[] {
  return checkpoint?.footerScans ?? (checkpoint?.isPublishing ? [{ afterGeneration: ALL_GENERATIONS }] : []);
}
