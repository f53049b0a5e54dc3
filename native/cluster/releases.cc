#include "cluster/releases.h"

#include <ranges>

namespace walahead {
namespace {

// The newest release whose layouts a build with this mark can have.
const Release* StandInFor(const Mark& mark) {
  for (const Release& release : std::views::reverse(kReleases)) {
    if (release.first_build.*mark.kind <= mark.value) return &release;
  }
  return nullptr;
}

}  // namespace

const Release* Mark::release() const { return ReadAs(std::nullopt); }

const Release* Mark::ReadAs(std::optional<int> assumed) const {
  const Release* found = StandInFor(*this);
  const bool fits = found != nullptr && (found->marks.*kind == value || found->version == assumed);
  return fits ? found : nullptr;
}

Error Mark::Unsupported(std::string_view path) const {
  const Release* stand_in = StandInFor(*this);
  return Error(ErrorCode::kUnsupported, path, " has ",
               kind == &Marks::page_magic ? Concat("the page magic 0x", Hex(value, 4))
                                          : Concat("the catalog version ", value),
               ", which no release of PostgreSQL ", kOldestVersion, " to ", kNewestVersion,
               " has. ",
               stand_in == nullptr
                   ? "It is from an older version. Read it with that version's own tools."
                   : Concat("It is from a development build or a newer version. If its layouts are "
                            "still those of ",
                            stand_in->version, Spelled(", --assume-version "), stand_in->version,
                            " reads it."));
}

}  // namespace walahead
