# Uses the client as a game's own project would.
cmake_minimum_required(VERSION 3.21)
project(probe LANGUAGES CXX)

add_compile_options(-Wall -Wextra -Werror)
set(CMAKE_UNITY_BUILD ON)  # as in Unreal; and gRPC's headers are then read only once
set(SIDELINE_EXAMPLES ON)
add_subdirectory(../../clients/cpp sideline)

add_executable(probe probe.cc)
target_link_libraries(probe PRIVATE sideline::sideline)
target_compile_options(probe PRIVATE -fno-exceptions -fno-rtti)  # as in Unreal
