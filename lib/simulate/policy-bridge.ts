// Runs the caller's own policies on this thread, for native work that waits for their answers.

import { inspect } from "node:util";
import { createContext, Script } from "node:vm";
import { addon } from "../core/addon.js";
import type { Handle, NativeJob } from "../core/bindings/runtime.js";
import { WalaheadError } from "../core/errors.js";
import { formatSeconds, plural } from "../core/format.js";
import { NativeObject } from "../core/handle.js";
import { formatLsn } from "../core/lsn.js";
import { KEY_WORDS } from "../embed/recent.js";
import type { BlockMemory, CheckedPolicy } from "./own-policy.js";

/** How long the event loop waits while look-ups keep coming. */
const TURN_MS = 20;
/**
 * How long a turn waits for the next look-ups. A wait that ends before the kernel's next tick has it
 * set a timer, which in a virtual machine costs as much as all the rest of a question.
 */
const LINGER_MS = 10;

function describe(value: unknown): string {
  if (!(value instanceof Promise)) {
    return inspect(value, { depth: 0, maxStringLength: 40, maxArrayLength: 4, breakLength: 200 });
  }
  // Nobody else has it, so its rejection would end the process.
  value.catch(() => {});
  return "a promise";
}

class BadAnswer extends TypeError {}

/** The command line shows no stack, so what the policy threw is given with its place. */
function explain(thrown: unknown): string {
  if (!(thrown instanceof Error)) return `it threw ${describe(thrown)}`;
  const place = /^\s+at .*?([^/\s]+:\d+):\d+\)?$/m.exec(String(thrown.stack))?.[1];
  return place && !(thrown instanceof BadAnswer) ? `${thrown.message} (${place})` : thrown.message;
}

/** Throws unless there is a plain yes or no for each block. */
function copyAnswers(answers: ArrayLike<unknown>, count: number, to: Uint8Array, at: number): void {
  if (typeof answers !== "object" || answers?.length !== count) {
    throw new BadAnswer(
      `rememberAll must return an array of ${plural(count, "answer")}, not ${describe(answers)}`,
    );
  }
  for (let i = 0; i < count; i++) {
    const answer = answers[i];
    if (answer === 1 || answer === true) to[at + i] = 1;
    else if (answer === 0 || answer === false) to[at + i] = 0;
    else throw new BadAnswer(`an answer must be true, false, 1 or 0, not ${describe(answer)}`);
  }
}

function createMemory({ create, given }: CheckedPolicy, capacity: number): BlockMemory {
  const memory = create.call(given, capacity || undefined);
  if (!["function", "undefined"].includes(typeof memory?.checkpoint))
    throw new BadAnswer(`checkpoint must be a function, not ${describe(memory.checkpoint)}`);
  if (typeof memory?.rememberAll === "function") return memory;
  throw new BadAnswer(`create must return an object with rememberAll, not ${describe(memory)}`);
}

export class PolicyBridge extends NativeObject {
  readonly #policies: CheckedPolicy[];
  /** By run. */
  readonly #memories = new Map<number, BlockMemory>();
  readonly #head = new Uint32Array(4);
  readonly #keys: Uint32Array;
  readonly #lsns: BigUint64Array;
  readonly #overwritten: Uint8Array;
  readonly #pivotal: Uint8Array;
  readonly #found: Uint8Array;
  /** Only a script can be stopped from outside, so each turn is run through one. */
  readonly #turn = new Script("turn()");
  readonly #context = createContext({ turn: () => this.#answerForATurn() });
  /** The first look-up of the call that is being made. */
  #first = 0;
  #lingerMs = LINGER_MS;

  /** Undefined if there are no policies. */
  static open(policies: CheckedPolicy[]): PolicyBridge | undefined {
    return policies.length > 0 ? new PolicyBridge(policies) : undefined;
  }

  private constructor(policies: CheckedPolicy[]) {
    const { handle, maxLookUps } = addon().openPolicyBridge(policies);
    super(handle);
    this.#policies = policies;
    this.#keys = new Uint32Array(maxLookUps * KEY_WORDS);
    this.#lsns = new BigUint64Array(maxLookUps);
    this.#overwritten = new Uint8Array(maxLookUps);
    this.#pivotal = new Uint8Array(maxLookUps);
    this.#found = new Uint8Array(maxLookUps);
  }

