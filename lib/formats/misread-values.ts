import type { DataType } from '../table/schema.js';
import type { TableFormat } from '../table/snapshot.js';
import { castString } from './delta/spark-cast.js';

/** Milliseconds of the years 1600 to 2300 fall in these months when they are taken for microseconds. */
const MILLISECONDS_AS_MICROSECONDS = /^(1969-(0[89]|1)|1970-0[1-5])/;

/** Whether the readers of release 0.1.0 may have produced the partition value `value` in error. */
export function mayBeMisreadValue(format: TableFormat | undefined, type: DataType, value: string): boolean {
  if (format === 'delta') return castString(value, type) !== value;
  return type.kind.startsWith('timestamp') && MILLISECONDS_AS_MICROSECONDS.test(value);
}
