/** Where a run's time went. It is plain JSON. Times are seconds, and those of work items are added up. */
export interface Statistics {
  /** Milliseconds since 1970. */
  readonly startedAt: number;
  /** `read` takes bytes or rows from the source, `work` parses, transforms and encodes, and `write` feeds the targets. */
  readonly stages: Readonly<Record<StageName, Stage>>;
  /** Time in which no rows flowed: planning before the first item, and publishing after the last. */
  readonly planSeconds: number;
  readonly publishSeconds: number;
  /** From the start of the run until a target had taken its first rows. */
  readonly firstRowSeconds?: number;
  /** How many buffers closed for each reason. */
  readonly closed: Readonly<Record<CloseReason, number>>;
  /** Values of 1 MB or more, and the 200 largest of them. `row` counts from 1 in what its item wrote. */
  readonly largeValues: {
    readonly count: number;
    readonly bytes: number;
    readonly largest: readonly { readonly item: number; readonly row: number; readonly bytes: number }[];
  };
  /** The rows in each commit. */
  readonly commits: { readonly count: number; readonly rows: number; readonly least: number; readonly most: number };
  /** The highest resident size of any of its processes, in bytes. */
  readonly peakMemory: number;
  /** The rows that each step gave, by its label, and that steps sent to each branch, by `>` and its name. */
  readonly rowsAfter: Readonly<Record<string, number>>;
  /** The rows of each lookup's reference, by the step's label. Items share one, so it is never summed. */
  readonly referenceRows?: Readonly<Record<string, number>>;
  readonly items: readonly ItemTimeline[];
  /** One sentence that names what limited the run, and what would help. */
  readonly bottleneck: string;
}

export const STAGES = ['read', 'work', 'write'] as const;
export type StageName = (typeof STAGES)[number];

export interface Stage {
  /** For `work` and `write`, the mean over threads and over targets. */
  readonly busy: number;
  /** It waited for the stage before it. */
  readonly starved: number;
  /** It waited for the stage after it. */
  readonly held: number;
}

/** It was full by `rows` or `bytes`, the source was slow, a large value came, or the input ended. */
export const CLOSE_REASONS = ['rows', 'bytes', 'wait', 'large', 'end'] as const;
export type CloseReason = (typeof CLOSE_REASONS)[number];

export interface ItemTimeline {
  /** Its place among the run's `items`. */
  readonly item: number;
  /** Milliseconds since 1970. */
  readonly startedAt: number;
  readonly seconds: number;
  readonly rows: number;
  /** Stretches of time that follow each other. A run with many items has few for each. */
  readonly samples: readonly Sample[];
}

export interface Sample extends Readonly<Record<StageName, number>> {
  /** When it ended, from the start of its item. Each stage's key has the time for which that was busy. */
  readonly until: number;
  /** What was written in it. */
  readonly rows: number;
  readonly bytes: number;
  readonly buffers: number;
}
