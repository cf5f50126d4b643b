find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_DEPEND=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

find_package(absl REQUIRED)
find_package(CURL REQUIRED)
find_package(LibXml2 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET libzstd zlib)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(text REQUIRED IMPORTED_TARGET icu-uc icu-i18n libpcre2-8 libxxhash)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
# A call makes many small allocations. Sanitizers bring an allocator of their own.
add_library(allocator INTERFACE)
find_library(JEMALLOC_LIBRARY jemalloc REQUIRED)
target_link_libraries(allocator INTERFACE $<$<CONFIG:Release>:${JEMALLOC_LIBRARY}>)
# Debian's re2.pc asks for an older standard.
set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")

# ONNX Runtime: the system's, or the one that setup.sh put in the build folder.
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ${PROJECT_BINARY_DIR}/onnxruntime/lib REQUIRED)
find_path(ONNXRUNTIME_INCLUDE onnxruntime_cxx_api.h HINTS ${PROJECT_BINARY_DIR}/onnxruntime/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
add_library(onnxruntime SHARED IMPORTED)
set_target_properties(onnxruntime PROPERTIES
  IMPORTED_LOCATION ${ONNXRUNTIME_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${ONNXRUNTIME_INCLUDE})
