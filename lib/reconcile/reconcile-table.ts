import { FileIndexCorruptError } from '../file-index/storage.js';
import type { RefreshRow } from '../snapshot-index/columns.js';
import { hasCode, isTidemarkError } from '../table/errors.js';
import { ReconcileContext, type ReconcileOptions, type ReconcilePorts } from './context.js';
import { finishReconciliation } from './finish.js';
import { addRefreshRow } from './refresh-row.js';
import type { ReconcileRequest } from './request.js';
import { configureOutputs, runOutputs, toReason } from './run-outputs.js';
import { summarizeState, type TableSummary } from './summary.js';
import { maintainSuspension } from './suspension.js';
import { assignTableName } from './table-name.js';
import { isTombstone, type Reason } from './table-state.js';
import { trackSource } from './track-source.js';
import { discardFileIndex, failSource, setManifestReaders } from './transitions.js';

export interface Outcome {
  /**
   * `unfinished` asks for another invocation now. `busy` (another worker holds the lease) and `failed` ask for one later.
   * `ignored` means that no table is at the location, and that nothing is left to delete.
   */
  readonly kind: 'unchanged' | 'refreshed' | 'unfinished' | 'busy' | 'failed' | 'ignored';
  readonly summary?: TableSummary;
  /** The row that was added to the index's `refreshes` table. */
  readonly row?: RefreshRow;
  /** The first error of the reader or of any output. It can accompany `unfinished` too. */
  readonly error?: Error;
  /** The longest run of consecutive failures, of the reader or of any output. */
  readonly failureCount: number;
  /** The request's metadata file may still be committed. */
  readonly awaitsCatalog: boolean;
  /** The age of the oldest commit that the sweep's request found in a table that appeared to be up to date. */
  readonly missedCommitAgeMs?: number;
}

/** Brings the index and every output of one table up to its head. It throws only if it cannot record a failure. */
export async function reconcileTable(
  request: ReconcileRequest,
  ports: ReconcilePorts,
  options: ReconcileOptions = {},
  /** False in a reconciliation that runs on behalf of another table, so that two tables cannot wait for each other. */
  mayReconcileNameHolder = true,
): Promise<Outcome> {
  const context = new ReconcileContext(ports, request, await ports.states.get(request.location), options);
  if (context.isLeasedToOther) return buildOutcome(context, 'busy');
  const reconcileNameHolder = async (location: string) => {
    const { kind } = await reconcileTable({ location }, ports, options, false);
    return kind !== 'busy' && kind !== 'failed';
  };
  const reconcile = async (rebuild: boolean) => {
    try {
      await trackSource(context, {
        rebuild,
        reconcileNameHolder: mayReconcileNameHolder ? reconcileNameHolder : undefined,
      });
      if (context.hasState) await maintainSuspension(context);
    } catch (error) {
      if (context.writeError || (error instanceof FileIndexCorruptError && !rebuild)) throw error;
      // The outputs still run: they may have a version to finish, or deleted rows to erase.
      await recordSourceFailure(context, error);
    }
    if (context.hasState && request.manifestReaders) context.update(setManifestReaders, request.manifestReaders);
    if (context.hasState) await runOutputs(context);
  };

  try {
    if (request.isRedelivered) await detectCrashLoop(context);
    await reconcile(request.full === true).catch((error) => {
      if (!(error instanceof FileIndexCorruptError) || request.full) throw error;
      // The table itself is the backup of its file index.
      context.update(discardFileIndex);
      return reconcile(true);
    });
    return buildOutcome(context, undefined, await finishReconciliation(context));
  } catch (error) {
    const isOwnState = await context.reloadState();
    if (!isOwnState || (hasCode(error, 'CONFLICT') && !context.stored?.lease)) return buildOutcome(context, 'busy');
    await recordSourceFailure(context, error);
    return buildOutcome(context, 'failed', await finishReconciliation(context));
  }
}

async function recordSourceFailure(context: ReconcileContext, error: unknown): Promise<void> {
  const { head, source, stored } = context;
  context.activity.errors.push(error);
  const isKnown = head !== undefined || (stored !== undefined && stored.source.kind !== 'deleted');
  // A transient error is no evidence that a table is at this location.
  if (!isKnown && (!isTidemarkError(error) || error.retryable)) return;
  if (source) await assignTableName(context, source, { allowRename: false });
  if (!context.hasState) return;
  const indexed = context.state.source;
  const hasNewCommit = head !== undefined && (indexed.kind !== 'tracked' || indexed.versionToken !== head.versionToken);
  recordFailure(context, toReason(error), hasNewCommit);
}

function recordFailure(context: ReconcileContext, reason: Reason, hasNewCommit: boolean): void {
  context.update(failSource, reason, hasNewCommit, context.ports.now());
  // An output that gets its entry later would take the failure for one that predates it, and not announce it.
  configureOutputs(context);
}

/**
 * A process that runs out of memory or time cannot record its own failure, and a high receive count may only mean that
 * Lambda or DynamoDB throttled. So the attempt is counted in the lease before the work: a counted lease that was never
 * released proves a crash.
 */
async function detectCrashLoop(context: ReconcileContext): Promise<void> {
  const { source, initial, location } = context;
  if (!source || (initial && isTombstone(initial))) return;
  await assignTableName(context, source, { allowRename: false });
  const attemptCount = initial?.lease?.attemptCount ?? 0;
  if (attemptCount > 0) {
    const message =
      `The refresh of ${location} was started several times without completing. ` +
      'Check its log for a timeout or an out-of-memory error.';
    recordFailure(context, { code: 'CRASHED', message }, true);
  }
  await context.saveState(attemptCount + 1);
  if (attemptCount === 1) await addRefreshRow(context, context.state);
}

function buildOutcome(context: ReconcileContext, knownKind?: Outcome['kind'], row?: RefreshRow): Outcome {
  const { request, source, head, stored, initial, activity } = context;
  const [error] = activity.errors;
  const failures = stored ? [stored, ...Object.values(stored.outputs)].map(({ failure }) => failure?.count ?? 0) : [];
  const deriveKind = () => {
    if (activity.isUnfinished) return 'unfinished';
    if (error) return 'failed';
    if (stored?.revision !== initial?.revision) return 'refreshed';
    return !stored || isTombstone(stored) ? 'ignored' : 'unchanged';
  };
  const { metadataFile } = request;
  const wasUpToDate =
    initial?.source.kind === 'tracked' &&
    !initial.lease &&
    !initial.failure &&
    !Object.values(initial.outputs).some(({ pending }) => pending);
  const missedCommitAt = request.background && wasUpToDate ? activity.oldestNewCommitAt : undefined;
  return {
    kind: knownKind ?? deriveKind(),
    summary: stored && summarizeState(stored),
    row,
    error: knownKind === 'busy' || !error ? undefined : error instanceof Error ? error : new Error(String(error)),
    failureCount: Math.max(0, ...failures),
    missedCommitAgeMs: missedCommitAt && context.startedAt - missedCommitAt,
    awaitsCatalog: source !== undefined && metadataFile !== undefined && (head?.isBehind(metadataFile) ?? true),
  };
}
