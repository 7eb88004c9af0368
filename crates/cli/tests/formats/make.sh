#!/bin/sh
# Usage: make.sh EDGEMCP FOLDER [PORT]
# Writes gateway.bundle, gateway.sqlite and issued-key.txt from the inputs in FOLDER, with a released program.
# A folder is made once: if its test fails, the code has stopped reading what users have stored.
set -eu
edgemcp=$(realpath "$1") port=${3:-8799} scratch=$(mktemp -d)
cd "$2"
"$edgemcp" compile --config gateway.toml --out gateway.bundle

export EDGEMCP_ADMIN_TOKEN=a-made-up-admin-token-of-32-characters EDGEMCP_LIVE_VARIABLES=SHOP_URL
export SHOP_URL=http://127.0.0.1:$port
echo '[gateways.default]' >"$scratch/gateway.toml"
"$edgemcp" serve --config "$scratch/gateway.toml" --state "$scratch" --port "$port" &
server=$!
admin() {
  curl -fsS --retry 5 --retry-connrefused -X "$1" "http://127.0.0.1:$port/admin/gateways/shop$2" -A fixture \
    -H "Authorization: Bearer $EDGEMCP_ADMIN_TOKEN" -H 'Content-Type: application/json' --data-binary "$3"
}
admin PUT "" @definition-1.json
admin PUT "" @definition-2.json
admin POST /keys '{"name": "laptop", "rate": "600/hour"}' | grep -o 'emcp_[^"]*' >issued-key.txt
kill $server
wait $server

# Audit records lapse, and a fixture must not.
python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(
    "DELETE FROM entries WHERE expires < 9223372036854775807; VACUUM").connection.close()' "$scratch/gateway.sqlite"
cp "$scratch/gateway.sqlite" .
rm -r "$scratch"
