import { Duration, Stack, Validations } from 'aws-cdk-lib';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { Bucket, type CfnBucket, EventType, type IBucket } from 'aws-cdk-lib/aws-s3';
import { SqsDestination } from 'aws-cdk-lib/aws-s3-notifications';
import { type IQueue, Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { ConfigError } from '../shared/errors.ts';
import { pathsWatched } from '../shared/pipeline/flows.ts';
import { literalPrefix } from '../shared/storage/s3/path.ts';
import type { Buckets } from './buckets.ts';
import { TRIGGER_TIMEOUT } from './functions.ts';
import type { Deployable } from './read-pipeline.ts';

export function createDeadLetterQueue(scope: Construct): Queue {
  const queue = new Queue(scope, 'DeadLetters', {
    encryption: QueueEncryption.SQS_MANAGED,
    enforceSSL: true,
    retentionPeriod: Duration.days(14),
  });
  Validations.of(queue).acknowledge({
    id: 'AwsSolutions-SQS3',
    reason: "It is the dead-letter queue, which cdk-nag cannot tell where only a schedule's target names it.",
  });
  return queue;
}

/** The queue that gathers S3's notifications into large batches for the trigger. */
export function createDropQueue(
  scope: Construct,
  trigger: LambdaFunction,
  deadLetters: IQueue,
  window = Duration.minutes(1),
): Queue {
  if (window.toSeconds() < 1 || window.toSeconds() > 300)
    throw new ConfigError('batchingWindow must be from 1 to 300 seconds.');
  const queue = new Queue(scope, 'Drops', {
    encryption: QueueEncryption.SQS_MANAGED,
    enforceSSL: true,
    // A message must stay hidden while its batch fills, and through Lambda's retries.
    visibilityTimeout: Duration.seconds(6 * TRIGGER_TIMEOUT.toSeconds() + window.toSeconds()),
    deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
  });
  trigger.addEventSource(
    new SqsEventSource(queue, {
      batchSize: 10_000,
      maxBatchingWindow: window,
      // The least that Lambda allows. Each poller fills a batch of its own, which becomes an execution.
      maxConcurrency: 2,
      reportBatchItemFailures: true,
    }),
  );
  return queue;
}

/** Has S3 tell the queue of each new object under the source's prefixes. The trigger applies the rest of each glob. */
export function notifyOfDrops(queue: Queue, buckets: Buckets, { pipeline, restore }: Deployable): void {
  const byBucket = new Map<IBucket, Set<string>>();
  for (const pattern of pathsWatched(pipeline)) {
    const bucket = buckets.of(pattern);
    byBucket.set(bucket, (byBucket.get(bucket) ?? new Set<string>()).add(filterOf(literalPrefix(pattern))));
  }
  for (const [index, [bucket, [...all]]] of [...byBucket].entries()) {
    // S3 refuses filters that overlap.
    const prefixes = all.filter((each) => !all.some((other) => other !== each && each.startsWith(other))).map(restore);
    if (bucket instanceof Bucket && bucket.node.scope === buckets) notifyFromNew(bucket, prefixes, queue);
    else if (Stack.of(bucket) === Stack.of(queue)) notifyFromExisting(bucket, prefixes, queue);
    // Set up in the bucket's own stack, the notification would make the two stacks wait for each other.
    else notifyFromExisting(Bucket.fromBucketName(buckets, `Source${index}`, bucket.bucketName), prefixes, queue);
  }
}

/** A bucket that is made here has the notifications among its own properties, which takes no custom resource. */
function notifyFromNew(bucket: Bucket, prefixes: readonly string[], queue: Queue): void {
  const resource = bucket.node.defaultChild as CfnBucket;
  const { partition, account } = Stack.of(bucket);
  // S3 tries the queue as the bucket is made, so the policy comes first, and knows the bucket only by name.
  const conditions = {
    ArnEquals: { 'aws:SourceArn': `arn:${partition}:s3:::${resource.bucketName}` },
    StringEquals: { 'aws:SourceAccount': account },
  };
  const principals = [new ServicePrincipal('s3.amazonaws.com')];
  queue.addToResourcePolicy(
    new PolicyStatement({ principals, conditions, actions: ['sqs:SendMessage'], resources: [queue.queueArn] }),
  );
  resource.node.addDependency(queue);
  resource.notificationConfiguration = {
    queueConfigurations: prefixes.map((value) => ({
      event: EventType.OBJECT_CREATED,
      queue: queue.queueArn,
      filter: value === '' ? undefined : { s3Key: { rules: [{ name: 'prefix', value }] } },
    })),
  };
}

function notifyFromExisting(bucket: IBucket, prefixes: readonly string[], queue: Queue): void {
  for (const prefix of prefixes)
    bucket.addEventNotification(EventType.OBJECT_CREATED, new SqsDestination(queue), ...(prefix ? [{ prefix }] : []));
  const stack = Stack.of(queue);
  for (const handler of stack.node.children.filter(({ node }) => node.id.startsWith('BucketNotificationsHandler'))) {
    Validations.of(handler).acknowledge({
      id: 'AwsSolutions-IAM4[Policy::arn:<AWS::Partition>:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole]',
      reason:
        'The CDK always attaches this policy, which only writes logs, to its function that sets up notifications.',
    });
  }
}

/** A filter is encoded as the keys in events are. Encoders disagree on a few signs, so it ends before those. */
function filterOf(prefix: string): string {
  return encodeURIComponent(prefix.replace(/[!'()~].*$/s, ''))
    .replaceAll('%2F', '/')
    .replaceAll('%20', '+');
}
