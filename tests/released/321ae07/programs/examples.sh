python examples/member.py ada --data data
python examples/member.py ben --data data
python examples/member.py cleo --data data --activity swimming

curl -sS http://127.0.0.1:8080/hikes -H 'Content-Type: application/json' -w '\n' \
  -d '{"organizer_id": "ada", "title": "Greenbelt hike", "starts_at": "2036-06-07T09:00:00-05:00",
       "invite": ["ben", "cleo"]}'

python examples/member.py ben --data data --accept
python examples/member.py cleo --data data --accept
