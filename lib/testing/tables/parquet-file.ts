import { type ParquetWriteOptions, parquetWriteBuffer } from 'hyparquet-writer';
import type { ColumnType, SimpleColumnType, Value } from './content.js';
import { getUnscaledValue, isDecimalType, parseDecimalType } from './decimal.js';

type SchemaElement = NonNullable<ParquetWriteOptions['schema']>[number];

const PARQUET_TYPES: Record<SimpleColumnType, Omit<SchemaElement, 'name'>> = {
  boolean: { type: 'BOOLEAN' },
  int: { type: 'INT32' },
  long: { type: 'INT64' },
  double: { type: 'DOUBLE' },
  string: { type: 'BYTE_ARRAY', converted_type: 'UTF8' },
  date: { type: 'INT32', converted_type: 'DATE' },
  timestamp: { type: 'INT64', converted_type: 'TIMESTAMP_MICROS' },
};

interface ParquetColumn {
  readonly id: number | undefined;
  readonly name: string;
  readonly type: ColumnType;
  readonly values: Value[];
}

/** Iceberg prescribes a decimal's physical type by its precision. */
function getParquetType(type: ColumnType): Omit<SchemaElement, 'name'> {
  if (!isDecimalType(type)) return PARQUET_TYPES[type];
  const { precision, scale, byteLength } = parseDecimalType(type);
  const decimal = { converted_type: 'DECIMAL', precision, scale } as const;
  if (precision > 18) return { ...decimal, type: 'FIXED_LEN_BYTE_ARRAY', type_length: byteLength };
  return { ...decimal, type: precision > 9 ? 'INT64' : 'INT32' };
}

export function encodeParquetFile(columns: readonly ParquetColumn[]): Uint8Array {
  const leaves = columns.map(
    ({ id, name, type }): SchemaElement => ({
      name,
      field_id: id,
      repetition_type: 'OPTIONAL',
      ...getParquetType(type),
    }),
  );
  return new Uint8Array(
    parquetWriteBuffer({
      columnData: columns.map(({ name, type, values }) => ({
        name,
        data: isDecimalType(type) ? values.map((value) => (value === null ? null : getUnscaledValue(value))) : values,
      })),
      schema: [{ name: 'table', num_children: columns.length }, ...leaves],
      codec: 'UNCOMPRESSED',
      statistics: false,
    }),
  );
}
