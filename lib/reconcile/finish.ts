import type { RefreshRow } from '../snapshot-index/columns.js';
import { settleAll } from '../table/concurrency.js';
import { hasCode } from '../table/errors.js';
import type { ReconcileContext } from './context.js';
import { collectFileIndexGarbage } from './garbage-collection.js';
import { getOwnershipMarkerLocation } from './ownership.js';
import { addRefreshRow, needsRefreshRow } from './refresh-row.js';
import { notifyStatusObservers } from './run-outputs.js';
import { listQueryableOutputs } from './table-state.js';
import { clearFormerNames, setOwnership } from './transitions.js';

/** Adds the refresh row, releases what no output needs any more, stores the state and releases the lease. */
export async function finishReconciliation(context: ReconcileContext): Promise<RefreshRow | undefined> {
  if (!context.hasState) return undefined;
  // Rows are added only under the lease. If the last write fails, the lease tells the next worker to correct the row.
  const addsRow = needsRefreshRow(context);
  if (addsRow) await context.acquireLease();
  const finalState = addsRow ? await context.previewFinalState() : undefined;
  // Observers do not change the status, so the row need not wait for their events.
  const [row] = await settleAll([finalState && addRefreshRow(context, finalState), notifyStatusObservers(context)]);
  if (!context.hasUnsavedChanges && !context.stored?.lease) return undefined;

  if (context.holdsLease && !context.state.failure) {
    await releaseOwnership(context);
    await releaseNames(context);
    await collectFileIndexGarbage(context);
  }
  await context.releaseLease();
  return row;
}

async function releaseOwnership(context: ReconcileContext): Promise<void> {
  if (!context.state.isOwner || listQueryableOutputs(context.state).length > 0) return;
  try {
    if (context.ports.owner) await context.lake.delete([getOwnershipMarkerLocation(context.location)]);
  } catch (error) {
    // A deployment that removes a source also removes the permission to write there.
    if (!hasCode(error, 'ACCESS_DENIED')) throw error;
  }
  context.update(setOwnership, false);
}

async function releaseNames(context: ReconcileContext): Promise<void> {
  const { state, ports, location } = context;
  const queryable = listQueryableOutputs(state);
  const isDeleted = state.source.kind === 'deleted';
  if (isDeleted ? queryable.length > 0 : queryable.some(({ pending }) => pending)) return;
  const names = [...(state.formerNames ?? []), ...(isDeleted ? [state.name] : [])];
  if (names.length === 0) return;
  // Another table may take a name at once, so the stored state must no longer have outputs under it.
  if (context.hasUnsavedChanges) await context.saveState();
  for (const name of names) await ports.states.releaseName(name, location);
  context.update(clearFormerNames);
}
