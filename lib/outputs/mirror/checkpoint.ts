import type { FileScan } from '../../file-index/scan-files.js';
import type { FooterFlags } from './errors.js';

export interface MirrorCheckpoint extends FooterProgress {
  /** The name of the published metadata file, without its directory and suffix. */
  readonly versionHint: string;
  /** When a snapshot expires or garbage can be deleted, whichever is first. */
  readonly dueAt?: number;
}

/** The check of the footers that samples left out. */
export interface FooterProgress {
  /** The `sampledVersion` of the mirror that `footerScans` cover. */
  readonly sampledVersion?: number;
  readonly footerScans?: readonly FileScan[];
  /** What a scan has found, until the mirror is rebuilt with it. */
  readonly requiredFlags?: FooterFlags;
}

export function hasScanStep(progress: FooterProgress | undefined): boolean {
  return Boolean(progress?.footerScans?.length) && !progress?.requiredFlags;
}
