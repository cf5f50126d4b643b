#include "service/formats/streams/events.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace contextd {

void EventParser::EndLine(absl::FunctionRef<void(absl::string_view data)> take) {
  absl::string_view line = absl::StripPrefix(line_, "\xEF\xBB\xBF");
  if (line.empty() && !data_.empty()) {
    take(absl::StripSuffix(data_, "\n"));
    data_ = std::string();
  } else if (absl::ConsumePrefix(&line, "data:")) {
    absl::StrAppend(&data_, absl::StripPrefix(line, " "), "\n");
  }
  std::string().swap(line_);
}

void EventParser::Feed(absl::string_view bytes, absl::FunctionRef<void(absl::string_view data)> take) {
  while (!bytes.empty()) {
    if (std::exchange(after_carriage_return_, false) && absl::ConsumePrefix(&bytes, "\n")) continue;
    const size_t end = bytes.find_first_of("\r\n");
    absl::StrAppend(&line_, bytes.substr(0, end));
    if (end == absl::string_view::npos) return;
    after_carriage_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    EndLine(take);
  }
}

}  // namespace contextd
