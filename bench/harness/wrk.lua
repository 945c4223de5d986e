-- Arguments: a file of request batches, which are sent in rotation, and optionally a file of the expected response
-- bodies. Each record of a file is its size in decimal, a space, and its bytes.
-- Prints the totals as one line of JSON.

local threads = {}
local batches
local batch_index = 0
mismatch_count = 0

function setup(thread)
  table.insert(threads, thread)
end

local function read_records(path)
  local file, records = assert(io.open(path, "rb")), {}
  for size in function() return file:read("*n") end do
    file:read(1)
    table.insert(records, file:read(size))
  end
  return records
end

function init(args)
  batches = read_records(args[1])
  if not args[2] then return end
  local is_expected = {}
  for _, body in ipairs(read_records(args[2])) do
    is_expected[body], is_expected[body .. "\n"] = true, true
  end
  response = function(status, _, body)
    if status ~= 200 or not is_expected[body] then mismatch_count = mismatch_count + 1 end
  end
end

function request()
  batch_index = batch_index % #batches + 1
  return batches[batch_index]
end

function done(summary, latency)
  local errors = summary.errors
  for _, thread in ipairs(threads) do mismatch_count = mismatch_count + thread:get("mismatch_count") end
  io.write(string.format(
    '{"requests":%d,"bytes":%d,"max_latency_us":%d,' ..
    '"errors":{"connect":%d,"read":%d,"write":%d,"timeout":%d,"status":%d,"unexpected_response":%d}}\n',
    summary.requests, summary.bytes, latency.max, errors.connect, errors.read, errors.write, errors.timeout,
    errors.status, mismatch_count))
end
