import { randomUUID } from 'node:crypto';
import type { Layout } from '../../formats/delta/layout.js';
import { buildVersionToken } from '../../formats/delta/log.js';
import { ManifestCodec } from '../../formats/iceberg-writer/manifest-codec.js';
import {
  decodeManifestList,
  encodeManifestList,
  type ManifestFile,
} from '../../formats/iceberg-writer/manifest-list.js';
import type { PartitionSpec } from '../../formats/iceberg-writer/table-metadata.js';
import { BufferedStore } from './buffered-store.js';
import { FileConverter } from './convert-files.js';
import type { DeltaVersion } from './delta-log.js';
import { createUnsupportedError, type FooterFlags } from './errors.js';
import { evolveMapping, type MappedField, mergeNameTrees } from './field-mapping.js';
import { FileInspector } from './inspect-file.js';
import { getMetadataDirectory, getPathIndexDirectory } from './locations.js';
import { encodeMetadataFile, SnapshotHistory } from './metadata-file.js';
import { PathIndex } from './path-index.js';
import { buildIcebergFields, convertSchema, type MirrorSchema } from './schema.js';
import type { MirrorSettings } from './settings.js';
import type { MirrorState, SnapshotState } from './state.js';
import { requireCopyBudget } from './validate.js';
import { writeSnapshotFiles } from './write-snapshot.js';

interface CurrentSnapshot {
  readonly state: SnapshotState;
  readonly manifests: readonly ManifestFile[];
  readonly index: PathIndex;
}

interface EvolvedSchema {
  readonly schema: MirrorSchema;
  readonly mapping: readonly MappedField[];
}

/** Adds Delta versions to a mirror as snapshots. Readers see none of them until the state that it returns is stored. */
export class MirrorBuilder {
  readonly store: BufferedStore;
  #history = new SnapshotHistory();
  #current: CurrentSnapshot | undefined;

  constructor(
    readonly table: string,
    private readonly settings: MirrorSettings,
    private readonly flags: FooterFlags,
  ) {
    this.store = new BufferedStore(settings.store);
  }

  get deltaVersion(): number | undefined {
    return this.#current?.state.deltaVersion;
  }

  async resumeFrom(state: MirrorState): Promise<void> {
    const [history, manifests] = await Promise.all([
      this.store.read(state.metadataLocation, SnapshotHistory.parse),
      this.store.read(state.manifestList, decodeManifestList),
    ]);
    this.#history = history;
    this.#current = { state, manifests, index: this.#openIndex(state) };
  }

  /** Discards all snapshots, and starts again with `version`, which lists all of its files. */
  async startFrom(version: DeltaVersion): Promise<void> {
    const schema = convertSchema(this.table, version.layout, [], this.flags);
    const mapping = evolveMapping([], schema.columns, true);
    if (!mapping) throw createUnsupportedError(this.table, 'two columns have one id', 'Repair the column mapping.');
    this.#history = new SnapshotHistory();
    this.#current = undefined;
    await this.#addSnapshot(version, { schema, mapping });
  }

  /** Returns false, and adds nothing, if Iceberg cannot express the commit's change of schema or partitioning. */
  async addCommit(commit: DeltaVersion): Promise<boolean> {
    const evolved = this.#evolveSchema(commit.layout);
    if (evolved) await this.#addSnapshot(commit, evolved);
    return evolved !== undefined;
  }

  /** Expires old snapshots, and writes the metadata file and everything that it references. */
  async writeMetadata(): Promise<MirrorState> {
    const { table, flags, store } = this;
    const { state } = this.#current as CurrentSnapshot;
    const now = this.settings.now();
    const expiresAt = this.#history.expireSnapshots(state.metadata, now);
    const name = `${String(state.deltaVersion).padStart(5, '0')}-${randomUUID()}.metadata.json`;
    const metadataLocation = `${getMetadataDirectory(table)}/${name}`;
    await store.write(metadataLocation, encodeMetadataFile(table, state, this.#history, now));
    await store.flush();
    const { snapshots } = this.#history;
    const manifestList = snapshots.at(-1)?.['manifest-list'] as string;
    return { ...state, table, flags, metadataLocation, manifestList, snapshotCount: snapshots.length, expiresAt };
  }

  #evolveSchema(layout: Layout): EvolvedSchema | undefined {
    const { mapping: parentMapping, spec, totals, metadata } = (this.#current as CurrentSnapshot).state;
    const schema = convertSchema(this.table, layout, parentMapping, this.flags);
    const mapping = evolveMapping(parentMapping, schema.columns, totals.copyByteCount === 0);
    const describeSpec = ({ fields }: PartitionSpec) =>
      fields.map(({ sourceId, type }) => `${sourceId} ${type}`).join();
    const isSameTable = metadata.id === layout.metadata.id && describeSpec(spec) === describeSpec(schema.spec);
    return mapping && isSameTable ? { schema, mapping } : undefined;
  }

  async #addSnapshot(version: DeltaVersion, { schema, mapping }: EvolvedSchema): Promise<void> {
    const { table, settings, store, flags } = this;
    const { logVersion, layout } = version;
    const parent = this.#current;
    const icebergSchema = this.#history.addSchema(buildIcebergFields(schema.columns));
    const codec = new ManifestCodec(icebergSchema, schema.spec);
    const inspectsAllFooters = flags.inspectsAllFooters || Boolean(parent?.state.totals.copyByteCount);
    const inspector = new FileInspector(settings, table, layout.definition, schema, inspectsAllFooters);
    const hasUninspectedFiles = parent?.state.sampledVersion !== undefined;
    const converter = new FileConverter({
      table,
      settings,
      bufferedStore: store,
      schema,
      codec,
      inspector,
      flags,
      hasUninspectedFiles,
    });

    const directory = getMetadataDirectory(table);
    const snapshot = { snapshotId: BigInt(logVersion.version), sequenceNumber: logVersion.version + 1 };
    const index = parent?.index ?? this.#openIndex({ indexRuns: [] });
    let slotCount = parent?.state.slotCount ?? 0;
    const { manifests, totals, summary } = await writeSnapshotFiles(
      { store, directory, codec, index, snapshot, allocateSlot: () => slotCount++ },
      converter,
      version,
      parent && { manifests: parent.manifests, totals: parent.state.totals },
    );
    requireCopyBudget(totals.copyByteCount, table, settings);
    const manifestList = `${directory}/snap-${logVersion.version}-${randomUUID()}.avro`;
    await store.write(manifestList, await encodeManifestList(manifests, snapshot));

    this.#history.addSnapshot({
      'snapshot-id': logVersion.version,
      'parent-snapshot-id': parent?.state.deltaVersion,
      'sequence-number': snapshot.sequenceNumber,
      'timestamp-ms': Math.floor(version.committedAt),
      'manifest-list': manifestList,
      'schema-id': icebergSchema['schema-id'],
      summary,
    });
    const state: SnapshotState = {
      deltaVersion: logVersion.version,
      versionToken: buildVersionToken(logVersion),
      protocol: layout.protocol,
      metadata: layout.metadata,
      mapping,
      extraNames: mergeNameTrees(parent?.state.extraNames ?? [], inspector.extraNames),
      spec: schema.spec,
      indexRuns: index.runs,
      slotCount,
      sampledVersion: inspector.hasSkippedFiles ? logVersion.version : parent?.state.sampledVersion,
      totals,
    };
    this.#current = { state, manifests, index };
  }

  #openIndex({ indexRuns }: Pick<SnapshotState, 'indexRuns'>): PathIndex {
    return new PathIndex(this.store, getPathIndexDirectory(this.table), indexRuns);
  }
}
