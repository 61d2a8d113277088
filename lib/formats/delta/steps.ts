import type { RemovedFile } from '../../table/data-file.js';
import { computeDigest } from '../../table/digest.js';
import type { HistoryLimit, Step, StepFiles } from '../../table/head.js';
import type { Snapshot } from '../../table/snapshot.js';
import type { Actions } from './actions.js';
import { fetchCommits, readActions } from './commits.js';
import { type Cursor, decodeCursor, encodeCursor } from './cursor.js';
import { Layout } from './layout.js';
import { buildVersionToken, ignoreLogError, isLogError, type Log, type LogVersion, parseVersionToken } from './log.js';
import { type Replay, replayLog } from './replay.js';
import { buildSnapshot, changesSchema } from './snapshot.js';

/** A version with unknown files is buffered until the next readable version, whose definition it is reported with. */
const MAX_PENDING_VERSIONS = 500;

/** About 10 million files, which take a large part of an invocation to decode. */
const MAX_VALIDATED_CHECKPOINT_BYTES = 2 ** 30;

const NO_ACTIONS: Actions = { adds: [], removes: [], sidecars: [] };

export async function* readSteps(
  log: Log,
  cursorJson: unknown,
  resumeId?: string,
  historyLimit?: HistoryLimit,
): AsyncGenerator<Step> {
  const cursor = decodeCursor(log.table, cursorJson);
  const [first, ...laterVersions] = cursor ? await log.listVersionsFrom(cursor.version) : [];
  const reader = new StepReader(log, resumeId);
  if (cursor && first && buildVersionToken(first) === cursor.versionToken) {
    yield* reader.resume(first, cursor);
    yield* reader.readVersions(laterVersions);
  } else if (cursorJson === undefined && historyLimit && log.head.version > historyLimit.maxLength) {
    let isFirst = true;
    for await (const step of reader.readRecentVersions(await listRecentHistory(log, historyLimit, resumeId))) {
      yield isFirst ? { ...step, skipsHistory: true } : step;
      isFirst = false;
    }
  } else {
    yield* reader.readVersions(await log.listVersionsFrom(0), cursor);
  }
}

/** Starts at a later checkpoint if the first recent version would take a long replay. */
async function listRecentHistory(log: Log, { maxLength, recentCount }: HistoryLimit, resumeId: string | undefined) {
  const recentVersion = log.head.version - recentCount;
  // An interrupted full snapshot is continued, although the head may have moved.
  const resumedVersion = parseVersionToken(resumeId);
  if (resumedVersion !== undefined) return log.listVersionsFrom(resumedVersion);
  const versions = await log.listVersionsFrom(Math.max(recentVersion - maxLength, 0));
  // The head's row needs the version before it.
  const checkpointVersion = versions.slice(0, -1).find(({ checkpoints }) => checkpoints.length > 0)?.version ?? 0;
  return versions.filter(({ version }) => version >= Math.max(recentVersion, checkpointVersion));
}

/** Converts commits to steps. After an unreadable commit it restarts at the next version that can be replayed. */
class StepReader {
  /** The version whose files the consumer has. Undefined if the next step must carry a full snapshot. */
  #current: { version: number; layout: Layout } | undefined;
  #head: Promise<Replay> | undefined;
  /** Versions before this one are not replayed, because their checkpoints are too large to validate. */
  #firstReplayableVersion = 0;

  constructor(
    private readonly log: Log,
    private readonly resumeId: string | undefined,
  ) {}

