#!/bin/sh
# How the files here were made. It is not run again: see README.md.
set -u
export PYTHONDONTWRITEBYTECODE=1
mkdir runs baselines accepted expected
bounds="--stall-seconds 0.2 --runaway-bytes 50000"

streamdoctor check -o runs/command --scenario plain,eof --tool get_weather -- python programs/agent.py
PYTHONPATH=programs streamdoctor replay chat.sse -o runs/target --fault close \
    --target wrapper:lines --python python
streamdoctor replay chat.sse -o runs/node --fault runaway $bounds -- node programs/leaky.mjs
streamdoctor replay chat.sse -o runs/unprobed -- sh programs/unprobed.sh

service() {
    name=$1 scenarios=$2
    shift 2
    streamdoctor check -o "runs/$name" --scenario "$scenarios" --through /chat \
        -- python programs/service.py "$@"
}
service buffering plain sse buffers
service dying eof sse dies
service leaking disconnect sse leaks
service mixing concurrent sse shares
streamdoctor check -o runs/gateway --scenario plain --through /v1/chat/completions \
    -- python programs/service.py proxy drops-usage

streamdoctor diff baselines/leaky.jsonl chat.sse --fault all $bounds --update \
    -- python programs/leaky.py
streamdoctor diff baselines/service.jsonl chat.sse --fault eof,error --update --through /chat \
    -- python programs/service.py sse swallows
streamdoctor check --accept accepted/agent.jsonl --update --scenario plain,eof,interleaved \
    -- python programs/agent.py

for path in runs/*; do
    streamdoctor replay "$path" --json > "expected/$(basename "$path").jsonl"
done
streamdoctor explain | awk '/^  [a-z]/ {print $1}' > rules.txt
