#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>

#include <lastcall/os/readiness.hpp>

#include "os/utf8.hpp"

namespace lastcall::os {

// A check's error message is only logged, because it can contain sensitive data and the port may be public.
std::string readiness_json(const health& snapshot) {
  boost::json::object checks;
  for (const check_result& check : snapshot.checks) checks[replace_invalid_utf8(check.name)] = to_string(check.status);
  return boost::json::serialize(boost::json::object{{"state", to_string(snapshot.state)},
                                                    {"ready", snapshot.ready},
                                                    {"degraded", snapshot.degraded},
                                                    {"checks", checks}});
}

}  // namespace lastcall::os
