import type { CopyOptions } from '../../reconcile/copy-options.js';
import type { Copier } from '../../rewrite/copy-job.js';
import type { ObjectStore } from '../../table/object-store.js';

/** How long a file outlives its last reference, for the queries that are still running. */
export const GRACE_PERIOD_MS = 3_600_000;

/** What a mirror update needs besides the table. */
export interface MirrorSettings extends CopyOptions {
  readonly store: ObjectStore;
  readonly copier: Copier;
  /** Milliseconds since the epoch. */
  now(): number;
  /** Once it returns true, the update starts no further commit or copy. */
  shouldStop?(): boolean;
}
