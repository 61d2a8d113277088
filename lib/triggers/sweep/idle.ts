import { isHeadUnchanged } from '../../formats/poll-head.js';
import type { ReconcilePorts } from '../../reconcile/context.js';
import { hasOutputDrifted, hasWorkDue } from '../../reconcile/due-work.js';
import type { ReconcileRequest } from '../../reconcile/request.js';
import { findSource } from '../../reconcile/sources.js';
import type { TableState } from '../../reconcile/table-state.js';
import type { CatalogEntry } from '../../table/catalog.js';

/**
 * Whether reconciling `request` would change nothing. Checking here saves a queue message and an invocation for each
 * idle table, and `entries`, the catalog's listing at the table's location, saves a catalog request.
 */
export async function isTableIdle(
  state: TableState,
  request: ReconcileRequest,
  entries: readonly CatalogEntry[],
  ports: ReconcilePorts,
): Promise<boolean> {
  const source = findSource(state.location, ports.settings.sources);
  if (!source || request.repair || state.source.kind !== 'tracked') return false;
  if (hasWorkDue(state, source, ports.outputs, ports)) return false;
  if (request.manifestReaders && request.manifestReaders.join() !== (state.manifestReaders ?? []).join()) return false;

  const { versionToken, pollHint, table } = state.source;
  const entry = entries.find(({ name }) => name === request.catalogName);
  if (table.catalogName !== undefined && table.catalogName !== entry?.name) return false;
  const options = {
    store: ports.store,
    catalog: {
      get: async (name: string) => entries.find((candidate) => candidate.name === name),
      async *list() {
        yield* entries;
      },
    },
    catalogName: entry?.name,
    metadataFile: entry?.metadataLocation,
    known: { format: table.format, versionToken, catalogName: table.catalogName },
  };
  if (!(await isHeadUnchanged(state.location, options, pollHint))) return false;

  for (const output of ports.outputs) if (await hasOutputDrifted(state, output, ports)) return false;
  return true;
}
