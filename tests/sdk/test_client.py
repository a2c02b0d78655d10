from datetime import UTC, datetime

import httpx
import pytest

from client_sdk import Budget, BudgetError, Client, NetworkError, Profile, StateError, Stay, UsageError
from hereabouts_core.limits import HOUR
from hereabouts_core.wire import to_time
from tests.app.test_events import hike
from tests.world import CAFE, NOON

HIKER = Profile(birth_year=datetime.now(UTC).year - 32, sex="female", activities={"hiking": "advanced"})


def test_from_enrolment_to_a_visit(sqlite_world, tmp_path):
    phones = [sqlite_world.phone(tmp_path / name, name) for name in "abc"]
    for phone in phones:
        assert phone.enrol(sqlite_world.enroller.token, k=3) == phone.enrol(sqlite_world.enroller.token)
        assert phone.upload_stays([Stay(arrived=to_time(NOON - HOUR), lat=CAFE[0], lon=CAFE[1])]).accepted == 1
    sqlite_world.release()
    assert (len(phones[0].visits()), phones[0].status().released) == (1, 1)
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_a_report_is_saved_before_it_is_sent_and_resent_unchanged(sqlite_world, tmp_path):
    sent = []

    class LosesTheAnswer(httpx.HTTPTransport):
        def handle_request(self, request):
            if request.method == "PUT":
                sent.append(request.content)
                raise httpx.ReadTimeout("")
            return super().handle_request(request)

    token = sqlite_world.user("ada").token
    for _ in range(5):
        phone = sqlite_world.phone(tmp_path / "state", "ada", token, transport=LosesTheAnswer())
        phone.set_profile(HIKER)
        with pytest.raises(NetworkError):
            phone.send_report()
    assert len(set(sent)) == 1
    assert 4 < phone.epsilon_spent() <= 8


def test_the_lifetime_ledger_survives_restarts(sqlite_world, tmp_path):
    token, budget = sqlite_world.user("ada").token, Budget(lifetime=5)
    for _ in range(2):
        phone = sqlite_world.phone(tmp_path / "state", "ada", token, budget=budget)
        phone.set_profile(Profile(birth_year=1990))
        last = phone.send_report(fresh=True)
    with pytest.raises(BudgetError, match="spent"):
        phone.send_report(fresh=True)
    assert (phone.epsilon_spent(), phone.send_report()) == (pytest.approx(4, abs=1e-5), last)


def test_an_invitation_is_shown_only_to_someone_who_fits(sqlite_world, tmp_path):
    sqlite_world.user("m0")
    phone = sqlite_world.phone(tmp_path / "state", "ada")
    phone.set_profile(HIKER)
    sqlite_world.befriend([("m0", "ada")])
    for ages in ("20-29", "30-39"):
        sqlite_world.backend("POST", "events", hike(title=ages, requirements={"age": ages, "activity": "hiking"}))
    assert len(sqlite_world.backend.items("users/ada/invitations")) == 2
    (shown,) = phone.invitations()
    assert (shown.event.title, phone.accept(shown).status) == ("30-39", "accepted")


@pytest.mark.parametrize(
    "url", ["http://anonymizer.example", "http://127.0.0.1.example", "ftp://localhost", "https://app.example/"]
)
def test_an_address_that_would_expose_positions_is_refused(tmp_path, url):
    with pytest.raises(UsageError):
        Client(tmp_path / "state", app_url="https://app.example", anonymizer_url=url, user_id="a", user_token="t")


def test_a_file_that_is_not_a_state_is_left_alone(sqlite_world, tmp_path):
    (tmp_path / "notes").write_text("my notes" * 100)
    with pytest.raises(StateError):
        sqlite_world.phone(tmp_path / "notes", "ada")
    assert (tmp_path / "notes").read_text() == "my notes" * 100


def test_no_repr_shows_a_position_or_a_true_value():
    shown = repr(Stay(arrived=to_time(NOON), lat=CAFE[0], lon=CAFE[1])) + repr(HIKER)
    assert not any(secret in shown for secret in ("51.5", "0.123", "2026", "female", "hiking"))
