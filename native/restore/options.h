// The command line of walahead-restore.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace walahead::restore {

struct Options {
  unsigned jobs = 1;
  // By default 1 GB, or four segments if that is more.
  std::optional<uint64_t> max_spool_bytes;
  // Empty for pg_wal.
  std::string spool;
  bool warm = true;
  bool verbose = false;

  // The server's %f and %p.
  std::string name;
  std::string path;
  std::string command;

  // Equal for calls that one background process can serve.
  uint64_t Fingerprint() const;
};

extern const std::string_view kHelp;

// Throws for wrong usage.
Options ParseOptions(std::span<const std::string> arguments);

}  // namespace walahead::restore
