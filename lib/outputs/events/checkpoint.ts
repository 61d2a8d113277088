import type { OutputContext } from '../../reconcile/output.js';
import type { TableStatus } from '../../snapshot-index/columns.js';
import type { OutgoingEvent } from '../../table/table-event.js';

/** A stored format: the events output's entry in the table's state. */
export interface EventsCheckpoint {
  /** Events that are recorded, and not yet accepted by the bus. It has at most one of each type. */
  readonly outbox?: readonly OutgoingEvent[];
  /** The version that the last `Table Updated` announced, or that readers had when events were enabled. */
  readonly announced?: { readonly snapshotId: string | null };
  /** The last status other than `building`. */
  readonly status?: Exclude<TableStatus, 'building'>;
  /** Until the first `Table Updated`: commits up to this time predate the tracking of the table. */
  readonly backfillUntil?: number;
}

export function appendToOutbox(checkpoint: EventsCheckpoint, event: OutgoingEvent | undefined): EventsCheckpoint {
  return event ? { ...checkpoint, outbox: [...(checkpoint.outbox ?? []), event] } : checkpoint;
}

/**
 * Stores the outbox, in the write that also records what the other outputs published, and then sends it. So an event
 * that is sent again after a crash is identical. The next state write acknowledges it.
 */
export async function flushOutbox(context: OutputContext<EventsCheckpoint>): Promise<void> {
  const { outbox, ...acknowledged } = context.checkpoint ?? {};
  if (!outbox) return;
  await context.saveCheckpoint(context.checkpoint);
  await context.ports.events?.publish(outbox);
  context.setCheckpoint(acknowledged);
}
