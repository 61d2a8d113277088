import { type CopyOptions, DEFAULT_COPY_BUDGET_BYTES } from '../../reconcile/copy-options.js';
import type {
  PartitionFiles,
  PreviewContext,
  ReserveBudget,
  ResolveContext,
  ResolvedFiles,
} from '../../rewrite/resolve-files.js';
import type { Block } from '../../symlink/blocked.js';
import { getManifestLocation, renderBlockedManifest, renderManifest } from '../../symlink/manifest.js';
import { validatePartitionValues } from '../../symlink/partition-path.js';
import type { Partition } from '../../table/data-file.js';
import { validateManifestLength } from './manifest-listing.js';

/** What one partition's manifest should contain. */
export interface PartitionPlan {
  readonly partitionPath: string;
  /** The manifest's location. */
  readonly manifest: string;
  readonly text: string;
  /** The files that it lists. Empty if the partition is blocked. */
  readonly paths: readonly string[];
  /** The size of the original files whose copies it lists. */
  readonly copyBytes: number;
  readonly block?: Block;
  /** The copy budget that the partition needs, if it is blocked for lack of it. */
  readonly requiredBytes?: number;
  /** A footer differs from the table's schema, or may, so the next plan needs `inspectAllFooters`. */
  readonly hasMismatchedFile?: boolean;
}

type Settings = Pick<PreviewContext, 'rewrite' | 'oneFolder' | 'copyFrom'>;
export type ResolvedTable = Omit<ResolveContext, keyof Settings>;
type Resolve<Context> = (partition: PartitionFiles, context: Context, reserve: ReserveBudget) => Promise<ResolvedFiles>;

/**
 * Decides what to list, rewrite or block in each partition of one table, within the table's copy budget. `check` prints
 * the plans, `generate` executes them without state, and the reconciler executes them with state.
 */
export class PartitionPlanner<Table extends Omit<PreviewContext, keyof Settings> = ResolvedTable> {
  readonly context: Table & Settings;
  private freeBytes: number;

  /** `resolve` is `resolveFiles`, or `previewFiles` to make no copy. `usedBytes` of the budget are already spent. */
  constructor(
    table: Table,
    { rewrite = true, oneFolder = false, copyFrom = [], copyBudgetBytes = DEFAULT_COPY_BUDGET_BYTES }: CopyOptions,
    private readonly resolve: Resolve<NoInfer<Table> & Settings>,
    usedBytes = 0,
  ) {
    this.context = { ...table, rewrite, oneFolder, copyFrom };
    this.freeBytes = copyBudgetBytes - usedBytes;
  }

  canAfford(bytes: number): boolean {
    return bytes <= this.freeBytes;
  }

  releaseBudget(bytes: number): void {
    this.freeBytes += bytes;
  }

  /** `usedBytes` is the partition's share of the budget so far. Undefined if the deadline came first. */
  async planPartition(partition: PartitionFiles, usedBytes = 0): Promise<PartitionPlan | undefined> {
    const { location } = this.context;
    const identity = {
      partitionPath: partition.partitionPath,
      manifest: getManifestLocation(location, partition.partitionPath),
    };
    let reservedBytes = usedBytes;
    let requiredBytes: number | undefined;
    const setReservation = (bytes: number) => {
      this.freeBytes += reservedBytes - bytes;
      reservedBytes = bytes;
    };
    const reserve = (bytes: number) => {
      if (bytes > 0 && !this.canAfford(bytes - reservedBytes)) requiredBytes = bytes;
      else setReservation(bytes);
      return requiredBytes === undefined;
    };

    const partitions = new Set(partition.files.map((file) => file.partition));
    const block = findUnsupportedValue(partitions) ?? validateManifestLength(identity.manifest);
    const resolved: ResolvedFiles = block
      ? { kind: 'blocked', block }
      : await this.resolve(partition, this.context, reserve);
    if (resolved.kind === 'unfinished') return undefined;
    if (resolved.kind === 'blocked') {
      setReservation(0);
      const text = renderBlockedManifest(location, resolved.block.reason);
      const hasMismatchedFile = partition.inspectAllFooters || undefined;
      return { ...identity, text, paths: [], copyBytes: 0, block: resolved.block, requiredBytes, hasMismatchedFile };
    }
    const { paths, copyBytes, hasMismatchedFile } = resolved;
    setReservation(copyBytes);
    return { ...identity, text: renderManifest(paths), paths, copyBytes, hasMismatchedFile };
  }
}

export function findUnsupportedValue(partitions: Iterable<Partition>): Block | undefined {
  for (const partition of partitions) {
    const block = validatePartitionValues(partition);
    if (block) return block;
  }
  return undefined;
}
