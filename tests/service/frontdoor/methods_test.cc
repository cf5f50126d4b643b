#include "service/frontdoor/methods.h"

#include <gmock/gmock.h>

#include "contextd/v1/service.pb.h"

namespace contextd::test {
namespace {

TEST(Methods, AreExactlyThoseOfTheService) {
  const auto* service =
      google::protobuf::DescriptorPool::generated_pool()->FindServiceByName("contextd.v1.ContextService");
  ASSERT_NE(service, nullptr);
  std::map<std::string, std::string> declared;
  for (int i = 0; i < service->method_count(); ++i)
    declared[service->method(i)->name()] = service->method(i)->input_type()->full_name();
  std::map<std::string, std::string> served;
  for (const Method& method : Methods()) served[method.name] = method.request_prototype->GetTypeName();
  EXPECT_EQ(served, declared);
}

}  // namespace
}  // namespace contextd::test
