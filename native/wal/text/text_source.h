// WAL described in text: what dump writes, typed CSV and JSON Lines, and pg_waldump's output.
#pragma once

#include <memory>

#include "wal/parsed_source.h"

namespace walahead {

// Whether the input begins as text does, rather than as a binary file.
bool IsText(const ByteInput& input);

// Throws if the text is of no known kind.
std::unique_ptr<RecordSource> OpenText(const ByteInput& input, const SourceOptions& options,
                                       Task& task);

}  // namespace walahead
