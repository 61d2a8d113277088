import {
  type AttributeValue,
  type ConditionalCheckFailedException,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  paginateQuery,
} from '@aws-sdk/client-dynamodb';
import { pMapIterable } from 'p-map';
import { migrateState } from '../../reconcile/migrate-state.js';
import type { StateStore } from '../../reconcile/ports.js';
import type { TableState } from '../../reconcile/table-state.js';
import { computeDigest } from '../../table/digest.js';
import { createCorruptFileError, TidemarkError } from '../../table/errors.js';
import { requireVersion } from '../../table/stored-format.js';
import { callAws, ignoreErrors, paginateAws, translateAwsError } from '../errors.js';

/** A partition key supports 1,000 writes a second, and `list` costs one Query for each. Part of the stored format. */
const SHARDS = [0, 1, 2, 3, 4, 5, 6, 7];
const NAME_VERSION = 1;
const CONDITION_FAILED = 'ConditionalCheckFailedException';

type Item = Record<string, AttributeValue>;

/** Table states and name claims, in the DynamoDB table that also holds the index's rows. */
export class DynamoStateStore implements StateStore {
  readonly #dynamo: DynamoDBClient;
  readonly #table: string;

  constructor(client: DynamoDBClient, tableName: string) {
    this.#dynamo = client;
    this.#table = tableName;
  }

  async get(location: string): Promise<TableState | undefined> {
    const request = new GetItemCommand({ TableName: this.#table, Key: buildStateKey(location), ConsistentRead: true });
    const { Item } = await callAws('dynamodb:GetItem', this.#table, this.#dynamo.send(request));
    return Item && this.#parseState(Item);
  }

  async compareAndSwap(next: TableState, expected: string | undefined): Promise<void> {
    const { revision, ...rest } = next;
    const request = new PutItemCommand({
      TableName: this.#table,
      Item: { ...buildStateKey(next.location), revision: { S: revision }, state: { S: JSON.stringify(rest) } },
      ConditionExpression: `revision = :next OR ${expected === undefined ? 'attribute_not_exists(pk)' : 'revision = :expected'}`,
      ExpressionAttributeValues: {
        ':next': { S: revision },
        ...(expected !== undefined && { ':expected': { S: expected } }),
      },
    });
    if (await callAws('dynamodb:PutItem', this.#table, ignoreErrors(this.#dynamo.send(request), CONDITION_FAILED)))
      return;
    throw new TidemarkError('CONFLICT', "another worker changed the table's state first", { location: next.location });
  }

  async *list(onStateError?: (error: TidemarkError) => void, { mayBeStale = false } = {}): AsyncIterable<TableState> {
    for await (const items of pMapIterable(SHARDS, (shard) => this.#queryShard(shard, !mayBeStale), {
      concurrency: SHARDS.length,
    })) {
      for (const item of items) {
        let state: TableState | undefined;
        try {
          state = this.#parseState(item);
        } catch (cause) {
          const error = createCorruptFileError(this.#describeItem(item), cause);
          if (!onStateError) throw error;
          onStateError(error);
        }
        if (state) yield state;
      }
    }
  }

  async claimName(name: string, location: string): Promise<string> {
    const request = new PutItemCommand({
      TableName: this.#table,
      Item: { ...buildNameKey(name), version: { N: `${NAME_VERSION}` }, holder: { S: location } },
      ConditionExpression: 'attribute_not_exists(pk)',
      ReturnValuesOnConditionCheckFailure: 'ALL_OLD',
    });
    try {
      await this.#dynamo.send(request);
      return location;
    } catch (cause) {
      const claim = (cause as ConditionalCheckFailedException).Item;
      if (!claim) throw translateAwsError('dynamodb:PutItem', this.#table, cause);
      requireVersion(`${this.#table} item name#${name}`, Number(claim.version?.N), NAME_VERSION);
      return claim.holder?.S ?? '';
    }
  }

  async releaseName(name: string, location: string): Promise<void> {
    const request = new DeleteItemCommand({
      TableName: this.#table,
      Key: buildNameKey(name),
      ConditionExpression: 'holder = :holder',
      ExpressionAttributeValues: { ':holder': { S: location } },
    });
    await callAws('dynamodb:DeleteItem', this.#table, ignoreErrors(this.#dynamo.send(request), CONDITION_FAILED));
  }

  async #queryShard(shard: number, isConsistent: boolean): Promise<Item[]> {
    const query = {
      TableName: this.#table,
      KeyConditionExpression: 'pk = :shard',
      ExpressionAttributeValues: { ':shard': { S: `state#${shard}` } },
      ConsistentRead: isConsistent,
    };
    const pages: Item[][] = [];
    for await (const page of paginateAws(
      'dynamodb:Query',
      this.#table,
      paginateQuery({ client: this.#dynamo }, query),
    )) {
      pages.push(page.Items ?? []);
    }
    return pages.flat();
  }

  #parseState(item: Item): TableState {
    let state: TableState;
    try {
      state = { ...JSON.parse(item.state?.S ?? '{}'), revision: item.revision?.S };
    } catch (cause) {
      throw createCorruptFileError(this.#describeItem(item), cause);
    }
    return migrateState(state, state.location ?? this.#describeItem(item));
  }

  #describeItem({ pk, sk }: Item): string {
    return `${this.#table} item ${pk?.S} ${sk?.S}`;
  }
}

/** A location can be longer than a sort key may be. */
function buildStateKey(location: string): Item {
  const id = computeDigest(location);
  return { pk: { S: `state#${Number.parseInt(id.charAt(0), 16) % SHARDS.length}` }, sk: { S: id } };
}

function buildNameKey(name: string): Item {
  return { pk: { S: `name#${name}` }, sk: { S: 'name' } };
}
