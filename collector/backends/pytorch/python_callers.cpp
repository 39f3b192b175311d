#include "backends/pytorch/python_callers.h"

#include "core/system.h"

namespace hotwarp::pytorch {
namespace {

constexpr size_t kMaxLiveFrames = 400;

bool endsWith(std::string_view text, std::string_view suffix) {
  return text.size() >= suffix.size() && text.substr(text.size() - suffix.size()) == suffix;
}

// Inductor names a file by the letter c and 51 digits of a hash in base 32. Its folder is the user's to choose.
bool isGeneratedFile(std::string_view path) {
  constexpr size_t kKeyLength = 52;
  const std::string_view name = baseName(path);
  return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == kKeyLength && name[0] == 'c' &&
         name.substr(kKeyLength) == ".py";
}

}  // namespace

CallerReader::Kind CallerReader::kindOf(const host::LiveFrame& frame) {
  KnownCode& known = known_[frame.codeIdentity >> (64 - kKnownBits)];
  if (known.identity == frame.codeIdentity) return known.kind;
  const auto [file, function] = host::namesOf(frame);
  Kind kind = Kind::kOther;
  if (endsWith(function, "_wrapped_call_impl") && endsWith(file, "torch/nn/modules/module.py"))
    kind = Kind::kModuleCall;
  else if (function == "run_node" && endsWith(file, "torch/_dynamo/utils.py"))
    kind = Kind::kTracedNode;
  else if (function == "_compile" && endsWith(file, "torch/_dynamo/convert_frame.py"))
    kind = Kind::kCompiler;
  else if (isGeneratedFile(file))
    kind = Kind::kGenerated;
  known = {frame.codeIdentity, kind};
  return kind;
}

Callers CallerReader::read() {
  host::LiveFrame frames[kMaxLiveFrames];
  const size_t count = host::listOwnFrames(frames, kMaxLiveFrames);
  Callers callers;
  for (size_t index = 0; index < count; ++index) {
    const host::LiveFrame& frame = frames[index];
    switch (kindOf(frame)) {
      case Kind::kModuleCall:
        if (callers.moduleCount < Callers::kMaxModules)
          callers.modules[callers.moduleCount++] = host::firstArgumentOf(frame);
        break;
      case Kind::kGenerated:
        if (!callers.generated.code) callers.generated = host::positionOf(frame);
        break;
      case Kind::kTracedNode: callers.outputGraph = host::firstArgumentOf(frame); [[fallthrough]];
      case Kind::kCompiler:
        callers.isCompiling = true;
        callers.moduleCount = 0;
        return callers;
      case Kind::kOther: break;
    }
  }
  return callers;
}

}  // namespace hotwarp::pytorch
