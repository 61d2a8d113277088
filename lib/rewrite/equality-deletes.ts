import { mapConcurrently } from '../table/concurrency.js';
import { type DeleteFile, type EqualityDeletes, getDeletesId, type RowDeletes } from '../table/data-file.js';
import { computeDigest } from '../table/digest.js';
import { openParquet } from '../table/parquet.js';
import type { TableDefinition } from '../table/schema.js';
import { BlockedError } from './blocking.js';
import { buildMatchJob, isEqualityDeletes } from './build-job.js';
import { getCopierLimiter } from './deadline-runner.js';
import { computeCopyDigest, type FilePlan, type RewriteContext } from './file-plan.js';
import { getCachedPublishedColumns } from './inspect-footer.js';
import { computeJsonDigest } from './json-digest.js';
import { type KeyBounds, mayShareKey, parseKeyBounds } from './key-bounds.js';
import type { DeletedRows } from './row-mask.js';

/** The cached result of testing a data file against the oldest `testedCount` of its equality deletes. */
interface CachedMatch {
  readonly testedCount: number;
  readonly testedDigest: string;
  readonly deletedRows?: DeletedRows;
}

interface PendingMatch {
  readonly plan: FilePlan;
  /** All equality deletes of the file, oldest first. */
  readonly deletes: readonly EqualityDeletes[];
}

const CONCURRENT_FOOTERS = 8;
/** The limits of one match job. The rows of one job fit in a Lambda payload as a bitmap. */
const MAX_BATCH = { rows: 20_000_000, bytes: 256 << 20, files: 1000, filePairs: 100_000 };
/** Downloading a smaller file costs no more than reading its bounds. */
const MIN_PRUNED_FILE_BYTES = 1 << 20;

/**
 * Replaces each plan's equality deletes by the positions of the rows that they remove. The positions are cached, so a
 * commit tests only its new delete files, and renames only the copies that lose a row. Without a copier, a delete file
 * that neither the cache nor the bounds decide stays in the plan, as do those of a file too large for a bitmap.
 */
export async function resolveEqualityDeletes(
  plans: readonly FilePlan[],
  deleteFiles: readonly DeleteFile[],
  context: RewriteContext,
): Promise<void> {
  const { cache, copier, definition, runTasks } = context;
  const oldestFirst = deleteFiles.toSorted((a, b) => a.sequence - b.sequence || compareIds(a.deletes, b.deletes));
  const ranks = new Map(oldestFirst.map(({ deletes }, rank) => [deletes, rank]));
  const pending: PendingMatch[] = [];
  for (const plan of plans) {
    const deletes = plan.deletes.filter(isEqualityDeletes).sort((a, b) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0));
    if (deletes.length === 0 || (plan.file.records ?? Number.POSITIVE_INFINITY) > MAX_BATCH.rows) continue;
    const cached = cache.get(computeCacheKey(plan, definition));
    if (cached !== undefined) applyCachedMatch(plan, deletes, JSON.parse(cached));
    else if (await hasUnmatchedCopy(plan, context)) continue;
    if (plan.deletes.some(isEqualityDeletes)) pending.push({ plan, deletes });
  }

  const saveMatch = ({ plan, deletes }: PendingMatch, deletedRows: DeletedRows | undefined) => {
    const match: CachedMatch = {
      testedCount: deletes.length,
      testedDigest: computeDeletesDigest(deletes),
      deletedRows,
    };
    cache.set(computeCacheKey(plan, definition), JSON.stringify(match));
    applyCachedMatch(plan, deletes, match);
  };
  const pruneDeletes = createBoundsPruner(context);
  const matchBatch = async (batch: readonly PendingMatch[]) => {
    await mapConcurrently(batch, CONCURRENT_FOOTERS, async (entry) => {
      await pruneDeletes(entry.plan);
      if (!entry.plan.deletes.some(isEqualityDeletes)) saveMatch(entry, entry.plan.deletedRows);
    });
    const remaining = batch.filter(({ plan }) => plan.deletes.some(isEqualityDeletes));
    if (!copier || remaining.length === 0) return;
    const result = await copier.matchDeletes(
      buildMatchJob(
        remaining.map(({ plan }) => plan),
        definition,
      ),
    );
    if (result.kind === 'impossible') throw new BlockedError('copy-failed', result.detail);
    for (const [index, entry] of remaining.entries()) saveMatch(entry, result.matches[index] ?? undefined);
  };
  await runTasks(splitIntoBatches(pending), matchBatch, copier && getCopierLimiter(copier));
}

