import type { TableStatus } from '../snapshot-index/columns.js';
import type { TableFormat } from '../table/snapshot.js';
import { listQueryableOutputs, type Reason, type TableState, type VersionStamp } from './table-state.js';

const INDEX_ONLY: Reason = { code: 'index-only', message: 'Its source has manifests: false.' };

/** What `status`, the index, the alarms and the test kit report of a table. Times are epoch milliseconds. */
export interface TableSummary {
  readonly location: string;
  readonly name: string;
  readonly catalogName?: string;
  readonly format?: TableFormat;
  readonly tableId?: string;
  readonly status: TableStatus;
  readonly statusSince: number;
  readonly reason?: Reason;
  readonly head?: VersionStamp;
  /** The oldest version that a queryable output holds. Absent until each of them has published one. */
  readonly published?: { readonly snapshotId: string | null; readonly at: number };
  readonly behindSince?: number;
  readonly manifestReaders?: readonly string[];
}

export function summarizeState(state: TableState): TableSummary {
  const { location, name, statusSince, behindSince, source } = state;
  const versions = listQueryableOutputs(state).map(({ published }) => published);
  const [oldest] = versions.toSorted((a, b) => (a?.generation ?? 0) - (b?.generation ?? 0));
  const published = oldest && !versions.includes(undefined) ? oldest : undefined;
  return {
    location,
    name,
    ...source.table,
    ...deriveStatus(state),
    statusSince,
    published: published && { snapshotId: published.snapshotId, at: published.at },
    behindSince,
    manifestReaders: state.manifestReaders,
  };
}

/** The status describes what queries get, so an output that is not queryable does not affect it. */
export function deriveStatus(state: TableState): { status: TableStatus; reason?: Reason } {
  const { source, leftovers, suspension } = state;
  const queryable = listQueryableOutputs(state);
  const findCondition = (kind: string): Reason | undefined => {
    const outputs = Object.values(state.outputs).filter(({ isQueryable }) => isQueryable);
    const condition = outputs.find((output) => output.condition?.kind === kind)?.condition;
    return condition && { code: condition.code, message: condition.message };
  };

  const failure = state.failure ?? queryable.find((output) => output.failure)?.failure;
  if (failure) return { status: 'failing', reason: failure.reason };
  if (suspension?.error) return { status: 'failing', reason: suspension.error };
  if (suspension) {
    const isAtVersion = queryable.every(
      ({ published, pending }) =>
        published && published.generation === suspension.version?.generation && !pending?.isRebuilding,
    );
    const message = `Readers are kept at snapshot ${suspension.snapshotId} until \`tidemark resume\`.`;
    const reason = findCondition('blocked') ?? { code: 'suspended', message };
    return isAtVersion ? { status: 'suspended', reason } : { status: 'building' };
  }
  if (source.kind === 'unsupported') return { status: 'blocked', reason: source.reason };
  if (source.kind === 'deleted' && queryable.length === 0)
    return { status: 'gone', reason: leftovers ?? source.reason };
  const isBuilding = queryable.some(
    ({ published, pending }) => !published || pending?.isRebuilding || pending?.resumeVersion,
  );
  if (source.kind !== 'tracked' || isBuilding) return { status: 'building' };
  if (queryable.length === 0) {
    return { status: 'index-only', reason: leftovers ?? findCondition('inactive') ?? INDEX_ONLY };
  }
  if (queryable.some(({ pending }) => pending?.isDeferred))
    return { status: 'building', reason: findCondition('notice') };
  const blocked = findCondition('blocked');
  return blocked ? { status: 'blocked', reason: blocked } : { status: 'current', reason: findCondition('notice') };
}
