#include "memory/background/give_way.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <future>

namespace contextd {
namespace {

int Niceness() { return getpriority(PRIO_PROCESS, gettid()); }

TEST(GiveWay, LowersThePriorityOfItsOwnThreadAlone) {
  const int before = Niceness();
  const auto give_way = [] {
    GiveWay();
    return Niceness();
  };
  EXPECT_GE(std::async(std::launch::async, give_way).get(), 10);
  EXPECT_EQ(Niceness(), before);
}

}  // namespace
}  // namespace contextd
