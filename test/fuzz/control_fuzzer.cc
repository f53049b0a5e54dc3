// pg_control, as it is and then with its CRC repaired.
#include <vector>

#include "base/crc32c.h"
#include "cluster/control_file.h"
#include "fuzzer.h"

void walahead::Fuzz(Bytes input) {
  constexpr size_t kCrcAt = 292;
  ParseControlFile(input, "pg_control");
  if (input.size() < kCrcAt + 4) return;
  std::vector<std::byte> repaired(input.begin(), input.end());
  Store(&repaired[kCrcAt], Crc32c(input.first(kCrcAt)));
  const ControlFile control = ParseControlFile(repaired, "pg_control", kNewestVersion).value();
  Expect(IsSegmentSize(control.segment_size) && !ClusterStateName(control.state).empty());
}
