import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  createAdd,
  createMetaData,
  createProtocol,
  createRemove,
  createVector,
  LogWriter,
  ROOT,
} from './log-writer.js';
import { compareByPath, StepConsumer } from './read-log.js';

/** An independent model of a table. It writes the log from its state, and never reads it. */
class Model {
  log = new LogWriter();
  /** The expected files of each version, by `<table id> <version>`. */
  versions = new Map();
  tableCount = 0;
  nameCount = 0;

  constructor() {
    this.create();
  }

  create() {
    Object.assign(this, {
      id: `table ${++this.tableCount}`,
      keys: ['p'],
      live: new Map(),
      removed: [],
      checkpointed: 0,
    });
    this.commit([createProtocol(), this.createMetadata()]);
  }

  createMetadata() {
    return createMetaData({ id: this.id, partitionColumns: this.keys });
  }

  commit(actions) {
    this.log.commit({ commitInfo: { txnId: `${this.versions.size}` } }, ...actions);
    const files = [...this.live.values()].map(({ add: file }) => ({
      path: `${ROOT}/${file.path}`,
      values: this.keys.map((key) => file.partitionValues[key]),
      size: file.size,
      offset: file.deletionVector?.offset,
    }));
    this.versions.set(`${this.id} ${this.log.version}`, files.sort(compareByPath));
  }

  addFile(action) {
    this.live.set(action.add.path, action);
    return action;
  }

  removeFile({ add: file }, isExtended) {
    this.live.delete(file.path);
    const { deletionVector, partitionValues } = file;
    return createRemove(file.path, { deletionVector, ...(isExtended && { partitionValues }) });
  }

  applyEvent(kind, n) {
    const selected = [...this.live.values()].filter((_, index) => (n >> (index % 8)) & 1);
    const addNewFile = () =>
      this.addFile(createAdd(`f${this.nameCount++}`, { partitionValues: { p: `p${n % 3}`, q: n % 2 ? 'q' : null } }));
    if (kind === 'append') this.commit([addNewFile(), addNewFile()]);
    if (kind === 'remove') {
      this.removed.push(...selected);
      this.commit(selected.map((file) => this.removeFile(file, n % 2)));
    }
    if (kind === 'restore') this.commit(this.removed.splice(0).map((file) => this.addFile(file)));
    if (kind === 'restat') this.commit(selected.map(({ add: file }) => this.addFile({ add: { ...file, size: n } })));
    if (kind === 'vector') {
      const replaceVector = (file) => [
        this.removeFile(file, true),
        this.addFile({ add: { ...file.add, ...createVector(++this.nameCount) } }),
      ];
      this.commit(selected.flatMap((file) => (n % 2 ? replaceVector(file) : replaceVector(file).reverse())));
    }
    if (kind === 'repartition') {
      this.keys = [[], ['p'], ['q'], ['q', 'p']][n % 4];
      this.commit([this.createMetadata(), ...selected.map((file) => this.removeFile(file, true)), addNewFile()]);
    }
    if (kind === 'checkpoint') {
      this.checkpointed = this.log.version;
      this.log.checkpoint([createProtocol(), this.createMetadata(), ...this.live.values()], {
        rowGroupSize: 1 + (n % 9),
      });
    }
    if (kind === 'clean') this.log.clean(Math.max(this.checkpointed - (n % 3), 0));
    if (kind === 'recreate') {
      this.log.drop();
      this.create();
    }
  }
}

const describeFiles = (files) =>
  files.map(({ path, partition, size, vector }) => ({ path, values: partition.values, size, offset: vector?.offset }));

const kinds = [
  'append',
  'append',
  'remove',
  'restore',
  'restat',
  'vector',
  'repartition',
  'checkpoint',
  'clean',
  'recreate',
];
const history = fc.array(fc.tuple(fc.constantFrom(...kinds, 'consume', 'consume'), fc.nat(255)), {
  minLength: 10,
  maxLength: 40,
});

test("steps and versions give the writer's files, wherever the consumer stops, and report a snapshot once", async () => {
  await fc.assert(
    fc.asyncProperty(history, async (events) => {
      const model = new Model();
      const consumer = new StepConsumer();
      for (const [kind, n] of events) {
        if (kind === 'consume') await consumer.consumeSteps(ROOT, model.log.store, 1 + (n % 4));
        else model.applyEvent(kind, n);
      }
      await consumer.consumeSteps(ROOT, model.log.store);

      const getSnapshotKey = ({ definition, snapshot }) => `${definition.tableId} ${snapshot.id}`;
      for (const step of consumer.steps.filter(({ files }) => files.kind !== 'unknown')) {
        // Between a change of partition columns and the full snapshot after it, only partition values may be stale.
        const normalizeFiles = (files) => (step.cursor().state ? files : files.map(({ values, ...file }) => file));
        expect(normalizeFiles(describeFiles(step.liveFiles))).toEqual(
          normalizeFiles(model.versions.get(getSnapshotKey(step))),
        );
      }
      const head = model.versions.get(`${model.id} ${model.log.version}`);
      expect(describeFiles(consumer.liveFiles)).toEqual(head);
      expect(describeFiles(await model.log.listFiles())).toEqual(head);

      const reported = consumer.steps.filter(({ isNew }) => isNew).map(getSnapshotKey);
      const logged = (await (await model.log.open()).history()).map(({ snapshot_id }) => `${model.id} ${snapshot_id}`);
      expect(reported).toEqual([...new Set(reported)]);
      expect(reported).toEqual(expect.arrayContaining(logged));
    }),
    { seed: 20_240_309, numRuns: 150 },
  );
});
