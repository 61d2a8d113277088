import * as v from 'valibot';
import type { DynamoIndexStore } from '../aws/dynamodb/index-store.js';
import type { SnapshotRow } from '../snapshot-index/columns.js';
import { TidemarkError } from '../table/errors.js';
import { isS3 } from '../table/location.js';
import type { CatalogOption } from './catalogs.js';
import { findTableAtLocation } from './find-table.js';
import { requireKnownKeys, requireValidOptions } from './option-rules.js';
import { type IndexStores, readPublishedSnapshot, type WaitTarget, waitUntilPublished } from './published-snapshot.js';
import { parseLocation } from './reference.js';
import { throwTableNotFound } from './table-not-found.js';

/** The snapshot history that a stack or `tidemark local` records. Its rows outlive log clean-up. */
export interface SnapshotIndex {
  /** The current snapshot of the table at that location. Undefined for a table that the index does not know. */
  latestSnapshot(location: string): Promise<SnapshotRow | undefined>;
  /** The snapshot that was current at that time. */
  snapshotAt(location: string, time: Date): Promise<SnapshotRow | undefined>;
  /** The snapshot that readers get, which may be older than `latestSnapshot`. Undefined while there is none. */
  getPublishedSnapshot(location: string): Promise<SnapshotRow | undefined>;
  /** Resolves to the published snapshot once that is `snapshotId` or a later one. Throws UNAVAILABLE on timeout. */
  waitForSnapshot(location: string, snapshotId: bigint | number | string, options?: WaitOptions): Promise<SnapshotRow>;
}

export interface IndexOptions {
  /** The construct's instance name. Default `tidemark`. */
  readonly instance?: string;
  /** A directory that `tidemark local` has run on, to use instead of a stack. */
  readonly local?: string;
}

export interface WaitOptions {
  /** Default 300,000. */
  readonly timeoutMs?: number;
  /** The catalog of an Iceberg table, as for `openTable`. Default: Glue, or the catalog of `tidemark local`. */
  readonly catalog?: CatalogOption;
}

export async function openIndex(options: IndexOptions = {}): Promise<SnapshotIndex> {
  requireKnownKeys(options, ['instance', 'local']);
  const stores = await openIndexStores(options);
  const parseTableLocation = options.local === undefined ? parseS3Location : parseLocation;
  return {
    latestSnapshot: async (location) => stores.index.latestSnapshot(parseTableLocation(location)),
    async snapshotAt(location, time) {
      if (!(time instanceof Date) || Number.isNaN(time.getTime())) {
        throw new TidemarkError('USAGE', `${time} is not a valid Date`);
      }
      return stores.index.snapshotAt(parseTableLocation(location), time);
    },
    getPublishedSnapshot: async (location) => readPublishedSnapshot(stores, parseTableLocation(location)),
    async waitForSnapshot(location, snapshotId, waitOptions = {}) {
      requireKnownKeys(waitOptions, ['timeoutMs', 'catalog']);
      const { timeoutMs, catalog } = waitOptions;
      requireValidOptions({ catalog });
      if (!v.is(v.optional(v.pipe(v.number(), v.minValue(0))), timeoutMs)) {
        throw new TidemarkError('USAGE', `the option timeoutMs is ${timeoutMs}, not a number of milliseconds`);
      }
      const target: WaitTarget = {
        location: parseTableLocation(location),
        snapshotId: parseSnapshotId(snapshotId),
        async openHead({ location: table, catalogName }) {
          const found = await findTableAtLocation(table, { catalog, catalogName });
          return (found ?? throwTableNotFound(table, table)).head.open();
        },
      };
      // Only a target without a snapshot resolves without a row.
      return (await waitUntilPublished(stores, target, timeoutMs)).row as SnapshotRow;
    },
  };
}

export async function openIndexStores({ local, instance }: IndexOptions): Promise<IndexStores> {
  if (local !== undefined) {
    const [{ resolveLocalStateLocation }, { LocalStateStore }, { LocalIndexReader }] = await Promise.all([
      import('./local-directories.js'),
      import('../local/state-store.js'),
      import('../local/index-reader.js'),
    ]);
    const stateLocation = resolveLocalStateLocation(local);
    return { states: new LocalStateStore(stateLocation), index: new LocalIndexReader(stateLocation) };
  }
  const [{ findDeployment }, { createAwsPorts }] = await Promise.all([
    import('../aws/find-deployment.js'),
    import('../aws/ports.js'),
  ]);
  const { states, index } = createAwsPorts(await findDeployment(instance));
  return { states, index: index as DynamoIndexStore };
}

export function parseSnapshotId(value: bigint | number | string): bigint {
  const [, digits] = /^v?(-?\d+)$/.exec(String(value).trim()) ?? [];
  if (digits !== undefined && (typeof value !== 'number' || Number.isSafeInteger(value))) return BigInt(digits);
  const remedy = 'Give a Delta version or an Iceberg snapshot id. A JavaScript number cannot hold every id.';
  throw new TidemarkError('USAGE', `"${value}" is not a snapshot id`, { remedy });
}

/** Rejects a table name, which would otherwise be parsed as a relative path and match no row. */
function parseS3Location(reference: string): string {
  const location = parseLocation(reference);
  if (isS3(location)) return location;
  const remedy = 'Give its s3:// location, such as (await openTable(name)).location.';
  throw new TidemarkError('USAGE', 'the index identifies a table by its location', { location: reference, remedy });
}
