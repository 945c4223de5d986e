#pragma once

// The include path that the manual documents for `task`, `sleep`, `shield` and the other coroutine utilities.
#include <lastcall/io/task.hpp>
