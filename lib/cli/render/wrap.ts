const WIDTH = 100;

/** `indent` stands before every line but the first. */
export function wrap(paragraph: string, indent = ""): string {
  const line = new RegExp(`(.{1,${WIDTH - indent.length}})(?: |$)`, "g");
  return paragraph.replace(line, `$1\n${indent}`).trimEnd();
}

export function renderAssumptions(assumptions: string[]): string {
  return ["Assumed:", ...assumptions.map((each) => `- ${wrap(each, "  ")}`)].join("\n");
}
