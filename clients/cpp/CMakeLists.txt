cmake_minimum_required(VERSION 3.21)
project(sideline LANGUAGES CXX)

if(CMAKE_CXX_BYTE_ORDER STREQUAL "BIG_ENDIAN")
  message(FATAL_ERROR "Sideline's C++ client needs a little-endian target.")
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Threads REQUIRED)
find_package(gRPC CONFIG REQUIRED)
if(NOT TARGET protobuf::protoc)
  find_package(Protobuf REQUIRED)
endif()

# Generated here, since stubs must match the protobuf that they link to.
cmake_path(SET protos NORMALIZE "${CMAKE_CURRENT_SOURCE_DIR}/../../protos")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(stubs "${generated}/sideline/v1/sideline.pb.cc" "${generated}/sideline/v1/sideline.grpc.pb.cc")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT ${stubs}
  COMMAND protobuf::protoc "--proto_path=${protos}" "--cpp_out=${generated}" "--grpc_out=${generated}"
          "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>" sideline/v1/sideline.proto
  DEPENDS "${protos}/sideline/v1/sideline.proto"
  VERBATIM)

add_library(sideline STATIC src/client.cc src/columns.cc src/connection.cc ${stubs})
add_library(sideline::sideline ALIAS sideline)
set_target_properties(sideline PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(sideline PUBLIC cxx_std_17)
target_include_directories(sideline PUBLIC include)
target_include_directories(sideline SYSTEM PRIVATE "${generated}")
target_link_libraries(sideline PRIVATE gRPC::grpc++ protobuf::libprotobuf Threads::Threads)

option(SIDELINE_EXAMPLES "Build the example games" ${PROJECT_IS_TOP_LEVEL})
if(SIDELINE_EXAMPLES)
  foreach(example catch echo round_trip)
    add_executable(${example} examples/${example}.cc)
    target_link_libraries(${example} PRIVATE sideline::sideline)
  endforeach()
endif()
