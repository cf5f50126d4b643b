#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"

namespace contextd {

// A thread-safe cache bounded in bytes. It always keeps its newest entry, however large. An evicted value lives on
// while a caller holds it.
template <typename Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity_bytes) : capacity_(capacity_bytes) {}

  // Null when missing.
  std::shared_ptr<Value> Get(const std::string& key) {
    const absl::MutexLock lock(&mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    found->second->idle = false;
    return found->second->value;
  }

  // The same, and it leaves the cache.
  std::shared_ptr<Value> Take(const std::string& key) {
    std::list<Entry> evicted;
    const absl::MutexLock lock(&mutex_);
    Remove(key, evicted);
    return evicted.empty() ? nullptr : std::move(evicted.front().value);
  }

  void Put(const std::string& key, std::shared_ptr<Value> value, size_t bytes) {
    std::list<Entry> evicted;  // Freed after the lock is released.
    const absl::MutexLock lock(&mutex_);
    Remove(key, evicted);
    entries_.push_front({key, std::move(value), bytes});
    index_[key] = entries_.begin();
    used_ += bytes;
    while (used_ > capacity_ && entries_.size() > 1) Remove(entries_.back().key, evicted);
  }

  // Says that a value has grown or shrunk. Does nothing if it has been evicted.
  void Resize(const std::string& key, size_t bytes) {
    std::list<Entry> evicted;
    const absl::MutexLock lock(&mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return;
    used_ += bytes - std::exchange(found->second->bytes, bytes);
    while (used_ > capacity_ && entries_.size() > 1) Remove(entries_.back().key, evicted);
  }

  void Erase(const std::string& key) { Take(key); }

  void EraseStartingWith(const std::string& prefix) {
    std::list<Entry> evicted;
    const absl::MutexLock lock(&mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const std::string& key = (entry++)->key;
      if (key.starts_with(prefix)) Remove(key, evicted);
    }
  }

  // Evicts what has not been used since the last sweep, unless `stays` says that it should.
  void Sweep(absl::FunctionRef<bool(const Value&)> stays) {
    std::list<Entry> evicted;
    const absl::MutexLock lock(&mutex_);
    for (auto next = entries_.begin(); next != entries_.end();) {
      Entry& entry = *next++;
      if (std::exchange(entry.idle, true) && !stays(*entry.value)) Remove(entry.key, evicted);
    }
  }

  size_t bytes() {
    const absl::MutexLock lock(&mutex_);
    return used_;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<Value> value;
    size_t bytes;
    bool idle = false;
  };

  void Remove(const std::string& key, std::list<Entry>& evicted) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto found = index_.find(key);
    if (found == index_.end()) return;
    used_ -= found->second->bytes;
    evicted.splice(evicted.end(), entries_, found->second);
    index_.erase(found);
  }

  const size_t capacity_;
  absl::Mutex mutex_;
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);  // Newest first.
  absl::flat_hash_map<std::string, typename std::list<Entry>::iterator> index_ ABSL_GUARDED_BY(mutex_);
  size_t used_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace contextd
