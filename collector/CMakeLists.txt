# The collector's build for developers and packagers. Users need no CMake: hotwarp compiles the collector itself at
# first use. Both builds read their units, targets and flags from targets.json.
#
#   cmake -S collector -B build && cmake --build build -j    also writes build/compile_commands.json, for clangd
#   cmake --build build --target format                      or check-format
cmake_minimum_required(VERSION 3.19)
project(hotwarp-collector LANGUAGES CXX)
include(CheckLinkerFlag)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# targets.json gives the run path and the library's name.
set(CMAKE_SKIP_BUILD_RPATH ON)
set(TOOLS "${PROJECT_SOURCE_DIR}/../.tools")

file(READ targets.json MANIFEST)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS targets.json)

# Sets `result` to the items of the array, or the keys of the object, that the further arguments lead to. Empty if absent.
function(manifest_list result)
  set(items "")
  string(JSON type ERROR_VARIABLE error TYPE "${MANIFEST}" ${ARGN})
  string(JSON length ERROR_VARIABLE error LENGTH "${MANIFEST}" ${ARGN})
  if(length)
    math(EXPR last "${length} - 1")
    foreach(index RANGE ${last})
      if(type STREQUAL "OBJECT")
        string(JSON item MEMBER "${MANIFEST}" ${ARGN} ${index})
      else()
        string(JSON item GET "${MANIFEST}" ${ARGN} ${index})
      endif()
      string(REPLACE "@SOURCES@" "${PROJECT_SOURCE_DIR}" item "${item}")
      list(APPEND items "${item}")
    endforeach()
  endif()
  set(${result} "${items}" PARENT_SCOPE)
endfunction()

manifest_list(compile_flags compileFlags)
if(NOT CMAKE_BUILD_TYPE)
  manifest_list(optimization_flags optimizationFlags)
endif()
add_compile_options(${compile_flags} ${optimization_flags})
add_link_options(${compile_flags})
manifest_list(include_folders includeFolders)
include_directories(${include_folders})

manifest_list(common_link_flags linkFlags)
manifest_list(static_runtime staticRuntime linkFlags)
check_linker_flag(CXX "${static_runtime}" HAS_STATIC_RUNTIME)
if(HAS_STATIC_RUNTIME)
  add_link_options(${static_runtime})
endif()

# CUPTI is loaded at run time, so only its headers are needed.
option(HOTWARP_REQUIRE_CUPTI "Fail where CUPTI's headers are missing, rather than build without CUDA" OFF)
find_program(NVCC nvcc)
file(REAL_PATH "${NVCC}" nvcc_path)
set(cuda_search
    HINTS ENV HOTWARP_CUPTI ENV CUDA_HOME ENV CUDA_PATH "${nvcc_path}/../.." ENV CONDA_PREFIX
    PATHS /usr/local/cuda /opt/cuda "${TOOLS}/nvcc" "${TOOLS}/cuda12"
    PATH_SUFFIXES extras/CUPTI/include include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include)
find_path(CUPTI_INCLUDE_DIR cupti_version.h ${cuda_search})
find_path(CUDA_INCLUDE_DIR cuda.h HINTS "${CUPTI_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}/../../.." ${cuda_search})
if(CUPTI_INCLUDE_DIR AND CUDA_INCLUDE_DIR)
  message(STATUS "CUPTI's headers: ${CUPTI_INCLUDE_DIR}")
  set(has_cupti ON)
  include_directories(SYSTEM "${CUPTI_INCLUDE_DIR}" "${CUDA_INCLUDE_DIR}")
elseif(HOTWARP_REQUIRE_CUPTI)
  message(FATAL_ERROR "CUPTI's headers were not found. Set CUPTI_INCLUDE_DIR and CUDA_INCLUDE_DIR.")
else()
  message(WARNING "CUPTI's headers were not found, so CUDA is left out. Set CUPTI_INCLUDE_DIR and CUDA_INCLUDE_DIR.")
  set(has_cupti OFF)
  manifest_list(without_cupti_flags withoutCuptiFlags)
  add_compile_options(${without_cupti_flags})
endif()

# Each file is compiled alone here, which shows that it includes what it needs.
manifest_list(units units)
foreach(unit IN LISTS units)
  string(JSON needs_cupti ERROR_VARIABLE has_no_condition GET "${MANIFEST}" units ${unit} cupti)
  if(has_no_condition OR needs_cupti STREQUAL has_cupti)
    manifest_list(patterns units ${unit} folders)
    list(TRANSFORM patterns APPEND "/*.cpp")
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    add_library(unit-${unit} OBJECT ${sources})
  endif()
endforeach()

manifest_list(targets targets)
foreach(target IN LISTS targets)
  string(JSON file GET "${MANIFEST}" targets ${target} file)
  if(file MATCHES "\\.so$")
    add_library(${target} SHARED)
  else()
    add_executable(${target})
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} PREFIX "" SUFFIX "" NO_SONAME ON)
  manifest_list(target_units targets ${target} units)
  foreach(unit IN LISTS target_units)
    if(TARGET unit-${unit})
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:unit-${unit}>)
    endif()
  endforeach()
  manifest_list(link_flags targets ${target} linkFlags)
  manifest_list(libraries targets ${target} libraries)
  target_link_options(${target} PRIVATE ${link_flags})
  target_link_libraries(${target} PRIVATE ${libraries} ${common_link_flags})
endforeach()

# Versions of clang-format disagree, so the one that scripts/setup.sh installs comes first.
find_program(CLANG_FORMAT clang-format HINTS "${TOOLS}/clang-format/bin")
file(GLOB_RECURSE formatted CONFIGURE_DEPENDS *.h *.cpp ../test/fakes/*.h ../test/fakes/*.cpp)
add_custom_target(format COMMAND "${CLANG_FORMAT}" -i ${formatted} VERBATIM)
add_custom_target(check-format COMMAND "${CLANG_FORMAT}" --dry-run -Werror ${formatted} VERBATIM)
