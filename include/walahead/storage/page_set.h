// A set of pages, at one bit each where they lie close together.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "walahead/base/flat_map.h"
#include "walahead/storage/storage.h"

namespace walahead {

class PageSet {
 public:
  uint64_t size() const { return size_; }

  bool Contains(PageId page) const {
    const uint64_t* word = words_.Find(WordOf(page));
    return word != nullptr && (*word & BitOf(page)) != 0;
  }

  // False if it was there already.
  bool Insert(PageId page) {
    uint64_t& word = words_[WordOf(page)];
    if ((word & BitOf(page)) != 0) return false;
    word |= BitOf(page);
    ++size_;
    return true;
  }

  // The pages as runs, by file and block.
  std::vector<Extent> Extents() const {
    std::vector<std::pair<PageId, uint64_t>> words;
    words_.ForEach([&](PageId key, uint64_t word) { words.emplace_back(key, word); });
    std::ranges::sort(words);
    std::vector<Extent> extents;
    for (auto [key, word] : words) {
      for (; word != 0; word &= word - 1) {
        const BlockNumber block = key.block * 64 + std::countr_zero(word);
        if (!extents.empty() && extents.back().file == key.file && extents.back().end() == block) {
          ++extents.back().count;
        } else {
          extents.push_back({key.file, block, 1});
        }
      }
    }
    return extents;
  }

 private:
  static PageId WordOf(PageId page) { return {page.file, page.block / 64}; }
  static uint64_t BitOf(PageId page) { return uint64_t{1} << (page.block % 64); }

  FlatMap<PageId, uint64_t> words_;
  uint64_t size_ = 0;
};

}  // namespace walahead
