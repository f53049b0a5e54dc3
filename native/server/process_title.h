// What a server's processes say of themselves in ps: "postgres: [cluster_name: ]kind activity".
#pragma once

#include <optional>
#include <string_view>

#include "cluster/segment_name.h"

namespace walahead {

struct StartupTitle {
  // Nothing for the title of any other process.
  static std::optional<StartupTitle> Parse(std::string_view title);

  std::optional<SegmentId> segment;
  // The segment is not open yet, and may not exist.
  bool awaits_segment = false;
  // A query is in the way of replay.
  bool awaits_query = false;
};

struct ReceiverTitle {
  static std::optional<ReceiverTitle> Parse(std::string_view title);

  std::optional<Lsn> received;
  bool is_idle = false;
};

}  // namespace walahead
