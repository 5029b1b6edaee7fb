"""A project, a scripted model and a real editor in a terminal, set up by `tandem setup`."""

import pytest

from editors.drivers import Emacs, Helix, Neovim
from editors.terminal import Terminal
from editors.user import User


@pytest.fixture
def user(tmp_path, model):
    return User(tmp_path, model.url)


@pytest.fixture(params=[Neovim, Helix, Emacs], ids=lambda driver: driver.__name__.lower())
def editor(request, user):
    with Terminal(user.project, user.environment) as terminal:
        yield request.param(terminal, user)
