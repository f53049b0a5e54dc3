// What came of one run of the restore command.
#pragma once

#include <cstdint>
#include <string>

namespace walahead {

struct FetchOutcome {
  enum class Kind {
    // A history file, or a segment whose records are valid up to its end or a WAL switch.
    kWhole,
    // Its records stop early, and nothing follows: the WAL ends here, or has not all arrived.
    kUnfinished,
    // Its records stop early, and the WAL goes on.
    kDamaged,
    // Status 0, but the file is empty, or is not the one that was asked for.
    kWrong,
    // Status 1 to 125, or no file: to the server, the archive does not have it.
    kFailed,
    // A higher status or a signal, at which the server would stop.
    kBroken,
  };

  // All that can be seen of how an archive says no.
  struct Manner {
    Kind kind;
    int status;
    bool wrote;

    friend bool operator==(const Manner&, const Manner&) = default;
  };

  // What the file's times show of how it came.
  enum class Origin { kWritten, kOldTimestamp, kMoved };

  Kind kind = Kind::kFailed;
  Origin origin = Origin::kWritten;
  // As waitpid gives it.
  int status = 0;
  // It failed after it had written part of a file.
  bool wrote = false;
  // What went wrong and what the command printed, to follow "the restore command for X".
  std::string failure;

  // For a whole segment: its last record goes on in the next one, so its CRC is not yet checked.
  bool continues = false;
  // Replay stops within it.
  bool has_target = false;

  double seconds = 0;
  double cpu_seconds = 0;
  uint64_t memory_bytes = 0;
  uint64_t written_bytes = 0;

  // The archive has given the file that was asked for, in whatever state.
  bool delivered() const { return kind <= Kind::kDamaged; }
  Manner manner() const { return {kind, status, wrote}; }
};

}  // namespace walahead
