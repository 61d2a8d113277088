import { computeDigest } from '../table/digest.js';
import { TidemarkError } from '../table/errors.js';
import { getBaseName } from '../table/location.js';
import type { ReconcileContext } from './context.js';
import type { Source } from './settings.js';

/** With the longest suffix, a name stays within the 127 bytes at which Redshift truncates names. */
const MAX_STEM_LENGTH = 94;

export interface NameOptions {
  /** Give a table a new name if its name in the catalog has changed. */
  readonly allowRename: boolean;
  /**
   * A table that is replaced under its catalog name often moves to a new location. This reconciles the old location,
   * which releases the name, and resolves to whether that reconciliation completed.
   */
  readonly reconcileNameHolder?: (location: string) => Promise<boolean>;
}

/** Reserves a name for a table that is new, created again or renamed, and sets it in the working state. */
export async function assignTableName(context: ReconcileContext, source: Source, options: NameOptions): Promise<void> {
  const { location, head } = context;
  const { states } = context.ports;
  const catalogName = head?.catalogName;
  const previous = context.hasState ? context.state : undefined;
  if (previous && previous.source.kind !== 'deleted') {
    const table = previous.source.kind === 'new' ? undefined : previous.source.table;
    // Until a table has been read, its name in the catalog may be unknown.
    const isRenamed = table
      ? table.catalogName !== undefined && catalogName !== undefined && catalogName !== table.catalogName
      : head !== undefined;
    if (!isRenamed || !options.allowRename) return;
  }

  for (const name of listCandidateNames(location, source.location, catalogName)) {
    let holder = await states.claimName(name, location);
    const { reconcileNameHolder } = options;
    if (holder !== location && reconcileNameHolder && catalogName !== undefined) {
      const isPredecessor = (await states.get(holder))?.source.table?.catalogName === catalogName;
      if (isPredecessor && !(await reconcileNameHolder(holder))) {
        const problem = `cannot assign table name "${name}": it is assigned to ${holder}, whose refresh is in progress`;
        throw new TidemarkError('CONFLICT', problem, { location });
      }
      if (isPredecessor) holder = await states.claimName(name, location);
    }
    if (holder === location) return context.assignName(name);
  }
  throw new TidemarkError('CONFLICT', 'every candidate name for this table is assigned to another table', { location });
}

/**
 * The names that a table may take, in order of preference: `sales_orders` for the catalog's `sales.orders`, or for the
 * path `sales.db/orders` below a source. The names with a suffix are used when another table has the first.
 */
function listCandidateNames(location: string, source: string, catalogName: string | undefined): string[] {
  const path = location.slice(source.length + 1) || getBaseName(location);
  const stem = deriveTableName(catalogName ?? path.replaceAll('.db/', '/'));
  return [stem, `${stem}_${computeDigest(location).slice(0, 8)}`, `${stem}_${computeDigest(location)}`];
}

/** The name that a table gets for its catalog's name or its path, unless another table has it. */
export function deriveTableName(text: string): string {
  const words = text.toLowerCase().replace(/[^a-z0-9_]+/g, '_');
  return words.slice(-MAX_STEM_LENGTH).replace(/^_+|_+$/g, '') || 'table';
}
