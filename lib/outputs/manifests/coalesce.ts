import type { TableChanges } from '../../file-index/file-index.js';
import { DEFAULT_COPY_BUDGET_BYTES } from '../../reconcile/copy-options.js';
import type { OutputResult, PublishContext } from '../../reconcile/output.js';
import type { ManifestsCheckpoint } from './checkpoint.js';
import { deleteSupersededCopies } from './maintenance.js';
import type { PartitionStatusMap } from './partition-status.js';

/** SQS delays a message for at most 15 minutes. */
const MAX_DELAY_MS = 900_000;

/**
 * Defers a version that would supersede more copies while the stored ones, current and superseded, exceed the budget.
 * Readers keep the published version, and one run publishes all later commits once a superseded copy has expired.
 */
export async function deferIfOverBudget(
  context: PublishContext<ManifestsCheckpoint>,
  changes: TableChanges,
  partitionStatus: PartitionStatusMap,
): Promise<OutputResult<ManifestsCheckpoint> | undefined> {
  const { source, ports, location } = context;
  const budgetBytes = source.copyBudgetBytes ?? DEFAULT_COPY_BUDGET_BYTES;
  const isOverBudget = ({ supersededBytes = 0 }: ManifestsCheckpoint = {}) =>
    supersededBytes > 0 && partitionStatus.copyBytes + supersededBytes > budgetBytes;
  // An interrupted run may have left manifests of two versions, and a suspect partition may return wrong values.
  const mustPublish = context.wasInterrupted || context.isResumed || context.checkpoint?.mismatchedIds;
  if (mustPublish || !isOverBudget(context.checkpoint)) return undefined;
  const supersedesCopies = changes.partitions.some(
    ({ record, removesRows }) => removesRows && partitionStatus.byPartition.get(record.header.id)?.copyBytes,
  );
  if (!supersedesCopies) return undefined;
  await deleteSupersededCopies(context);
  if (!isOverBudget(context.checkpoint)) return undefined;

  const now = ports.now();
  let { retryAt = 0, collectAt = now, supersededBytes = 0 } = context.checkpoint ?? {};
  // One delayed request serves all the commits that arrive before it.
  if (retryAt <= now) {
    retryAt = Math.min(collectAt, now + MAX_DELAY_MS);
    await ports.queue?.sendDelayed({ location, background: true }, (retryAt - now) / 1000);
  }
  const message =
    `Current and superseded copies take ${partitionStatus.copyBytes + supersededBytes} bytes of a budget of ` +
    `${budgetBytes}, so new commits wait until ${new Date(collectAt).toISOString()}. ` +
    'Compact the table or raise copyBudgetBytes.';
  return {
    checkpoint: { ...context.checkpoint, retryAt },
    isDeferred: true,
    condition: { kind: 'notice', code: 'coalescing', message },
    gauges: partitionStatus.getGauges(supersededBytes),
  };
}
