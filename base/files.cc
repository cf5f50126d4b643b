#include "base/files.h"

#include <unicode/ucnv.h>

#include <cerrno>
#include <fstream>
#include <map>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/unicode.h"

namespace contextd {
namespace {

// On the web each of these stands for the larger set that grew out of it.
std::string AsOnTheWeb(const std::string& label) {
  static const auto* const kWider = new std::map<std::string, std::string>{
      {"GB2312", "GB18030"},        {"GB_2312-80", "GB18030"},      {"GBK", "GB18030"},
      {"US-ASCII", "windows-1252"}, {"ISO-8859-1", "windows-1252"}, {"ISO-8859-9", "windows-1254"},
      {"TIS-620", "windows-874"},   {"EUC-KR", "windows-949"},      {"Big5", "Big5-HKSCS"},
      {"UTF-16", "UTF-16LE"}};
  UErrorCode error = U_ZERO_ERROR;
  const char* usual = ucnv_getStandardName(label.c_str(), "MIME", &error);
  if (usual == nullptr) usual = ucnv_getStandardName(label.c_str(), "IANA", &error);
  const auto wider = kWider->find(usual != nullptr ? usual : label);
  return wider != kWider->end() ? wider->second : label;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return Invalid(path.string(), " is a folder, not a file");
  const std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", path.string()));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

absl::StatusOr<std::string> Decode(absl::string_view bytes, const std::string& label) {
  UErrorCode error = U_ZERO_ERROR;
  const auto size = static_cast<int32_t>(bytes.size());
  const char* marked = ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, &error);
  std::string text(bytes);
  // UTF-16 has nulls.
  if (!IsUtf8(bytes) || (!label.empty() && absl::StrContains(bytes, '\0'))) {
    if (marked == nullptr && label.empty()) return Invalid("it is not UTF-8");
    const std::string name = marked != nullptr ? marked : AsOnTheWeb(label);
    const icu::LocalUConverterPointer from(ucnv_open(name.c_str(), &error));
    if (U_FAILURE(error) != 0) return Invalid("there is no encoding named ", label);
    ucnv_setToUCallBack(from.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &error);
    text.resize(3 * bytes.size());
    const int32_t made = ucnv_toAlgorithmic(UCNV_UTF8, from.getAlias(), text.data(), static_cast<int32_t>(text.size()),
                                            bytes.data(), size, &error);
    if (U_FAILURE(error) != 0) return Invalid("it is not ", name);
    text.resize(made);
  }
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
}

absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return TextOfFile(bytes, path);
}

absl::StatusOr<std::string> TextOfFile(absl::string_view bytes, const std::filesystem::path& path) {
  absl::StatusOr<std::string> text = Decode(bytes);
  return text.ok() ? std::move(text) : Invalid(path.string(), " is not UTF-8; save it as UTF-8");
}

absl::StatusOr<std::string> MakeTemporaryFolder() {
  std::string folder = std::filesystem::temp_directory_path() / "contextd-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot make a temporary folder");
  return folder;
}

std::string EndingOf(const std::filesystem::path& path) { return absl::AsciiStrToLower(path.extension().string()); }

}  // namespace contextd
