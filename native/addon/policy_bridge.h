// Where native threads bring their look-ups for the policies that are written in JavaScript.
//
// They never call JavaScript. One thread at a time leaves a question and waits, and
// lib/simulate/policy-bridge.ts comes to take it and to answer. So a cancelled job, an exit or a
// terminated worker needs no JavaScript to run for the thread to end.
#pragma once

#include <napi.h>

#include <memory>
#include <string>

#include "walahead/replay/policy.h"

namespace walahead::addon {

class PolicyBridge;

// Null for undefined.
std::shared_ptr<PolicyBridge> ToPolicyBridge(Napi::Value value);

// Empty unless the bridge has a policy of that name, which may end in a colon and a capacity.
PolicyFactory OwnPolicy(const std::shared_ptr<PolicyBridge>& bridge, const std::string& name);

}  // namespace walahead::addon
