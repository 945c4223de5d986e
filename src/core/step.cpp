#include <cxxabi.h>

#include <cassert>
#include <cstdlib>
#include <format>
#include <memory>
#include <string_view>
#include <typeinfo>

#include <lastcall/core/step.hpp>

namespace lastcall {
namespace {

/// Returns the name of `type` as it is spelled in source code, without the wrappers that throwing functions add.
std::string get_exception_type_name(const std::type_info* type) {
  if (type == nullptr) return "unknown";
  const std::unique_ptr<char, decltype([](char* text) { std::free(text); })> demangled{
      abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr)};
  std::string name = demangled ? demangled.get() : type->name();
  for (const std::string_view wrapper : {"std::_Nested_exception<", "boost::wrapexcept<"}) {
    if (name.starts_with(wrapper))
      name = name.substr(wrapper.size(), name.find_last_not_of(' ', name.size() - 2) + 1 - wrapper.size());
  }
  for (const std::string_view noise : {"__cxx11::", "(anonymous namespace)::", "[abi:cxx11]"}) {
    while (name.contains(noise)) name.erase(name.find(noise), noise.size());
  }
  return name;
}

struct exception_link {
  std::string type_name;
  std::exception_ptr cause;
};

exception_link inspect_exception(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::nested_exception& nested) {
    return {.type_name = get_exception_type_name(&typeid(nested)), .cause = nested.nested_ptr()};
  } catch (...) {
    return {.type_name = get_exception_type_name(abi::__cxa_current_exception_type()), .cause = nullptr};
  }
}

}  // namespace

std::string get_exception_message(const std::exception_ptr& error) {
  assert(error != nullptr);
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

log_fields describe_exception(const std::exception_ptr& error) {
  constexpr int max_cause_count = 16;
  exception_link link = inspect_exception(error);
  log_fields fields{{"error", get_exception_message(error)}, {"type", link.type_name}};
  std::string causes;
  for (int count = 0; link.cause && count < max_cause_count; ++count) {
    const std::string message = get_exception_message(link.cause);
    link = inspect_exception(link.cause);
    causes += std::format("{}{}: {}", count == 0 ? "" : "; ", link.type_name, message);
  }
  if (!causes.empty()) fields.emplace_back("caused_by", std::move(causes));
  return fields;
}

}  // namespace lastcall
