import { isDeepStrictEqual } from 'node:util';
import { LocalStateStore, STATE_DIRECTORY } from '../local/state-store.js';
import { getManifestsCheckpoint } from '../outputs/manifests/checkpoint.js';
import type { CopyOptions } from '../reconcile/copy-options.js';
import { summarizeState } from '../reconcile/summary.js';
import { TidemarkError } from '../table/errors.js';

interface ManifestWrite {
  readonly location: string;
  readonly isOldVersion: boolean;
  readonly options: CopyOptions;
  /** The options of the last run of `tidemark local`. */
  readonly localOptions: CopyOptions;
}

/** Rejects a write that would make a table's manifests differ from what `tidemark local` reports as published. */
export async function requireSameAsLocal(directory: string, write: ManifestWrite): Promise<void> {
  const { location } = write;
  const state = await new LocalStateStore(`${directory}/${STATE_DIRECTORY}`).get(location);
  if (!state || !getManifestsCheckpoint(state)?.isPublishing) return;
  const reject = (problem: string, remedy: string): never => {
    throw new TidemarkError('USAGE', `\`tidemark local\` ${problem}`, { location, remedy });
  };
  if (write.isOldVersion) {
    reject(
      'publishes this table',
      `To hold its readers at a version, run \`tidemark suspend\` with --at and --local ${directory}.`,
    );
  }
  if (summarizeState(state).status === 'suspended') {
    reject('has suspended this table', `Run \`tidemark resume\` with --local ${directory}.`);
  }
  const normalize = (options: CopyOptions) =>
    JSON.parse(JSON.stringify({ ...options, rewrite: options.rewrite ?? true, oneFolder: options.oneFolder ?? false }));
  if (!isDeepStrictEqual(normalize(write.options), normalize(write.localOptions))) {
    reject('publishes this table with other copy options', `Give them to \`tidemark local ${directory}\` instead.`);
  }
}
