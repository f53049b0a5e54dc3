// A pglz stream, after the two bytes of its expanded length.
#include <vector>

#include "base/pglz.h"
#include "fuzzer.h"

void walahead::Fuzz(Bytes input) {
  if (input.size() < 2) return;
  std::vector<std::byte> out(Load<uint16_t>(input.data()) % (kBlockSize + 1));
  DecompressPglz(input.subspan(2), out);
}
