/** What is wrong with a line: by default the current one. Whoever catches it knows the file. */
export class BadLine extends Error {
  readonly line: number | undefined;

  constructor(what: string, line?: number) {
    super(what);
    this.line = line;
  }
}

/** Blames that line for whatever `read` finds wrong. */
export function atLine(line: number, read: () => void): void {
  try {
    read();
  } catch (error) {
    throw error instanceof BadLine ? new BadLine(error.message, line) : error;
  }
}

const SHOWN = 60;

/** In quotes, and cut to a readable length. */
export function quoted(value: unknown): string {
  const text = String(value);
  return `"${text.slice(0, SHOWN).replace(/\p{Cc}/gu, "?")}${text.length > SHOWN ? "..." : ""}"`;
}
