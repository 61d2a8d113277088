import { DeleteMessageBatchCommand, type Message, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { getEventQueueName, listEventRules } from './create-resources.js';
import type { Functions } from './functions.js';
import { callPython } from './python.js';
import { buildQueueUrl, getNameFromArn, REGION, type Resource } from './template.js';

/** Delivers all pending events or messages, and resolves to whether there were any. */
export type Poller = () => Promise<boolean>;

const sqs = new SQSClient({ useQueueUrlAsEndpoint: false });

/** One poller for each of the template's rule targets and event source mappings, in the order that events flow. */
export function createPollers(resources: Resource[], functions: Functions): { queues: Poller[]; streams: Poller[] } {
  const targets = listEventRules(resources).flatMap(({ properties }) =>
    properties.Targets.map(({ Arn }) => getNameFromArn(Arn)),
  );
  const mappings = resources
    .filter(({ type }) => type === 'AWS::Lambda::EventSourceMapping')
    .map(({ properties }) => properties);
  const findMappings = (service: string) =>
    mappings.filter(({ EventSourceArn }) => EventSourceArn.includes(`:${service}:`));
  return {
    queues: [
      ...[...new Set(targets)].map((name) => createRulePoller(name, functions)),
      ...findMappings('sqs').map((mapping) => createQueuePoller(mapping, functions)),
    ],
    streams: findMappings('dynamodb').map((mapping) => createStreamPoller(mapping, functions)),
  };
}

function createRulePoller(functionName: string, functions: Functions): Poller {
  return () =>
    consumeQueue(getEventQueueName(functionName), 10, async (messages) => {
      for (const { Body } of messages) await functions.invoke(functionName, JSON.parse(Body));
    });
}

function createQueuePoller({ EventSourceArn, FunctionName, BatchSize = 10 }, functions: Functions): Poller {
  return () =>
    consumeQueue(getNameFromArn(EventSourceArn), BatchSize, async (messages) => {
      const Records = messages.map((message) => ({
        messageId: message.MessageId,
        receiptHandle: message.ReceiptHandle,
        body: message.Body,
        attributes: message.Attributes,
        messageAttributes: {},
        eventSource: 'aws:sqs',
        eventSourceARN: EventSourceArn,
        awsRegion: REGION,
      }));
      const reply = await functions.invoke(FunctionName, { Records });
      if (reply.batchItemFailures.length > 0) {
        throw new Error(`${FunctionName} reported a batch item failure:\n${functions.readLogs().slice(-5).join('\n')}`);
      }
    });
}

function createStreamPoller({ EventSourceArn, FunctionName, FilterCriteria }, functions: Functions): Poller {
  const patterns = FilterCriteria.Filters.map(({ Pattern }) => Pattern);
  let iterator: string | null = null;
  return async () => {
    const { records, next } = await callPython(
      'dynamo_stream.read',
      getNameFromArn(EventSourceArn),
      iterator,
      patterns,
    );
    if (records.length > 0) await functions.invoke(FunctionName, { Records: records });
    iterator = next;
    return records.length > 0;
  };
}

async function consumeQueue(queue: string, batchSize: number, deliver: (messages: Message[]) => Promise<void>) {
  const QueueUrl = buildQueueUrl(queue);
  for (let delivered = false; ; delivered = true) {
    const { Messages = [] } = await sqs.send(
      new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: batchSize, MessageSystemAttributeNames: ['All'] }),
    );
    if (Messages.length === 0) return delivered;
    await deliver(Messages);
    const Entries = Messages.map(({ ReceiptHandle }, n) => ({ Id: `${n}`, ReceiptHandle }));
    await sqs.send(new DeleteMessageBatchCommand({ QueueUrl, Entries }));
  }
}
