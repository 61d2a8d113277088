import type { Catalog } from '../../table/catalog.js';
import { computeDigest } from '../../table/digest.js';
import { hasCode, type TidemarkError } from '../../table/errors.js';
import type { Head } from '../../table/head.js';
import { getBaseName } from '../../table/location.js';
import type { ObjectStore } from '../../table/object-store.js';
import type { TableFormat } from '../../table/snapshot.js';
import type { IcebergEntry } from './catalog-search.js';
import { canonicalizeDirectory, isInsideTable, resolveTableLocation } from './locate.js';
import { readMetadata, type TableMetadata } from './metadata.js';
import {
  computeHadoopVersionToken,
  createAmbiguousTableError,
  findNewestHadoopFile,
  startsWithNumberedFiles,
} from './metadata-directory.js';
import { parseCatalogVersion, parseHadoopVersion } from './metadata-names.js';
import { createOtherLocationError } from './paths.js';
import { createIcebergTable, memoizeAsync } from './table.js';
import { openVersion } from './version.js';

export interface IcebergHead extends Head {
  readMetadata(): Promise<TableMetadata>;
}

interface HeadOptions {
  readonly store: ObjectStore;
  readonly catalogName?: string;
  /** Maps the recorded location to the directory that the table is read from. */
  readonly moved?: boolean;
}

interface SearchOptions extends HeadOptions {
  readonly catalog?: Catalog;
  /** The result of the previous lookup at this location, which saves requests. */
  readonly known?: { readonly format: TableFormat; readonly catalogName?: string };
  /** A metadata file that was just created at this location. */
  readonly metadataFile?: string;
}

/**
 * Finds the committed head of the table at `location`. The order prevents a table from claiming another's location:
 * first a catalog entry whose metadata is within `location`, then a Hadoop table, then an entry that only records
 * `location`.
 */
export async function findIcebergHead(location: string, options: SearchOptions): Promise<IcebergHead | undefined> {
  const { catalog, catalogName, known, metadataFile, store, moved } = options;
  const findHadoopFile = memoizeAsync(() => findNewestHadoopFile(location, store));
  const findHadoopHead = async () => {
    const file = await findHadoopFile();
    if (!file) return undefined;
    const head = createHead(location, file.location, computeHadoopVersionToken(file), { store, moved });
    return { ...head, pollHint: getBaseName(file.location) };
  };
  if (!catalog) {
    const ambiguity = await createAmbiguousTableError(location, store, await findHadoopFile());
    if (ambiguity) throw ambiguity;
    return findHadoopHead();
  }

  const names = new Set([known?.catalogName, catalogName].filter((name) => name !== undefined));
  const hasCatalogHint = names.size > 0 || parseCatalogVersion(metadataFile ?? '') !== undefined;
  if (known?.format === 'iceberg' && !hasCatalogHint && (await findHadoopFile())) return findHadoopHead();

  const { findEntriesAtLocation, getEntryAtLocation, requireSingleEntry } = await import('./catalog-search.js');
  // Catalog writers never reuse a file name, so the name identifies the version.
  const createCatalogHead = async (entry: IcebergEntry | undefined) => {
    if (!entry) return undefined;
    const file = entry.metadataLocation;
    const head = createHead(location, file, computeDigest(file), { store, moved, catalogName: entry.name });
    if (moved || entry.location === undefined || entry.location === location) return head;
    const metadata = await head.readMetadata();
    if (canonicalizeDirectory(metadata.location) === location) return head;
    // With `write.metadata.path`, `location` only holds the metadata of a table that is published elsewhere.
    if (resolveTableLocation(metadata) !== location) return undefined;
    throw createOtherLocationError(metadata, location);
  };
  let denied: { name: string; error: TidemarkError } | undefined;
  let unrecognizedError: TidemarkError | undefined;
  for (const name of names) {
    const { entry, denial, ...lookup } = await getEntryAtLocation(location, name, catalog, store);
    // `name` can come from an event about any table, so an entry with metadata outside `location` is accepted only if
    // an earlier lookup chose it.
    if (entry && (isInsideTable(entry.metadataLocation, location) || name === known?.catalogName)) {
      return createCatalogHead(entry);
    }
    unrecognizedError ??= lookup.unrecognizedError;
    denied = denial && { name, error: denial };
    // Only a listing shows whether another name has replaced the denied one, or is a second entry for the location.
    if (denied) break;
  }
  const { inside, outside, listingError } = await findEntriesAtLocation(location, catalog, store);
  if (denied && [...inside, ...outside].some(({ name }) => name === denied.name)) throw denied.error;
  const insideHead = await createCatalogHead(requireSingleEntry(location, inside));
  if (insideHead) return insideHead;
  if (denied && (await hasTableFiles(location, store))) throw denied.error;
  // The `vN` files of a Hadoop table that was registered in a catalog remain, even after the catalog drops it.
  const file = await findHadoopFile();
  const isHadoop = file && !(await createAmbiguousTableError(location, store, file));
  // After a partial listing the table may have a name that was not listed. A Hadoop table needs none.
  if (listingError && !(isHadoop && names.size === 0 && hasCode(listingError, 'UNAVAILABLE'))) throw listingError;
  if (isHadoop) return findHadoopHead();
  const outsideHead = await createCatalogHead(requireSingleEntry(location, outside));
  if (!outsideHead && unrecognizedError && (await startsWithNumberedFiles(location, store))) throw unrecognizedError;
  return outsideHead;
}

