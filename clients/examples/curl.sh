#!/bin/sh
# Three requests with curl. OPENAI_BASE_URL and OPENAI_API_KEY name another server and its key.
set -eu

post() {
    curl --silent --show-error --fail-with-body --no-buffer \
        "${OPENAI_BASE_URL:-http://127.0.0.1:8000/v1}$1" \
        --header "Authorization: Bearer ${OPENAI_API_KEY:-none}" --json "$2"
    echo
}

# Continue a text.
post /completions '{"prompt": "The capital of France is", "max_tokens": 4, "temperature": 0}'

# Chat. With a seed, this reply is the same every time.
post /chat/completions '{
    "messages": [{"role": "user", "content": "Name a colour."}],
    "max_tokens": 12,
    "seed": 7
}'

# Stream an answer that is one of two words.
post /chat/completions '{
    "messages": [{"role": "user", "content": "Is ice cold?"}],
    "structured_outputs": {"choice": ["yes", "no"]},
    "stream": true
}'
