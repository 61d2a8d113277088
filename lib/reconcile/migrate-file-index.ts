import type { PartitionRecord } from '../file-index/partition-record.js';
import { mayBeMisreadValue } from '../formats/misread-values.js';
import { parseManifestId } from '../symlink/partition-path.js';
import type { ReconcileContext } from './context.js';

/**
 * Whether release 0.1.0 left an entry in the file index that today's readers would record differently, so that the file
 * index has to be rebuilt. A false positive only costs that rebuild.
 */
export async function hasMisreadEntries(context: ReconcileContext): Promise<boolean> {
  const { needsIndexCheck, source } = context.state;
  if (!needsIndexCheck || !source.fileIndex) return false;
  const fileIndex = await context.openFileIndex(source.fileIndex);
  const keys = fileIndex.position.definition?.partitionKeys ?? [];
  if (keys.length === 0) return false;
  const format = source.table?.format;

  for (const record of await fileIndex.listChangedPartitions(-1)) {
    const values = parseManifestId(record.header.id);
    if (keys.some(({ type }, index) => values[index] && mayBeMisreadValue(format, type, values[index]))) return true;
    if (record.header.totals.deleteFiles > 0 && (await hasMisplacedDeleteFile(record))) return true;
  }
  return false;
}

/** A writer can record a delete file under another partition than that of the data file that it names. */
async function hasMisplacedDeleteFile(record: PartitionRecord): Promise<boolean> {
  const { files, deleteFiles } = await record.readEntries();
  const paths = new Set(files.map(({ path }) => path));
  return deleteFiles.some(({ target }) => target !== undefined && !paths.has(target));
}
