require "json"

def append_to_journal(line)
  File.write(ENV.fetch("JOURNAL"), "#{line}\n", mode: "a")
end

at_exit do
  sleep 0.3
  append_to_journal("shutdown #{ENV.fetch("PORT")}")
end

app = lambda do |env|
  return [200, { "content-type" => "text/plain" }, ["Puma"]] unless env["REQUEST_METHOD"] == "POST"

  id = JSON.parse(env["rack.input"].read).fetch("id")
  sleep 0.02
  append_to_journal("order #{id}")
  [200, { "content-type" => "application/json" }, [JSON.generate(id: id, port: ENV.fetch("PORT"))]]
end

run app
