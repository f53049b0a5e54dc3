// Lists a tar file, as pg_basebackup or GNU tar writes it, without unpacking it.
#pragma once

#include <optional>
#include <string>

#include "base/input_file.h"

namespace walahead {

bool IsTar(InputFile& file);

class TarReader {
 public:
  // For a long name, or an extended header.
  static constexpr uint64_t kMaxNameBytes = uint64_t{1} << 20;

  struct Member {
    std::string path;
    uint64_t offset;
    uint64_t length;
    // It is a link, or its holes are left out, so it cannot be read in place.
    bool indirect;
    bool is_folder;
  };

  explicit TarReader(InputFile& file) : file_(file) {}

  // The next file, link or folder. Throws if the archive is damaged or lacks its end.
  std::optional<Member> Next();

 private:
  std::string Read(uint64_t offset, uint64_t length);
  [[noreturn]] void Reject(std::string_view problem) const;
  void ApplyExtendedHeader(std::string_view records, Member& member) const;

  InputFile& file_;
  uint64_t at_ = 0;
};

}  // namespace walahead
