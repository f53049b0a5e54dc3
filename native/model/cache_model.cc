#include "model/cache_model.h"

#include <algorithm>
#include <utility>

namespace walahead {

const CacheModel::Page* CacheModel::Find(PageId id) const {
  const Index* index = indexes_.Find(id);
  return index == nullptr ? nullptr : &nodes_[*index].page;
}

CacheModel::Page* CacheModel::Find(PageId id) {
  return const_cast<Page*>(std::as_const(*this).Find(id));
}

CacheModel::Page* CacheModel::Use(PageId id) {
  const Index* index = indexes_.Find(id);
  if (index == nullptr) return nullptr;
  Unlink(*index);
  LinkAsNewest(*index);
  return &nodes_[*index].page;
}

void CacheModel::Insert(PageId id, const Page& page) {
  if (indexes_.size() >= capacity_) {
    inherited_ = {};
    Remove(nodes_[0].newer, WasteCause::kEvicted);
  }
  if (free_.empty()) {
    free_.push_back(static_cast<Index>(nodes_.size()));
    nodes_.emplace_back();
  }
  const Index index = free_.back();
  free_.pop_back();
  nodes_[index] = {id, page};
  indexes_[id] = index;
  LinkAsNewest(index);
}

double CacheModel::Discard(Extent extent, WasteCause cause) {
  double ready = 0;
  const auto discard = [&](Index index) {
    ready = std::max(ready, nodes_[index].page.ready);
    Remove(index, cause);
  };
  if (extent.count < indexes_.size()) {
    for (BlockNumber block = extent.first; block < extent.end(); ++block) {
      if (const Index* index = indexes_.Find({extent.file, block})) discard(*index);
    }
    return ready;
  }
  for (Index next = nodes_[0].newer; next != 0;) {
    const Index index = std::exchange(next, nodes_[next].newer);
    const PageId id = nodes_[index].id;
    if (id.file == extent.file && id.block >= extent.first && id.block < extent.end())
      discard(index);
  }
  return ready;
}

void CacheModel::AbandonUnused() {
  for (Node& node : nodes_) {
    if (node.page.read != ReadLedger::kNoEntry)
      ledger_.Abandoned(std::exchange(node.page.read, ReadLedger::kNoEntry));
  }
}

void CacheModel::Unlink(Index index) {
  const Node& node = nodes_[index];
  nodes_[node.older].newer = node.newer;
  nodes_[node.newer].older = node.older;
}

void CacheModel::LinkAsNewest(Index index) {
  const Index newest = std::exchange(nodes_[0].older, index);
  nodes_[newest].newer = index;
  nodes_[index].older = newest;
  nodes_[index].newer = 0;
}

void CacheModel::Remove(Index index, WasteCause cause) {
  Node& node = nodes_[index];
  if (node.page.read != ReadLedger::kNoEntry)
    ledger_.Wasted(std::exchange(node.page.read, ReadLedger::kNoEntry), cause);
  indexes_.Erase(node.id);
  Unlink(index);
  free_.push_back(index);
}

}  // namespace walahead
