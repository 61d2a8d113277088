import type { Metadata, Protocol } from '../../formats/delta/actions.js';
import type { PartitionSpec } from '../../formats/iceberg-writer/table-metadata.js';
import { ignoreNotFound } from '../../table/errors.js';
import type { ObjectStore } from '../../table/object-store.js';
import { requireVersion } from '../../table/stored-format.js';
import type { FooterFlags } from './errors.js';
import type { MappedField, NameTree } from './field-mapping.js';
import { getStateLocation } from './locations.js';
import type { IndexRun } from './path-index.js';

const STATE_VERSION = 1;

/** What a commit needs to know about its parent snapshot, besides the Iceberg metadata. */
export interface SnapshotState {
  /** The Delta version, and the token that tells it from the same version of a recreated table. */
  readonly deltaVersion: number;
  readonly versionToken: string;
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly mapping: readonly MappedField[];
  readonly extraNames: readonly NameTree[];
  readonly spec: PartitionSpec;
  readonly indexRuns: readonly IndexRun[];
  readonly slotCount: number;
  /** The last version of whose new files only a sample was inspected. */
  readonly sampledVersion?: number;
  readonly totals: MirrorTotals;
}

/** Of the current snapshot. */
export interface MirrorTotals {
  readonly dataFileCount: number;
  readonly deleteFileCount: number;
  readonly byteCount: number;
  readonly copyByteCount: number;
}

/** The content of `state.json`. Its conditional write commits an update. */
export interface MirrorState extends SnapshotState {
  readonly table: string;
  readonly metadataLocation: string;
  readonly manifestList: string;
  readonly flags: FooterFlags;
  readonly snapshotCount: number;
  /** When the oldest snapshot expires, if there are several. */
  readonly expiresAt?: number;
  /** When garbage collection is due, if there may be garbage. */
  readonly collectAt?: number;
}

export interface StoredState {
  /** Undefined if the object is absent, is damaged, or was copied along with another table. */
  readonly state?: MirrorState;
  readonly etag?: string;
}

export async function readState(store: ObjectStore, table: string): Promise<StoredState> {
  const location = getStateLocation(table);
  const object = await ignoreNotFound(store.read(location));
  const stored = object && parseState(object.bytes);
  if (stored?.version === undefined) return { etag: object?.etag };
  requireVersion(location, stored.version, STATE_VERSION);
  return { state: stored.table === table ? stored : undefined, etag: object?.etag };
}

/** Fails with CONFLICT unless the stored object still has `etag`, or is still absent. */
export function writeState(store: ObjectStore, state: MirrorState, etag: string | undefined): Promise<void> {
  const text = JSON.stringify({ ...state, version: STATE_VERSION });
  return store.write(getStateLocation(state.table), text, etag === undefined ? { ifAbsent: true } : { ifEtag: etag });
}

function parseState(bytes: Buffer): (MirrorState & { version?: unknown }) | undefined {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}
