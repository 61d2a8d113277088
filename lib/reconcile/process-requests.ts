import type { ReconcileOptions, ReconcilePorts } from './context.js';
import type { RequestQueue } from './ports.js';
import { type Outcome, reconcileTable } from './reconcile-table.js';
import { mergeRequests, RETRY_DELAYS, type ReconcileRequest } from './request.js';

/**
 * Reconciles one table once for any number of requests, and enqueues the follow-up. Unless it throws, the requests can be
 * acknowledged. A table that has to wait does so in the delay queue, where it does not block its own later commits.
 */
export async function processReconcileRequests(
  requests: readonly ReconcileRequest[],
  ports: ReconcilePorts,
  queue: RequestQueue,
  options: ReconcileOptions,
): Promise<Outcome> {
  const request = mergeRequests(requests);
  const outcome = await reconcileTable(request, ports, options);
  const { kind, awaitsCatalog, failureCount } = outcome;
  const { location, metadataFile, catalogName, background, attempt = 0 } = request;

  if (kind === 'unfinished') {
    // The state records what is left of a repair. Every invocation makes progress, so the chain ends.
    await queue.send([{ location, metadataFile, catalogName, background }]);
  }
  // The next invocation of unfinished work skips an output that has just failed, so that needs a retry too.
  if (kind === 'busy' || kind === 'failed' || outcome.error) {
    // A table that keeps failing is retried less often, however many requests for it are queued.
    const delay =
      kind === 'busy' ? RETRY_DELAYS.busy[attempt] : RETRY_DELAYS.failed[Math.max(attempt, failureCount - 1)];
    // Repeating a rebuild would discard the progress of an unfinished one.
    const retry = kind === 'unfinished' ? { location, catalogName, background } : request;
    if (delay !== undefined)
      await queue.sendDelayed({ ...retry, isRedelivered: undefined, attempt: attempt + 1 }, delay);
  } else if (awaitsCatalog && kind !== 'unfinished') {
    const delay = RETRY_DELAYS.awaitsCatalog[attempt];
    if (delay !== undefined)
      await queue.sendDelayed({ location, metadataFile, catalogName, attempt: attempt + 1 }, delay);
  }
  return outcome;
}
