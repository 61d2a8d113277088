import { isDeepStrictEqual } from 'node:util';
import { Layout } from '../../formats/delta/layout.js';
import { buildVersionToken, findLog, type Log, type LogVersion } from '../../formats/delta/log.js';
import { replayLog } from '../../formats/delta/replay.js';
import { hasCode, isTidemarkError, TidemarkError } from '../../table/errors.js';
import { listCommits, MAX_SNAPSHOTS, readAllFiles, readCommits, replayOldestRetained } from './delta-log.js';
import { type FooterFlags, RebuildRequiredError } from './errors.js';
import { isInMirror } from './locations.js';
import { MirrorBuilder } from './mirror-builder.js';
import { convertSchema } from './schema.js';
import type { MirrorSettings } from './settings.js';
import type { MirrorState } from './state.js';

/** A mirror that is further behind is rebuilt, since most of the snapshots in between would expire at once. */
const MAX_CATCH_UP_COMMITS = 5 * MAX_SNAPSHOTS;

export interface AdvanceOptions extends MirrorSettings {
  /** The Delta version to mirror. The default is the latest. */
  readonly version?: number;
  /** Builds a new mirror although the state is valid, because files that it references are missing. */
  readonly isDamaged?: boolean;
  /** Builds a new mirror with these flags, unless it has them. */
  readonly requiredFlags?: FooterFlags;
}

export interface Advance {
  /** The given state itself if nothing has changed. Otherwise it is not stored yet. */
  readonly state: MirrorState;
  /** False if `shouldStop` ended the work at an earlier version. */
  readonly isComplete: boolean;
  readonly writtenByteCount: number;
}

/** Writes the files of the next state of a mirror: from the commits after `state` if it can, and else from the log. */
export async function advanceMirror(
  table: string,
  state: MirrorState | undefined,
  options: AdvanceOptions,
): Promise<Advance> {
  const { log, target } = await findTarget(table, state, options);
  let flags = mergeFlags(state?.flags, options.requiredFlags);
  let resumable = options.isDamaged || !isDeepStrictEqual(flags, state?.flags) ? undefined : state;
  for (;;) {
    try {
      const resumed = resumable && (await resumeMirror(log, target, resumable, options));
      return resumed ?? (await buildMirror(log, target, flags, options));
    } catch (error) {
      if (!(error instanceof RebuildRequiredError)) throw error;
      flags = error.flags;
      resumable = undefined;
    }
  }
}

function mergeFlags(a: FooterFlags | undefined, b: FooterFlags | undefined): FooterFlags {
  return {
    hasInt96: Boolean(a?.hasInt96 || b?.hasInt96),
    inspectsAllFooters: Boolean(a?.inspectsAllFooters || b?.inspectsAllFooters),
  };
}

async function findTarget(table: string, state: MirrorState | undefined, { store, version }: AdvanceOptions) {
  const log = await findLog(store, table, { knownVersionToken: state?.versionToken });
  if (!log) throw new TidemarkError('TABLE_NOT_FOUND', 'there is no Delta log', { location: table });
  const [target] = await log.listVersionsFrom(version ?? log.head.version);
  if (target && target.version === (version ?? log.head.version)) return { log, target };
  throw new TidemarkError('SNAPSHOT_NOT_FOUND', `version ${version} is not in the log`, { location: table });
}

/** Returns undefined if the commits since `state` do not lead to `target`, or if the mirror is damaged. */
async function resumeMirror(
  log: Log,
  target: LogVersion,
  state: MirrorState,
  settings: MirrorSettings,
): Promise<Advance | undefined> {
  const commitCount = target.version - state.deltaVersion;
  if (commitCount < 0 || commitCount > MAX_CATCH_UP_COMMITS) return undefined;
  const [mirrored] = await log.listVersionsFrom(state.deltaVersion);
  if (!mirrored || buildVersionToken(mirrored) !== state.versionToken) return undefined;
  if (commitCount === 0 && settings.now() < (state.expiresAt ?? Infinity)) {
    return { state, isComplete: true, writtenByteCount: 0 };
  }
  const commits = await listCommits(log, state.deltaVersion, target.version);
  if (!commits) return undefined;

  const builder = new MirrorBuilder(log.table, settings, state.flags);
  try {
    await builder.resumeFrom(state);
    return await addCommits(builder, log, commits, new Layout(state.protocol, state.metadata), settings);
  } catch (error) {
    const isDamage = hasCode(error, 'OBJECT_NOT_FOUND', 'CORRUPT_FILE') && isInMirror(error.location, log.table);
    if (isDamage || hasFailedBefore(error, builder, target)) return undefined;
    throw error;
  }
}

/** Starts at the oldest version that Delta retains, or at `target` if an earlier version cannot be mirrored. */
async function buildMirror(
  log: Log,
  target: LogVersion,
  flags: FooterFlags,
  settings: MirrorSettings,
): Promise<Advance> {
  const targetReplay = await replayLog(log, target);
  // Rejects an unsupported schema before any file is read.
  convertSchema(log.table, targetReplay.layout, [], flags);
  let first = await replayOldestRetained(log, targetReplay, settings.now());
  for (;;) {
    const builder = new MirrorBuilder(log.table, settings, flags);
    try {
      await builder.startFrom(await readAllFiles(log, first));
      const commits = (await listCommits(log, first.logVersion.version, target.version)) ?? [];
      return await addCommits(builder, log, commits, first.layout, settings);
    } catch (error) {
      if (first === targetReplay || !hasFailedBefore(error, builder, target)) throw error;
      first = targetReplay;
    }
  }
}

async function addCommits(
  builder: MirrorBuilder,
  log: Log,
  commits: readonly LogVersion[],
  parentLayout: Layout,
  { shouldStop }: MirrorSettings,
): Promise<Advance> {
  let addedCount = 0;
  for await (const commit of readCommits(log, commits, parentLayout)) {
    if (!(await builder.addCommit(commit))) {
      await builder.startFrom(await readAllFiles(log, await replayLog(log, commit.logVersion)));
    }
    addedCount++;
    if (shouldStop?.()) break;
  }
  const state = await builder.writeMetadata();
  return { state, isComplete: addedCount === commits.length, writtenByteCount: builder.store.writtenByteCount };
}

/** Whether `error` is permanent and concerns a version before `target`, which a later commit may have corrected. */
function hasFailedBefore(error: unknown, builder: MirrorBuilder, target: LogVersion): boolean {
  const isInTable = isTidemarkError(error) && !error.retryable && !isInMirror(error.location, builder.table);
  return isInTable && (builder.deltaVersion ?? -Infinity) < target.version - 1;
}
