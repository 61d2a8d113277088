import { TidemarkError } from '../table/errors.js';
import { TIDEMARK_DIRECTORY } from '../table/location.js';
import type { ObjectStore } from '../table/object-store.js';
import { readVersionedJson } from '../table/versioned-json.js';

import type { CopyOptions } from './copy-options.js';

const MARKER_VERSION = 1;

/**
 * The deployment that owns a table's outputs. It rewrites only what a commit changes, so no other process may write them.
 * A marker file in the table records the owner.
 */
export interface Owner {
  readonly instance: string;
  /** With `region`, it distinguishes instances that have the same name. */
  readonly account: string;
  readonly region?: string;
}

interface OwnershipMarker extends Owner {
  readonly table: string;
  /** The options under which the manifests are written. */
  readonly options: CopyOptions;
}

export function getOwnershipMarkerLocation(table: string): string {
  return `${table}/${TIDEMARK_DIRECTORY}/keeper.json`;
}

/** Undefined also for a table that was copied together with the marker of its original. */
export async function readOwnershipMarker(store: ObjectStore, table: string): Promise<OwnershipMarker | undefined> {
  const marker = await readVersionedJson<OwnershipMarker>(store, getOwnershipMarkerLocation(table), MARKER_VERSION);
  return marker?.table === table ? (marker as OwnershipMarker) : undefined;
}

/** Throws if the marker names another deployment, unless this one `isOwner` already, as after a change of its name. */
export async function writeOwnershipMarker(
  store: ObjectStore,
  marker: OwnershipMarker,
  isOwner: boolean,
): Promise<void> {
  const { table } = marker;
  const location = getOwnershipMarkerLocation(table);
  const found = await store.stat(location);
  const existing = found && (await readOwnershipMarker(store, table));
  const isSameEnvironment = existing?.account === marker.account && existing.region === marker.region;
  if (existing && !isOwner && (existing.instance !== marker.instance || !isSameEnvironment)) {
    const environment = isSameEnvironment ? '' : ' of another account or Region';
    throw createOwnershipError(`${existing.instance}${environment}`, table, 'Exclude the table from one of the two.');
  }
  const text = JSON.stringify({ version: MARKER_VERSION, ...marker });
  if (text === JSON.stringify(existing)) return;
  // If two deployments start at once, this conditional write fails in one of them.
  await store.write(location, text, found ? { ifEtag: found.etag } : { ifAbsent: true });
}

export async function requireNoOwner(store: ObjectStore, table: string): Promise<void> {
  const { instance } = (await readOwnershipMarker(store, table)) ?? {};
  if (!instance) return;
  throw createOwnershipError(instance, table, `Run \`tidemark refresh\` on the table with --instance ${instance}.`);
}

function createOwnershipError(instance: string, table: string, remedy: string): TidemarkError {
  return new TidemarkError('USAGE', `the Tidemark instance ${instance} owns this table's manifests`, {
    location: table,
    remedy: `${remedy} If that instance no longer publishes it, run \`tidemark purge\` on the table first.`,
  });
}
