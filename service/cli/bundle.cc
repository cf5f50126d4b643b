#include "service/cli/bundle.h"

#include <cstdlib>
#include <initializer_list>

namespace contextd {
namespace {

namespace fs = std::filesystem;

fs::path BinaryFolder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

fs::path ShareFolder() { return BinaryFolder().parent_path() / "share/contextd"; }

void NameFirst(const char* variable, std::initializer_list<fs::path> places) {
  for (const fs::path& place : places) {
    if (std::error_code error; fs::exists(place, error)) setenv(variable, place.c_str(), /*replace=*/0);
  }
}

}  // namespace

fs::path DefaultAssets() { return (fs::exists(ShareFolder() / "assets") ? ShareFolder() : BinaryFolder()) / "assets"; }

fs::path ExampleFile(const char* name) {
  const fs::path example = fs::path("examples") / name;
  return fs::exists(ShareFolder() / example) ? ShareFolder() / example : example;
}

void FindSystemData() {
  NameFirst("TZDIR", {"/usr/share/zoneinfo", ShareFolder() / "zoneinfo"});
  NameFirst("SSL_CERT_FILE", {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                              "/etc/ssl/ca-bundle.pem", ShareFolder() / "ca-certificates.crt"});
}

}  // namespace contextd
