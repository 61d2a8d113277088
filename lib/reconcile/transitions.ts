import type { TableActivity } from '../snapshot-index/alerts/activity.js';
import type { Head } from '../table/head.js';
import { deriveStatus } from './summary.js';
import {
  type DeletionCause,
  type Failure,
  type FileIndexRef,
  getDesiredVersion,
  getHeadVersion,
  type Lease,
  listQueryableOutputs,
  type OutputState,
  type Reason,
  STATE_VERSION,
  type TableIdentity,
  type TableState,
  type VersionRef,
} from './table-state.js';

// Every change of a TableState is one of these pure functions. docs/architecture.md draws them.

/** A reason may quote a table's metadata, and the state has to fit in a DynamoDB item. */
const MAX_REASON_LENGTH = 1000;
/** After this many consecutive failures, the cause may be the resumed version or an object that was deleted. */
const FAILURES_BEFORE_REPAIR = 3;

type HeadIdentity = Pick<Head, 'versionToken' | 'catalogName' | 'pollHint'>;

export type OutputReport = Pick<OutputState, 'checkpoint' | 'condition' | 'gauges'>;

export function createState(location: string, name: string, now: number): TableState {
  const source = { kind: 'new' } as const;
  return {
    version: STATE_VERSION,
    location,
    revision: '0',
    name,
    generation: 0,
    source,
    outputs: {},
    statusSince: now,
  };
}

/** The form in which `state` is stored after `stored`: it gets the lease, the revision and the derived times. */
export function prepareWrite(
  state: TableState,
  stored: TableState | undefined,
  { revision, lease, now }: { revision: string; lease: Lease | undefined; now: number },
): TableState {
  const hasSameStatus = stored && deriveStatus(stored).status === deriveStatus(state).status;
  const { source, failure, behindSince } = state;
  const generation = getDesiredVersion(state)?.generation;
  const isBehind =
    (source.kind === 'indexing' && !state.suspension) ||
    (source.kind === 'tracked' &&
      listQueryableOutputs(state).some(({ published, pending }) => pending || published?.generation !== generation));
  return {
    ...state,
    revision,
    lease,
    statusSince: hasSameStatus ? stored.statusSince : now,
    behindSince: isBehind ? (behindSince ?? now) : failure && behindSince,
  };
}

/** Outputs that exist under the old name are repaired, which publishes them under the new one. */
export function renameTable(state: TableState, name: string): TableState {
  if (name === state.name) return state;
  const formerNames = [...(state.formerNames ?? []), state.name].filter((former) => former !== name);
  return mapOutputs({ ...state, name, formerNames }, requestRepair);
}

export function clearFormerNames(state: TableState): TableState {
  return { ...state, formerNames: undefined };
}

export function setManifestReaders(state: TableState, names: readonly string[]): TableState {
  return { ...state, manifestReaders: names.length > 0 ? names : undefined };
}

export function setOwnership(state: TableState, isOwner: boolean): TableState {
  return { ...state, isOwner: isOwner || undefined };
}

export function recordCollection(state: TableState): TableState {
  return { ...state, collectedGeneration: state.generation };
}

/** `head` is undefined if the file index did not reach it. */
export function advanceSource(
  state: TableState,
  { table, fileIndex, head }: { table: TableIdentity; fileIndex: FileIndexRef; head?: HeadIdentity },
): TableState {
  return {
    ...state,
    generation: fileIndex.generation,
    source: head
      ? { kind: 'tracked', table, fileIndex, versionToken: head.versionToken, pollHint: head.pollHint }
      : { kind: 'indexing', table, fileIndex },
    needsIndexCheck: undefined,
    failure: undefined,
  };
}

/** The table was read, and its head has not moved. A rename in the catalog does not move it. */
export function confirmSource(state: TableState, { catalogName, pollHint }: HeadIdentity): TableState {
  const { source } = state;
  if (source.kind !== 'tracked') return state;
  const table = { ...source.table, catalogName };
  return { ...state, source: { ...source, table, pollHint }, needsIndexCheck: undefined, failure: undefined };
}

