#!/bin/sh
# Installs redis-server if it is missing. Tests that kill and restart Redis need the program even where Docker runs.
set -eu
command -v redis-server >/dev/null || command -v valkey-server >/dev/null || {
    if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
        echo "The tests need redis-server. Installing it with apt-get."
        apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y redis-server
    elif command -v micromamba >/dev/null; then
        echo "The tests need redis-server. Installing it from conda-forge into .tools/redis."
        micromamba create -q -y -p "$PWD/.tools/redis" -c conda-forge redis-server
    elif command -v brew >/dev/null; then
        echo "The tests need redis-server. Installing it with Homebrew."
        brew install redis
    elif command -v apt-get >/dev/null; then
        echo "The tests need redis-server. Installing it with sudo apt-get."
        sudo apt-get update -qq && sudo apt-get install -qq -y redis-server
    else
        echo "The tests need Redis 7 or Valkey. Install redis-server or valkey-server, and run this again." >&2
        exit 1
    fi
}
