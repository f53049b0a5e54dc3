// The processes that fetches leave behind, such as a tool's own fetching ahead. The keeper adopts
// them.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace walahead::restore {

// For the supplier, whose parent is the keeper.
class Orphans {
 public:
  Orphans();

  // The bytes that they have written since this object was made.
  uint64_t Written() const;

 private:
  const pid_t keeper_;
  const uint64_t written_before_;
};

// For the keeper. They would keep the volume busy, and make their folders anew.
void EndOrphans();

}  // namespace walahead::restore
