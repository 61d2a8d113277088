import { getVectorId } from '../../formats/delta/deletion-vector.js';
import type { DataFileBatch } from '../../formats/delta/live-files.js';
import { Content, type ManifestCodec, type PartitionTuple } from '../../formats/iceberg-writer/manifest-codec.js';
import { buildPositionDeleteMetrics, encodePositionDeletes } from '../../formats/iceberg-writer/position-deletes.js';
import { readVector } from '../../rewrite/deletion-vector.js';
import { mapConcurrently } from '../../table/concurrency.js';
import type { DataFile, DeletionVector, Partition } from '../../table/data-file.js';
import { computeDigest } from '../../table/digest.js';
import { getBaseName } from '../../table/location.js';
import type { BufferedStore } from './buffered-store.js';
import { FileCopier } from './copy-files.js';
import { type FooterFlags, RebuildRequiredError } from './errors.js';
import { listFieldTypes } from './field-mapping.js';
import type { FileInspection, FileInspector } from './inspect-file.js';
import { getDeletesDirectory } from './locations.js';
import type { MirrorFile } from './manifest-set.js';
import { createMetricsConverter, type MetricsConverter } from './metrics.js';
import { convertPartition } from './partition-values.js';
import type { MirrorSchema } from './schema.js';
import type { MirrorSettings } from './settings.js';
import { requireReadableVector, requireValidFile } from './validate.js';

const VECTOR_CONCURRENCY = 16;
const NO_BYTES: Buffer = Buffer.alloc(0);

export interface ConversionContext {
  readonly table: string;
  readonly settings: MirrorSettings;
  readonly bufferedStore: BufferedStore;
  readonly schema: MirrorSchema;
  readonly codec: ManifestCodec;
  readonly inspector: FileInspector;
  readonly flags: FooterFlags;
  /** Whether the mirror already lists files whose footers were not read. */
  readonly hasUninspectedFiles: boolean;
}

/** Turns one version's new Delta files into Iceberg data files and position delete files. */
export class FileConverter {
  readonly #convertMetrics: MetricsConverter;
  readonly #copier: FileCopier;
  readonly #partitions = new Map<Partition, PartitionTuple>();

  constructor(private readonly context: ConversionContext) {
    this.#convertMetrics = createMetricsConverter(context.schema);
    this.#copier = new FileCopier(context.table, context.settings, context.schema);
  }

  async convertBatch({ files, stats }: DataFileBatch): Promise<{ dataFiles: MirrorFile[]; deleteFiles: MirrorFile[] }> {
    const { table, codec } = this.context;
    for (const file of files) requireValidFile(file, table);
    const inspections = await this.#inspectFiles(files);
    const copies = await this.#copier.copyFiles(
      [...inspections].flatMap(([file, { copyPlan }]) => (copyPlan ? [[file, copyPlan] as const] : [])),
    );

    const withVectors: { dataFile: MirrorFile; vector: DeletionVector }[] = [];
    const dataFiles = files.map((file, index) => {
      const copy = copies.get(file);
      const recordCount = inspections.get(file)?.recordCount ?? (file.records as number);
      const dataFile = {
        content: Content.DATA,
        path: copy?.location ?? file.path,
        partition: this.#convertPartition(file),
        recordCount,
        size: copy?.size ?? file.size,
        referencedDataFile: null,
        source: file.path,
        bytes: NO_BYTES,
      };
      dataFile.bytes = codec.encodeFile(
        dataFile,
        this.#convertMetrics(stats?.[index], recordCount, dataFile.partition),
      );
      if (file.vector?.records) withVectors.push({ dataFile, vector: file.vector });
      return dataFile;
    });
    const deleteFiles = await mapConcurrently(withVectors, VECTOR_CONCURRENCY, ({ dataFile, vector }) =>
      this.#convertVector(dataFile, vector),
    );
    return { dataFiles, deleteFiles };
  }

  #convertPartition(file: DataFile): PartitionTuple {
    let tuple = this.#partitions.get(file.partition);
    if (!tuple) {
      tuple = convertPartition(this.context.schema.spec, file);
      this.#partitions.set(file.partition, tuple);
    }
    return tuple;
  }

  async #inspectFiles(files: readonly DataFile[]): Promise<Map<DataFile, FileInspection>> {
    const { inspector, flags, schema, hasUninspectedFiles } = this.context;
    const inspections = await inspector.inspectFiles(files);
    const isSampled = hasUninspectedFiles || inspector.hasSkippedFiles;
    const requiredFlags = findRequiredFlags([...inspections.values()], schema, flags, isSampled);
    if (requiredFlags) throw new RebuildRequiredError(requiredFlags);
    return inspections;
  }

  async #convertVector(dataFile: MirrorFile, vector: DeletionVector): Promise<MirrorFile> {
    const { table, settings, bufferedStore, codec } = this.context;
    requireReadableVector(vector, table, settings);
    const positions = await readVector(settings.store, vector, dataFile.source);
    const bytes = await encodePositionDeletes(dataFile.path, positions);
    const name = `${getVectorTag(vector)}-${computeDigest(`${dataFile.partition} ${dataFile.path}`)}.parquet`;
    const deleteFile = {
      ...dataFile,
      content: Content.POSITION_DELETES,
      path: `${getDeletesDirectory(table)}/${name}`,
      recordCount: positions.length,
      size: bytes.length,
      referencedDataFile: dataFile.path,
    };
    await bufferedStore.write(deleteFile.path, bytes);
    return { ...deleteFile, bytes: codec.encodeFile(deleteFile, buildPositionDeleteMetrics(dataFile.path)) };
  }
}

/** Returns the flags that the mirror has to be rebuilt with, if `inspections` invalidate its entries. */
export function findRequiredFlags(
  inspections: readonly FileInspection[],
  schema: MirrorSchema,
  flags: FooterFlags,
  isSampled: boolean,
): FooterFlags | undefined {
  if (inspections.some(({ hasInt96 }) => hasInt96) && listFieldTypes(schema.columns).includes('timestamptz')) {
    return { ...flags, hasInt96: true };
  }
  return isSampled && inspections.some(({ copyPlan }) => copyPlan) ? { ...flags, inspectsAllFooters: true } : undefined;
}

/** Whether `deleteFile` was made from `vector`. No delete file stands for no vector, or for an empty one. */
export function matchesVector(deleteFile: MirrorFile | undefined, vector: DeletionVector | null | undefined): boolean {
  if (!deleteFile || !vector?.records) return !deleteFile && !vector?.records;
  return getBaseName(deleteFile.path).startsWith(getVectorTag(vector));
}

function getVectorTag(vector: DeletionVector): string {
  return computeDigest(getVectorId(vector)).slice(0, 16);
}
