"""Fixtures for the network's tests. Each runs as an ordinary user, by both routes."""
import os
import shutil

import pytest
from box import ROUTES
from internet import Internet
from secure import TOKEN, Authority, Hosts
from sessions import starting


@pytest.fixture
def internet(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("making networks needs root")
    made = Internet(tmp_path)
    yield made
    made.close()


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def user(box_for, internet):
    return box_for("ordinary")


@pytest.fixture
def start(user, route):
    with starting(user, route) as begin:
        yield begin


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def hosts(internet, user, authority):
    """Hosts with TLS, which the agent trusts. It has a token in ACCESS."""
    trusted = user.write(user.outside / "trusted.pem", authority.file.read_text())
    user.env.update(SSL_CERT_FILE=trusted, ACCESS=TOKEN)
    return Hosts(internet, authority, trusted)
