import { findHead } from '../formats/find-head.js';
import { hasCode, TidemarkError } from '../table/errors.js';
import type { Head } from '../table/head.js';
import { advanceFileIndex } from './advance-file-index.js';
import type { ReconcileContext } from './context.js';
import { hasMisreadEntries } from './migrate-file-index.js';
import type { ReconcileRequest } from './request.js';
import { applyRequestToCatalog } from './request-catalog.js';
import { runOutputs, toReason } from './run-outputs.js';
import type { Source } from './settings.js';
import { assignTableName, type NameOptions } from './table-name.js';
import { type DeletionCause, listQueryableOutputs } from './table-state.js';
import { clearFailure, confirmSource, markDeleted, markUnsupported } from './transitions.js';

interface TrackOptions extends Pick<NameOptions, 'reconcileNameHolder'> {
  /** Rebuild the file index from the table. */
  readonly rebuild: boolean;
}

/** Finds the table's head, and records its new snapshots in the file index and the snapshot index. Readers see nothing yet. */
export async function trackSource(context: ReconcileContext, options: TrackOptions): Promise<void> {
  const { source } = context;
  if (!source) return recordDeletion(context, 'excluded', 'No source includes the table any more.');
  try {
    const head = await findTableHead(context, source, options.rebuild);
    if (!head) return recordDeletion(context, 'dropped', 'No table exists at this location any more.');
    context.head = head;
    await finishDeletion(context);
    await assignTableName(context, source, { allowRename: true, reconcileNameHolder: options.reconcileNameHolder });
    const indexed = context.state.source;
    const rebuild = options.rebuild || (await hasMisreadEntries(context));
    const isIndexed = indexed.kind === 'tracked' && indexed.versionToken === head.versionToken && !rebuild;
    if (isIndexed) context.update(confirmSource, head);
    else await advanceFileIndex(context, head, rebuild);
  } catch (error) {
    if (!hasCode(error, 'UNSUPPORTED_TABLE')) throw error;
    await assignTableName(context, source, { allowRename: false });
    if (context.state.source.kind === 'unsupported') context.update(clearFailure);
    else context.update(markUnsupported, toReason(error));
  }
}

async function findTableHead(context: ReconcileContext, source: Source, rebuild: boolean): Promise<Head | undefined> {
  const { request, location, lake: store, ports } = context;
  // The catalog name of a deleted table says nothing about its location, and looking it up may be denied.
  const stored = context.stored?.source;
  const indexed = stored?.kind === 'deleted' || stored?.kind === 'new' ? undefined : stored;
  const { format, catalogName } = indexed?.table ?? {};
  const versionToken = indexed?.kind === 'tracked' ? indexed.versionToken : undefined;
  const known = format && !request.repair && !rebuild ? { format, versionToken, catalogName } : undefined;
  const sourceCatalog = ports.getCatalog(source);
  const lookUpHead = (name: string | undefined, catalogListing?: ReconcileRequest['catalogListing']) => {
    const { metadataFile, droppedName, background: isPoll } = request;
    const catalog = sourceCatalog && applyRequestToCatalog(sourceCatalog, { droppedName, catalogListing });
    return findHead(location, { store, catalog, known, metadataFile, isPoll, catalogName: name });
  };
  const head = await lookUpHead(request.catalogName ?? (known ? undefined : catalogName), request.catalogListing);
  // The sweep's listing is older than this lookup, so it is no proof that the table has left the catalog.
  const hasLostName = head?.catalogName === undefined && request.catalogListing !== undefined;
  // A second name for the same location is no rename while the first name still exists.
  const hasOtherName =
    head?.catalogName !== undefined && head.catalogName !== catalogName && request.catalogName !== undefined;
  if (catalogName === undefined || !(hasLostName || hasOtherName)) return head;
  return lookUpHead(catalogName, hasLostName ? undefined : request.catalogListing);
}

/** The table's rows stay in the snapshot index. Its outputs are deleted by `runOutputs`. */
export function recordDeletion(context: ReconcileContext, cause: DeletionCause, message: string): void {
  if (!context.hasState) return;
  if (context.state.source.kind === 'deleted') context.update(clearFailure);
  else context.update(markDeleted, cause, message);
}

/** A table that is created again may get another name, so what engines query under the old name is deleted first. */
async function finishDeletion(context: ReconcileContext): Promise<void> {
  const isIncomplete = () => context.state.source.kind === 'deleted' && listQueryableOutputs(context.state).length > 0;
  if (!context.hasState || !isIncomplete()) return;
  await runOutputs(context);
  if (isIncomplete()) {
    throw new TidemarkError('UNAVAILABLE', 'the outputs of the previous table could not be deleted', context);
  }
}
