// Supply over seeded archives that fail, lag, throttle and change. WALAHEAD_SEEDS sets how many.
#include <gtest/gtest.h>

#include <cstdlib>

#include "supply_rig.h"

namespace walahead::test {
namespace {

using End = Recovered::End;

// A recovery, and what must come of it.
struct Scenario {
  ArchiveSpec archive;
  ServerSpec server;
  End end = End::kOpened;
  // The last segment to be replayed. 0 if it need only be as many as with the plain command.
  uint32_t last = 0;
  std::string story;
};

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  uint32_t Between(uint32_t least, uint32_t most) { return least + random_() % (most - least + 1); }
  bool OneIn(uint32_t count) { return Between(1, count) == 1; }
  double Seconds(double least, double most) {
    return least * std::pow(most / least, Between(0, 1000) / 1000.0);
  }

 private:
  std::mt19937_64 random_;
};

Scenario Healthy(Dice& dice) {
  Scenario scenario;
  auto& [archive, server, end, last, story] = scenario;
  archive = {.last = dice.Between(kFirstSegment + 3, 70),
             .has_history = dice.OneIn(4),
             .fetch_seconds = dice.Seconds(0.01, 2),
             .cpu_share = dice.OneIn(4) ? 0.9 : 0.02,
             .absent_status = dice.OneIn(3) ? 74 : 1};
  server = {.is_standby = dice.OneIn(4),
            .replay_seconds = dice.Seconds(0.002, 1),
            .own_until = dice.OneIn(3) ? dice.Between(kFirstSegment, kFirstSegment + 2) : 0,
            .jobs = dice.OneIn(4) ? dice.Between(0, 4) : 32,
            .room = dice.OneIn(5) ? dice.Between(0, 6) : 64,
            .memory = dice.OneIn(5) ? dice.Between(0, 4) : 1000};
  last = archive.last;
  story = server.is_standby ? "a standby" : "a restore";
  return scenario;
}

uint32_t SomeSegment(Dice& dice, const Scenario& scenario) {
  return dice.Between(std::max(kFirstSegment, scenario.server.own_until) + 1,
                      scenario.archive.last);
}

// What the archive holds, or where the server stops.
void AddCourse(Dice& dice, Scenario& scenario) {
  auto& [archive, server, end, last, story] = scenario;
  const uint32_t segment = SomeSegment(dice, scenario);
  switch (dice.Between(0, 7)) {
    case 0:
      story += ", to a target";
      last = server.target = segment;
      break;
    case 1:
      story += ", changed in a pause";
      server.pause_after = segment - 1;
      server.changed_from = dice.Between(segment, archive.last);
      server.change_removes = dice.OneIn(2);
      if (server.change_removes) last = server.changed_from - 1;
      break;
    case 2: {
      story += ", with a gap";
      const uint32_t length = 1U << dice.Between(0, 4);
      for (uint32_t i = 0; i < length; ++i) archive.missing.insert(segment + i);
      last = segment - 1;
      if (!server.is_standby && segment + length <= archive.last) end = End::kStoppedAtGap;
      break;
    }
    case 3:
      story += ", with an unfinished segment";
      archive.unfinished = dice.OneIn(2) ? archive.last : segment;
      last = archive.unfinished;
      if (server.is_standby || last == archive.last) break;
      end = End::kStoppedAtGap;
      --last;
      break;
    case 4:
      story += ", with a segment that is whole only when the server wants it";
      archive.growing = segment;
      archive.grown_at = (segment - kFirstSegment) * server.replay_seconds;
      break;
    default:
      break;
  }
}

// How the archive misbehaves.
void AddTrouble(Dice& dice, Scenario& scenario) {
  auto& [archive, server, end, last, story] = scenario;
  const double plain_seconds = RecoverPlainly(archive, server).seconds;
  switch (dice.Between(0, 8)) {
    case 0:
      story += ", through an outage";
      archive.down_from = dice.OneIn(4) ? 0 : dice.Seconds(0.01, plain_seconds);
      archive.down_until = archive.down_from + dice.Seconds(0.05, 300);
      // A standby takes what it can get, and gets there at another time than the plain command.
      if (server.is_standby) last = 0, archive.has_history = false, archive.down_from = 0;
      if (server.is_standby) archive.down_until = kNever;
      break;
    case 1: {
      story += ", under a quota";
      archive.quota_seconds = dice.Seconds(1, 25);
      archive.quota_slides = dice.OneIn(2);
      // The plain command stays within it, or in a restore may not.
      const auto plain_calls =
          static_cast<uint32_t>(archive.quota_seconds / (0.8 * archive.fetch_seconds)) + 2;
      archive.quota = server.is_standby || dice.OneIn(2) ? plain_calls : dice.Between(4, 20);
      break;
    }
    case 2:
      story += ", with few at once";
      archive.most_at_once = dice.Between(1, 6);
      break;
    case 3:
      // A probe that fails by chance hides its segment from anyone.
      if (end == End::kStoppedAtGap) break;
      story += ", where our own fetches fail or hang";
      archive.failing_share = dice.Between(0, 20) / 100.0;
      archive.hanging_share = dice.Between(0, 3) / 100.0;
      break;
    case 4:
      story += ", with a command that works only in pg_wal";
      archive.needs_callers_folder = true;
      break;
    case 5:
      if (server.is_standby || end != End::kOpened ||
          last <= std::max(kFirstSegment, server.own_until))
        break;
      story += ", with an error for the last segment";
      archive.erring = last;
      archive.errs_in_mid_write = archive.absent_status == archive.error_status;
      if (dice.OneIn(2)) {
        archive.erring_until = dice.Seconds(1, 300);
      } else {
        end = End::kStopped;
        --last;
      }
      break;
    default:
      break;
  }
}

Scenario ScenarioFor(uint64_t seed) {
  Dice dice(seed);
  Scenario scenario = Healthy(dice);
  if (dice.OneIn(10)) {
    scenario.story += ", with a command that uses up its file";
    scenario.archive.uses_up = dice.OneIn(2);
    // Moving a file is no work.
    scenario.archive.cpu_share = 0.02;
    if (!scenario.archive.uses_up) scenario.archive.moves_from = SomeSegment(dice, scenario) + 1;
    if (dice.OneIn(2)) scenario.last = scenario.server.target = SomeSegment(dice, scenario);
    // With a single segment there is no telling it from an archive that has gone down.
    scenario.server.own_until = std::min(scenario.server.own_until, kFirstSegment);
    return scenario;
  }
  AddCourse(dice, scenario);
  AddTrouble(dice, scenario);
  return scenario;
}

TEST(SupplySimulation, KeepsItsPromises) {
  const char* wanted = std::getenv("WALAHEAD_SEEDS");
  const uint64_t seeds = ParseInteger<uint64_t>(wanted != nullptr ? wanted : "").value_or(500);
  int failures = 0;
  for (uint64_t seed = 1; seed <= seeds && failures < 10; ++seed) {
    const auto& [archive, server, end, last, story] = ScenarioFor(seed);
    const Recovered ours = Recover(archive, server, seed);
    const Recovered plain = RecoverPlainly(archive, server, seed);
    std::vector<std::string> faults = ours.faults;
    if (ours.end != end) faults.push_back(Concat("ended in way ", static_cast<int>(ours.end)));
    if (last != 0 && ours.last != last)
      faults.push_back(Concat("got to ", ours.last, ", not ", last));
    if (ours.end == End::kOpened && ours.last < plain.last)
      faults.emplace_back("got less than plain");
    if (ours.knew_history != archive.has_history) faults.emplace_back("missed a timeline");
    if (server.is_standby && archive.down_until == kNever && archive.down_from == 0 &&
        ours.seconds > 1.5 * plain.seconds) {
      faults.emplace_back("held up a standby whose archive is gone");
    }
    if (faults.empty()) continue;
    ++failures;
    ADD_FAILURE() << "seed " << seed << ", " << story << ": " << testing::PrintToString(faults);
  }
}

}  // namespace
}  // namespace walahead::test
