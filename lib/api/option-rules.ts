import * as v from 'valibot';
import { COPY_OPTION_SPECS } from '../reconcile/copy-options.js';
import { TidemarkError } from '../table/errors.js';

const SCHEMAS = {
  boolean: v.optional(v.boolean('true or false')),
  size: v.optional(v.message(v.pipe(v.number(), v.minValue(0)), 'a number of bytes')),
  list: v.optional(v.message(v.array(v.string()), 'an array of directories')),
};

/** The options of all functions that take a table. Each message completes "the option <name> must be". */
const OPTIONS_SCHEMA = v.object({
  at: v.optional(
    v.message(
      v.union([v.bigint(), v.string(), v.date(), v.pipe(v.number(), v.safeInteger())]),
      'a bigint, a string, a valid Date or a safe integer (a number cannot hold every snapshot id)',
    ),
  ),
  catalog: v.optional(v.union([v.string(), v.looseObject({})], 'a string or an object')),
  catalogCredentials: v.optional(v.looseObject({}, 'an object')),
  local: v.optional(v.string('a directory')),
  instance: v.optional(v.string('a string')),
  database: v.optional(v.string('a string')),
  consistency: v.optional(v.picklist(['table', 'partition'], "'table' or 'partition'")),
  moved: SCHEMAS.boolean,
  ...Object.fromEntries(
    Object.entries(COPY_OPTION_SPECS).map(([key, { type }]) => [type === 'size' ? `${key}Bytes` : key, SCHEMAS[type]]),
  ),
  onProgress: v.optional(v.function('a function')),
});

export function requireValidOptions(options: object): void {
  requireKnownKeys(options, Object.keys(OPTIONS_SCHEMA.entries));
  const [issue] = v.safeParse(OPTIONS_SCHEMA, options).issues ?? [];
  if (issue) throw new TidemarkError('USAGE', `the option ${issue.path?.[0].key} must be ${issue.message}`);
}

/** JavaScript callers have no compiler, and `{ version: 3 }` would silently give them the current snapshot. */
export function requireKnownKeys(options: object, knownKeys: readonly string[]): void {
  const unknownKey = findUnknownKey(options, knownKeys);
  if (unknownKey === undefined) return;
  const remedy = `The options are ${knownKeys.join(', ')}.`;
  throw new TidemarkError('USAGE', `there is no option ${unknownKey}`, { remedy });
}

export function findUnknownKey(options: object, knownKeys: readonly string[]): string | undefined {
  return Object.entries(options).find(([key, value]) => value !== undefined && !knownKeys.includes(key))?.[0];
}
