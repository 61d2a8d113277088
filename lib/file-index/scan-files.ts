import { crc32 } from 'node:zlib';
import type { DataFile } from '../table/data-file.js';
import type { FileIndex } from './file-index.js';
import type { PartitionRecord } from './partition-record.js';

/** Selects every file, including those whose `addedAt` is unknown. */
export const ALL_GENERATIONS = -1;
/** A step runs without the lease, and is repeated if a commit intervenes, so it is short. */
const MAX_STEP_FILES = 1000;
/** The partitions of one step fit in the state item. */
const MAX_STEP_PARTITIONS = 100;

/** A pass over a table's files, in steps. Stored as JSON. */
export interface FileScan {
  /** The scan covers the files that were added after this generation. */
  readonly afterGeneration: number;
  /** The last file that was visited. */
  readonly position?: readonly [partitionId: string, path: string];
}

/** The scan in progress keeps its position, or frequent large commits would restart it for ever. */
export function appendScan(scans: readonly FileScan[], afterGeneration: number): readonly FileScan[] {
  return scans.length < 2 ? [...scans, { afterGeneration }] : scans;
}

/** Moves the first of `scans` to `position`, or removes it if that is undefined. */
export function advanceScan([scan, ...laterScans]: readonly FileScan[], position: FileScan['position']): FileScan[] {
  return scan && position ? [{ ...scan, position }, ...laterScans] : laterScans;
}

/** Returns the next files, with their partition ids. `position` is undefined if no file follows them. */
export async function listScanStep(fileIndex: FileIndex, { afterGeneration, position: start }: FileScan) {
  const [startId, startPath] = start ?? ['', ''];
  const idByFile = new Map<DataFile, string>();
  let position = start;
  let partitionCount = 0;
  for await (const record of fileIndex.iterateChangedFrom(startId, afterGeneration)) {
    const { id } = record.header;
    if (partitionCount++ === MAX_STEP_PARTITIONS) return { idByFile, position };
    position = [id, id === startId ? startPath : ''];
    for await (const files of scanPartition(record, afterGeneration, position[1])) {
      for (const file of files) {
        if (idByFile.size === MAX_STEP_FILES) return { idByFile, position };
        idByFile.set(file, id);
        position = [id, file.path];
      }
    }
  }
  return { idByFile, position: undefined };
}

/**
 * Yields the files that were added after `generation` and follow `afterPath`, in runs ordered by path hash and path. It
 * reads one segment for each run, so a scan that stops and continues does not read a large partition again.
 */
export async function* scanPartition(
  record: PartitionRecord,
  generation: number,
  afterPath = '',
): AsyncIterable<DataFile[]> {
  const afterHash = crc32(afterPath);
  const selectEntries = (files: readonly DataFile[]) =>
    files
      .map((file) => ({ file, hash: crc32(file.path) }))
      .filter(({ file: { path, addedAt = 0 }, hash }) => {
        return addedAt > generation && (hash > afterHash || (hash === afterHash && path > afterPath));
      });
  let inline = selectEntries(record.readInline().files);
  const segments =
    record.segments && record.segments.generation > generation
      ? record.segments.iterateFrom(afterHash)
      : [{ files: [], endHash: Number.POSITIVE_INFINITY }];
  for await (const { files, endHash } of segments) {
    const run = selectEntries(files).concat(inline.filter(({ hash }) => hash < endHash));
    inline = inline.filter(({ hash }) => hash >= endHash);
    yield run.sort((a, b) => a.hash - b.hash || (a.file.path < b.file.path ? -1 : 1)).map(({ file }) => file);
  }
}
