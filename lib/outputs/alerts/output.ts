import { FileIndex } from '../../file-index/file-index.js';
import { FileIndexCorruptError } from '../../file-index/storage.js';
import { getRecordedHistory } from '../../reconcile/history-recorder.js';
import type { Output, OutputContext } from '../../reconcile/output.js';
import type { Ports, RequestQueue } from '../../reconcile/ports.js';
import type { ReconcileRequest } from '../../reconcile/request.js';
import type { Source } from '../../reconcile/settings.js';
import { findSource } from '../../reconcile/sources.js';
import type { TableIdentity, TableState } from '../../reconcile/table-state.js';
import { type Alert, type AlertState, evaluateAlerts } from '../../snapshot-index/alerts/evaluate.js';
import type { AlertEventRow } from '../../snapshot-index/columns.js';
import { ALERT_EVENTS } from '../../snapshot-index/index-tables.js';
import { computeDigest } from '../../table/digest.js';
import type { OutgoingEvent } from '../../table/table-event.js';
import { historyOutput } from '../history/output.js';
import { findFreshness } from './freshness.js';

/** A stored format: the alerts output's entry in the table's state. */
export interface AlertsCheckpoint extends AlertState {
  /** Starts and ends that are decided, and not yet known to be in the index and on the bus. */
  readonly outbox?: readonly PendingAlert[];
}

/** It has the table's identity, which may change before the alert is sent again. */
type PendingAlert = Alert & { readonly name: string; readonly table?: Pick<TableIdentity, 'tableId' | 'format'> };

type Context = OutputContext<AlertsCheckpoint>;

/** Raises and ends a table's alerts. It reads the file index only after a commit, and when `dueAt` has come. */
export const alertsOutput: Output<AlertsCheckpoint> = {
  name: 'alerts',
  isQueryable: false,
  isEnabled: () => true,
  getSettings: (source) => source.freshness,
  isDue: ({ checkpoint }, now) => isDue(checkpoint, now),

  sweepOutput: async () => 'run',

  async reconcileOutput(context) {
    // While the bus fails, this throws before the outbox can grow.
    await flushOutbox(context);
    if (isAwaitingHistory(context, context.source)) return { checkpoint: undefined };
    return { checkpoint: evaluate(context, context.source, context.fileIndex) };
  },

  async observeStatus(context) {
    await flushOutbox(context);
    const { state, ports, checkpoint, fileIndexStorage } = context;
    const source = findSource(state.location, ports.settings.sources);
    // While the table cannot be read, it may have loads that the file index lacks.
    if (!source || state.source.kind !== 'tracked' || state.failure) return;
    if (!isDue(checkpoint, ports.now()) || isAwaitingHistory(context, source)) return;
    try {
      context.setCheckpoint(
        evaluate(context, source, await FileIndex.open(fileIndexStorage, state.source.fileIndex.root, 0)),
      );
    } catch (error) {
      // The next sweep calls `reconcileOutput`, which rebuilds the file index.
      if (!(error instanceof FileIndexCorruptError)) throw error;
    }
    await flushOutbox(context);
  },

  async deleteOutput(context, cause) {
    const { open = [], outbox = [] } = context.checkpoint ?? {};
    const ends = open.map((alert) => addIdentity({ ...alert, endedAt: context.ports.now() }, context.state));
    if (ends.length > 0) context.setCheckpoint({ outbox: [...outbox, ...ends] });
    // The role of whoever runs `purge` may not send events.
    await flushOutbox(context, cause !== 'purged');
    return undefined;
  },
};

