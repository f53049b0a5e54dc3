// A standby's stream from its primary, as far as it shows from outside the server.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "walahead/base/types.h"

namespace walahead {

struct WalStream {
  // The end of the primary's WAL, and when it last said so.
  struct Primary {
    Lsn lsn;
    double heard_at;
  };

  // Whether a WAL receiver is connected and at work. Nothing if that cannot be told.
  std::optional<bool> is_streaming;
  std::optional<Lsn> received;
  // Only SQL shows this, and only to a role with pg_read_all_stats.
  std::optional<Primary> primary;
};

// Whichever process is a postmaster's WAL receiver now.
class WalReceiver {
 public:
  explicit WalReceiver(pid_t postmaster) : postmaster_(postmaster) {}

  WalStream Look();

 private:
  pid_t postmaster_;
  pid_t pid_ = 0;
  // Searching is dear on a server with many backends.
  Backoff search_{0.1, 2};
};

// Why the stream last failed; StreamFault in lib/core/bindings/monitor.ts lists the answers. Only
// the server's log has the primary's reply, so this is nothing unless that is a file, in English.
std::optional<std::string_view> StreamFaultOf(const std::string& pgdata, pid_t startup);

}  // namespace walahead
