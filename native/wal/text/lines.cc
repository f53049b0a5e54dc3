#include "wal/text/lines.h"

#include <algorithm>

namespace walahead::text {
namespace {

constexpr size_t kReadBytes = size_t{64} << 10;
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

}  // namespace

LineReader::LineReader(ByteInput input) : input_(std::move(input)) {
  uint16_t mark = 0;
  input_.read(0, std::as_writable_bytes(std::span(&mark, 1)));
  if (mark != 0xFEFF && mark != 0xFFFE) return;
  encoding_ = mark == 0xFEFF ? Encoding::kUtf16Little : Encoding::kUtf16Big;
  offset_ = sizeof mark;
}

bool LineReader::Refill() {
  buffer_.erase(0, std::exchange(at_, 0));
  const size_t kept = buffer_.size();
  buffer_.resize(kept + kReadBytes);
  char* const fresh = buffer_.data() + kept;
  size_t got = input_.read(offset_, std::as_writable_bytes(std::span(fresh, kReadBytes)));
  offset_ += got;
  if (encoding_ != Encoding::kUtf8) {
    // Whatever has a meaning here is ASCII.
    const size_t low = encoding_ == Encoding::kUtf16Little ? 0 : 1;
    got /= 2;
    for (size_t i = 0; i < got; ++i) {
      fresh[i] = fresh[2 * i + 1 - low] == 0 ? fresh[2 * i + low] : '?';
    }
  }
  buffer_.resize(kept + got);
  return got > 0;
}

std::optional<std::string_view> LineReader::Next() {
  if (at_ == buffer_.size() && !Refill()) return std::nullopt;
  if (std::exchange(after_return_, false) && buffer_[at_] == '\n') {
    ++at_;
    return Next();
  }
  ++number_;
  size_t length = 0;
  do {
    const auto end = std::find_if(buffer_.begin() + at_ + length, buffer_.end(),
                                  [](char c) { return c == '\n' || c == '\r'; });
    length = end - buffer_.begin() - at_;
    if (length > kMaxLineBytes) {
      throw BadLine{Concat("the line is longer than the limit of ", FormatBytes(kMaxLineBytes))};
    }
    if (end != buffer_.end()) {
      after_return_ = *end == '\r';
      break;
    }
  } while (Refill());
  const std::string_view line(buffer_.data() + at_, length);
  at_ = std::min(at_ + length + 1, buffer_.size());
  return line;
}

std::string_view Trim(std::string_view text) {
  const auto plain = [](unsigned char c) { return c > ' ' && c < 0x7F; };
  // Ctrl-Z ends files that old Windows tools wrote.
  constexpr std::string_view kBlanks[] = {" ", "\t", "\n", "\x1A", "\xC2\xA0", kUtf8Mark};
  for (size_t before = 0; before != text.size();) {
    if (plain(text.front()) && plain(text.back())) break;
    before = text.size();
    for (const std::string_view blank : kBlanks) {
      Skip(text, blank);
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
    if (text.empty()) break;
  }
  return text;
}

std::string_view TakeUntil(std::string_view& text, std::string_view stops) {
  const std::string_view taken(text.begin(), std::ranges::find_first_of(text, stops));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string_view TakeWord(std::string_view& text, std::string_view stops) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return TakeUntil(text, stops);
}

std::string Quoted(std::string_view text) {
  constexpr size_t kShown = 60;
  std::string shown(text.substr(0, kShown));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return Concat("\"", shown, text.size() > kShown ? "...\"" : "\"");
}

}  // namespace walahead::text
