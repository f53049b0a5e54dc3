// PostgreSQL's built-in compression, which page images may use.
#pragma once

#include <span>

#include "walahead/base/bytes.h"

namespace walahead {

// False unless the whole of `in` expands to exactly `out`.
bool DecompressPglz(Bytes in, std::span<std::byte> out);

}  // namespace walahead
