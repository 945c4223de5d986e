#pragma once

// IWYU pragma: begin_exports
#include <lastcall/middleware/compress.hpp>
#include <lastcall/middleware/cookie.hpp>
#include <lastcall/middleware/cors.hpp>
#include <lastcall/middleware/multipart.hpp>
#include <lastcall/middleware/static_directory.hpp>
#include <lastcall/service/client.hpp>
#include <lastcall/service/service.hpp>
// IWYU pragma: end_exports
