key() { jq -r ".$1" data/credentials.json; }
call() { curl --silent --show-error --fail-with-body --header "Authorization: Bearer $1" --request "${@:2}"; echo; }
APP=$(key app_url)/v1 ANONYMIZER=$(key anonymizer_url)/v1

TOKEN=$(call "$(key backend_key)" POST "$APP/users" -d '{"id": "ada", "discoverable": true}' | jq -r .token)
PHONE=$(call "$(key enrolment_key)" POST "$ANONYMIZER/devices" -d '{"k": 5}')
call "$TOKEN" PUT "$APP/users/ada/link" -d "$(jq '{link_code}' <<<"$PHONE")"
call "$(jq -r .device_token <<<"$PHONE")" POST "$ANONYMIZER/stays" \
  -d '{"stays": [{"arrived": "2026-06-06T18:20:00Z", "lat": 30.2672, "lon": -97.7431}]}'
