import { Annotations, CfnOutput, CfnParameter, Stack, type StackProps } from 'aws-cdk-lib';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { SecurityGroup, Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { DEFAULT_INSTANCE } from '../aws/deployment.js';
import { isS3, normalizeLocation, splitS3 } from '../table/location.js';
import { type ContextKey, SOURCE_OPTION_SPECS } from './context-keys.js';
import { type ContextValues, readContextValues } from './context-values.js';
import { createPropsError } from './invalid-props.js';
import type { NetworkSettings } from './network.js';
import type { TidemarkSource } from './props.js';
import { Tidemark } from './tidemark.js';

export const STACK_DESCRIPTION = 'Symlink manifests and snapshot history for Delta Lake and Iceberg tables';

/** A stack of one instance, configured by CDK's context: `cdk deploy -c sources=s3://lake/warehouse/`. */
export class ContextStack extends Stack {
  readonly #values: ContextValues;

  constructor(app: Construct, props?: StackProps) {
    const name = String(app.node.tryGetContext('name') ?? DEFAULT_INSTANCE).trim();
    const stackId = name === DEFAULT_INSTANCE ? 'Tidemark' : `Tidemark-${name.replace(/[^a-zA-Z0-9]/g, '-')}`;
    super(app, stackId, { description: STACK_DESCRIPTION, ...props });
    const values = readContextValues(this);
    this.#values = values;
    const tidemark = new Tidemark(this, 'Lake', {
      name,
      sources: this.#importSources(),
      encryptionKey: this.#importResource('encryptionKey', Key.fromKeyArn),
      catalogKey: this.#importResource('catalogKey', Key.fromKeyArn),
      ...this.#importNetwork(),
      events: values.events,
      eventBus: this.#importResource('eventBus', EventBus.fromEventBusArn),
      alarmTopic: this.#importResource('alarmTopic', Topic.fromTopicArn),
      lagThreshold: values.lagThreshold,
      logRetention: values.logRetention,
      maxConcurrency: values.maxConcurrency,
      backgroundConcurrency: values.backgroundConcurrency,
      copyConcurrency: values.copyConcurrency,
      refreshMemorySize: values.refreshMemorySize,
      historyBucket: this.#importResource('historyBucket', Bucket.fromBucketName),
      historyTable: this.#importResource('historyStream', (scope, id, tableStreamArn) =>
        Table.fromTableAttributes(scope, id, { tableArn: tableStreamArn.replace(/\/stream\/.*/, ''), tableStreamArn }),
      ),
    });

    for (const [id, value] of Object.entries({
      IndexDatabase: tidemark.name,
      SymlinkDatabase: tidemark.symlinkDatabase,
      HistoryBucket: tidemark.historyBucket.bucketName,
      HistoryStream: tidemark.historyTable.tableStreamArn as string,
    })) {
      new CfnOutput(this, id, { value });
    }
  }

  #importSources(): TidemarkSource[] {
    const values = this.#values;
    const sharedProps = {
      ...Object.fromEntries(Object.entries(values).filter(([key]) => key in SOURCE_OPTION_SPECS)),
      catalog: this.#importCatalog(),
      encryptionKey: this.#importResource('sourceKey', Key.fromKeyArn),
      topic: this.#importResource('topic', Topic.fromTopicArn),
    };
    return (values.sources ?? [this.#createSourceParameter()]).map(normalizeLocation).map((location, index) => {
      const { bucket, key } = splitS3(location);
      if (!isS3(location) || !bucket) {
        throw createPropsError(this, `sources has "${location}", which is not on S3`, 'Write s3://bucket/prefix/.');
      }
      return { bucket: Bucket.fromBucketName(this, `Source${index}`, bucket), prefix: key, ...sharedProps };
    });
  }

  /** Without context the template still synthesizes, and its deployment requires a bucket name. */
  #createSourceParameter(): string {
    Annotations.of(this).addInfo('No sources were given. Deploy with -c sources=s3://bucket/prefix/.');
    const parameter = new CfnParameter(this, 'SourceBucket', { description: 'The bucket whose tables are watched' });
    return `s3://${parameter.valueAsString}`;
  }

  #importCatalog(): TidemarkSource['catalog'] {
    const { catalog = 'glue', warehouse, signingName } = this.#values;
    const secret = this.#importResource('catalogSecret', Secret.fromSecretCompleteArn);
    if (catalog !== 'glue' && catalog !== 'none') return { uri: catalog, warehouse, signingName, secret };
    if (warehouse || signingName || secret) {
      const remedy = "Set catalog to the REST catalog's URL, or omit warehouse, signingName and catalogSecret.";
      throw createPropsError(this, `catalog is ${catalog}, but a REST catalog's setting is given`, remedy);
    }
    return catalog;
  }

  /** Imports by id. A lookup would need credentials at synthesis. */
  #importNetwork(): NetworkSettings {
    const { vpc: vpcId, vpcSubnets, securityGroups } = this.#values;
    if (!vpcId && !vpcSubnets && !securityGroups) return {};
    if (!vpcId || !vpcSubnets?.length) {
      throw createPropsError(this, 'vpc or vpcSubnets is missing', "Give the VPC's id and its private subnets' ids.");
    }
    // Lambda uses neither the availability zones nor the route tables, but CDK expects both.
    const vpc = Vpc.fromVpcAttributes(this, 'vpc', {
      vpcId,
      availabilityZones: ['unused'],
      privateSubnetIds: vpcSubnets,
      privateSubnetRouteTableIds: vpcSubnets.map(() => 'unused'),
    });
    const importGroup = (id: string, index: number) =>
      SecurityGroup.fromSecurityGroupId(this, `SecurityGroup${index}`, id, { mutable: false });
    return { vpc, securityGroups: securityGroups?.map(importGroup) };
  }

  #importResource<T>(key: ContextKey, importFrom: (scope: Construct, id: string, value: string) => T): T | undefined {
    const value = this.#values[key];
    return typeof value === 'string' ? importFrom(this, key, value) : undefined;
  }
}