  /** Starts a job, and answers it until it ends. If a policy fails, so does the job. */
  attend<Result>(start: (bridge?: Handle) => NativeJob<Result>, brief: boolean): NativeJob<Result> {
    this.#lingerMs = brief ? 1 : LINGER_MS;
    const job = start(this.handle);
    return { ...job, result: this.#serve(job) };
  }

  async #serve<Result>(job: NativeJob<Result>): Promise<Result> {
    let wake = (_asked: boolean): void => {};
    let running = true;
    const ended = Promise.allSettled([job.result]).then(() => {
      running = false;
      wake(false);
    });
    try {
      while (running) {
        const wait = addon().awaitLookUps(this.handle);
        const asked = await new Promise<boolean>((resolve, reject) => {
          wake = resolve;
          wait.result.then(resolve, reject);
        });
        if (asked) this.#takeTurn();
        else wait.cancel();
      }
    } catch (error) {
      job.cancel();
      await ended;
      throw error;
    }
    return job.result;
  }

  #takeTurn(): void {
    const limits = this.#policies.map(({ timeout }) => timeout);
    const limit = Math.max(...limits);
    const timeout = limits.includes(0) ? undefined : Math.ceil(limit) + TURN_MS + LINGER_MS;
    try {
      this.#turn.runInContext(this.#context, { timeout, displayErrors: false });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      const seconds = formatSeconds(limit / 1000);
      throw this.#failure(`it gave no answer in ${seconds}. If it needs longer, set its timeout`);
    }
  }

  #answerForATurn(): void {
    const { takeLookUps, answerLookUps } = addon();
    for (const until = performance.now() + TURN_MS; performance.now() < until; ) {
      const { handle } = this;
      if (
        !takeLookUps(
          handle,
          this.#lingerMs,
          this.#head,
          this.#keys,
          this.#lsns,
          this.#overwritten,
          this.#pivotal,
        )
      )
        return;
      let count: number;
      try {
        count = this.#answer();
      } catch (cause) {
        throw this.#failure(explain(cause), { cause });
      }
      answerLookUps(handle, this.#found.subarray(0, count));
    }
  }

  /** Gives the number of answers. See native/prefetch/batched_recent.h for why it may stop early. */
  #answer(): number {
    const [run = 0, policy = 0, capacity = 0, count = 0] = this.#head;
    this.#first = 0;
    const checkpoint = count === 0 ? this.#lsns[0] : undefined;
    if (checkpoint === 0n) {
      this.#memories.delete(run);
      return 0;
    }
    const memory =
      this.#memories.get(run) ?? createMemory(this.#policies[policy] as CheckedPolicy, capacity);
    this.#memories.set(run, memory);
    if (checkpoint) {
      const answer: unknown = memory.checkpoint?.(checkpoint);
      if (answer instanceof Promise)
        throw new BadAnswer(`checkpoint must not return ${describe(answer)}`);
      return 0;
    }
    for (let first = 0, end = 1; ; first = end++) {
      while (end < count && this.#pivotal[end - 1] === 0) end++;
      this.#first = first;
      const answers = memory.rememberAll(this.#keys.subarray(first * KEY_WORDS, end * KEY_WORDS), {
        lsns: this.#lsns.subarray(first, end),
        overwritten: this.#overwritten.subarray(first, end),
      });
      copyAnswers(answers, end - first, this.#found, first);
      if (end === count || this.#found[end - 1] === 0) return end;
    }
  }

  #failure(reason: string, options?: ErrorOptions): WalaheadError {
    const name = this.#policies[this.#head[1] ?? 0]?.name;
    const lsn = formatLsn(this.#lsns[this.#first] ?? 0n);
    const message = `the policy "${name}" failed on the ${this.#head[3] === 0 ? "checkpoint at" : "blocks from"} ${lsn}: ${reason}`;
    return new WalaheadError("POLICY_FAILED", message, options);
  }
}

/** Starts the job, attended if there is a bridge. Lingering would delay the end of a `brief` one. */
export function attended<Result>(
  bridge: PolicyBridge | undefined,
  start: (bridge?: Handle) => NativeJob<Result>,
  { brief = false } = {},
): () => NativeJob<Result> {
  return () => (bridge ? bridge.attend(start, brief) : start());
}
