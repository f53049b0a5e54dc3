#include "restore/client.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "fetch/restore_command.h"
#include "restore/channel.h"
#include "restore/keeper.h"
#include "restore/log.h"
#include "restore/segment_check.h"
#include "restore/supplier.h"

namespace walahead::restore {
namespace {

// The background process speaks twice a second.
constexpr double kSilenceSeconds = 5;

void Start(const Options& options, const Server& server, const Spool& spool) {
  try {
    spool.Prepare(options.spool);
    StartKeeper(options, server, spool);
  } catch (const std::exception&) {
    spool.Remove();
    throw;
  }
  Log(Concat("fetching WAL ahead of the server, up to ", options.jobs,
             options.jobs == 1 ? " segment" : " segments", " at once, into ",
             std::filesystem::canonical(spool.segments()).string(),
             options.warm ? "; data pages are read ahead too" : ""));
}

// The connection to the background process, which is started if there is none.
class Call {
 public:
  // Even without `may_start` it calls, so that one which was started for other settings retires.
  Call(const Options& options, const Server& server, bool may_start) : spool_(server.pgdata) {
    if (spool_.TryLock()) may_start ? Start(options, server, spool_) : spool_.Remove();
    channel_ = Channel::Connect(spool_.socket_path());
    Tell({Message::kAsk, Greeting(options, server) + options.name});
  }

  void Tell(const Message& message) const {
    if (channel_) channel_->Send(message);
  }

  // The next message that calls for action. Nothing if the background process has gone.
  std::optional<Message> Hear() {
    while (channel_) {
      const std::optional<Message> message = channel_->Receive(kSilenceSeconds);
      if (!message) {
        HangUp();
      } else if (message->kind == Message::kLog) {
        Log(message->text);
      } else if (message->kind != Message::kWait) {
        return message;
      }
    }
    return std::nullopt;
  }

 private:
  // With no socket it starts no further fetch if it wakes, and no further call waits for it.
  void HangUp() {
    if (!channel_->Ready()) {
      Log("the background process does not answer, so the command is run for each file by itself");
      unlink(spool_.socket_path().c_str());
    }
    channel_.reset();
  }

  const Spool spool_;
  std::optional<Channel> channel_;
};

// A copy where --spool is on another file system.
bool Take(const std::string& fetched, const Options& options, const DataDirectory& pgdata) {
  try {
    if (rename(fetched.c_str(), options.path.c_str()) != 0) {
      std::filesystem::copy_file(fetched, options.path,
                                 std::filesystem::copy_options::overwrite_existing);
    }
    if (!FaultInHeader(options.path, SegmentId::Parse(options.name).value(), pgdata.control()))
      return true;
  } catch (const std::exception& error) {
    Log(Concat("could not take ", options.name,
               " from the spool, so it is fetched again: ", error.what()));
  }
  unlink(options.path.c_str());
  return false;
}

OwnRun Converse(Call& call, const Options& options, const DataDirectory& pgdata) {
  for (std::optional<Message> answer = call.Hear();;) {
    if (answer && answer->kind == Message::kTake) {
      const bool taken = Take(answer->text, options, pgdata);
      call.Tell({taken ? Message::kGot : Message::kFailed});
      if (taken) return {0, true, true};
      answer = call.Hear();
      continue;
    }
    const OwnRun run =
        RunAlone(options, pgdata, !answer || answer->kind == Message::kRunAfterOthers);
    const Message::Kind outcome = run.whole       ? Message::kGot
                                  : run.delivered ? Message::kGotUnfinished
                                                  : Message::kFailed;
    call.Tell({outcome, Concat(run.status)});
    answer = call.Hear();
    if (!answer || answer->kind == Message::kDone) return run;
    unlink(options.path.c_str());
  }
}

// With single % signs the server has filled in the command already, and it is good for this file
// alone.
void CheckFilledIn(const Options& options) {
  const std::string filled = RestoreCommand(options.command).Expand(options.name, options.path);
  const std::string remedy =
      R"(In restore_command, double each % inside the quotes: walahead-restore %f %p "cp /archive/%%f %%p")";
  if (filled.find(options.name) == std::string::npos ||
      filled.find(options.path) == std::string::npos) {
    throw Error(ErrorCode::kBadInput,
                "the command needs both %f, the file to fetch, and %p, where to put it. ", remedy);
  }
  Log("nothing is fetched ahead, since the command lacks %f or %p. " + remedy);
}

}  // namespace

OwnRun Restore(const Options& options) {
  const std::optional<DataDirectory> pgdata = ClusterOf(options.path);
  const std::optional<Server> server = pgdata ? Server::Find(*pgdata) : std::nullopt;
  const bool reusable = RestoreCommand(options.command).has_placeholders();
  if (!reusable) CheckFilledIn(options);
  if (!server || !MeansNothingToShell(pgdata->path())) {
    if (options.verbose)
      Log(options.name + ": running the command by itself, since no recovering server has called");
    return RunAlone(options, pgdata, false);
  }

  std::optional<Call> call;
  try {
    call.emplace(options, *server, reusable);
  } catch (const std::exception& error) {
    Log(Concat("nothing is fetched ahead: ", error.what()));
    return RunAlone(options, pgdata, false);
  }
  return Converse(*call, options, *pgdata);
}

}  // namespace walahead::restore
