// A time as the server reads it, for the forms that leave no doubt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace walahead {

// Microseconds since 1970, for a time with the year first. `zone` is for one that names none.
std::optional<uint64_t> ParseTimestamp(const std::string& text, const std::string& zone);

}  // namespace walahead