/** Removes the tested deletes from `plan`, unless they are no longer the oldest of `deletes`, as after a rollback. */
function applyCachedMatch(plan: FilePlan, deletes: readonly EqualityDeletes[], match: CachedMatch): void {
  const { testedCount, testedDigest, deletedRows } = match;
  if (testedDigest !== computeDeletesDigest(deletes.slice(0, testedCount))) return;
  plan.deletedRows = deletedRows;
  plan.isFullyDeleted = deletedRows !== undefined && deletedRows.deletedCount === deletedRows.rowCount;
  const untested = plan.isFullyDeleted ? [] : deletes.slice(testedCount);
  plan.deletes = [...plan.deletes.filter((entry) => !isEqualityDeletes(entry)), ...untested];
}

function computeCacheKey({ file }: FilePlan, definition: TableDefinition): string {
  const { columnsDigest } = getCachedPublishedColumns(definition);
  return computeJsonDigest('equality', definition.tableId, columnsDigest, file.path, file.size);
}

/** Release 0.1.0 named a copy after all of its delete files. That copy stays in use until they change. */
async function hasUnmatchedCopy(plan: FilePlan, { definition, listCopyDigests }: RewriteContext): Promise<boolean> {
  return (await listCopyDigests()).has(computeCopyDigest(definition.tableId, plan));
}

/** Returns a function that removes from a plan the equality deletes whose keys are outside its file's bounds. */
function createBoundsPruner({ store }: RewriteContext): (plan: FilePlan) => Promise<void> {
  const readBounds = async (path: string) => parseKeyBounds((await openParquet(store, path)).metadata);
  const boundsByDeletes = new Map<RowDeletes, Promise<KeyBounds>>();
  return async (plan) => {
    if (plan.file.size < MIN_PRUNED_FILE_BYTES) return;
    const dataBounds = await readBounds(plan.file.path);
    const isKept = await mapConcurrently(plan.deletes, CONCURRENT_FOOTERS, async (deletes) => {
      if (!isEqualityDeletes(deletes)) return true;
      const bounds = boundsByDeletes.get(deletes) ?? readBounds(deletes.path);
      boundsByDeletes.set(deletes, bounds);
      return mayShareKey(dataBounds, await bounds, deletes.fieldIds);
    });
    plan.deletes = plan.deletes.filter((_, index) => isKept[index]);
  };
}

function splitIntoBatches(pending: readonly PendingMatch[]): PendingMatch[][] {
  const batches: PendingMatch[][] = [];
  let batchLoad = Number.POSITIVE_INFINITY;
  for (const entry of pending) {
    const { file, deletes } = entry.plan;
    const load = Math.max(
      (file.records ?? 0) / MAX_BATCH.rows,
      file.size / MAX_BATCH.bytes,
      deletes.length / MAX_BATCH.filePairs,
      1 / MAX_BATCH.files,
    );
    if (batchLoad + load > 1) {
      batches.push([]);
      batchLoad = 0;
    }
    batches.at(-1)?.push(entry);
    batchLoad += load;
  }
  return batches;
}

function compareIds(a: RowDeletes, b: RowDeletes): number {
  return getDeletesId(a) < getDeletesId(b) ? -1 : 1;
}

function computeDeletesDigest(deletes: readonly EqualityDeletes[]): string {
  return computeDigest(deletes.map(({ path, size }) => `${size} ${path}`).join('\n'));
}
