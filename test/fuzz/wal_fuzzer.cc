// A segment file: page headers, record framing, and the search that tells the end from damage.
#include <sys/mman.h>

#include "fuzzer.h"
#include "walahead/base/file.h"

void walahead::Fuzz(Bytes input) {
  static const std::string path = Concat("/proc/self/fd/", memfd_create("wal", 0));
  File::Open(path, O_WRONLY | O_TRUNC).WriteAt(0, input);
  Task task;
  Drain(*OpenSource({.paths = {path}}, task));
}
