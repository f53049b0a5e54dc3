// A last line on a terminal that is drawn again and again.

const ERASE_LINE = "\r\x1b[K";

export function drawLiveLine(line: string): void {
  process.stdout.write(ERASE_LINE + line.slice(0, (process.stdout.columns || 80) - 1));
}

export function eraseLiveLine(): void {
  process.stdout.write(ERASE_LINE);
}
