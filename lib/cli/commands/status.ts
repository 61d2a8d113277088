import { existsSync } from 'node:fs';
import pMap from 'p-map';
import { findMatchingStates } from '../../api/find-states.js';
import { openStateStore } from '../../api/installation.js';
import { findEnclosingLocalDirectory, resolveLocalStateLocation } from '../../api/local-directories.js';
import { detectUnpublishedCommits, findLocalFault } from '../../api/local-status.js';
import { parseLocation } from '../../api/reference.js';
import type { TableSummary } from '../../reconcile/summary.js';
import type { TableStatus } from '../../snapshot-index/columns.js';
import { hasDrift, type ReaderDrift } from '../../symlink/manifest-readers.js';
import { TidemarkError } from '../../table/errors.js';
import { type Action, buildTableOptions } from '../flags.js';
import { formatReaderDrift, SYNC_TABLES_REMEDY } from '../output/notes.js';
import { formatError, type Layout, printNotice, printRows } from '../output/print.js';
import { getExitCode } from '../terminal.js';

const STATUSES_BY_SEVERITY: readonly TableStatus[] = [
  'failing',
  'blocked',
  'building',
  'suspended',
  'current',
  'index-only',
  'gone',
];

const CONCURRENT_TABLES = 8;

type Drifts = ReadonlyMap<string, readonly ReaderDrift[] | null>;
type Row = ReturnType<typeof buildRow>;

const LAYOUT: Layout<Row> = {
  columns: [
    'table_name',
    'table_location',
    'format',
    'status',
    'status_since',
    'head_snapshot_id',
    'published_snapshot_id',
    'published_at',
    'lag_seconds',
    'reason_code',
    'reason',
    'glue_tables',
  ],
  tableColumns: {
    table: (row) => row.table_name,
    status: (row) => row.status,
    head: (row) => row.head_snapshot_id,
    published: (row) => row.published_snapshot_id,
    lag_s: (row) => row.lag_seconds,
    reason: (row) =>
      row.reason &&
      (['index-only', 'suspended', 'gone'].includes(row.status) ? row.reason : `${row.reason_code}: ${row.reason}`),
  },
};

export const runStatus: Action<string | undefined> = async (reference, flags, terminal) => {
  const path = reference === undefined || flags.instance ? undefined : parseLocation(reference);
  const local = flags.local ?? (path && existsSync(path) ? (findEnclosingLocalDirectory(path) ?? path) : undefined);
  const stateErrors: TidemarkError[] = [];
  const states = await openStateStore({ local, instance: flags.instance });
  let tables = await findMatchingStates(states, reference, (error) => stateErrors.push(error));
  for (const error of stateErrors) printNotice(terminal, formatError(error));
  if (reference !== undefined && tables.length === 0) {
    const remedy = '`tidemark status` without a table lists all tables.';
    throw new TidemarkError('TABLE_NOT_FOUND', 'Tidemark has seen no such table', { location: reference, remedy });
  }
  const stateLocation = local === undefined ? undefined : resolveLocalStateLocation(local);
  if (stateLocation !== undefined) {
    tables = await detectUnpublishedCommits(
      stateLocation,
      tables,
      buildTableOptions(flags, terminal).catalogCredentials,
    );
  }
  const now = Date.now();
  const drifts = await readDrifts(tables, flags.instance);
  const rows = tables.map((table) => buildRow(table, drifts, now)).sort(compareBySeverity);
  await printRows(terminal, flags, LAYOUT, [rows]);
  const blocked = rows.find((row) => row.status === 'blocked');
  if (blocked && !flags.json && !flags.csv) {
    printNotice(
      terminal,
      `For the SQL that lifts a block, run \`tidemark check\` on the table's location, such as ${blocked.table_location}.`,
    );
  }
  const hasDriftedReader = rows.some((row) => row.glue_tables?.some(hasDrift));
  if (!flags.json && !flags.csv) {
    for (const line of rows.flatMap(listDriftNotes)) printNotice(terminal, line);
    if (hasDriftedReader) printNotice(terminal, SYNC_TABLES_REMEDY);
  }
  const isStale = rows.some((row) => row.reason_code === 'STALE_MANIFESTS');
  const fault = stateLocation === undefined ? undefined : findLocalFault(stateLocation);
  if (fault) printNotice(terminal, `tidemark: ${fault.code}: ${fault.message}`);
  return getExitCode({
    failed: fault !== undefined || stateErrors.length > 0 || rows.some((row) => row.status === 'failing'),
    blocked: blocked !== undefined || hasDriftedReader || isStale,
  });
};

/** Returns the drift of the users' Glue tables by table location, for the tables that have any such Glue table. */
async function readDrifts(tables: readonly TableSummary[], instance: string | undefined): Promise<Drifts> {
  const readTables = tables.filter(({ manifestReaders, status }) => manifestReaders && status !== 'gone');
  if (readTables.length === 0) return new Map();
  const { readTrackedReaderDrift } = await import('../../api/reader-drift.js');
  const readers = new (await import('../../aws/glue/reader-store.js')).GlueReaderStore();
  const readEntry = async (table: TableSummary) =>
    [table.location, await readTrackedReaderDrift(readers, table, instance)] as const;
  return new Map(await pMap(readTables, readEntry, { concurrency: CONCURRENT_TABLES }));
}

function listDriftNotes({ table_name: name, glue_tables: drifts }: Row): string[] {
  return drifts?.flatMap(formatReaderDrift) ?? [`The Glue tables over the manifests of ${name} could not be checked.`];
}

function buildRow(state: TableSummary, drifts: Drifts, now: number) {
  const { head, published, behindSince, status } = state;
  return {
    table_name: state.name,
    table_location: state.location,
    format: state.format ?? null,
    status,
    status_since: new Date(state.statusSince),
    head_snapshot_id: head?.snapshotId ? BigInt(head.snapshotId) : null,
    published_snapshot_id: published?.snapshotId ? BigInt(published.snapshotId) : null,
    published_at: published ? new Date(published.at) : null,
    // The lag of a table that cannot be read is unknown.
    lag_seconds:
      behindSince !== undefined
        ? Math.max(Math.round((now - behindSince) / 1000), 0)
        : published && status !== 'failing'
          ? 0
          : null,
    reason_code: state.reason?.code ?? null,
    reason: state.reason?.message ?? null,
    glue_tables: drifts.has(state.location) ? (drifts.get(state.location) ?? null) : [],
  };
}

function compareBySeverity(a: Row, b: Row): number {
  return (
    STATUSES_BY_SEVERITY.indexOf(a.status) - STATUSES_BY_SEVERITY.indexOf(b.status) ||
    (b.lag_seconds ?? 0) - (a.lag_seconds ?? 0) ||
    (a.table_name < b.table_name ? -1 : 1)
  );
}
