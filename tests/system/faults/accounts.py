"""Making and erasing the run's people."""

import uuid

from tests.system.faults.honest_client import eventually


class Accounts:
    def __init__(self, deployment, client):
        self._client = client
        self._enrolment_key = deployment.keys["anonymizer"]["enrolment_key"]

    def new_user(self):
        user = uuid.uuid4().hex
        self._client.call("app", "POST", "users", {"id": user}, if_repeated=409)
        return user

    def new_device(self):
        return self._enrol()["device_token"]

    def new_linked_user(self):
        """The user's id, and their device's token."""
        user = self.new_user()
        enrolment = self._enrol()
        self._client.call("app", "PUT", f"users/{user}/link", {"link_code": enrolment["link_code"]})
        return user, enrolment["device_token"]

    def erase_user(self, user):
        self._client.call("app", "DELETE", f"users/{user}", if_repeated=404)

    def erase_device(self, token):
        self._client.call("anonymizer", "DELETE", "devices/me", token=token, if_repeated=401)

    def status(self, token):
        return self._client.call("anonymizer", "GET", "devices/me", token=token)

    def wait_until_erased(self, token):
        def is_erased():
            response = self._client.try_once("anonymizer", "GET", "/v1/devices/me", token=token)
            return response is not None and response.status_code == 401

        eventually(is_erased)

    def _enrol(self):
        return self._client.call("anonymizer", "POST", "devices", {"k": 3}, self._enrolment_key)
