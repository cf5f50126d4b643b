#pragma once

#include "contextd/v1/memory.pb.h"
#include "tests/support/chat.h"

namespace contextd::test {

// One user's long-term memory. `fields` are more of the request, in text format.
class Mind {
 public:
  explicit Mind(const Service& service, const std::string& user = "ann")
      : service_(service), user_(user), id_("user_id:" + Literal(user) + " ") {}

  template <typename Reply>
  absl::StatusOr<Reply> Try(const std::string& fields) const {
    return service_.Try<Reply>(id_ + fields);
  }
  template <typename Reply>
  Reply Call(const std::string& fields = "") const {
    return Try<Reply>(fields).value();
  }

  // `fields` are of the memory.
  v1::Memory Put(const std::string& text, const std::string& fields = "") const {
    return Call<v1::PutMemoryResponse>("memory{text:" + Literal(text) + " " + fields + "}").memory();
  }
  // The texts, through all pages.
  std::vector<std::string> List(const std::string& fields = "") const;
  std::vector<std::string> Search(const std::string& query, const std::string& fields = "") const;
  // Previews a question in a new session.
  Context Ask(const std::string& question, const std::string& fields = "") const {
    return Chat(service_, "", user_, "asking").Assemble({User(question)}, "preview:true " + fields);
  }

 private:
  const Service& service_;
  std::string user_;
  std::string id_;
};

}  // namespace contextd::test
