#pragma once

#include <cstdlib>
#include <iostream>

#include <lastcall/core/from_text.hpp>

/// Returns the environment variable `name`, or `fallback` if it is unset. Exits with code 2 if it cannot be parsed.
template <class T>
T read_variable(const char* name, T fallback) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing changes the environment.
  if (text == nullptr || *text == '\0') return fallback;
  if (auto value = lastcall::from_text<T>::parse(text)) return *value;
  std::cerr << name << " must be " << lastcall::from_text<T>::expected() << '\n';
  std::_Exit(2);
}