/** Whether `location` contains anything but hidden directories, which include Tidemark's outputs. */
async function hasTableFiles(location: string, store: ObjectStore): Promise<boolean> {
  for await (const { objects, prefixes } of store.list(location)) {
    if (objects.length > 0 || prefixes.some((directory) => !getBaseName(directory).startsWith('_'))) return true;
  }
  return false;
}

/** Opens `metadataFile` as the head, whether or not it is committed. */
export async function openIcebergHead(metadataFile: string, options: HeadOptions): Promise<IcebergHead> {
  const metadata = await readMetadata(metadataFile, options.store);
  const versionToken = computeDigest(`${metadataFile} ${metadata.uuid}`);
  return createHead(resolveTableLocation(metadata, options.moved), metadataFile, versionToken, options, metadata);
}

function createHead(
  location: string,
  file: string,
  versionToken: string,
  options: HeadOptions,
  metadata?: TableMetadata,
): IcebergHead {
  const { store, catalogName, moved = false } = options;
  const loadMetadata = memoizeAsync(async () => metadata ?? readMetadata(file, store));
  const loadTable = memoizeAsync(async () => createIcebergTable(await loadMetadata(), location, store, moved));
  return {
    format: 'iceberg',
    location,
    versionToken,
    ...(catalogName !== undefined && { catalogName }),
    readMetadata: loadMetadata,
    open: async (at) => openVersion(await loadTable(), at),
    async *steps(cursor, resumeId, historyLimit) {
      const [table, { readSteps }, { readResumableSteps }] = await Promise.all([
        loadTable(),
        import('./steps.js'),
        import('./resume.js'),
      ]);
      yield* readResumableSteps(table, file, (of, from) => readSteps(of, from, historyLimit), cursor, resumeId);
    },
    isBehind(otherFile) {
      // Versions are comparable only within one naming scheme: a Hadoop table restarts at 0 in a catalog.
      const parseVersion = parseHadoopVersion(otherFile) === undefined ? parseCatalogVersion : parseHadoopVersion;
      const [otherVersion, version] = [parseVersion(otherFile) ?? Infinity, parseVersion(file) ?? -1];
      if (getBaseName(otherFile) === getBaseName(file)) return false;
      // Nessie gives every metadata file the version 0, so any other file of that version may be the next one.
      return otherVersion > version || (otherVersion === 0 && version === 0);
    },
  };
}
