// What every binding is built from: exported functions, background jobs and native handles.
// All state lives with the Node environment, so each worker thread has its own.
#pragma once

#include <napi.h>

#include <functional>
#include <memory>
#include <utility>

#include "addon/convert.h"
#include "walahead/base/task.h"

namespace walahead::addon {

// The addon exports every one of these, which together form a list.
struct Binding {
  using Function = Napi::Value (*)(const Napi::CallbackInfo&);

  Binding(const char* name, Function function) noexcept
      : name(name), function(function), next(std::exchange(first, this)) {}

  static inline const Binding* first = nullptr;
  const char* name;
  Function function;
  const Binding* next;
};

// Heads the body of a function that JavaScript calls by that name, with its arguments in `info`.
// Whatever it throws reaches JavaScript, an Error as a WalaheadError.
#define WALAHEAD_BINDING(name)                        \
  Napi::Value Call_##name(const Napi::CallbackInfo&); \
  const Binding binding_##name(#name, Call_##name);   \
  Napi::Value Call_##name(const Napi::CallbackInfo& info)

// Runs on the JavaScript thread, to build a job's result.
using Completion = std::function<Napi::Value(Napi::Env)>;

Napi::Value LaunchJob(Napi::Env env, std::shared_ptr<Task> task, std::function<Completion()> work);

// Runs work(task) on a thread of its own, not one of libuv's, and resolves with
// convert(env, result). `work` must hold no JavaScript value. lib/core/job.ts drives what this
// returns. Jobs on one handle pass in the task that the handle's object reports to.
template <typename Work, typename Convert>
Napi::Value StartJob(Napi::Env env, Work work, Convert convert,
                     const std::shared_ptr<Task>& task = std::make_shared<Task>()) {
  return LaunchJob(env, task, [work = std::move(work), convert, &task = *task]() mutable {
    auto result = std::make_shared<decltype(work(task))>(work(task));
    return Completion(
        [result, convert](Napi::Env env) { return ToJs(env, convert(env, *result)); });
  });
}

template <typename T>
inline char handle_type = 0;

Napi::Value WrapHandle(Napi::Env env, std::shared_ptr<void> object, const void* type,
                       uint64_t bytes);
const std::shared_ptr<void>& UnwrapHandle(Napi::Value value, const void* type);

// An opaque value that owns `object` until it is closed or collected, or the process exits.
// lib/core/handle.ts wraps it. The garbage collector is told that it takes `bytes`.
template <typename T>
Napi::Value MakeHandle(Napi::Env env, std::shared_ptr<T> object, uint64_t bytes = sizeof(T)) {
  return WrapHandle(env, std::move(object), &handle_type<T>, bytes);
}

// For an object that grows and shrinks.
void ResizeHandle(Napi::Value value, uint64_t bytes);

// What a thread counts as: its stack, and its share of the allocator's arenas.
inline constexpr uint64_t kThreadBytes = uint64_t{32} << 20;

// Throws for any other value, a closed handle, or one that a job is using. A job keeps the object
// alive, and others off it, by holding the pointer.
template <typename T>
std::shared_ptr<T> FromHandle(Napi::Value value) {
  return std::static_pointer_cast<T>(UnwrapHandle(value, &handle_type<T>));
}

}  // namespace walahead::addon
