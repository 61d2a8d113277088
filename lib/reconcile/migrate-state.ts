import type { TableStatus } from '../snapshot-index/columns.js';
import type { TableFormat } from '../table/snapshot.js';
import { requireVersion } from '../table/stored-format.js';
import {
  type FileIndexRef,
  type OutputState,
  type Reason,
  type SourceState,
  STATE_VERSION,
  type TableState,
  type VersionStamp,
} from './table-state.js';

/** Version 1 of the state, in which manifests were the only output. The member names are the stored ones. */
interface StateV1 {
  readonly version: 1;
  readonly location: string;
  readonly revision: string;
  readonly name: string;
  readonly catalogName?: string;
  readonly format?: TableFormat;
  readonly tableId?: string;
  readonly status: TableStatus;
  readonly statusSince: number;
  readonly reason?: Reason;
  readonly failures?: number;
  readonly head?: VersionStamp;
  readonly mark?: string;
  readonly published?: { readonly snapshotId: string | null; readonly at: number };
  readonly behindSince?: number;
  readonly lease?: { readonly owner: string; readonly until: number };
  readonly ledger?: FileIndexRef;
  readonly pending?: {
    readonly scope: 'changes' | 'audit' | 'gated';
    readonly doneThrough?: string;
    readonly pinned?: true;
  };
  readonly publishedGeneration: number;
  readonly settings?: string;
  readonly serving?: true;
  readonly shut?: true;
  readonly timesAsText?: true;
  readonly exceptions?: string;
  readonly collectAt?: number;
}

const SCOPES = { changes: 'changes', audit: 'repair', gated: 'rebuild' } as const;

/** Returns stored JSON of any released version in the current version. `source` names it in the error for a later one. */
export function migrateState(stored: { readonly version?: unknown }, source: string): TableState {
  if (stored.version === 1) return migrateFromV1(stored as StateV1);
  requireVersion(source, stored.version, STATE_VERSION);
  return stored as TableState;
}

function migrateFromV1(old: StateV1): TableState {
  const { location, revision, name, status, statusSince, reason, lease } = old;
  const manifests = migrateManifests(old);
  // A table whose deletion was interrupted gets an expired lease, so that the next reconciliation completes it.
  const expiresAt = lease?.until ?? (status === 'gone' && old.pending ? 0 : undefined);
  return {
    version: STATE_VERSION,
    location,
    revision,
    name,
    lease: expiresAt === undefined ? undefined : { owner: lease?.owner ?? '', expiresAt },
    generation: Math.max(old.ledger?.generation ?? 0, old.publishedGeneration),
    needsIndexCheck: old.ledger && true,
    source: migrateSource(old),
    failure: status === 'failing' && reason ? { reason, count: old.failures ?? 1, failedAt: statusSince } : undefined,
    outputs: manifests ? { manifests } : {},
    isOwner: old.serving,
    leftovers: status !== 'failing' && reason?.code === 'ACCESS_DENIED' ? reason : undefined,
    statusSince,
    behindSince: old.behindSince,
  };
}

function migrateSource({ status, reason, format, tableId, catalogName, head, mark, ledger }: StateV1): SourceState {
  const table = format && { format, tableId: tableId ?? '', catalogName, head };
  if (status === 'gone') {
    return { kind: 'deleted', cause: 'dropped', reason: reason ?? { code: 'TABLE_NOT_FOUND', message: '' }, table };
  }
  if (status === 'blocked' && reason?.code === 'UNSUPPORTED_TABLE') {
    return { kind: 'unsupported', reason, table, fileIndex: ledger };
  }
  if (!table || !ledger) return { kind: 'new' };
  return mark === undefined
    ? { kind: 'indexing', table, fileIndex: ledger }
    : { kind: 'tracked', table, fileIndex: ledger, versionToken: mark };
}

function migrateManifests(old: StateV1): OutputState | undefined {
  const { status, reason, ledger, pending, published, head, collectAt } = old;
  if (status === 'gone' || (!old.serving && collectAt === undefined)) return undefined;
  const common = { settingsHash: old.settings ?? '', isQueryable: true } as const;
  if (!old.serving) {
    // The table's writers maintain its manifests, which may still list copies.
    const condition = { kind: 'inactive', code: 'index-only', message: reason?.message ?? '' } as const;
    return { ...common, condition, checkpoint: { collectAt } };
  }
  const resumeVersion = pending?.pinned && ledger && { ...ledger, snapshotId: head?.snapshotId ?? null };
  const isUnsupported = reason?.code === 'UNSUPPORTED_TABLE';
  return {
    ...common,
    // Version 1 kept only the newest root. It records which partitions changed after the published generation.
    published: published && ledger && { ...published, root: ledger.root, generation: old.publishedGeneration },
    pending: pending && { resumeVersion, isRebuilding: pending.scope === 'gated' || undefined },
    condition: status === 'blocked' && reason && !isUnsupported ? { kind: 'blocked', ...reason } : undefined,
    checkpoint: {
      isPublishing: true,
      isTableBlocked: old.shut,
      hasTextTimestampKeys: old.timesAsText,
      partitionStatus: old.exceptions,
      collectAt,
      pending: pending && { scope: SCOPES[pending.scope], doneThrough: pending.doneThrough },
    },
  };
}
