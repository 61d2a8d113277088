import { randomUUID } from 'node:crypto';
import type { TableSummary } from '../../reconcile/summary.js';
import type { TableStatus } from '../../snapshot-index/columns.js';
import { appendToOutbox, type EventsCheckpoint } from './checkpoint.js';

const ANNOUNCED_STATUSES: readonly (TableStatus | undefined)[] = ['failing', 'blocked', 'gone'];

/** Records the table's status, with a `Table Status Changed` event if it entered or left an announced status. */
export function recordStatus(checkpoint: EventsCheckpoint, summary: TableSummary, now: number): EventsCheckpoint {
  const { status, reason } = summary;
  // `building` lies between two other statuses, and does not show yet whether a problem is over.
  if (status === 'building' || status === checkpoint.status) return checkpoint;
  const next = { ...checkpoint, status };
  if (!ANNOUNCED_STATUSES.includes(status) && !ANNOUNCED_STATUSES.includes(checkpoint.status)) return next;
  return appendToOutbox(next, {
    type: 'Table Status Changed',
    detail: {
      id: randomUUID(),
      table_name: summary.name,
      table_location: summary.location,
      status,
      previous_status: checkpoint.status ?? null,
      reason_code: reason?.code ?? null,
      reason: reason?.message ?? null,
      snapshot_id: summary.published?.snapshotId ?? null,
      changed_at: new Date(now).toISOString(),
    },
  });
}
