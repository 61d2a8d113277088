import type { ObjectStore } from '../table/object-store.js';
import { getCommitLocation } from './delta/log-names.js';
import { type FindOptions, findHead } from './find-head.js';
import { computeHadoopVersionToken } from './iceberg/metadata-directory.js';

/** Whether the table at `location` is still at `options.known`. If it is, this usually costs no LIST. */
export async function isHeadUnchanged(
  location: string,
  options: FindOptions & Required<Pick<FindOptions, 'known'>>,
  pollHint: string | undefined,
): Promise<boolean> {
  const { store, known, catalogName = known.catalogName } = options;
  const isHadoop = pollHint !== undefined && catalogName === undefined;
  if (isHadoop && (await probeHadoopVersionToken(location, pollHint, store)) === known.versionToken) return true;
  const head = await findHead(location, { ...options, isPoll: true });
  return head !== undefined && head.versionToken === known.versionToken && head.catalogName === known.catalogName;
}

/** Returns the token of `fileName`, or undefined if a later version exists or the table was converted to Delta in place. */
async function probeHadoopVersionToken(
  location: string,
  fileName: string,
  store: ObjectStore,
): Promise<string | undefined> {
  const nextFileName = fileName.replace(/\d+/, (version) => `${Number(version) + 1}`);
  const [file, nextFile, deltaCommit] = await Promise.all([
    store.stat(`${location}/metadata/${fileName}`),
    store.stat(`${location}/metadata/${nextFileName}`),
    store.stat(getCommitLocation(location, 0)),
  ]);
  return file && !nextFile && !deltaCommit ? computeHadoopVersionToken(file) : undefined;
}
