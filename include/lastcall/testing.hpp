#pragma once

#include <lastcall/lastcall.hpp>
#include <lastcall/service/test_server.hpp>
