#!/usr/bin/env bash
# Runs the fuzzer. Exits with 1 if any target fails.
set -euo pipefail

usage() {
  cat >&2 <<END
Usage: $0 [SECONDS] [TARGET...]     Fuzzes each target for SECONDS (600 by default), from the saved corpus
       $0 --runs COUNT [TARGET...]  Runs COUNT inputs with a fixed random seed, from the seed inputs only

The targets are ${all_targets[*]}.
LASTCALL_FUZZER is the path of the executable, and LASTCALL_FUZZ_DIR is the directory for corpora and failing inputs.
To replay an input: lastcall-fuzz --TARGET FILE
END
  exit 2
}

script_directory=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
fuzzer=${LASTCALL_FUZZER:-$script_directory/../../build/fuzz/bin/lastcall-fuzz}
output_directory=${LASTCALL_FUZZ_DIR:-$(dirname "$fuzzer")/../fuzz}
all_targets=(http1 http2 routing upstream settings control browser schema client)

runs='' seconds=600
if [[ ${1:-} == --runs && ${2:-} =~ ^[0-9]+$ ]]; then
  runs=$2 && shift 2
elif [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
  seconds=$1 && shift
fi
(($#)) || set -- "${all_targets[@]}"
for target; do [[ " ${all_targets[*]} " == *" $target "* ]] || usage; done
[[ -x $fuzzer ]] || {
  echo "$fuzzer is missing: build the fuzz preset" >&2
  exit 2
}

seed_directory=$(mktemp -d)
trap 'rm -rf "$seed_directory"' EXIT

# unpack_seeds TARGET
# Writes each line of the target's seed file to a file of its own. A line uses the escapes of printf's %b.
unpack_seeds() {
  local line line_number=0
  mkdir -p "$seed_directory/$1"
  while IFS= read -r line; do
    line_number=$((line_number + 1))
    [[ $line == '#'* ]] || printf '%b' "$line" >"$seed_directory/$1/$line_number"
  done <"$script_directory/seeds/$1.txt"
}

failed_targets=()
for target; do
  unpack_seeds "$target"
  mkdir -p "$output_directory/$target"
  # LeakSanitizer runs only at exit, because the server's pooled buffers would trigger a slow check after each input.
  options=(-detect_leaks=0 -dict="$script_directory/seeds/$target.dict" -artifact_prefix="$output_directory/$target-"
    -timeout=60 -print_final_stats=1 -print_funcs=0)
  # The control target needs inputs up to its 4 KiB message limit. The others configure limits that 1 KiB exceeds.
  [[ $target == control ]] || options+=(-max_len=1024)
  if [[ $runs ]]; then
    options+=(-seed=1 -runs="$runs" -reload=0 -verbosity=0)
  else
    options+=(-max_total_time="$seconds" -entropic_scale_per_exec_time=1 -len_control=20 "$output_directory/$target")
  fi
  echo "== fuzz $target" >&2
  "$fuzzer" "--$target" "${options[@]}" "$seed_directory/$target" || failed_targets+=("$target")
done
((${#failed_targets[@]} == 0)) || {
  echo "fuzzing failed: ${failed_targets[*]}" >&2
  exit 1
}
