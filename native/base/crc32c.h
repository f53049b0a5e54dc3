// CRC-32C, with the processor's instructions where it has them.
#pragma once

#include <cstdint>

#include "walahead/base/bytes.h"

namespace walahead {

// The checksum of `first` followed by `second`. A WAL record's CRC covers two such pieces.
uint32_t Crc32c(Bytes first, Bytes second = {});

// The same without special instructions.
uint32_t PortableCrc32c(Bytes first, Bytes second = {});

}  // namespace walahead
