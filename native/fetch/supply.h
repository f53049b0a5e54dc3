// Decides what to fetch from an archive, and what to answer whoever asks for a file: a server, or
// one of our readers. It runs nothing and reads no clock. Its owner reports events, calls Step, and
// does what that returns; test/native/supply_simulation_test.cc does so over simulated archives.
//
// It keeps two promises.
//
// The caller never gets less than the plain command would give it. A fetch ahead that fails is no
// answer: the caller then runs the command itself. Where a failure would end a restore, an EndProof
// must hold first, and where our own fetches may have caused it, they are given time to wear off.
//
// The caller gets nothing that the archive would not give now. A segment that was fetched ahead is
// handed over only when all of it has been checked, and only if the caller has not stood still.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fetch/command_trial.h"
#include "fetch/end_proof.h"
#include "fetch/fetch_window.h"
#include "fetch/pace.h"

namespace walahead {

using RunId = uint64_t;

struct SupplyAction {
  enum class Kind {
    // Run the command for `name` at `place`, and report Finished.
    kStart,
    // End that run, which has hung. It is reported all the same.
    kEnd,
    // Move the file of that run into the spool. The file of any other finished run is thrown away.
    kHold,
    // The file of that run, or with none that in the spool, may be the only copy. Put it where it
    // is safe.
    kPreserve,
    kDrop,
    kLog,

    // Check the record that leads from `name` into `following`, and report Joined.
    kJoin,
    // The caller's run has not given a whole file. Report what rests on that, with Weighed.
    kWeigh,

    // The answers, with those that stop the caller last. Hand over the file in the spool, and
    // report Taken.
    kTake,
    // The caller's latest run stands, with its status and its file.
    kAsRun,
    kAbsent,
    // The caller must not go on. `text` says why.
    kStopAtGap,
    kStop,
    kStopUsedUp,
  };

  Kind kind;
  std::string name = "";
  RunId run = 0;
  RunPlace place = RunPlace::kPrivate;
  // For kStopAtGap, the later segment.
  std::vector<std::string> following = {};
  std::string text = "";
};

class Supply {
 public:
  enum class Role { kRestore, kStandby, kReader };

  struct Config {
    Role role = Role::kRestore;
    // With 0, nothing is fetched ahead.
    unsigned max_jobs = 0;
    unsigned cores = 1;
    uint32_t segment_size = 16 << 20;
    // How long a proof may take.
    double max_wait_seconds = 0;
    bool has_target = false;
    // The command may well be wrong, so it is not waited for until it has given a segment.
    bool doubts_command = false;
    // An earlier start of this recovery found that the command uses up its file.
    bool was_used_up = false;
    // When a predecessor of ours last fetched ahead.
    std::optional<double> disturbed_at;
  };

  struct Request {
    std::string name;
    // For a segment. The caller wants at most `reach` more.
    NameAhead ahead = nullptr;
    size_t reach = SIZE_MAX;
    // The caller has a file of that name, which it turns to if the answer is no.
    bool has_own_copy = false;
    // Segments that the archive should have, for as long as it has given none.
    std::vector<std::string> guesses = {};
  };

  enum class Stakes {
    // The caller has the file from elsewhere, or can do without it.
    kNone,
    // It goes on whatever the archive does, but must lose nothing through us.
    kOurFault,
    // It takes the answer for the end of its WAL.
    kEndOfWal,
  };

  enum class Joint { kSound, kBroken, kNeedsMore };

  struct Room {
    // The most to hold, and whether to hold that many even if fewer would keep the caller busy.
    size_t segments = 0;
    bool fill = false;
    // For the fetches' processes.
    uint64_t memory_bytes = UINT64_MAX;
  };

  // RestoreStatus in lib/supply/spool-status.ts explains each figure.
  struct Account {
    uint64_t window = 0;
    uint64_t ready = 0;
    uint64_t running = 0;
    uint64_t jobs = 0;
    uint64_t fetches = 0;
    uint64_t failed_fetches = 0;
    std::optional<double> fetch_seconds;
    uint64_t served = 0;
    uint64_t own_runs = 0;
    uint64_t waits = 0;
    double wait_seconds = 0;
    // Those after the caller's, if the archive seems to end within the window.
    std::optional<uint64_t> segments_left;
  };

  explicit Supply(const Config& config);

  // One call at a time. It lasts until its answer, or until HangUp.
  void Ask(Request request, double now);
  void HangUp();
  void Joined(Joint joint);
  // `later` names a segment beyond it that the caller has from elsewhere, if there is one.
  void Weighed(Stakes stakes, const std::string& later, double now);
  void Taken(bool ok, double now);

  void Finished(RunId id, const FetchOutcome& outcome, double now);
  // More of that run's file has arrived.
  void Progressed(RunId id, double now);
  // The caller has paused, has waited for something else, or has been asked to promote.
  void StoodStill();
  void FoundOwnPrefetching() { trial_.FoundOwnPrefetching(); }
  void FoundOwnQueue() { trial_.FoundOwnQueue(); }
  void SetRoom(const Room& room) { room_ = room; }
  // Lets go of all that is held, and starts nothing more.
  void Close();

  // Call it after each event, and now and then.
  std::vector<SupplyAction> Step(double now);

  Account account() const;
  const CommandTrial& trial() const { return trial_; }
  bool resting() const { return pace_.resting(); }
  const Pace& pace() const { return pace_; }

