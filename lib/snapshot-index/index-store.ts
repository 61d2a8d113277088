import type { RefreshRow, SnapshotRow } from './columns.js';
import type { IndexRow, IndexTable } from './index-tables.js';

/** The durable store of the index's rows. */
export interface IndexStore {
  /**
   * Adds rows, keyed by location, table id and snapshot id. The first row of a key stays: a later one changes nothing.
   * A row whose `made_current_at` is set joins the table's timeline.
   */
  addSnapshots(rows: readonly SnapshotRow[]): Promise<void>;
  /** Puts a snapshot that has a row on the timeline again, after a rollback or a fast-forward. Idempotent. */
  markCurrent(snapshot: Pick<SnapshotRow, 'table_location' | 'table_id' | 'snapshot_id'>, at: Date): Promise<void>;
  /** Keyed by location and `refresh_id`. The first row of a key stays. */
  addRefresh(row: RefreshRow): Promise<void>;
  /** Adds rows to a table that is not on the timeline. The first row of a key stays. */
  addRows(table: IndexTable, rows: readonly IndexRow[]): Promise<void>;
}