/** `hasNewCommit`: the table is known to have a commit that is not in the file index. */
export function failSource(state: TableState, reason: Reason, hasNewCommit: boolean, now: number): TableState {
  const behindSince = state.behindSince ?? (hasNewCommit ? now : undefined);
  // A table in the place of a completely deleted one gets outputs again, which announce its status.
  const remaining = hasNewCommit ? listQueryableOutputs(state) : Object.values(state.outputs);
  const isReplacement = state.source.kind === 'deleted' && remaining.length === 0;
  const source = isReplacement ? ({ kind: 'new', table: state.source.table } as const) : state.source;
  return { ...state, source, failure: countFailure(state.failure, reason, now), behindSince };
}

/** What was published would become stale unnoticed, so each queryable output is blocked next. */
export function markUnsupported(state: TableState, reason: Reason): TableState {
  const { table, fileIndex } = state.source;
  const source = { kind: 'unsupported', reason: truncateReason(reason), table, fileIndex } as const;
  return mapOutputs({ ...state, source, failure: undefined }, (output) =>
    output.isQueryable ? requestRepair(output) : output,
  );
}

export function markDeleted(state: TableState, cause: DeletionCause, message: string): TableState {
  const reason = { code: 'TABLE_NOT_FOUND', message };
  const source = { kind: 'deleted', reason, cause, table: state.source.table } as const;
  return mapOutputs({ ...state, source, failure: undefined, suspension: undefined }, clearVersions);
}

/** If every queryable output is exactly at that snapshot, nothing has to be written. */
export function suspendTable(state: TableState, snapshotId: string | null): TableState {
  if (state.suspension?.snapshotId === snapshotId) return state;
  const queryable = listQueryableOutputs(state);
  const candidate = queryable.length > 0 ? queryable[0]?.published : getHeadVersion(state);
  // After a crash or a failure, an output may hold parts of a newer version.
  const isPublished =
    candidate?.snapshotId === snapshotId &&
    !state.lease &&
    queryable.every(({ published, pending }) => published?.generation === candidate.generation && !pending);
  const version = isPublished ? { root: candidate.root, generation: candidate.generation, snapshotId } : undefined;
  return discardResumeVersions({ ...state, suspension: { snapshotId, version } });
}

export function setSuspendedVersion(state: TableState, version: VersionRef): TableState {
  return { ...state, suspension: { snapshotId: version.snapshotId, version } };
}

export function setSuspensionError(state: TableState, error: Reason | undefined): TableState {
  return state.suspension
    ? { ...state, suspension: { ...state.suspension, error: error && truncateReason(error) } }
    : state;
}

export function resumeTable(state: TableState): TableState {
  const { suspension, source } = state;
  if (!suspension) return state;
  const resumed = discardResumeVersions({ ...state, suspension: undefined });
  return source.kind === 'unsupported' ? markUnsupported(resumed, source.reason) : resumed;
}

/** For a file index that is corrupt. A suspended table's version is indexed again too. */
export function discardFileIndex(state: TableState): TableState {
  const { suspension } = state;
  return discardResumeVersions({ ...state, suspension: suspension && { snapshotId: suspension.snapshotId } });
}

export function clearFailure(state: TableState): TableState {
  return { ...state, failure: undefined };
}

function discardResumeVersions(state: TableState): TableState {
  return mapOutputs(state, (output) => (output.pending ? requestRepair(output) : output));
}

/** Adds the output's entry, with `initial`, if it has none. Changed settings restart a run, as a repair. */
export function configureOutput(
  state: TableState,
  name: string,
  { settingsHash, isQueryable }: { settingsHash: string; isQueryable: boolean },
  initial?: Pick<OutputState, 'published' | 'checkpoint'>,
): TableState {
  const output = state.outputs[name];
  if (output?.settingsHash === settingsHash) return state;
  const configured = {
    ...(output ? requestRepair(output) : initial),
    settingsHash,
    isQueryable: isQueryable || undefined,
  };
  const leftovers = isQueryable ? undefined : state.leftovers;
  return { ...state, leftovers, outputs: { ...state.outputs, [name]: configured } };
}

/** Gives the output that backfills history its first checkpoint, which enables it. */
export function startBackfill(state: TableState, name: string): TableState {
  return { ...state, outputs: { ...state.outputs, [name]: { settingsHash: '', checkpoint: {} } } };
}

export function recordActivity(state: TableState, activity: TableActivity): TableState {
  return state.source.kind === 'tracked' ? { ...state, source: { ...state.source, activity } } : state;
}

