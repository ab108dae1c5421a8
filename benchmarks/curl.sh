#!/usr/bin/env bash
# Sends COUNT short searches over four environment pairs to a server and reads every result, with only curl and jq.
# Needs REPROOF_URL and REPROOF_TOKEN.
set -euo pipefail
count=${1:-5000}
call() { curl -sS --fail-with-body -H "Authorization: Bearer $REPROOF_TOKEN" "$REPROOF_URL/v1/$1" "${@:2}"; }

began=$SECONDS
id=$(jq -n --argjson count "$count" '
  [["3.11", "3.12"], ["3.10", "3.12"], ["3.12", "3.13"], ["3.10", "3.11"]] as $pairs | {
    source: {files: {"t.py": "def balance(cents):\n    return sum(c / 100 for c in cents) == 0\n"}},
    jobs: [range($count) | $pairs[. % 4] as $pair | {
      seed: .,
      contract: {
        name: "balance-\(.)", target: "t.py:balance", budget: {evaluations: 200},
        environments: {old: {python: $pair[0]}, new: {python: $pair[1]}},
        inputs: {cents: {type: "list", of: {type: "int", min: -99999, max: 99999}, min_length: 2, max_length: 8}}
      }
    }]
  }' | call campaigns -H 'Content-Type: application/json' -H "Idempotency-Key: curl-$$-$RANDOM" --data-binary @- | jq -r .id)
echo "submitted in $((SECONDS - began)) s"

until call "campaigns/$id?wait=60" | jq -e .ended_at >/dev/null; do :; done
call "campaigns/$id/jobs?format=ndjson" | jq -rs --argjson count "$count" --argjson seconds "$((SECONDS - began))" '
  map(select(.state == "done") | .result.verdict) as $verdicts |
  if ($verdicts | length) != $count then error("only \($verdicts | length) of \($count) are done") else
    "\($count) searches in \($seconds) s: \($count / $seconds * 10 | round / 10) a second; " +
    ($verdicts | group_by(.) | map("\(length) \(.[0])") | join(", "))
  end'
