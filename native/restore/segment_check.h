// Whether a fetched file is the segment that was asked for, and all of it.
//
// The server takes the first bad record for the end of the WAL, and promotes. So a file of the
// right size is not enough: a tool's download that was cut short or raced with another can have
// that too.
#pragma once

#include <optional>
#include <string>

#include "cluster/control_file.h"
#include "cluster/segment_name.h"

namespace walahead::restore {

struct SegmentVerdict {
  enum class Kind {
    // Every record has its CRC, up to the end of the file or a WAL switch. It can never change.
    kWhole,
    // The records stop early, and nothing follows: the WAL ends here, or has not all arrived.
    kUnfinished,
    kWrong,
  };

  Kind kind;
  // To follow "a file that".
  std::string fault;
};

SegmentVerdict CheckSegment(const std::string& path, SegmentId id, const ControlFile& cluster);

// The part of that which needs only the size and the first page's header.
std::optional<std::string> FaultInHeader(const std::string& path, SegmentId id,
                                         const ControlFile& cluster);

}  // namespace walahead::restore
