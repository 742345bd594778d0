import { createHash } from 'node:crypto';
import { Duration, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import { BlockPublicAccess, Bucket, BucketEncryption, type BucketProps, type IBucket } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { ConfigError } from '../shared/errors.ts';
import { pathsRead, pathsWritten } from '../shared/pipeline/flows.ts';
import { splitS3 } from '../shared/storage/s3/path.ts';
import type { MillracePipelineProps } from './props.ts';
import type { Deployable } from './read-pipeline.ts';

const ABORT_UPLOADS = { abortIncompleteMultipartUploadAfter: Duration.days(1) };
const KEEP_ACCESS_LOGS = Duration.days(90);

/** The buckets that a pipeline names, new or existing, and the one for its run files. */
export class Buckets extends Construct {
  readonly work: IBucket;
  /** Empty, or it ends in a slash. */
  readonly workPrefix: string;
  readonly #props: MillracePipelineProps;
  /** By the name that the checked pipeline has for each. */
  readonly #named = new Map<string, IBucket>();
  #accessLogs: Bucket | undefined;

  constructor(scope: Construct, deployable: Deployable, props: MillracePipelineProps) {
    super(scope, 'Buckets');
    this.#props = props;
    this.#findNamed(deployable);
    this.work = props.workBucket ?? this.#create('Work');
    // No source takes in a folder of this name, so the bucket may be the source's too.
    this.workPrefix = props.workBucket ? `_millrace/${deployable.name}/` : '';
    this.#expireRunFiles();
  }

  /** The bucket of a path in the checked pipeline. */
  of(path: string): IBucket {
    return this.#named.get(splitS3(path).Bucket) as IBucket;
  }

  #findNamed({ pipeline, restore }: Deployable): void {
    const { newBuckets = [], buckets = [] } = this.#props;
    const names = [...new Set([...pathsRead(pipeline), ...pathsWritten(pipeline)].map((path) => splitS3(path).Bucket))];
    const stray = [
      ...newBuckets.filter((given) => !names.some((name) => this.#same(given, restore(name)))),
      ...buckets.filter((given) => !names.some((name) => this.#is(given, restore(name)))).map(({ node }) => node.path),
    ];
    if (stray.length > 0) throw new ConfigError(`The pipeline names no such bucket: ${stray.join(', ')}.`);
    for (const name of names) {
      const bucketName = restore(name);
      const id = this.#idOf(bucketName);
      const bucket = newBuckets.some((given) => this.#same(given, bucketName))
        ? this.#create(id, { bucketName })
        : (buckets.find((given) => this.#is(given, bucketName)) ?? Bucket.fromBucketName(this, id, bucketName));
      this.#named.set(name, bucket);
    }
  }

  #create(id: string, more: BucketProps = {}): Bucket {
    const common = {
      encryption: BucketEncryption.S3_MANAGED,
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      removalPolicy: this.#props.removalPolicy ?? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    };
    this.#accessLogs ??= new Bucket(this, 'AccessLogs', {
      ...common,
      lifecycleRules: [{ expiration: KEEP_ACCESS_LOGS }],
    });
    return new Bucket(this, id, {
      ...common,
      serverAccessLogsBucket: this.#accessLogs,
      serverAccessLogsPrefix: `${id}/`,
      lifecycleRules: [ABORT_UPLOADS],
      ...more,
    });
  }

  /** The notes under `set-aside/` stay, or each bad file would be tried, and raise its alert, again. */
  #expireRunFiles(): void {
    const prefix = `${this.workPrefix}runs/`;
    const expiration = this.#props.keepRunFiles ?? Duration.days(14);
    if (this.work instanceof Bucket) this.work.addLifecycleRule({ prefix, expiration });
    else
      Validations.of(this).addWarning(
        'millrace:runFilesStay',
        `An imported bucket takes no lifecycle rule from here. Give it one that expires ${prefix}.`,
      );
  }

  /** A bucket that the app makes has a token for its name, even where the app chose that name. */
  #is(bucket: IBucket, name: string): boolean {
    const chosen = (bucket.node.defaultChild as { bucketName?: string } | undefined)?.bucketName;
    return bucket.bucketName === name || (chosen !== undefined && this.#same(chosen, name));
  }

  #same(a: string, b: string): boolean {
    return a === b || this.#idOf(a) === this.#idOf(b);
  }

  /** It follows the name alone, so that no other edit of the pipeline replaces a bucket. */
  #idOf(name: string): string {
    const resolved: unknown = Stack.of(this).resolve(name);
    if (typeof resolved === 'string') return resolved;
    const hash = createHash('sha256').update(JSON.stringify(resolved ?? null));
    return `Named${hash.digest('hex').slice(0, 8)}`;
  }
}
