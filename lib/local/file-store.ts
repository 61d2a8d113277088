import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { copyFile, mkdir, rename } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import { mapConcurrently } from '../table/concurrency.js';
import { getErrorMessage, TidemarkError } from '../table/errors.js';
import { getParent, MANIFEST_DIRECTORY, TIDEMARK_DIRECTORY } from '../table/location.js';
import type {
  ByteRange,
  Listing,
  ListOptions,
  ObjectInfo,
  ObjectStore,
  StoredObject,
  WriteOptions,
} from '../table/object-store.js';

/** Below this size, a trip through the thread pool costs more than the read. */
const ASYNC_READ_BYTES = 4 << 20;
/** Listings are paginated as in S3, so that a caller who needs only the first names does not stat every file. */
const PAGE_ENTRIES = 1000;
/** Yields to the event loop this often. Synchronous calls would otherwise starve signal handlers and the lock's heartbeat. */
const MAX_TURN_MS = 100;
const CONCURRENT_FLUSHES = 48;

/** It takes less time on the main thread than the one of `fs/promises`. */
const writeFile = promisify(fs.writeFile);

let turnStartedAt = 0;

/**
 * The file system as an object store. Conditional writes are atomic within one process, and local mode runs one process
 * for each directory. It uses synchronous calls, which are several times faster for a table's many small files. A file
 * is flushed before it is renamed: a power failure could otherwise leave an empty manifest, which engines read as no rows.
 */
export class FileStore implements ObjectStore {
  read(location: string, range?: ByteRange): Promise<StoredObject> {
    return runFileOperation('read', location, async () => {
      const descriptor = fs.openSync(location, 'r');
      try {
        const info = toObjectInfo(location, fs.fstatSync(descriptor));
        if (!range && info.size > ASYNC_READ_BYTES) return { ...info, bytes: await promisify(fs.readFile)(descriptor) };
        const start = !range ? 0 : 'last' in range ? Math.max(info.size - range.last, 0) : range.start;
        const end = range && 'end' in range ? Math.min(range.end, info.size) : info.size;
        const bytes = Buffer.allocUnsafeSlow(Math.max(end - start, 0));
        return { ...info, bytes: bytes.subarray(0, fs.readSync(descriptor, bytes, 0, bytes.length, start)) };
      } finally {
        fs.closeSync(descriptor);
      }
    });
  }

  stat(location: string): Promise<ObjectInfo | undefined> {
    return runFileOperation('read', location, () => {
      const stats = statIfExists(location);
      return stats?.isFile() ? toObjectInfo(location, stats) : undefined;
    });
  }

  async *list(directory: string, { recursive = false, startAfter = '' }: ListOptions = {}): AsyncIterable<Listing> {
    const pendingDirectories = [directory];
    for (let current = pendingDirectories.pop(); current !== undefined; current = pendingDirectories.pop()) {
      const parent = current;
      const entries = await runFileOperation('list', parent, () =>
        statIfExists(parent)?.isDirectory() ? fs.readdirSync(parent, { withFileTypes: true }) : [],
      );
      const selectedEntries: fs.Dirent[] = [];
      const relativePrefix = `${parent}/`.slice(directory.length + 1);
      for (const entry of entries) {
        if (recursive && entry.isDirectory()) pendingDirectories.push(`${parent}/${entry.name}`);
        else if (relativePrefix + entry.name > startAfter) selectedEntries.push(entry);
      }
      selectedEntries.sort((a, b) => (a.name < b.name ? -1 : 1));
      do {
        const page = selectedEntries.splice(0, PAGE_ENTRIES);
        yield await runFileOperation('list', parent, () => buildListing(parent, page));
      } while (selectedEntries.length > 0);
    }
  }

  write(
    location: string,
    content: Uint8Array | string,
    { ifAbsent, ifEtag, mayBeLost }: WriteOptions = {},
  ): Promise<void> {
    if (mayBeLost && !ifAbsent && !ifEtag)
      return runFileOperation('write', location, () => writeInThreadPool(location, content));
    return runFileOperation('write', location, () => {
      const stats = ifAbsent || ifEtag ? statIfExists(location) : undefined;
      if (ifAbsent ? stats : ifEtag && (!stats || toObjectInfo(location, stats).etag !== ifEtag)) {
        throw new TidemarkError('CONFLICT', 'another writer changed the file first', { location });
      }
      const temporaryPath = createTemporaryPath(location);
      try {
        fs.writeFileSync(temporaryPath, content, { flush: true });
        fs.renameSync(temporaryPath, location);
      } catch (error) {
        fs.rmSync(temporaryPath, { force: true });
        throw error;
      }
    });
  }

  async flush(locations: readonly string[]): Promise<void> {
    await mapConcurrently(locations, CONCURRENT_FLUSHES, (location) =>
      runFileOperation('write', location, () => flushFile(location)),
    );
  }

  async delete(locations: readonly string[]): Promise<void> {
    for (const location of locations) {
      await runFileOperation('delete', location, () => {
        fs.rmSync(location, { force: true });
        removeEmptyParents(location);
      });
    }
  }

  async copy(from: string, to: string): Promise<void> {
    await runFileOperation('read', from, () => fs.accessSync(from, fs.constants.R_OK));
    await runFileOperation('write', to, async () => {
      const temporaryPath = createTemporaryPath(to);
      try {
        await copyFile(from, temporaryPath, fs.constants.COPYFILE_FICLONE);
        await flushAndRename(temporaryPath, to);
      } finally {
        fs.rmSync(temporaryPath, { force: true });
      }
    });
  }

