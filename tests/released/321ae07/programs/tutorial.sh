call() { curl --silent --show-error --fail-with-body --header "Authorization: Bearer $1" --request "${@:2}"; echo; }
field() { grep -o "\"$1\":\"[^\"]*" | head -1 | cut -d'"' -f4; }

TOKEN=$(call "$BACKEND_KEY" POST "$APP/v1/users" -d '{"id": "newcomer", "discoverable": true}' | field token)

TICKET=$(call "$ENROLMENT_KEY" POST "$ANONYMIZER/v1/tickets" | field ticket)
ENROLMENT=$(call "$TICKET" POST "$ANONYMIZER/v1/devices" -d '{"k": 5}')
DEVICE=$(echo "$ENROLMENT" | field device_token)
call "$TOKEN" PUT "$APP/v1/users/newcomer/link" -d "{\"link_code\": \"$(echo "$ENROLMENT" | field link_code)\"}"

call "$DEVICE" POST "$ANONYMIZER/v1/stays" -d '{"stays": [
  {"arrived": "2024-05-04T15:20:00Z", "lat": 30.2640, "lon": -97.7713},
  {"arrived": "2024-05-11T23:10:00Z", "lat": 30.2862, "lon": -97.7394}]}'

call "$OPERATOR_KEY" POST "$ANONYMIZER/v1/releases"
call "$TOKEN" GET "$APP/v1/users/newcomer/visits"

REBUILD=$(call "$BACKEND_KEY" POST "$APP/v1/ties/rebuilds" | field id)
while call "$BACKEND_KEY" GET "$APP/v1/ties/rebuilds/$REBUILD" | grep -E 'queued|running' >/dev/null; do sleep 1; done
call "$TOKEN" GET "$APP/v1/users/newcomer/ties"

call "$TOKEN" PUT "$APP/v1/users/newcomer/profile" -d '{"fields": {"age": ["25-29"], "activity": ["hiking"]}}'
call "" GET "$APP/v1/stats/count?activity=hiking"

HIKE='"starts_at": "2036-06-07T09:00:00-05:00", "lat": 30.2640, "lon": -97.7713, "capacity": 6, "min_friends": 2'
call "$TOKEN" POST "$APP/v1/events" -d "{\"organizer_id\": \"newcomer\", \"title\": \"First hike\", $HIKE}"

TIE=$(call "$TOKEN" GET "$APP/v1/users/newcomer/ties" | field user_id)
call "$BACKEND_KEY" POST "$APP/v1/events" -d "{\"organizer_id\": \"$TIE\", \"title\": \"Welcome walk\", $HIKE, \"invite\": [\"newcomer\"]}"
INVITATION=$(call "$TOKEN" GET "$APP/v1/users/newcomer/invitations" | field id)
call "$TOKEN" POST "$APP/v1/invitations/$INVITATION/accept"
