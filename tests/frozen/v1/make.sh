#!/bin/sh
# How the files here were made. It is not run again: see README.md.
set -u
export PYTHONDONTWRITEBYTECODE=1
mkdir recordings runs baselines expected

streamdoctor record - -o recordings/piped.jsonl < chat.sse
streamdoctor serve chat.sse --port 18731 &
server=$!
sleep 3
streamdoctor record http://127.0.0.1:18731/v1/chat/completions -o recordings/fetched.jsonl.gz \
    -d '{"model": "demo-model", "stream": true}'
streamdoctor record -o recordings/command --upstream http://127.0.0.1:18731 \
    -- python programs/stopping.py
kill $server

save() {
    name=$1
    shift
    streamdoctor replay chat.sse -o "runs/$name" "$@"
}
save leak --fault runaway --fault cut --runaway-bytes 50000 -- python programs/leaky.py
save otlp --fault cut -- python programs/exporting.py
save corruption --expect text -- python programs/merging.py
save framing --fault reframe -- python programs/framing.py
save stall --fault stall --stall-seconds 0.2 -- python programs/patient.py
save hang --timeout 4 -- python programs/hanging.py
save crash -- python programs/crashing.py
PYTHONPATH=programs save target --fault close --target wrapper:lines --python python

python programs/watched.py

streamdoctor diff baselines/engines.jsonl chat.sse --fault all --engine both --update
streamdoctor diff baselines/leaky.jsonl chat.sse --fault all --update \
    --stall-seconds 0.2 --runaway-bytes 50000 -- python programs/leaky.py

for path in recordings/* runs/* watch.jsonl; do
    name=$(basename "$path")
    streamdoctor replay "$path" --json > "expected/${name%%.*}.jsonl"
done
streamdoctor explain | awk '/^  [a-z]/ {print $1}' > rules.txt
