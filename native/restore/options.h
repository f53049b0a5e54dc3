// The command line of walahead-restore.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace walahead::restore {

struct Options {
  unsigned jobs = 32;
  double max_wait_seconds = 600;
  // By default 1 GB, or four segments if that is more.
  std::optional<uint64_t> max_spool_bytes;
  // Empty for pg_wal.
  std::string spool;
  bool warm = true;
  bool verbose = false;
  // Not if the folder of --spool cannot be used.
  bool fetches_ahead = true;

  // The server's %f and %p.
  std::string name;
  std::string path;
  std::string command;
  // More arguments followed it.
  bool is_split = false;
  // Set if the setting can be read in two ways: how to have the line for the other way printed.
  std::string other_way;

  // A command or a data directory, and the other arguments, which go into the line.
  std::optional<std::string> print_line;
  std::vector<std::string> flags;
  bool other_reading = false;

  // Equal for calls that one background process can serve.
  uint64_t Fingerprint() const;
};

extern const std::string_view kHelp;

// Throws for wrong usage.
Options ParseOptions(std::span<const std::string> arguments);

}  // namespace walahead::restore
