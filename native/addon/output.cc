// Files that lib/ writes for the user.
#include "addon/runtime.h"
#include "inspect/output_file.h"

namespace walahead::addon {
namespace {

OutputRequest ToOutputRequest(const Fields& fields) {
  const auto path = fields.Get<std::string>("path");
  Require(!path.empty() && path.find('\0') == path.npos, fields["path"].Env(), "path", "a path");
  const auto kind = fields.Get<std::string>("kind");
  return {path,
          kind == "report"    ? OutputKind::kReport
          : kind == "plot"    ? OutputKind::kPlot
          : kind == "metrics" ? OutputKind::kMetrics
                              : OutputKind::kFioLog,
          fields.Get<std::vector<std::string>>("inputs")};
}

WALAHEAD_BINDING(checkOutput) {
  const OutputFile trial(ToOutputRequest(Fields(info[0])));
  return info.Env().Undefined();
}

WALAHEAD_BINDING(writeOutput) {
  const auto work = [request = ToOutputRequest(Fields(info[0])),
                     text = FromJs<std::string>(info[1], "text")](Task& task) {
    const OutputFile output(request);
    output.file().WriteAt(0, std::as_bytes(std::span(text)));
    output.Commit(task);
    return text.size();
  };
  return StartJob(info.Env(), work, [](Napi::Env, size_t bytes) { return bytes; });
}

}  // namespace
}  // namespace walahead::addon
