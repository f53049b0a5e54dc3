// Asking and telling the kernel's page cache about a file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "walahead/base/file.h"

namespace walahead {

// Sets flags[i] if all of the `unit` bytes at offset + i * unit are cached. `unit` is a power of
// two, and `offset` a multiple of it. False if the kernel will not tell, as for a file that the
// caller neither owns nor may write.
bool QueryResidency(const File& file, uint64_t offset, size_t unit, std::span<uint8_t> flags);

// Starts reading the range into the cache. The kernel silently cuts one request to the device's
// limit (BlockDevice::advice_bytes), so this asks for `step` bytes at a time.
void AdviseWillNeed(const File& file, uint64_t offset, uint64_t bytes, uint64_t step);

// These two never wait for a write, and ignore refusals; base/own_file.h says why. A length of 0
// means to the end of the file.
void StartWriteBack(const File& file, uint64_t offset, uint64_t bytes);
void DropClean(const File& file, uint64_t offset, uint64_t bytes);

// For a file that is open with O_DIRECT. Nothing where the kernel would first write dirty pages
// back and wait for that.
std::optional<size_t> ReadPastCache(const File& file, uint64_t offset, std::span<std::byte> out);

// As File::ReadAt. If the file `is_direct`, such pages are read from the cache.
size_t ReadEitherWay(const File& file, bool is_direct, uint64_t offset, std::span<std::byte> out);

}  // namespace walahead
