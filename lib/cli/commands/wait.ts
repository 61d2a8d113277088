import { openIndexStores, parseSnapshotId } from '../../api/deployed-index.js';
import { resolveTable } from '../../api/open-table.js';
import { waitUntilPublished } from '../../api/published-snapshot.js';
import { type Action, buildTableOptions } from '../flags.js';
import { printResult } from '../output/print.js';
import { parseTimeout } from '../parse-timeout.js';
import { getExitCode } from '../terminal.js';

export const runWait: Action = async (reference, flags, terminal) => {
  const timeoutMs = flags.timeout === undefined ? undefined : parseTimeout(flags.timeout);
  const requestedId = flags.snapshot === undefined ? undefined : parseSnapshotId(flags.snapshot);
  const [{ version }, stores] = await Promise.all([
    resolveTable(reference, buildTableOptions(flags, terminal)),
    openIndexStores({ local: flags.local, instance: flags.instance }),
  ]);
  const snapshotId = requestedId ?? (await version.snapshot())?.id ?? null;
  const target = { location: version.location, snapshotId, openHead: async () => version };

  const { summary, row } = await waitUntilPublished(stores, target, timeoutMs);
  const publishedId = row?.snapshot_id ?? null;
  const result = {
    table_name: summary.name,
    table_location: summary.location,
    status: summary.status,
    snapshot_id: snapshotId,
    published_snapshot_id: publishedId,
    reason: summary.reason?.message ?? null,
  };
  const isBlocked = summary.status === 'blocked';
  await printResult(terminal, flags, result, [
    `${summary.name} is published at ${publishedId ?? 'its empty state'}.`,
    ...(isBlocked ? [`It is blocked: ${result.reason}`] : []),
  ]);
  return getExitCode({ blocked: isBlocked });
};