export function startOutput(state: TableState, name: string, repair: boolean): TableState {
  return updateOutput(state, name, ({ pending }) => ({ pending: { ...pending, ...(repair && { repair }) } }));
}

export function checkpointOutput(
  state: TableState,
  name: string,
  checkpoint: unknown,
  isRebuilding: boolean,
): TableState {
  return updateOutput(state, name, ({ pending }) => ({
    checkpoint,
    pending: isRebuilding ? { ...pending, isRebuilding } : pending,
  }));
}

/** The output reached its deadline. `version` is undefined while it blocks an unsupported table. */
export function pauseOutput(
  state: TableState,
  name: string,
  version: VersionRef | undefined,
  { checkpoint, gauges }: OutputReport,
): TableState {
  return updateOutput(state, name, ({ pending }) => ({
    checkpoint,
    gauges,
    pending: { ...pending, resumeVersion: version },
    failure: undefined,
  }));
}

/** The output chose to stay at its published version for now. `condition` says why. */
export function deferOutput(
  state: TableState,
  name: string,
  { checkpoint, condition, gauges }: OutputReport,
): TableState {
  return updateOutput(state, name, () => ({ checkpoint, condition, gauges, pending: { isDeferred: true } }));
}

/** `version` is undefined when the output has blocked an unsupported table. It then has to publish from scratch. */
export function completeOutput(
  state: TableState,
  name: string,
  version: VersionRef | undefined,
  { checkpoint, condition, gauges }: OutputReport,
  now: number,
): TableState {
  return updateOutput(state, name, ({ published, pending }) => {
    const isSameSnapshot = published && published.snapshotId === version?.snapshotId && !pending?.isRebuilding;
    return {
      checkpoint,
      condition: condition && { ...condition, ...truncateReason(condition) },
      gauges,
      published: version && { ...version, at: isSameSnapshot ? published.at : now },
      pending: undefined,
      failure: undefined,
    };
  });
}

export function failOutput(state: TableState, name: string, reason: Reason, now: number): TableState {
  return updateOutput(state, name, (output) => {
    const failure = countFailure(output.failure, reason, now);
    const isPersistent = output.isQueryable && failure.count >= FAILURES_BEFORE_REPAIR;
    // A failing output counts toward the status, even if it did not apply to the table before.
    const condition = output.condition?.kind === 'inactive' ? undefined : output.condition;
    return { failure, condition, pending: (isPersistent ? requestRepair(output) : output).pending };
  });
}

export function clearOutputFailure(state: TableState, name: string): TableState {
  return updateOutput(state, name, () => ({ failure: undefined }));
}

/** If the output is enabled again before its deletion completes, it publishes from scratch. */
export function startOutputDeletion(state: TableState, name: string): TableState {
  return updateOutput(state, name, clearVersions);
}

export function removeOutput(state: TableState, name: string, leftovers: Reason | undefined): TableState {
  const { [name]: _removed, ...outputs } = state.outputs;
  return { ...state, outputs, leftovers: leftovers ? truncateReason(leftovers) : state.leftovers };
}

/** The repair starts from the newest version, not from one that was to be resumed. */
function requestRepair(output: OutputState): OutputState {
  return { ...output, pending: { repair: true, isRebuilding: output.pending?.isRebuilding } };
}

function clearVersions(output: OutputState): OutputState {
  return { ...output, published: undefined, pending: undefined };
}

function updateOutput(
  state: TableState,
  name: string,
  update: (output: OutputState) => Partial<OutputState>,
): TableState {
  const output = state.outputs[name];
  if (!output) throw new Error(`the state of ${state.location} has no output named ${name}`);
  return { ...state, outputs: { ...state.outputs, [name]: { ...output, ...update(output) } } };
}

function mapOutputs(state: TableState, update: (output: OutputState) => OutputState): TableState {
  const entries = Object.entries(state.outputs).map(([name, output]) => [name, update(output)]);
  return { ...state, outputs: Object.fromEntries(entries) };
}

function countFailure(previous: Failure | undefined, reason: Reason, now: number): Failure {
  return { reason: truncateReason(reason), count: (previous?.count ?? 0) + 1, failedAt: now };
}

function truncateReason({ code, message }: Reason): Reason {
  return { code, message: message.slice(0, MAX_REASON_LENGTH) };
}