/** Requests a reconciliation of each table with an alert due. That first looks for commits whose event was lost. */
export async function enqueueDueAlerts(ports: Ports, queue: RequestQueue): Promise<void> {
  const requests: ReconcileRequest[] = [];
  // The hourly sweep reports the states that cannot be read, and retries the tables that fail.
  for await (const { location, source, failure, outputs } of ports.states.list(() => {}, { mayBeStale: true })) {
    const checkpoint = outputs[alertsOutput.name]?.checkpoint as AlertsCheckpoint | undefined;
    if (source.kind === 'tracked' && !failure && checkpoint && isDue(checkpoint, ports.now()))
      requests.push({ location });
  }
  await queue.send(requests);
}

/** A table without a checkpoint has not been evaluated yet. */
function isDue(checkpoint: AlertsCheckpoint | undefined, now: number): boolean {
  return !checkpoint || checkpoint.outbox !== undefined || (checkpoint.dueAt ?? Infinity) <= now;
}

/** The few commits that a first build replays would suggest a wrong schedule, as one without weekends. */
function isAwaitingHistory({ state, checkpoint }: Context, source: Source): boolean {
  const backfill = state.outputs[historyOutput.name];
  return (
    !checkpoint && backfill?.checkpoint !== undefined && !backfill.failure && findFreshness(source, state).length === 0
  );
}

function evaluate({ state, checkpoint, ports }: Context, source: Source, fileIndex: FileIndex): AlertsCheckpoint {
  const backfilled = state.source.kind === 'tracked' ? state.source.activity : undefined;
  // A file index from 0.1.0 has no activity until the next commit.
  const since = state.source.table?.head?.currentAt ?? state.statusSince;
  const activity = backfilled ?? getRecordedHistory(fileIndex).activity ?? { since, incidents: {} };
  const { state: next, transitions } = evaluateAlerts(checkpoint, activity, findFreshness(source, state), ports.now());
  return transitions.length > 0 ? { ...next, outbox: transitions.map((alert) => addIdentity(alert, state)) } : next;
}

/** The outbox is stored before it is sent, so what a crash causes to be sent again is identical. */
async function flushOutbox(context: Context, sendsEvents = true): Promise<void> {
  const { outbox, ...acknowledged } = context.checkpoint ?? {};
  if (!outbox) return;
  await context.saveCheckpoint(context.checkpoint);
  const { ports, location } = context;
  const rows = outbox.map((alert) => buildRow(location, alert, ports.now()));
  await ports.index.addRows(ALERT_EVENTS, rows);
  const events = outbox.flatMap(({ table }, index) => (table ? [buildEvent(table, rows[index] as AlertEventRow)] : []));
  if (sendsEvents) await ports.events?.publish(events);
  context.setCheckpoint(acknowledged);
}

function addIdentity(alert: Alert, { name, source: { table } }: TableState): PendingAlert {
  return { ...alert, name, table: table && { tableId: table.tableId, format: table.format } };
}

function buildRow(location: string, alert: PendingAlert, now: number): AlertEventRow {
  return {
    table_name: alert.name,
    table_location: location,
    alert_type: alert.type,
    started_at: new Date(alert.startedAt),
    ended_at: alert.endedAt === undefined ? null : new Date(alert.endedAt),
    snapshot_id: alert.snapshotId === null ? null : BigInt(alert.snapshotId),
    message: alert.message,
    observed_at: new Date(now),
  };
}

function buildEvent({ tableId, format }: NonNullable<PendingAlert['table']>, row: AlertEventRow): OutgoingEvent {
  const { table_name, table_location, alert_type, message } = row;
  const started_at = row.started_at.toISOString();
  const alert_id = computeDigest(JSON.stringify([table_location, alert_type, started_at, `${row.snapshot_id}`]));
  const state = row.ended_at ? 'ended' : 'started';
  return {
    type: 'Table Alert',
    detail: {
      id: computeDigest(`${alert_id} ${state}`),
      table_name,
      table_location,
      table_id: tableId,
      format,
      alert_id,
      alert_type,
      state,
      started_at,
      ended_at: row.ended_at?.toISOString() ?? null,
      snapshot_id: row.snapshot_id?.toString() ?? null,
      message,
    },
  };
}
