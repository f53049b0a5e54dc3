#pragma once

namespace walahead {

// The value is the step from one item to the next.
enum class Direction { kBackward = -1, kForward = 1 };

}  // namespace walahead
