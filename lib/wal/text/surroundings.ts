// What is copied along with data: comments, fences, prompts, and a margin before each line.

/** "#0: rel" is the rest of a wrapped block reference, and "#12 0.3" a margin of Docker's. */
export const isComment = (trimmed: string): boolean =>
  /^(?:#(?!\d+:(?: ?r|$)|\d+ \d+\.\d+ )|\/\/)/.test(trimmed);

export const isFence = (trimmed: string): boolean =>
  /^[> ]*(?:```|~~~|\{(?:code|noformat)\b|<\/?(?:pre|code)>)/.test(trimmed);

const PROMPTS = [
  // $, bash-5.2$, (venv) me@db:~$, [me@db ~]#, me@db pg_wal %
  /^(?:\(\S+\) )?(?:\[[^\]]*\]|[\w.@:~/-]*|[\w.-]+@\S+ \S+ )[$%#](?: |$)/,
  /^(?:PS )?[A-Z]:\\[^>]*>/,
  /^[➜❯]/,
  // psql's
  /^[\w.@-]+[=(-][*!]?[#>](?: |$)/,
];

export const isPrompt = (trimmed: string): boolean => PROMPTS.some((form) => form.test(trimmed));

/** Where a person or grep left lines out. */
export const isElision = (trimmed: string): boolean =>
  /^[[(<]?(?:\.{3,}|…|-{2,}|snip)[\])>]?$/.test(trimmed);

/** How a mail or a chat quotes the line: "> > ". */
export const quotingOf = (line: string): string => /^(?: ?>){1,16} ?/.exec(line)?.[0] ?? "";

/** No log puts more than this before a line. */
const MAX_MARGIN = 1024;

/** Finds on other lines what stood before one: its words, but any time, date and process id. */
export function marginLike(sample: string): RegExp {
  const margin = sample.slice(0, MAX_MARGIN).trim();
  const pattern = margin.replace(
    /(\d+)|(\s+)|(\b[A-Z][a-z]{2}\b)|\W/g,
    (mark, digits, gap, month) => {
      if (digits) return "\\d+";
      if (gap) return "\\s+";
      return month ? "[A-Z][a-z]{2}" : `\\${mark}`;
    },
  );
  // After "12" and a tab, a line that begins "66 FPW" has no margin.
  const gap = /\w\s+$/.test(sample.slice(-16)) ? `(?:${sample.at(-1)}|$)` : " ?";
  return new RegExp(margin === "" ? "^" : `^\\s*${pattern}${gap}`);
}
