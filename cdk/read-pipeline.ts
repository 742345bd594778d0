import { Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import * as language from '../shared/expressions/index.ts';
import { parsePipeline, readPipelineText } from '../shared/pipeline/file.ts';
import { outlineOf } from '../shared/pipeline/flows.ts';
import { UNKNOWN_CONNECTION } from '../shared/pipeline/location.ts';
import { PipelineError } from '../shared/pipeline/mistake.ts';
import type { Pipeline } from '../shared/pipeline/model.ts';
import { secretsIn, textsIn } from '../shared/pipeline/placeholders.ts';
import { resolvePipelineSync } from '../shared/pipeline/resolve.ts';
import type { MillracePipelineProps } from './props.ts';
import { refusalsOf } from './refusals.ts';
import { StandIns } from './stand-ins.ts';

/** A pipeline that can run on AWS, as far as synthesis can know it. */
export interface Deployable {
  /** The file as it was written. */
  readonly text: string;
  readonly name: string;
  /** It has stand-ins for secrets and tokens. Any part that goes into the template goes through `restore` first. */
  readonly pipeline: Pipeline;
  readonly secretIds: readonly string[];
  restore(text: string): string;
}

/** Checks the pipeline by the rules that the functions will apply, and then by Lambda's. It reads no secret. */
export function readPipeline(scope: Construct, props: MillracePipelineProps): Deployable {
  const { file, params = {}, environment = {} } = props;
  const text = readPipelineText(file);
  const draft = parsePipeline(text, file);
  const standIns = new StandIns(JSON.stringify([text, draft.base, params, environment]));
  const hidden = (values: Readonly<Record<string, string>>): Record<string, string> =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, standIns.hideTokens(value)]));
  const names = secretsIn(draft.input);
  // A secret that starts a value holds a connection's scheme, and so most likely all of it.
  const starts = (name: string): boolean => textsIn(draft.input).some((each) => each.startsWith(`\${secret:${name}}`));
  const secrets = Object.fromEntries(
    names.map((name) => [name, `${starts(name) ? UNKNOWN_CONNECTION : ''}${standIns.forSecret()}`]),
  );
  const env = hidden({ AWS_REGION: Stack.of(scope).region, ...environment });
  const pipeline = outlineOf(resolvePipelineSync(draft, { params: hidden(params), env, secrets, language }));
  const refusals = refusalsOf({ scope, props, text, draft, pipeline, standIns });
  if (refusals.length > 0) throw new PipelineError(refusals);
  return {
    text,
    name: props.name || standIns.restoreTokens(pipeline.name) || scope.node.id,
    pipeline,
    secretIds: [...new Set(names.map((name) => name.split('#')[0]))],
    restore: (part) => standIns.restoreTokens(part),
  };
}