 private:
  using Kind = SupplyAction::Kind;

  // How long a command that seems to use up its file has to show that it does not.
  static constexpr double kSecondChanceSeconds = 3;

  // Segments that arrive within this time of each other show an archive that is being written.
  static constexpr double kLiveSeconds = 60;

  struct Run {
    enum class For { kAhead, kCaller, kControl, kGuess, kProbe };

    std::string name;
    RunPlace place;
    For purpose;
    double quiet_since;
    // How many were running when it began, and at the most since; itself included.
    unsigned company;
    unsigned most_company = company;
    // Set while a proof waits for it.
    std::optional<EndProof::Check> check = std::nullopt;
    // Its result is of no more use, whatever it is.
    bool outdated = false;
    bool ended = false;
    // Its file has come in a way that the trial has not seen.
    bool untried = false;
  };

  struct Call {
    enum class Stage { kSpool, kTrial, kRun, kProof, kConfirm };

    std::string name;
    bool is_segment;
    double began;
    bool has_own_copy;
    Stage stage = Stage::kSpool;
    // The next move is the owner's, or that of the caller's run.
    bool pending = false;
    bool waited = false;
    // How many following segments its last record has been checked against, in vain.
    size_t joined = 0;
    bool tried_control = false;

    // The caller's runs: how many, and the latest.
    unsigned runs = 0;
    FetchOutcome outcome = {};
    bool alone = false;
    unsigned bad_files = 0;
    double not_before = 0;

    Stakes stakes = Stakes::kNone;
    double deadline = 0;
    // When its wait was last explained in the log.
    std::optional<double> explained_at = std::nullopt;
  };

  // A failure that has been believed.
  struct Absence {
    FetchOutcome::Manner manner;
    double at;
  };

  // supply.cc: runs, and fetching ahead.
  unsigned Limit() const;
  unsigned Jobs() const;
  size_t WindowSize() const;
  bool FetchesAhead() const;
  bool AwaitsRoom() const;
  Run& Start(const std::string& name, RunPlace place, Run::For purpose, double now);
  Run& StartControl(const CommandTrial::Control& control, double now);
  void FetchAhead(double now);
  void EndUselessRuns(double now);
  void FinishedAhead(RunId id, const Run& run, const FetchOutcome& outcome, double now);
  void FinishedControl(RunId id, const Run& run, const FetchOutcome& outcome, double now);
  void HoldOnlyCopy(RunId id, const Run& run, const FetchOutcome& outcome, double now);
  void NoteRefusal(unsigned company, double now);
  void Drop(const std::string& name);
  void DropAll();
  void Log(std::string text) { actions_.push_back({.kind = Kind::kLog, .text = std::move(text)}); }

  // supply_call.cc: from a question to its answer.
  void Serve(double now);
  bool NeedsNoRun(double now);
  bool IsComing(const std::string& name, double now) const;
  bool AwaitsJoint(double now);
  void ServeFromSpool(double now);
  void ServeTrial(double now);
  void FinishedForCaller(RunId id, const Run& run, const FetchOutcome& outcome, double now);
  void CallerFailed(const Run& run, double now);
  void NoteSuccess(double now);
  void AnswerAsRun();
  void RefuseBadFile();
  bool HasConfirmed(double now);
  void BeginConfirming(double now);
  void Confirm(double now);
  void Gave(bool from_spool, double now);
  void Answer(Kind kind, std::string text = "");
  bool IsDisturbed(double now) const;

  // supply_proof.cc: between a failure and believing it.
  void BeginProof(size_t distance, double now);
  void ProveEarly(double now);
  void Prove(double now);
  void StartChecks(bool is_wanted, double now);
  void Believe(double now);
  void GiveUp(double now);
  bool IsWary(double now) const;
  void StopAtGap();
  std::string Obstacle() const;
  void AbandonProof();

  const Config config_;
  Room room_;
  Pace pace_;
  CommandTrial trial_;
  FetchWindow window_;
  std::map<RunId, Run> runs_;
  RunId last_run_ = 0;
  std::optional<Call> call_;
  std::optional<EndProof> proof_;
  bool proof_has_probes_ = false;
  std::vector<SupplyAction> actions_;
  Account account_;

  // Files in the spool that the archive has given only once.
  std::set<std::string> only_copies_;
  // A guess that is what the caller asks for next is as fresh as its own run.
  std::string fresh_guess_;
  // The latest segments that the caller was given whole.
  std::set<std::string> given_;
  std::string last_given_;
  std::optional<double> given_at_;
  std::string target_segment_;
  // The last whole segment that the archive has given since the caller stood still.
  std::string furthest_;
  std::map<std::string, Absence> absent_;
  std::optional<FetchOutcome::Manner> absent_manner_;
  std::string control_failure_;
  // Such a failure may be our own doing, and is not worth a line in the log.
  bool control_was_crowded_ = false;
  unsigned most_served_ = 0;
  // Segments that have lately come after they were found absent, and when the last one did.
  unsigned arrivals_ = 0;
  double arrived_at_ = 0;
  // When the archive last gave a file, refused one that it has, and was asked by us alone.
  double delivered_at_ = 0;
  std::optional<double> refused_at_;
  std::optional<double> disturbed_at_;
  bool passes_through_ = false;
  bool told_of_queue_ = false;
  bool closed_ = false;
};

}  // namespace walahead
