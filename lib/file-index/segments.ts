import { crc32 } from 'node:zlib';
import type { PartitionValues } from '../symlink/partition-path.js';
import { mapConcurrently } from '../table/concurrency.js';
import type { DataFile } from '../table/data-file.js';
import { PartitionSizeLimit } from '../table/partition-limits.js';
import { findRange } from './binary-search.js';
import { appendBatch, unpackChunk } from './chunk.js';
import { CONCURRENT_OBJECTS, type FileIndexStorage } from './storage.js';

/** About 500 kB. A lookup reads one segment, and writing the partition's manifest reads all of them. */
const SEGMENT_FILES = 16_384;

interface SegmentRef {
  /** The lowest path hash in the segment's range. */
  readonly first: number;
  readonly name: string;
}

/** Stored in the partition's header. */
export interface SegmentList {
  readonly refs: readonly SegmentRef[];
  /** Paths whose entries in the segments are obsolete: they were removed, or are now in the shard. */
  readonly maskedPaths: readonly string[];
  /** The number of entries that are not masked, by the JSON of their raw partition values. */
  readonly fileCounts: Readonly<Record<string, number>>;
}

/**
 * The part of a large partition that is stored outside its shard, in immutable objects that each cover a range of path
 * hashes. A commit moves the entries that it changes into the shard, so it writes no segment.
 */
export class Segments {
  private readonly maskedPaths: Set<string>;
  private readonly fileCounts: Record<string, number>;
  /** The segments that are unpacked for editing, with their entries by path. */
  private readonly unpacked = new Map<SegmentRef, Map<string, DataFile[]>>();
  readonly refs: readonly SegmentRef[];

  constructor(
    private readonly storage: FileIndexStorage,
    { refs, maskedPaths, fileCounts }: SegmentList,
  ) {
    this.refs = refs;
    this.maskedPaths = new Set(maskedPaths);
    this.fileCounts = { ...fileCounts };
  }

  static async write(storage: FileIndexStorage, generation: number, files: readonly DataFile[]): Promise<Segments> {
    const rangeSize = Math.ceil(2 ** 32 / Math.ceil(files.length / SEGMENT_FILES));
    const ranges = Array.from({ length: Math.ceil(2 ** 32 / rangeSize) }, (): DataFile[] => []);
    const fileCounts: Record<string, number> = {};
    for (const file of files) {
      ranges[Math.floor(crc32(file.path) / rangeSize)]?.push(file);
      countFile(fileCounts, file, 1);
    }
    const refs = await mapConcurrently(ranges, CONCURRENT_OBJECTS, async (files, index) => ({
      first: index * rangeSize,
      name: await storage.write(generation, {}, appendBatch([], { files, deleteFiles: [] })),
    }));
    return new Segments(storage, { refs, maskedPaths: [], fileCounts });
  }

  /** The generation that wrote the segments, with which their names start. */
  get generation(): number {
    return Number.parseInt(this.refs[0]?.name ?? '0', 10);
  }

  get maskedCount(): number {
    return this.maskedPaths.size;
  }

  get fileCount(): number {
    return Object.values(this.fileCounts).reduce((sum, count) => sum + count, 0);
  }

  /** Returns the distinct raw partition values of the entries. */
  listRawValues(): PartitionValues[] {
    return Object.keys(this.fileCounts).map((json) => JSON.parse(json));
  }

  /** Masks the entries of `paths`, and returns them. */
  async takeFiles(paths: Iterable<string>): Promise<DataFile[]> {
    const lookups = [...paths].map((path) => ({ path, ref: findRange(crc32(path), this.refs, ({ first }) => first) }));
    await this.unpack(lookups.filter(({ path }) => !this.maskedPaths.has(path)).map(({ ref }) => ref));
    return lookups.flatMap(({ path, ref }) => {
      const files = this.maskedPaths.has(path) ? undefined : this.unpacked.get(ref)?.get(path);
      if (!files) return [];
      this.maskedPaths.add(path);
      for (const file of files) countFile(this.fileCounts, file, -1);
      return files;
    });
  }

  /** Keeps segments in memory until `release`, since consecutive commits tend to change the same partition. */
  async unpack(refs = this.refs): Promise<void> {
    const missing = new Set(refs.filter((ref) => !this.unpacked.has(ref)));
    const limit = new PartitionSizeLimit();
    await mapConcurrently(missing, CONCURRENT_OBJECTS, async (ref) => {
      const byPath = new Map<string, DataFile[]>();
      for (const file of await this.readSegment(ref, limit)) {
        const others = byPath.get(file.path);
        if (others) others.push(file);
        else byPath.set(file.path, [file]);
      }
      this.unpacked.set(ref, byPath);
    });
  }

  release(): void {
    this.unpacked.clear();
  }

  /** Returns the entries that are not masked. */
  async readFiles(limit: PartitionSizeLimit): Promise<DataFile[]> {
    const segments = await mapConcurrently(this.refs, CONCURRENT_OBJECTS, (ref) => this.readUnmasked(ref, limit));
    return ([] as DataFile[]).concat(...segments);
  }

  /** Yields the segments in order, from the one that covers `hash`. `endHash` is the first hash of the next one. */
  async *iterateFrom(hash: number): AsyncIterable<{ files: readonly DataFile[]; endHash: number }> {
    for (const [index, ref] of this.refs.entries()) {
      const endHash = this.refs[index + 1]?.first ?? Number.POSITIVE_INFINITY;
      if (endHash > hash) yield { files: await this.readUnmasked(ref, new PartitionSizeLimit()), endHash };
    }
  }

  encode(): SegmentList {
    return { refs: this.refs, maskedPaths: [...this.maskedPaths], fileCounts: this.fileCounts };
  }

  private async readUnmasked(ref: SegmentRef, limit: PartitionSizeLimit): Promise<readonly DataFile[]> {
    const byPath = this.unpacked.get(ref);
    const files = byPath ? [...byPath.values()].flat() : await this.readSegment(ref, limit);
    return this.maskedPaths.size > 0 ? files.filter(({ path }) => !this.maskedPaths.has(path)) : files;
  }

  private async readSegment({ name }: SegmentRef, limit: PartitionSizeLimit): Promise<readonly DataFile[]> {
    // `write` stores one batch.
    return limit.addBatches(unpackChunk((await this.storage.read(name)).body))[0]?.files ?? [];
  }
}

const rawValueKeys = new WeakMap<DataFile['partition'], string>();

function countFile(counts: Record<string, number>, { partition }: DataFile, sign: 1 | -1): void {
  let key = rawValueKeys.get(partition);
  if (key === undefined) {
    key = JSON.stringify(partition.rawValues ?? partition.values);
    rawValueKeys.set(partition, key);
  }
  counts[key] = (counts[key] ?? 0) + sign;
  if (counts[key] === 0) delete counts[key];
}
