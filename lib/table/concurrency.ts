import pMap from 'p-map';

/**
 * A concurrent map for operations that write. After a failure it starts no further item, and it rejects only when every
 * started item has settled, so that no write of a failed call can complete after a write of the next call.
 */
export async function mapConcurrently<T, R>(
  items: Iterable<T>,
  concurrency: number,
  mapper: (item: T, index: number) => Promise<R>,
): Promise<R[]> {
  const failures: unknown[] = [];
  const results = await pMap(
    items,
    async (item, index) => {
      try {
        return failures.length === 0 ? await mapper(item, index) : undefined;
      } catch (error) {
        failures.push(error);
        return undefined;
      }
    },
    { concurrency },
  );
  if (failures.length > 0) throw failures[0];
  return results as R[];
}

/** Like `Promise.all`, but it rejects only when every promise has settled. */
export async function settleAll<const T extends readonly unknown[]>(promises: T) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

export function splitIntoBatches<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, n) => items.slice(n * size, (n + 1) * size));
}
