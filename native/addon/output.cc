// Files that lib/ writes for the user.
#include "addon/bindings.h"
#include "addon/runtime.h"
#include "base/output_file.h"

namespace walahead::addon {
namespace {

Napi::Value StartWriteOutput(const Napi::CallbackInfo& info) {
  const auto path = FromJs<std::string>(info[0], "path");
  Require(!path.empty() && path.find('\0') == std::string::npos, info.Env(), "path", "a path");
  const auto work = [path, text = FromJs<std::string>(info[1], "text")](Task& task) {
    const OutputFile output(std::filesystem::weakly_canonical(std::filesystem::absolute(path)));
    output.file().WriteAt(0, std::as_bytes(std::span(text)));
    task.ThrowIfCancelled();
    output.Commit();
    return text.size();
  };
  return StartJob(info.Env(), work, [](Napi::Env, size_t bytes) { return bytes; });
}

}  // namespace

void ExportOutput(Napi::Object exports) { Export(exports, "writeOutput", StartWriteOutput); }

}  // namespace walahead::addon
