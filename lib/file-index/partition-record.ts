import { chooseRawValues, type PartitionValues, validatePartitionValues } from '../symlink/partition-path.js';
import { type DataFile, type DeleteFile, type FileBatch, getDeletesId, type Partition } from '../table/data-file.js';
import { countLiveRecords } from '../table/deletes.js';
import { PartitionSizeLimit, requirePartitionSize } from '../table/partition-limits.js';
import { appendBatch, unpackChunk } from './chunk.js';
import { type Entries, findFreeKey } from './entry-keys.js';
import { Segments } from './segments.js';
import type { FileIndexStorage } from './storage.js';
import { addTotals, countFile, createTotals, type Totals } from './totals.js';

/** The id of the record with the delete files that apply to every partition. It sorts first. */
export const TABLE_WIDE = '';

export interface PartitionHeader {
  readonly id: string;
  readonly totals: Totals;
  /** The last generation that changed what its manifest lists. */
  changedAt: number;
  /** The last generation in which it was created, or its partition path changed. */
  pathChangedAt: number;
  /** The last generations that may have added rows to it and removed rows from it. A compaction does neither. */
  rowsAddedAt?: number;
  rowsRemovedAt?: number;
  /** When the last commit that changed it became current, in epoch milliseconds. Absent if that commit is unknown. */
  lastChangedAt?: number;
  /** The raw partition values from which its partition path is built. */
  rawValues: PartitionValues;
  /** The raw values of its earlier partition paths, which may still contain a manifest. */
  formerRawValues: PartitionValues[];
}

/** What a commit's operation allows it to do to rows. */
export type RowChange = 'none' | 'delete' | 'any';

interface UnpackedEntries {
  readonly files: Map<string, DataFile>;
  readonly deleteFiles: Map<string, DeleteFile>;
}

/** The live files of one partition. They are packed, except while commits are applied. */
export class PartitionRecord {
  private unpacked: UnpackedEntries | undefined;
  private loadedEntries: { files: DataFile[]; deleteFiles: DeleteFile[] } | undefined;
  /** Each modified entry as of the last current version, so that steps to a branch and back change no partition. */
  private readonly previousEntries = new Map<string, DataFile | DeleteFile | undefined>();
  private lastLoadedPartition: Partition | undefined;
  private hasChanged = false;
  private addsRows = false;
  private removesRows = false;
  private isPacked = true;
  /** Whether it had files when it was last saved, and in any current version since then. */
  private hadFiles: boolean;
  private hadFilesSince = false;

  constructor(
    readonly header: PartitionHeader,
    private chunks: Buffer[],
    /** The files of a large partition that are not in `chunks`. */
    public segments?: Segments,
  ) {
    this.hadFiles = header.totals.files > 0;
  }

  static empty(id: string): PartitionRecord {
    return new PartitionRecord(
      { id, totals: createTotals(), changedAt: 0, pathChangedAt: 0, rawValues: [], formerRawValues: [] },
      [],
    );
  }

  get isEmpty(): boolean {
    return this.header.totals.files + this.header.totals.deleteFiles === 0;
  }

  /** The number of data files that are stored in the shard, and not in segments. */
  get inlineFileCount(): number {
    return this.header.totals.files - (this.segments?.fileCount ?? 0);
  }

  /** Returns all entries, and keeps none of them unpacked. */
  async readEntries(): Promise<FileBatch> {
    const limit = new PartitionSizeLimit();
    const inline = this.readInline(limit);
    return this.segments ? { ...inline, files: (await this.segments.readFiles(limit)).concat(inline.files) } : inline;
  }

  /** Reads the segments only if they were written after `generation`. */
  async readFilesAddedAfter(generation: number): Promise<DataFile[]> {
    const { files } = (this.segments?.generation ?? 0) > generation ? await this.readEntries() : this.readInline();
    return files.filter(({ addedAt = 0 }) => addedAt > generation);
  }

  /** Moves the entries of `paths` from the segments into the shard. Call it before those paths are read or set. */
  async fetchPaths(paths: Iterable<string>): Promise<void> {
    for (const file of (await this.segments?.takeFiles(paths)) ?? []) {
      const { files } = this.unpack();
      files.set(findFreeKey(files, file.path), file);
      this.isPacked = false;
    }
  }

  /** Moves all data files to new segments, or into the shard if at most `maxInlineFiles` are left. */
  async rewriteSegments(storage: FileIndexStorage, generation: number, maxInlineFiles: number): Promise<void> {
    const { files, deleteFiles } = await this.readEntries();
    this.segments = files.length > maxInlineFiles ? await Segments.write(storage, generation, files) : undefined;
    this.chunks = appendBatch([], { files: this.segments ? [] : files, deleteFiles });
  }

