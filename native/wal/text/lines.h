// Lines of text, and the pieces that they are cut into.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "wal/parsed_source.h"

namespace walahead::text {

// pg_waldump prints a commit's subtransactions and dropped relations on one line.
inline constexpr size_t kMaxLineBytes = size_t{16} << 20;

// What is wrong with the current line. Whoever catches it knows the file and the line's number.
struct BadLine {
  std::string what;
  // How far back the trouble began, for what spans lines.
  uint64_t lines_back = 0;
};

// Takes UTF-8 or, after its byte-order mark, UTF-16, with lines that end in LF, CRLF or CR.
class LineReader {
 public:
  explicit LineReader(ByteInput input);

  // Without its ending, and valid until the next call.
  std::optional<std::string_view> Next();

  // Of the line that was read last, from 1.
  uint64_t number() const { return number_; }
  uint64_t bytes_read() const { return offset_; }

 private:
  enum class Encoding { kUtf8, kUtf16Little, kUtf16Big };

  bool Refill();

  ByteInput input_;
  Encoding encoding_ = Encoding::kUtf8;
  uint64_t offset_ = 0;
  std::string buffer_;
  size_t at_ = 0;
  bool after_return_ = false;
  uint64_t number_ = 0;
};

// Without blanks, no-break spaces and byte-order marks at either end.
std::string_view Trim(std::string_view text);

// Drops `prefix` if `text` begins with it.
inline bool Skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Drops everything up to the end of the first `marker`, if there is one.
inline bool SkipPast(std::string_view& text, std::string_view marker) {
  const size_t at = text.find(marker);
  if (at == text.npos) return false;
  text.remove_prefix(at + marker.size());
  return true;
}

// Takes what comes before the first of `stops`, and drops that character too.
std::string_view TakeUntil(std::string_view& text, std::string_view stops);

// Takes the next word, after any spaces.
std::string_view TakeWord(std::string_view& text, std::string_view stops = " ");

// In quotes, cut to a readable length, for a message.
std::string Quoted(std::string_view text);

}  // namespace walahead::text
