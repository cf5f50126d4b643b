# Code made from proto/, and data files turned into string literals.
set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_dir})

file(GLOB_RECURSE protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/*.proto)
foreach(proto ${protos})
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/proto ${proto})
  string(REGEX REPLACE "\\.proto$" "" name ${name})
  list(APPEND message_files ${generated_dir}/${name}.pb.cc ${generated_dir}/${name}.pb.h)
endforeach()

add_custom_command(
  OUTPUT ${message_files}
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --cpp_out=${generated_dir} ${protos}
  DEPENDS ${protos})
find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)
set(service_source ${generated_dir}/contextd/v1/service.grpc.pb.cc)
add_custom_command(
  OUTPUT ${service_source} ${generated_dir}/contextd/v1/service.grpc.pb.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --plugin=protoc-gen-grpc=${GRPC_PLUGIN}
          --grpc_out=${generated_dir} contextd/v1/service.proto
  DEPENDS proto/contextd/v1/service.proto)
add_custom_target(generated DEPENDS ${message_files} ${service_source})

add_library(messages STATIC ${message_files})
target_include_directories(messages SYSTEM PUBLIC ${generated_dir})
target_link_libraries(messages PUBLIC protobuf::libprotobuf)
add_dependencies(messages generated)

# `#include "retrieval/text/cues.yaml.inc"` gives that file's text as a literal.
foreach(file retrieval/text/cues.yaml retrieval/meaning/weights.tsv retrieval/meaning/tool_words.yaml
             retrieval/models/landmarks.yaml memory/session/secret_shapes.txt
             service/agent/catalog.yaml service/agent/built_in_tools.yaml retrieval/models/chat_tasks.yaml
             service/agent/model_table.json service/http/mcp_tools.yaml service/cli/replay/ledger_page.html
             service/cli/run/launchers.yaml)
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(CONFIGURE OUTPUT ${generated_dir}/${file}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endforeach()

# The inspector's files, as rows of a table.
set(inspector_table ${generated_dir}/service/http/inspector/files.inc)
file(GLOB_RECURSE inspector_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/clients/inspector/*)
file(GLOB client_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/clients/typescript/src/*.ts)
add_custom_command(
  OUTPUT ${inspector_table}
  COMMAND ./generate.sh
  COMMAND node inspector/build.js ${inspector_table}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/clients
  DEPENDS ${protos} ${inspector_sources} ${client_sources} clients/generate.sh clients/package-lock.json)
add_custom_target(inspector DEPENDS ${inspector_table})
