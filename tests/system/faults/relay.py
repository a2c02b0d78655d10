"""Loopback relays that stand for the network between two of the test's processes."""

import json
import socket
import threading
from contextlib import suppress
from http.client import parse_headers

LOOPBACK = "127.0.0.1"
_CHUNK_BYTES = 1 << 16
_REFUSAL = b"HTTP/1.1 422 Unprocessable Content\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"


class Connection:
    """While it is silent it passes on nothing, not even that one end has closed."""

    def __init__(self, client, server, is_silent):
        self.client = client
        self.server = server
        self.is_silent = is_silent
        self.has_swallowed = False
        self.client_has_left = False
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def pass_on(self, data, destination):
        if self.is_silent:
            self.has_swallowed = True
        else:
            destination.sendall(data)

    def shut_down(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Relay:
    def __init__(self, server_port):
        self._server_port = server_port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self._connections = []
        self._lock = threading.Lock()
        self.silences_new_connections = False
        threading.Thread(target=self._accept, daemon=True).start()

    def go_silent(self, *, new_connections_too):
        with self._lock:
            self.silences_new_connections = new_connections_too
            for connection in self._connections:
                connection.is_silent = True

    def hung_connections(self):
        """The silent ones on which something was sent."""
        with self._lock:
            return [connection for connection in self._connections if connection.has_swallowed]

    def drop_silent_connections(self):
        with self._lock:
            for connection in [each for each in self._connections if each.is_silent]:
                self._drop(connection)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.go_silent(new_connections_too=False)
        self.drop_silent_connections()

    def _drop(self, connection):
        connection.shut_down()
        connection.client.close()
        connection.server.close()
        self._connections.remove(connection)

    def _accept(self):
        with suppress(OSError):  # the listener was closed
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        try:
            server = socket.create_connection((LOOPBACK, self._server_port))
        except OSError:
            client.close()
            return
        with self._lock:
            connection = Connection(client, server, self.silences_new_connections)
            self._connections.append(connection)
        answers = threading.Thread(target=self._pass_answers, args=(connection,), daemon=True)
        answers.start()
        with suppress(OSError):
            self._pass_requests(connection)
        connection.client_has_left = True
        if connection.is_silent:
            return
        connection.shut_down()
        answers.join()
        with self._lock:
            if connection in self._connections:
                self._drop(connection)

    def _pass_requests(self, connection):
        while data := connection.client.recv(_CHUNK_BYTES):
            connection.pass_on(data, connection.server)

    def _pass_answers(self, connection):
        with suppress(OSError):
            while data := connection.server.recv(_CHUNK_BYTES):
                connection.pass_on(data, connection.client)
        if not connection.is_silent:
            connection.shut_down()


class Refusal:
    """Once begun, it picks the next crowd that comes by, and applies to every delivery that holds that crowd."""

    def __init__(self):
        self.is_on = False
        self.crowd = None

    def begin(self):
        self.crowd = None
        self.is_on = True

    def applies_to(self, body):
        if not self.is_on:
            return False
        crowds = json.loads(body).get("crowds", [])
        if crowds and self.crowd is None:
            self.crowd = crowds[0]
        return self.crowd in crowds


class DeliveryRelay(Relay):
    """It reads whole requests, so that it can answer 422 in the app's place."""

    def __init__(self, server_port, refusal):
        self._refusal = refusal
        super().__init__(server_port)

    def _pass_requests(self, connection):
        with connection.client.makefile("rb") as stream:
            while request_line := stream.readline():
                headers = parse_headers(stream)
                length = int(headers.get("Content-Length", "0"))
                body = stream.read(length)
                if not body or len(body) < length:
                    return  # its sender was killed
                if self._refusal.applies_to(body):
                    connection.pass_on(_REFUSAL, connection.client)
                else:
                    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
                    connection.pass_on(request_line + head.encode() + b"\r\n" + body, connection.server)
