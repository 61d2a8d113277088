import { buildCheckpoint } from './checkpoint-file.js';
import { MemoryStore } from './memory-store.js';
import { openVersion, readLiveFiles } from './read-log.js';

export const ROOT = 's3://lake/a table';
export const LOG = `${ROOT}/_delta_log`;

export const padVersion = (version, width = 20) => String(version).padStart(width, '0');
export const toJsonLines = (actions) => actions.map((action) => `${JSON.stringify(action)}\n`).join('');

export const createColumn = (name, type, metadata = {}) => ({ name, type, nullable: true, metadata });
export const createProtocol = (readerFeatures?) => ({
  protocol: { minReaderVersion: readerFeatures ? 3 : 1, readerFeatures },
});

export function createMetaData({
  id = 'first',
  columns = [createColumn('id', 'long'), createColumn('p', 'string'), createColumn('q', 'string')],
  partitionColumns = ['p'],
  configuration = {},
  provider = 'parquet',
} = {}) {
  const schemaString = JSON.stringify({ type: 'struct', fields: columns });
  return { metaData: { id, format: { provider }, schemaString, partitionColumns, configuration } };
}

export const createAdd = (path, fields = {}) => ({
  add: { path, partitionValues: { p: 'x' }, size: 10, dataChange: true, stats: '{"numRecords":3}', ...fields },
});
export const createRemove = (path, fields = {}) => ({ remove: { path, dataChange: true, ...fields } });
export const createVector = (offset, cardinality = 1) => ({
  deletionVector: { storageType: 'p', pathOrInlineDv: 's3://lake/dv.bin', offset, sizeInBytes: 34, cardinality },
});

/** Writes log files exactly as given, without validating them. */
export class LogWriter {
  store = new MemoryStore();
  version = -1;

  commit(...actions) {
    this.store.put(`${LOG}/${padVersion(++this.version)}.json`, toJsonLines(actions));
    return this;
  }

  /** Checkpoints the last version. */
  checkpoint(actions, options?) {
    return this.put(
      `${padVersion(this.version)}.checkpoint.parquet`,
      buildCheckpoint(actions, options),
    ).writeLastCheckpoint();
  }

  writeLastCheckpoint(version = this.version) {
    return this.put('_last_checkpoint', JSON.stringify({ version, size: 1 }));
  }

  put(name, content) {
    this.store.put(`${LOG}/${name}`, content);
    return this;
  }

  dropCommit(version) {
    this.store.objects.delete(`${LOG}/${padVersion(version)}.json`);
    return this;
  }

  /** Deletes every log file of the versions before this one. */
  clean(oldest) {
    for (const location of this.store.objects.keys()) {
      if (location < `${LOG}/${padVersion(oldest)}`) this.store.objects.delete(location);
    }
    return this;
  }

  /** Deletes every log file except `_last_checkpoint`, which may survive a dropped table. */
  drop() {
    this.clean(this.version + 1).version = -1;
    return this;
  }

  open(at?) {
    return openVersion(ROOT, this.store, at);
  }

  async listFiles(at?) {
    return readLiveFiles(await this.open(at));
  }

  async listPaths(at?) {
    return getRelativePaths(await this.listFiles(at));
  }
}

export const getRelativePaths = (files) => files.map(({ path }) => path.replace(`${ROOT}/`, ''));

/** Creates a log whose version 0 contains the protocol, the metadata and `actions`. */
export const createLog = (...actions) =>
  new LogWriter().commit(
    createProtocol(),
    ...(actions.some((action) => action.metaData) ? [] : [createMetaData()]),
    ...actions,
  );

/** The actions of a checkpoint of the default table with these files. */
export const buildCheckpointActions = (...names) => [
  createProtocol(),
  createMetaData(),
  ...names.map((name) => createAdd(name)),
];