  readInline(limit = new PartitionSizeLimit()): FileBatch {
    if (this.unpacked)
      return { files: [...this.unpacked.files.values()], deleteFiles: [...this.unpacked.deleteFiles.values()] };
    const batches = [
      ...this.chunks.flatMap((chunk) => limit.addBatches(unpackChunk(chunk))),
      ...(this.loadedEntries ? [this.loadedEntries] : []),
    ];
    if (batches.length === 1) return batches[0] as FileBatch;
    return { files: batches.flatMap(({ files }) => files), deleteFiles: batches.flatMap((batch) => batch.deleteFiles) };
  }

  /** Returns the files in the shard, which include those of every path that was passed to `fetchPaths`. */
  getInlineFiles(): Entries {
    return this.unpack().files;
  }

  /** Adds an entry of a full snapshot, in which no entry replaces another. */
  loadEntry(entry: DataFile | DeleteFile): void {
    requirePartitionSize(this.header.totals.files + this.header.totals.deleteFiles + 1);
    this.hasChanged = true;
    this.loadedEntries ??= { files: [], deleteFiles: [] };
    if ('deletes' in entry) {
      this.loadedEntries.deleteFiles.push(entry);
      this.header.totals.deleteFiles++;
      return;
    }
    if (this.lastLoadedPartition !== entry.partition) {
      this.lastLoadedPartition = entry.partition;
      this.mergeRawValues(entry.partition);
    }
    this.loadedEntries.files.push(entry);
    this.countEntry(entry, 1);
  }

  /** Adds the entries that an earlier invocation loaded into `part`, without unpacking them. */
  mergeRecord(part: PartitionRecord): void {
    const { totals, rawValues } = part.header;
    if (totals.files > 0) this.mergeRawValues({ values: rawValues });
    addTotals(this.header.totals, totals, 1);
    requirePartitionSize(this.header.totals.files + this.header.totals.deleteFiles);
    this.chunks = this.chunks.concat(part.chunks);
    this.hasChanged = true;
  }

  private mergeRawValues(partition: Partition): void {
    const known = this.header.totals.files > 0 ? [{ values: this.header.rawValues }] : [];
    this.header.rawValues = chooseRawValues([...known, partition]);
  }

  /** Sets the entry of `key`, or removes it if `file` is undefined. Returns the previous entry. */
  setFile(key: string, file: DataFile | undefined): DataFile | undefined {
    const { files } = this.unpack();
    const previous = files.get(key);
    if (!this.previousEntries.has(key)) this.previousEntries.set(key, previous);
    if (previous) this.countEntry(previous, -1);
    if (file) {
      this.countEntry(file, 1);
      files.set(key, file);
    } else files.delete(key);
    return previous;
  }

  setDeleteFile(entry: DeleteFile, live: boolean): void {
    const { deleteFiles } = this.unpack();
    const id = getDeleteFileId(entry);
    if (!this.previousEntries.has(id)) this.previousEntries.set(id, deleteFiles.get(id));
    this.header.totals.deleteFiles -= deleteFiles.size;
    if (live) deleteFiles.set(id, entry);
    else deleteFiles.delete(id);
    this.header.totals.deleteFiles += deleteFiles.size;
  }

  /** Recomputes the totals that are not sums over files. */
  async recomputeTotals(): Promise<void> {
    const { id, totals } = this.header;
    requirePartitionSize(totals.files + totals.deleteFiles);
    totals.partitions = totals.files > 0 ? 1 : 0;
    totals.unknownDeleteCountPartitions = id === TABLE_WIDE && totals.deleteFiles > 0 ? 1 : 0;
    if (totals.deleteFiles === 0) totals.deletedRecords = 0;
    if (totals.deleteFiles === 0 || id === TABLE_WIDE || this.unpacked?.deleteFiles.size === 0) return;
    await this.segments?.unpack();
    const { files, deleteFiles } = await this.readEntries();
    if (deleteFiles.length === 0) return;
    const live = countLiveRecords(files, deleteFiles);
    totals.unknownDeleteCountPartitions = live === null ? 1 : 0;
    totals.deletedRecords = live === null ? 0 : totals.records - live;
  }

  /**
   * Records that this state was current. Another tool may have published it, so its changes count even if they are
   * undone.
   */
  markCurrent(rowChange: RowChange, time: number | undefined): void {
    this.header.lastChangedAt = time ?? this.header.lastChangedAt;
    this.detectChanges(rowChange);
    const [file] = this.unpack().files.values();
    if (file && this.header.rawValues.length === 0) this.header.rawValues = chooseRawValues([file.partition]);
    this.hadFilesSince ||= this.header.totals.files > 0;
  }

