import { FileIndexCorruptError } from '../file-index/storage.js';
import type { ReconcileContext } from './context.js';
import { type FileIndexRef, listOutputVersions, type TableState } from './table-state.js';
import { recordCollection } from './transitions.js';

/** Each commit leaves about one object behind, and a listing costs as much as a write. */
const GENERATIONS_PER_COLLECTION = 64;

/** Deletes the file index objects that neither the stored nor the next state refers to. The caller holds the lease. */
export async function collectFileIndexGarbage(context: ReconcileContext): Promise<void> {
  const { state, stored, initial, request, fileIndexStorage } = context;
  if (state.source.kind === 'deleted')
    return fileIndexStorage.deleteUnreferencedObjects(Number.POSITIVE_INFINITY, new Set());
  const getPeriod = (of: TableState | undefined) => Math.floor((of?.generation ?? 0) / GENERATIONS_PER_COLLECTION);
  const isRepairDue = request.repair && state.collectedGeneration !== state.generation;
  const isDue =
    getPeriod(state) !== getPeriod(initial) || isRepairDue || request.full || initial?.source.kind === 'indexing';
  // Only an output itself knows which objects its checkpoint refers to.
  const hasAllOutputs = Object.keys(state.outputs).every((name) =>
    context.ports.outputs.some((output) => output.name === name),
  );
  if (!isDue || !hasAllOutputs || state.generation < 2) return;

  const states = [state, ...(stored ? [stored] : [])];
  const versions: FileIndexRef[] = states.flatMap((each) =>
    [...listOutputVersions(each), each.source.fileIndex ?? []].flat(),
  );
  const referenced = new Set<string | undefined>();
  for (const version of new Map(versions.map((each) => [each.root, each])).values()) {
    referenced.add(version.root);
    try {
      for (const name of (await context.openFileIndex(version)).objects) referenced.add(name);
    } catch (error) {
      if (!(error instanceof FileIndexCorruptError)) throw error;
    }
  }
  for (const output of context.ports.outputs) {
    for (const checkpoint of states.flatMap(({ outputs }) => outputs[output.name]?.checkpoint ?? [])) {
      for (const name of output.listReferencedObjects?.(checkpoint) ?? []) referenced.add(name);
    }
  }
  await fileIndexStorage.deleteUnreferencedObjects(state.generation, referenced);
  // An older version becomes garbage once no output needs it, which takes no new generation.
  if (versions.every(({ root }) => root === state.source.fileIndex?.root)) context.update(recordCollection);
}