  download(location: string, path: string): Promise<void> {
    return runFileOperation('read', location, () => {
      fs.accessSync(location, fs.constants.R_OK);
      fs.symlinkSync(location, path);
    });
  }

  upload(path: string, location: string): Promise<void> {
    // A file from elsewhere would not have the group and the access list that this directory gives its files.
    if (getParent(path) !== getParent(location)) return this.copy(path, location);
    return runFileOperation('write', location, () => flushAndRename(path, location));
  }
}

async function runFileOperation<T>(action: string, location: string, work: () => T | Promise<T>): Promise<T> {
  if (!location.startsWith('/')) {
    throw new TidemarkError('FORBIDDEN_LOCATION', 'this is not a local path', {
      location,
      remedy: 'If the table was copied from there, add --moved.',
    });
  }
  if (performance.now() - turnStartedAt > MAX_TURN_MS) {
    await nextTurn();
    turnStartedAt = performance.now();
  }
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof TidemarkError) throw cause;
    const code = (cause as NodeJS.ErrnoException).code ?? '';
    if (action === 'read' && ['ENOENT', 'ENOTDIR', 'EISDIR', 'ENAMETOOLONG', 'ERR_INVALID_ARG_VALUE'].includes(code)) {
      const remedy = 'Check the path, and whether the file was cleaned up.';
      throw new TidemarkError('OBJECT_NOT_FOUND', 'no such file', { location, remedy, cause });
    }
    if (['EACCES', 'EPERM', 'EROFS'].includes(code)) {
      const remedy = `Grant ${action === 'read' || action === 'list' ? 'read' : 'write'} permission there.`;
      throw new TidemarkError('ACCESS_DENIED', `permission to ${action} is missing`, { location, remedy, cause });
    }
    throw new TidemarkError('UNAVAILABLE', `could not ${action} it (${getErrorMessage(cause)})`, { location, cause });
  }
}

/** For many files at once. The file system's work then overlaps with the caller's. */
async function writeInThreadPool(location: string, content: Uint8Array | string): Promise<void> {
  const temporaryPath = getTemporaryPath(location, await mkdir(getParent(location), { recursive: true }));
  try {
    await writeFile(temporaryPath, content);
    await rename(temporaryPath, location);
  } catch (error) {
    fs.rmSync(temporaryPath, { force: true });
    throw error;
  }
}

async function flushAndRename(from: string, to: string): Promise<void> {
  await flushFile(from);
  fs.renameSync(from, to);
}

function flushFile(path: string): Promise<void> {
  const descriptor = fs.openSync(path, 'r');
  const synced = new Promise<void>((resolve, reject) =>
    fs.fsync(descriptor, (error) => (error ? reject(error) : resolve())),
  );
  return synced.finally(() => fs.closeSync(descriptor));
}

function buildListing(directory: string, entries: readonly fs.Dirent[]): Listing {
  const objects: ObjectInfo[] = [];
  const subdirectories: string[] = [];
  for (const entry of entries) {
    const location = `${directory}/${entry.name}`;
    // A link to a directory is not followed: it could loop, or lead a deletion out of the table.
    const stats = entry.isDirectory() ? undefined : statIfExists(location);
    if (entry.isDirectory()) subdirectories.push(location);
    else if (stats?.isFile()) objects.push(toObjectInfo(location, stats));
  }
  return { objects, prefixes: subdirectories };
}

function statIfExists(location: string): fs.Stats | undefined {
  try {
    return fs.statSync(location, { throwIfNoEntry: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOTDIR') return undefined;
    throw error;
  }
}

function toObjectInfo(location: string, stats: fs.Stats): ObjectInfo {
  const etag = `${stats.ino.toString(36)}-${stats.size}-${stats.mtimeMs}`;
  return { location, size: stats.size, modifiedAt: Math.floor(stats.mtimeMs), etag };
}

function createTemporaryPath(location: string): string {
  return getTemporaryPath(location, fs.mkdirSync(getParent(location), { recursive: true }));
}

/**
 * `firstCreated` is the result of creating the directory of `location`. The leading dot hides the file from engines,
 * which read every visible file of a manifest directory.
 */
function getTemporaryPath(location: string, firstCreated: string | undefined): string {
  const directory = getParent(location);
  requireExactPartitionPath(firstCreated === undefined ? directory : getParent(firstCreated));
  return `${directory}/.${randomUUID()}.tmp`;
}

/** Where names ignore case, as on macOS, the partitions `k=US` and `k=us` would overwrite each other's manifest. */
function requireExactPartitionPath(directory: string): void {
  const partition = directory.split(`/${MANIFEST_DIRECTORY}/`)[1];
  if (partition === undefined || fs.realpathSync.native(directory).endsWith(`/${partition}`)) return;
  throw new TidemarkError(
    'FORBIDDEN_LOCATION',
    'this directory is shared with another partition, through a case-insensitive name or a link',
    {
      location: directory,
      remedy: 'Keep the table on a case-sensitive volume.',
    },
  );
}

/** An object store has no empty directories. Only Tidemark's own are removed. */
function removeEmptyParents(location: string): void {
  const isOutputDirectory = (directory: string) =>
    [MANIFEST_DIRECTORY, TIDEMARK_DIRECTORY].some((name) => `${directory}/`.includes(`/${name}/`));
  for (let directory = getParent(location); isOutputDirectory(directory); directory = getParent(directory)) {
    try {
      fs.rmdirSync(directory);
    } catch {
      return;
    }
  }
}