  async *resume(logVersion: LogVersion, { state }: Pick<Cursor, 'state'>): AsyncGenerator<Step> {
    const layout = state && (await ignoreLogError(() => new Layout(state.protocol, state.metadata)));
    this.#current = layout && { version: logVersion.version, layout };
    if (layout && !this.#isHead(logVersion)) return;

    const { commit } = logVersion;
    const actions = commit && (await ignoreLogError(() => readActions(this.log, commit)));
    const snapshot = buildSnapshot(logVersion, actions, changesSchema(logVersion, actions));
    if (layout) yield this.#createStep(logVersion, snapshot, false, layout, buildChanges(NO_ACTIONS, layout, true));
    else {
      const replay = await this.#tryReplay(logVersion, actions);
      if (replay) yield this.#createFullSnapshotStep(replay, snapshot, false);
    }
  }

  /** Starts with a full snapshot of the first of `versions`, which is not reported as new unless it is the head. */
  async *readRecentVersions(versions: readonly LogVersion[]): AsyncGenerator<Step> {
    const [first, ...laterVersions] = versions;
    if (first && laterVersions.length > 0) yield* this.resume(first, {});
    yield* this.readVersions(laterVersions.length > 0 ? laterVersions : versions);
  }

  /**
   * `staleCursor` is a cursor whose version is no longer in the log. Snapshots up to it are not reported as new again.
   */
  async *readVersions(versions: readonly LogVersion[], staleCursor?: Cursor): AsyncGenerator<Step> {
    const pending: [LogVersion, Snapshot][] = [];
    const isNew = ({ version }: LogVersion, { definition }: Layout) =>
      !staleCursor || staleCursor.tableId !== definition.tableId || version > staleCursor.version;
    const flushPending = (layout: Layout) =>
      pending
        .splice(0)
        .filter(([logVersion]) => isNew(logVersion, layout))
        .map(([logVersion, snapshot]) =>
          this.#createStep(logVersion, snapshot, true, layout, { kind: 'unknown' }, false),
        );

    for await (const { logVersion, getActions } of fetchCommits(this.log, versions)) {
      const actions = await ignoreLogError(getActions);
      const before = this.#current?.version === logVersion.version - 1 ? this.#current.layout : undefined;
      const snapshot = buildSnapshot(logVersion, actions, changesSchema(logVersion, actions, before?.metadata));
      const after = before && actions && (await ignoreLogError(() => updateLayout(before, actions)));
      if (before && actions && after) {
        yield* this.#applyCommit(logVersion, snapshot, actions, before, after);
        continue;
      }

      // Skipping an unreadable version is useful only if the head is readable. Otherwise, throw the head's error.
      if (this.#current) await this.#replayHead();
      this.#current = undefined;
      const mayRestart =
        logVersion.version === 0 ||
        logVersion.checkpoints.length > 0 ||
        actions?.protocol ||
        this.#isHead(logVersion) ||
        this.resumeId?.startsWith(`${logVersion.version}:`);
      const replay = mayRestart && (await this.#tryReplay(logVersion, actions));
      if (replay) {
        yield* flushPending(replay.layout);
        yield this.#createFullSnapshotStep(
          replay,
          snapshot,
          logVersion.version === 0 || isNew(logVersion, replay.layout),
        );
      } else if (pending.push([logVersion, snapshot]) >= MAX_PENDING_VERSIONS) {
        yield* flushPending((await this.#replayHead()).layout);
      }
    }
  }

  async *#applyCommit(logVersion: LogVersion, snapshot: Snapshot, actions: Actions, before: Layout, after: Layout) {
    const hasSameKeys = before.signature === after.signature;
    this.#current = hasSameKeys ? { version: logVersion.version, layout: after } : undefined;
    yield this.#createStep(logVersion, snapshot, true, after, buildChanges(actions, after, hasSameKeys), hasSameKeys);
    if (hasSameKeys) return;
    // The consumer still has the files that the commit did not change under the old partition keys.
    const replay = await this.#tryReplay(logVersion, actions);
    if (replay) yield this.#createFullSnapshotStep(replay, snapshot, false);
  }

  /** Returns undefined if `logVersion` is unreadable and the head is readable. Throws if the head is unreadable too. */
  async #tryReplay(logVersion: LogVersion, actions: Actions | undefined): Promise<Replay | undefined> {
    if (this.#isHead(logVersion)) return this.#replayHead(actions);
    if (logVersion.version < this.#firstReplayableVersion) return undefined;
    try {
      const replay = await replayLog(this.log, logVersion, actions);
      const { checkpoint } = replay;
      if (!checkpoint || buildResumeId(replay) === this.resumeId) return replay;
      const newest = (await this.log.listRecentVersions()).findLast(({ checkpoints }) => checkpoints.length > 0);
      if (!newest || newest.version <= checkpoint.version) return replay;

      if (checkpoint.files.reduce((bytes, { size }) => bytes + (size ?? 0), 0) > MAX_VALIDATED_CHECKPOINT_BYTES) {
        this.#firstReplayableVersion = newest.version;
        return undefined;
      }
      // Validate the checkpoint first: a step cannot be undone, and a corrupt old checkpoint must not fail the table.
      for await (const _ of replay.batches());
      return replay;
    } catch (error) {
      if (!isLogError(error)) throw error;
      await this.#replayHead();
      return undefined;
    }
  }

  #replayHead(actions?: Actions): Promise<Replay> {
    this.#head ??= replayLog(this.log, this.log.head, actions);
    return this.#head;
  }

  #isHead({ version }: LogVersion): boolean {
    return version === this.log.head.version;
  }

  #createFullSnapshotStep(replay: Replay, snapshot: Snapshot, isNew: boolean): Step {
    const { logVersion, layout, batches } = replay;
    const resumable = { id: buildResumeId(replay), readFrom: (firstSection: number) => batches({ firstSection }) };
    this.#current = { version: logVersion.version, layout };
    return this.#createStep(logVersion, snapshot, isNew, layout, {
      kind: 'fullSnapshot',
      batches: batches(),
      resumable,
    });
  }

  /** `isComplete` means that after this step the consumer has exactly the version's files, under its partition keys. */
  #createStep(
    logVersion: LogVersion,
    snapshot: Snapshot,
    isNew: boolean,
    layout: Layout,
    files: StepFiles,
    isComplete = true,
  ): Step {
    const { definition, protocol, metadata } = layout;
    return {
      snapshot,
      isNew,
      madeCurrentAt: isNew ? snapshot.committedAt : null,
      atHead: isComplete && this.#isHead(logVersion),
      definition,
      files,
      cursor: () =>
        encodeCursor({
          version: logVersion.version,
          versionToken: buildVersionToken(logVersion),
          tableId: definition.tableId,
          ...(isComplete && { state: { protocol, metadata } }),
        }),
    };
  }
}

function buildResumeId({ logVersion, checkpoint }: Replay): string {
  return `${buildVersionToken(logVersion)}:${computeDigest(JSON.stringify(checkpoint ?? null))}`;
}

function updateLayout(layout: Layout, { protocol, metadata }: Actions): Layout {
  return protocol || metadata ? new Layout(protocol ?? layout.protocol, metadata ?? layout.metadata) : layout;
}

function buildChanges({ adds, removes }: Actions, layout: Layout, hasSameKeys: boolean): StepFiles {
  const added = [...new Map(adds.map((add) => [add.path, add])).values()];
  const removed = removes.map(({ path, partitionValues, vector = null }): RemovedFile => {
    const partition = hasSameKeys ? layout.findDeclaredPartition(partitionValues) : undefined;
    return partition ? { path, partition, vector } : { path, vector };
  });
  const files = added.map((add) => layout.convertAddToFile(add));
  return { kind: 'changes', changes: { added: { files, deleteFiles: [] }, removed, removedDeleteFiles: [] } };
}
