import pytest

from kit.acp_client import Client


@pytest.fixture
def connect(world):
    clients = []

    def connect(buffers=None, **capabilities):
        clients.append(Client(world, buffers, **capabilities))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def client(connect):
    client = connect()
    client.new()
    return client
