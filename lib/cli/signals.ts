// The signals that ask a command to stop.

export type StopSignal = "SIGINT" | "SIGTERM" | "SIGHUP";

/** One Ctrl-C arrives twice under npm, which passes on what the terminal has sent to both. */
const ECHO_MS = 50;

/**
 * Calls `stop` for the first signal, and leaves a later one to the kernel, which ends the process
 * even if a thread hangs. Returns a function that stops listening.
 */
export function onStopSignal(stop: (signal: StopSignal) => void): () => void {
  // Node forgets at its start that SIGHUP was ignored. But nohup leaves no output on a terminal,
  // and a command that has none there has no reason to end with one.
  const endsWithTerminal = process.stdout.isTTY || process.stderr.isTTY;
  const onHangUp = (): void => {
    if (endsWithTerminal) onSignal("SIGHUP");
  };
  const leaveToKernel = (): void => {
    process.off("SIGINT", onSignal).off("SIGTERM", onSignal);
  };
  const onSignal = (signal: StopSignal): void => {
    setTimeout(leaveToKernel, ECHO_MS).unref();
    stop(signal);
  };
  process.on("SIGINT", onSignal).on("SIGTERM", onSignal).on("SIGHUP", onHangUp);
  return () => {
    leaveToKernel();
    process.off("SIGHUP", onHangUp);
  };
}
