#include "addon/runtime.h"

#include <exception>
#include <thread>
#include <unordered_set>

#include "walahead/base/error.h"

namespace walahead::addon {
namespace {

struct Job {
  std::shared_ptr<Task> task;
  Napi::Promise::Deferred deferred;
  std::thread thread = {};
  Completion completion = {};
  std::exception_ptr failure = {};
  bool hooked = false;

  void Stop() {
    task->Cancel();
    if (thread.joinable()) thread.join();
  }
};

struct Handle {
  std::shared_ptr<void> object;
  const void* type;
  // Weak, so it is empty once the collector has found the handle unused.
  Napi::Reference<Napi::Value> value = {};
  int64_t bytes = 0;

  void Resize(Napi::Env env, int64_t to) {
    int64_t total = 0;
    napi_adjust_external_memory(env, to - std::exchange(bytes, to), &total);
  }

  void Close(Napi::Env env) {
    object.reset();
    Resize(env, 0);
  }
};

// Shared, because Node finalizes the environment's data, jobs and handles in no fixed order.
struct Live {
  std::unordered_set<Job*> jobs;
  std::unordered_set<Handle*> handles;
  uint64_t bytes_since_sweep = 0;
};

struct Instance {
  Napi::FunctionReference error_class;
  std::shared_ptr<Live> live = std::make_shared<Live>();
};

Instance& InstanceOf(Napi::Env env) { return *env.GetInstanceData<Instance>(); }

constexpr napi_type_tag kHandleTag = {0x77616c6168656164, 0x68616e646c650001};

Napi::Value ToJsError(Napi::Env env, const std::exception_ptr& failure) {
  const auto make = [&](ErrorCode code, const char* message) -> Napi::Value {
    const Napi::FunctionReference& error_class = InstanceOf(env).error_class;
    if (error_class.IsEmpty()) return Napi::Error::New(env, message).Value();
    return error_class.New({ToJs(env, ErrorCodeName(code)), Napi::String::New(env, message)});
  };
  try {
    std::rethrow_exception(failure);
  } catch (const Napi::Error& error) {
    return error.Value();
  } catch (const Error& error) {
    return make(error.code(), error.what());
  } catch (const std::out_of_range& error) {
    return Napi::RangeError::New(env, error.what()).Value();
  } catch (const std::bad_alloc&) {
    return make(ErrorCode::kNoSpace, "out of memory. Try smaller sizes or a shorter range.");
  } catch (const std::exception& error) {
    return make(ErrorCode::kIo, error.what());
  }
}

void StopAtTeardown(void* data) {
  Job& job = *static_cast<Job*>(data);
  job.hooked = false;
  job.Stop();
}

void Settle(Napi::Env env, Job& job) {
  if (job.thread.joinable()) job.thread.join();
  // The environment is going away, and nobody is left to tell.
  if (!job.hooked) return;
  napi_remove_env_cleanup_hook(env, StopAtTeardown, &job);
  const Napi::HandleScope scope(env);
  try {
    if (job.failure) std::rethrow_exception(job.failure);
    job.deferred.Resolve(job.completion(env));
  } catch (const std::exception&) {
    job.deferred.Reject(ToJsError(env, std::current_exception()));
  }
}

Napi::Value Poll(Napi::Env env, Task& task) {
  const Task::Progress progress = task.progress();
  return JsObject(env)
      .Set("phase", progress.phase)
      .Set("done", progress.done)
      .Set("total", progress.total)
      .Set("warnings", ToJsArray(env, task.TakeWarnings()))
      .Set("notes", ToJsArray(env, task.TakeNotes()));
}

Handle& HandleOf(Napi::Value value) {
  const auto external = value.As<Napi::External<Handle>>();
  Require(value.IsExternal() && external.CheckTypeTag(&kHandleTag), value.Env(), "this",
          "a walahead object");
  return *external.Data();
}

// Finalizers wait for the event loop, which a loop that makes objects may not return to.
void CloseCollected(Napi::Env env, Live& live, uint64_t new_bytes) {
  constexpr uint64_t kSweepBytes = uint64_t{16} << 20;
  if ((live.bytes_since_sweep += new_bytes) < kSweepBytes) return;
  live.bytes_since_sweep = 0;
  std::erase_if(live.handles, [env](Handle* handle) {
    const Napi::HandleScope scope(env);
    if (handle->value.Value().IsEmpty()) handle->Close(env);
    return !handle->object;
  });
}

WALAHEAD_BINDING(setErrorClass) {
  Require(info[0].IsFunction(), info.Env(), "the error class", "a function");
  InstanceOf(info.Env()).error_class = Napi::Persistent(info[0].As<Napi::Function>());
  return info.Env().Undefined();
}

WALAHEAD_BINDING(nameOptions) {
  NameOptions();
  return info.Env().Undefined();
}

WALAHEAD_BINDING(spelled) {
  return ToJs(info.Env(), Spelled(FromJs<std::string>(info[0], "text")));
}

WALAHEAD_BINDING(closeHandle) {
  HandleOf(info[0]).Close(info.Env());
  return info.Env().Undefined();
}

// process.exit() runs no cleanup hook, yet threads must stop and temporary folders must go.
WALAHEAD_BINDING(shutdown) {
  const Live& live = *InstanceOf(info.Env()).live;
  for (Job* job : live.jobs) job->task->Cancel();
  for (Job* job : live.jobs) job->Stop();
  for (Handle* handle : live.handles) handle->object.reset();
  return info.Env().Undefined();
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
  env.SetInstanceData(new Instance);
  for (const Binding* binding = Binding::first; binding != nullptr; binding = binding->next) {
    const auto guarded = [binding](const Napi::CallbackInfo& info) {
      try {
        return binding->function(info);
      } catch (const Napi::Error&) {
        throw;
      } catch (const std::exception&) {
        throw Napi::Error(info.Env(), ToJsError(info.Env(), std::current_exception()));
      }
    };
    exports.Set(binding->name, Napi::Function::New(env, guarded, binding->name));
  }
  return exports;
}

}  // namespace

NODE_API_MODULE(walahead, Init)

Napi::Value LaunchJob(Napi::Env env, std::shared_ptr<Task> task, std::function<Completion()> work) {
  const auto job = std::make_shared<Job>(Job{task, Napi::Promise::Deferred(env)});
  const auto live = InstanceOf(env).live;

  // The thread says that it is done by releasing this, which runs the finalizer on our thread.
  const auto done = Napi::ThreadSafeFunction::New(
      env, Napi::Function(), "walahead", 0, 1, [job, live](Napi::Env env) {
        live->jobs.erase(job.get());
        try {
          Settle(env, *job);
        } catch (const Napi::Error&) {  // NOLINT(bugprone-empty-catch)
          // A worker that is being terminated can run no more JavaScript.
        }
      });
  // Hooks run newest first, so this one stops the thread before Node destroys `done`.
  job->hooked = napi_add_env_cleanup_hook(env, StopAtTeardown, job.get()) == napi_ok;
  live->jobs.insert(job.get());
  try {
    job->thread = std::thread([&job = *job, work = std::move(work), done]() mutable {
      try {
        job.completion = work();
      } catch (const std::exception&) {
        job.failure = std::current_exception();
      }
      work = nullptr;
      done.Release();
    });
  } catch (const std::system_error&) {
    job->failure = std::current_exception();
    done.Release();
  }

  const auto poll = [task](const Napi::CallbackInfo& info) { return Poll(info.Env(), *task); };
  const auto cancel = [task](const Napi::CallbackInfo&) { task->Cancel(); };
  return JsObject(env)
      .Set("result", job->deferred.Promise())
      .Set("poll", Napi::Function::New(env, poll))
      .Set("cancel", Napi::Function::New(env, cancel));
}

Napi::Value WrapHandle(Napi::Env env, std::shared_ptr<void> object, const void* type,
                       uint64_t bytes) {
  auto owned = std::make_unique<Handle>(Handle{std::move(object), type});
  const auto live = InstanceOf(env).live;
  const auto external =
      Napi::External<Handle>::New(env, owned.get(), [live](Napi::Env env, Handle* collected) {
        live->handles.erase(collected);
        std::unique_ptr<Handle>(collected)->Close(env);
      });
  Handle* const handle = owned.release();
  handle->value = Napi::Weak<Napi::Value>(external);
  live->handles.insert(handle);
  external.TypeTag(&kHandleTag);
  ResizeHandle(external, bytes);
  return external;
}

void ResizeHandle(Napi::Value value, uint64_t bytes) {
  Handle& handle = HandleOf(value);
  const uint64_t before = handle.bytes;
  handle.Resize(value.Env(), static_cast<int64_t>(bytes));
  if (bytes > before) CloseCollected(value.Env(), *InstanceOf(value.Env()).live, bytes - before);
}

const std::shared_ptr<void>& UnwrapHandle(Napi::Value value, const void* type) {
  const Handle& handle = HandleOf(value);
  Require(handle.type == type, value.Env(), "this", "an object of the method's own class");
  if (!handle.object) throw Error(ErrorCode::kClosed, "this object has been closed");
  if (handle.object.use_count() > 1) {
    throw Error(ErrorCode::kRefused, "this object is busy. Await one call before making the next.");
  }
  return handle.object;
}

}  // namespace walahead::addon
