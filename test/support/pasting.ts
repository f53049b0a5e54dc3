// What happens to a listing on its way through terminals, logs and mail.

export type Change = (lines: string[]) => string[];

export const linesIn = (text: string): string[] => text.trimEnd().split("\n");

export const pasted = (lines: string[], ...changes: Change[]): Buffer =>
  Buffer.from(`${changes.reduce((all, change) => change(all), lines).join("\n")}\n`);

/** As a terminal does, within words. */
export const hardWrap =
  (width: number): Change =>
  (lines) =>
    lines.flatMap((line) => line.match(new RegExp(`.{1,${width}}`, "g")) ?? [""]);

/** As a mail program does, at spaces. */
export const softWrap =
  (width: number, indent = ""): Change =>
  (lines) =>
    lines.flatMap((line) =>
      (line.trimEnd().match(new RegExp(`\\s*\\S.{0,${width - 1}}(?= |$)|\\S+`, "g")) ?? [""]).map(
        (part, i) => (i === 0 ? part : indent + part.trimStart()),
      ),
    );

const margin =
  (before: (line: number) => string): Change =>
  (lines) =>
    lines.map((line, i) => before(i) + line);

const seconds = (line: number): string => `${line % 60}`.padStart(2, "0");

export const MARGINS: Record<string, Change> = {
  "a quote": margin(() => "> "),
  "a quote in a quote": margin(() => "> > "),
  "an indent": margin(() => "    "),
  journald: margin((i) => `${i < 9 ? "Jan 31" : "Feb 01"} 10:00:${seconds(i)} db-1 sh[812]: `),
  "docker compose": margin(() => "postgres-1  | "),
  "a timestamp": margin((i) => `2025-01-31T10:00:${seconds(i)}.123456789Z `),
  "a time in brackets": margin((i) => `[10:00:${seconds(i)}] `),
  "line numbers": margin((i) => `${`${i + 1}`.padStart(6)}\t`),
};

export const fenced: Change = (lines) => [
  "Here is what I see:",
  "```console",
  "postgres@db:~$ pg_waldump 000000010000000000000010 | grep 'rmgr: '",
  ...lines,
  "pg_waldump: error: error in WAL record at 0/1000: invalid record length at 0/1028",
  "postgres@db:~$",
  "```",
];
