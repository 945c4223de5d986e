#!/usr/bin/env bash
# Fills a new directory with the given programs, in /bin, and the libraries that they load: the whole of an image.
set -euo pipefail

if (($# < 2)); then
  echo "usage: stage.sh NEW-FOLDER PROGRAM..." >&2
  exit 2
fi
root=$1
shift

mkdir "$root" "$root/bin" "$root/lib"
for program; do
  install "$program" "$root/bin/"
  ldd "$program" | while read -r name _ path _; do
    if [[ $name == /* ]]; then
      install -D "$name" "$root$name" # The loader, whose path is fixed.
    elif [[ $path == /* ]]; then
      install "$path" "$root/lib/$name"
    elif [[ $path == not ]]; then
      echo "stage.sh: $program needs $name, which is not installed" >&2
      exit 1
    fi
  done
done
