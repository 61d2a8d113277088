import { pickCopyOptions } from '../../reconcile/copy-options.js';
import type { Output } from '../../reconcile/output.js';
import { blockManifests } from './block.js';
import type { ManifestsCheckpoint } from './checkpoint.js';
import { deleteManifests } from './delete.js';
import { haveManifestsDrifted } from './drift.js';
import { isMaintenanceDue, runMaintenance } from './maintenance.js';
import { publishManifests } from './publish.js';
import { yieldToSpark } from './spark-manifests.js';
import { haveSyncedTablesChanged } from './synced-tables.js';

/** Symlink manifests in the table's `_symlink_format_manifest/`, and the Glue table through which engines read them. */
export const manifestsOutput: Output<ManifestsCheckpoint> = {
  name: 'manifests',
  isQueryable: true,
  isEnabled: (source) => source.manifests !== false,
  // The hash of this list is stored, so a change of its form repairs every table.
  getSettings: (source) => [source.manifests, ...Object.values(pickCopyOptions(source))],
  reconcileOutput: (context) => (context.definition.writersKeepManifests ? yieldToSpark : publishManifests)(context),
  blockOutput: blockManifests,
  deleteOutput: deleteManifests,
  isDue: isMaintenanceDue,
  sweepOutput: runMaintenance,
  hasDrifted: async (context) => haveSyncedTablesChanged(context) || haveManifestsDrifted(context),
  listReferencedObjects: ({ partitionStatus }) => [partitionStatus],
};
