// Text input of every kind: dump's formats, CSV, JSON Lines and pg_waldump's output.
#include "fuzzer.h"
#include "wal/text/text_source.h"

void walahead::Fuzz(Bytes input) {
  Task task;
  const ByteInput text = MemoryInput("text", input);
  if (IsText(text)) Drain(*OpenText(text, {}, task));
}
