import type { SQSBatchResponse } from 'aws-lambda';
import { droppedPaths, type Notification, saveDrop } from '../shared/aws/drop.ts';
import { startExecution } from '../shared/aws/executions.ts';
import { ConfigError } from '../shared/errors.ts';
import { pathsWatched } from '../shared/pipeline/flows.ts';
import { sketchOf } from '../shared/pipeline/resolve.ts';
import { isS3 } from '../shared/storage/s3/path.ts';
import { s3Store } from '../shared/storage/s3/store.ts';
import { s3Message, triggerEvent } from './events.ts';
import { type Handler, handler } from './handler.ts';

/** Starts one execution for a whole batch of S3 notifications. */
export const trigger: Handler = handler(triggerEvent, async ({ Records }, invocation): Promise<SQSBatchResponse> => {
  const { settings, logger } = invocation;
  const notifications: Notification[] = [];
  const batchItemFailures: SQSBatchResponse['batchItemFailures'] = [];
  for (const { messageId, body } of Records) {
    try {
      notifications.push(...s3Message.parse(JSON.parse(body)).Records);
    } catch {
      // It ends in the dead-letter queue, and holds up no other.
      logger.warn('a message is not a notification from S3', { messageId });
      batchItemFailures.push({ itemIdentifier: messageId });
    }
  }
  const watched = pathsWatched(await sketchOf(await invocation.draft(), { params: settings.MILLRACE_PARAMS }));
  const machine = settings.MILLRACE_STATE_MACHINE;
  // To go on would throw the messages away, as of no concern to the pipeline.
  if (machine === undefined) throw new ConfigError('MILLRACE_STATE_MACHINE is not set');
  if (!watched.some(isS3)) throw new ConfigError("the pipeline's source is not in S3, or lacks a placeholder's value");
  const paths = droppedPaths(notifications, watched.filter(isS3));
  if (paths.length === 0) return { batchItemFailures };
  const ids = Records.map(({ messageId }) => messageId);
  const name = await saveDrop(s3Store, settings.MILLRACE_WORK, ids, paths);
  await startExecution(machine, name, { drop: name });
  logger.info('started', { execution: name, messages: Records.length, files: paths.length });
  return { batchItemFailures };
});