  /** Frees the unpacked files. */
  pack(): Buffer[] {
    if (this.loadedEntries) this.chunks = appendBatch(this.chunks, this.loadedEntries);
    this.loadedEntries = undefined;
    this.detectChanges('any');
    if (!this.isPacked) {
      const batch = this.readInline();
      const partitions = new Set(batch.files.map((file) => file.partition));
      for (const values of this.segments?.listRawValues() ?? []) partitions.add({ values });
      if (partitions.size > 0) this.setRawValues(chooseRawValues(partitions));
      this.chunks = appendBatch([], batch);
      this.isPacked = true;
    }
    this.unpacked = undefined;
    this.segments?.release();
    return this.chunks;
  }

  /** Records `generation` in the header for each kind of change since the last call. */
  stampGeneration(generation: number): void {
    this.pack();
    const { header } = this;
    const hasFiles = header.totals.files > 0;
    if (this.hasChanged && (hasFiles || this.hadFiles || this.hadFilesSince || header.id === TABLE_WIDE)) {
      header.changedAt = generation;
      if (this.addsRows) header.rowsAddedAt = generation;
      if (this.removesRows) header.rowsRemovedAt = generation;
      if (hasFiles && (!this.hadFiles || header.formerRawValues.length > 0)) header.pathChangedAt = generation;
    }
    this.hasChanged = false;
    this.addsRows = false;
    this.removesRows = false;
    this.hadFiles = hasFiles;
    this.hadFilesSince = false;
  }

  private detectChanges(rowChange: RowChange): void {
    for (const [id, previous] of this.previousEntries) {
      const { files, deleteFiles } = this.unpack();
      const current = deleteFiles.get(id) ?? files.get(id);
      this.isPacked = false;
      if (getEntrySignature(previous) === getEntrySignature(current)) continue;
      this.hasChanged = true;
      if (rowChange === 'none') continue;
      const { addsRows, removesRows } = classifyEntryChange(previous, current);
      this.addsRows ||= addsRows && rowChange === 'any';
      this.removesRows ||= removesRows;
    }
    this.previousEntries.clear();
  }

  private setRawValues(rawValues: PartitionValues): void {
    const { header } = this;
    const name = JSON.stringify(rawValues);
    if (name === JSON.stringify(header.rawValues)) return;
    const previous = header.changedAt > 0 ? [...header.formerRawValues, header.rawValues] : [];
    header.formerRawValues = previous.filter((former) => JSON.stringify(former) !== name);
    header.rawValues = rawValues;
    this.hasChanged = true;
  }

  private countEntry(file: DataFile, sign: 1 | -1): void {
    countFile(this.header.totals, file, sign);
    if (validatePartitionValues(file.partition)) this.header.totals.unsupportedValueFiles += sign;
  }

  private unpack(): UnpackedEntries {
    if (!this.unpacked) {
      const { files, deleteFiles } = this.readInline();
      this.unpacked = {
        files: new Map(),
        deleteFiles: new Map(deleteFiles.map((entry) => [getDeleteFileId(entry), entry])),
      };
      for (const file of files) this.unpacked.files.set(findFreeKey(this.unpacked.files, file.path), file);
      if (this.loadedEntries) this.chunks = appendBatch(this.chunks, this.loadedEntries);
      this.loadedEntries = undefined;
    }
    return this.unpacked;
  }
}

/** Returns the fields that a manifest depends on. New statistics for the same file do not change them. */
function getEntrySignature(file: DataFile | DeleteFile | undefined): string | undefined {
  if (file && 'deletes' in file) return 'delete file';
  return file && `${file.size} ${file.sequence ?? 0} ${file.vector ? getDeletesId(file.vector) : ''}`;
}

function classifyEntryChange(previous: DataFile | DeleteFile | undefined, current: DataFile | DeleteFile | undefined) {
  if ('deletes' in (previous ?? current ?? {})) return { addsRows: !current, removesRows: !previous };
  const [before, after] = [previous, current] as (DataFile | undefined)[];
  // A larger deletion vector may still restore rows, as after a RESTORE.
  const onlyGainsVector = before && after && before.size === after.size && !before.vector && after.vector;
  return { addsRows: after !== undefined && !onlyGainsVector, removesRows: before !== undefined };
}

/** Starts with a number, unlike the key of any data file. */
function getDeleteFileId({ sequence, deletes }: DeleteFile): string {
  return `${sequence} ${getDeletesId(deletes)}`;
}
